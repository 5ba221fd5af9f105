import numpy as np
import pytest

from covaudit.stats.backtests import (
    basel_zone,
    conditional_coverage,
    count_transitions,
    independence,
    kupiec,
)


# The first two are the worked examples of MathWorks' Risk Management Toolbox.
@pytest.mark.parametrize(
    ("rows", "misses", "alpha", "statistic", "p_value"),
    [(1043, 57, 0.05, 0.46147, 0.49694), (1043, 17, 0.01, 3.5118, 0.060933)],
)
def test_kupiec_gives_the_published_values(rows, misses, alpha, statistic, p_value):
    found = kupiec(rows, misses, alpha)
    assert (found.statistic, found.p_value) == pytest.approx((statistic, p_value), rel=2e-5)


def test_christoffersen_gives_the_published_values():
    runs = independence([932, 53, 53, 4])
    both = conditional_coverage(kupiec(1043, 57, 0.05), runs)
    assert (runs.statistic, runs.p_value) == pytest.approx((0.25866, 0.61104), abs=5e-6)
    assert (both.statistic, both.p_value) == pytest.approx((0.72013, 0.69763), abs=5e-6)


@pytest.mark.parametrize(("alpha", "yellow", "red"), [(0.01, 5, 10), (0.1, 33, 44)])
def test_zones_change_where_the_basel_table_does(alpha, yellow, red):
    zones = basel_zone(250, [yellow - 1, yellow, red - 1, red], alpha)
    assert zones.tolist() == ["green", "yellow", "yellow", "red"]


def test_no_misses_all_misses_and_no_rows():
    rows, misses = [100, 100, 0], [0, 100, 0]
    found = kupiec(rows, misses, 0.1)
    assert found.statistic == pytest.approx([21.0721, 460.517, np.nan], rel=1e-5, nan_ok=True)
    assert np.isnan(found.p_value).tolist() == [False, False, True]
    runs = independence([[99, 0, 0, 0], [0, 0, 0, 99], [0, 0, 0, 0]])
    assert runs.p_value == pytest.approx([1, 1, np.nan], nan_ok=True)
    assert basel_zone(rows, misses, 0.1).tolist() == ["green", "red", None]


def test_a_few_rows_without_a_miss_are_not_yellow():
    assert basel_zone([3], [0], 0.01).tolist() == ["green"]


def test_no_transition_crosses_a_gap_or_a_cell():
    cell = np.array([0, 0, 0, 0, 1, 1])
    missed = np.array([0, 1, 1, 1, 1, 0], bool)
    follows = np.array([1, 1, 1, 0, 1, 1], bool)
    assert count_transitions(cell, missed, follows, 2).tolist() == [[0, 1, 0, 1], [0, 0, 1, 0]]
