import pandas as pd
import pytest

from covaudit.series.frequency import evident_periods, infer_periods, stamp_table, update_periods
from covaudit.store.catalog import Catalog


def walls(start, count, freq):
    return pd.date_range(start, periods=count, freq=freq, unit="s").astype("int64").tolist()


def test_each_series_gets_the_coarsest_period_that_fits_its_gaps():
    stamps = {
        1: walls("2024-01-01", 5, "15min"),
        2: walls("2024-01-01", 12, "B"),
        3: walls("2024-01-31", 4, "ME"),
        4: walls("2024-01-01", 3, "QS"),
        5: walls("2024-01-01", 1, "D"),
    }
    periods = {series: str(period) for series, period in infer_periods(stamp_table(stamps)).items()}
    assert periods == {1: "15m", 2: "1d", 3: "1mo", 4: "3mo"}


@pytest.mark.parametrize(("hours", "period"), [(20, "1h"), (19, "30m")])
def test_one_gap_in_ten_may_be_odd(hours, period):
    hourly = walls("2024-01-01", hours, "h")
    stamps = stamp_table({1: sorted([*hourly, hourly[0] + 1800])})
    assert str(infer_periods(stamps)[1]) == period


def test_two_stamps_are_no_evidence():
    stamps = stamp_table({1: walls("2024-01-01", 2, "h") * 2, 2: walls("2024-01-01", 3, "h")})
    assert list(evident_periods(stamps)) == [2]


@pytest.mark.parametrize(
    ("loads", "period"),
    [
        ([("actuals", "15min"), ("forecasts", "h")], "1h"),
        ([("forecasts", "h"), ("actuals", "15min")], "1h"),
        ([("forecasts", "h"), ("forecasts", "D")], "1h"),
        ([("forecasts", "h"), ("forecasts", "15min")], "15m"),
    ],
)
def test_forecasts_overrule_actuals_and_a_settled_period_only_shortens(loads, period):
    catalog = Catalog()
    series = catalog.series_named("north").id
    for month, (basis, freq) in enumerate(loads, 1):
        stamps = stamp_table({series: walls(f"2024-{month:02}-01", 100, freq)})
        update_periods(catalog, stamps, basis=basis, stated=None, hint=None)
    assert catalog.series[series].period == period
