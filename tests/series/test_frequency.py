import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covaudit.periods import Period
from covaudit.series.frequency import spacing, timeline
from covaudit.series.stamp_sets import NO_STAMPS


def walls(start, count, freq):
    return pd.date_range(start, periods=count, freq=freq, unit="s").astype("int64").tolist()


def stamps(*parts):
    return NO_STAMPS.add(np.unique(np.concatenate(parts)))


@given(st.lists(st.sets(st.integers(-30, 30), min_size=1), min_size=1, max_size=5))
def test_a_set_of_stamps_is_the_union_of_its_parts_and_has_one_form(parts):
    union = NO_STAMPS
    for part in parts:
        union = union.add(np.array(sorted(part)))
    expected = sorted(set().union(*parts))
    assert union.stamps().tolist() == expected
    assert union.to_list() == stamps(expected).to_list()


@pytest.mark.parametrize(
    ("start", "count", "freq", "period"),
    [
        ("2024-01-01", 5, "15min", "15m"),
        ("2024-01-01", 12, "B", "1d"),
        ("2024-01-31", 4, "ME", "1mo"),
        ("2024-01-01", 3, "QS", "3mo"),
        ("2024-01-31", 2, "D", "1d"),
    ],
)
def test_the_period_is_the_coarsest_that_fits_the_gaps(start, count, freq, period):
    assert str(spacing(stamps(walls(start, count, freq))).period) == period


def test_one_stamp_shows_no_period_and_a_few_no_evident_one():
    assert spacing(stamps(walls("2024-01-01", 1, "D"))) is None
    assert [spacing(stamps(walls("2024-01-01", n, "h"))).is_evident for n in (3, 4)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(("hours", "period"), [(8, "1h"), (7, "30m")])
def test_one_gap_in_four_may_be_odd(hours, period):
    hourly = walls("2024-01-01", hours, "h")
    assert str(spacing(stamps(hourly, [hourly[0] + 1800])).period) == period


@pytest.mark.parametrize(("days", "periods"), [(5, ["15m"]), (15, ["15m", "1h"])])
def test_a_coarser_period_must_last(days, periods):
    both = stamps(walls("2024-01-01", 96 * 30, "15min"), walls("2024-01-31", 24 * days, "h"))
    assert [str(period) for _, period in timeline(both, Period.parse("15m"))] == periods
