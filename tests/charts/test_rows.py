import numpy as np
import pandas as pd
import pytest
import vl_convert

from covaudit.charts.rows import MOST_ROWS, band_chart, thinned

NO_ALERTS = pd.DataFrame(columns=["fired_on", "resolved_on", "slice"])


def rows(count, half_width):
    actual = np.random.default_rng(0).standard_normal(count)
    outcome = np.select([actual > half_width, actual < -half_width], ["above", "below"], "hit")
    stamps = pd.date_range("2024-01-01", periods=count, freq="5min")
    bounds = {"lower": -half_width, "upper": half_width}
    return pd.DataFrame({"local_time": stamps, **bounds, "actual": actual, "outcome": outcome})


def test_thinning_keeps_every_miss_while_they_can_be_drawn():
    log = rows(100_000, 2.5)
    kept = thinned(log)
    assert len(kept) < MOST_ROWS
    assert set(log.index[log["outcome"] != "hit"]) == set(kept.index[kept["misses"] == 1])


@pytest.mark.parametrize("side", ["above", "below"])
def test_beyond_that_each_miss_is_counted_in_a_mark_beside_it(side):
    log = rows(200_000, 1.645)
    kept = thinned(log)
    marks = kept[(kept["outcome"] == side) & (kept["misses"] > 0)]
    misses = log[log["outcome"] == side]
    assert len(kept) < MOST_ROWS
    assert marks["misses"].sum() == len(misses)
    assert marks["actual"].abs().max() == misses["actual"].abs().max()
    nearest = marks.index[marks.index.get_indexer(misses.index, method="nearest")]
    assert np.abs(nearest - misses.index).max() < len(log) / 750


def test_the_band_drawn_is_the_served_one_and_infinity_ends_at_the_edge():
    log = rows(3, 2.0).assign(served_lower=[np.nan, -1, -1], served_upper=[np.nan, 1, np.inf])
    drawn = band_chart(log, "MW", NO_ALERTS).layer[0].data
    assert list(drawn["bottom"]) == [-2, -1, -1]
    assert list(drawn["top"]) == pytest.approx([2, 1, 2.16])


def test_a_unit_cannot_break_out_of_its_title():
    chart = band_chart(rows(3, 2.0), 'M\\"+(6*7)+\nW', NO_ALERTS)
    assert "+(6*7)+ W" in vl_convert.vegalite_to_svg(chart.to_dict())
