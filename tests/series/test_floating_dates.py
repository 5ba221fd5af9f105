"""Months that are dated by their first or last working day are months."""

import pandas as pd
import pytest
from logs import only

from covaudit import InputError, coverage

FIFTEENTHS = pd.date_range("2020-01-01", periods=26, freq="MS") + pd.Timedelta(days=14)
DATES = {
    "last working day": pd.date_range("2020-01-01", periods=26, freq="BME"),
    "first working day": pd.date_range("2020-01-01", periods=26, freq="BMS"),
    "a quarter's last working day": pd.date_range("2016-01-01", periods=26, freq="BQE"),
}
SHOWN = ["horizon", "n", "covered", "pending", "late", "missing"]


def issues(dates):
    """Each date forecasts the next two, with bands that hold only their own date's actual."""
    rows = [(dates[n - lead], dates[n], n) for n in range(2, len(dates)) for lead in (1, 2)]
    log = pd.DataFrame(rows, columns=["issued_at", "target_time", "actual"])
    return log.assign(level=0.9, lower=log["actual"] - 0.5, upper=log["actual"] + 0.5)


@pytest.mark.parametrize("name", DATES)
def test_each_lead_is_one_track_that_misses_only_what_was_skipped(name):
    log = issues(DATES[name]).drop(index=[10, 12])
    found = coverage(log, by="horizon")[SHOWN].to_numpy().tolist()
    assert found == [["1", 22, 22, 0, 0, 2], ["2", 24, 24, 0, 0, 0]]


@pytest.mark.parametrize("name", ["last working day", "first working day"])
def test_month_by_month_with_actuals_apart(audit, name):
    log = issues(DATES[name][:10])
    for _, month in log.groupby("target_time"):
        audit.ingest(month.drop(columns="actual"))
        audit.ingest(month[["target_time", "actual"]][:1])
    found = audit.coverage("horizon")[SHOWN].to_numpy().tolist()
    assert found == [["1", 8, 8, 0, 0, 0], ["2", 8, 8, 0, 0, 0]]
    assert audit.check_store()["ok"].all()


@pytest.mark.parametrize("name", ["last working day", "first working day"])
def test_a_market_close_with_its_offset(name):
    closes = (DATES[name] + pd.Timedelta(hours=16)).tz_localize("America/New_York")
    found = coverage(issues(closes), by="horizon")[SHOWN].to_numpy().tolist()
    assert found == [["1", 24, 24, 0, 0, 0], ["2", 24, 24, 0, 0, 0]]


def test_forecasts_of_month_ends_meet_actuals_of_last_working_days(sqlite_audit):
    ends = pd.date_range("2020-01-01", periods=26, freq="ME")
    sqlite_audit.ingest(issues(ends).drop(columns="actual"))
    sqlite_audit.ingest(issues(DATES["last working day"])[["target_time", "actual"]])
    assert only(sqlite_audit.coverage("series"))[SHOWN[1:]].tolist() == [48, 48, 0, 0, 0]


def test_daily_actuals_are_asked_about_and_add_up_by_calendar_month(sqlite_audit):
    ends = DATES["last working day"][:6]
    band = {"level": 0.9, "lower": ends.days_in_month - 0.5, "upper": ends.days_in_month + 0.5}
    sqlite_audit.ingest(pd.DataFrame({"target_time": ends, **band}))
    daily = pd.DataFrame({"target_time": pd.date_range("2020-01-01", "2020-06-30"), "actual": 1})
    with pytest.raises(InputError, match="--resample sum"):
        sqlite_audit.ingest(daily)
    sqlite_audit.ingest(daily, resample="sum")
    assert only(sqlite_audit.coverage("series"))[SHOWN[1:]].tolist() == [6, 6, 0, 0, 0]


@pytest.mark.parametrize("count", [4, 6, 26])
def test_every_four_weeks_is_not_monthly(sqlite_audit, count):
    dates = pd.date_range("2020-01-31", periods=count + 2, freq="28D")
    sqlite_audit.ingest(issues(dates))
    assert only(sqlite_audit.series())["period"] == "1w"
    assert only(sqlite_audit.coverage("series"))[SHOWN[1:]].tolist() == [
        2 * count,
        2 * count,
        0,
        0,
        0,
    ]


def test_a_stray_beside_a_fixed_date_moves_no_other_row(sqlite_audit):
    dates = FIFTEENTHS.append(pd.DatetimeIndex(["2020-06-13"])).sort_values()
    band = {"level": 0.9, "lower": 0, "upper": 99, "actual": range(len(dates))}
    sqlite_audit.ingest(pd.DataFrame({"target_time": dates, **band}))
    assert sqlite_audit.rows()["target_time"].tolist() == dates.tz_localize("UTC").tolist()


@pytest.mark.parametrize(
    ("name", "days_ahead"), [("last working day", (1, 5, 10)), ("first working day", (1,))]
)
def test_forecasts_of_the_very_date_keep_their_leads(name, days_ahead):
    rows = [(date - pd.Timedelta(days=days), date) for date in DATES[name] for days in days_ahead]
    log = pd.DataFrame(rows, columns=["issued_at", "target_time"])
    found = coverage(log.assign(level=0.9, lower=0, upper=2, actual=1), by="horizon")
    assert found[SHOWN[1:]].to_numpy().tolist() == [[26, 26, 0, 0, 0]] * len(days_ahead)


def test_two_fiscal_months_that_end_in_one_calendar_month_stay_two():
    weeks = pd.Series([0, 5, 4, 4, 5, 4, 4, 5, 4, 4, 5, 4, 4, 5, 4]).cumsum()
    saturdays = pd.DatetimeIndex(pd.Timestamp("2024-03-02") + pd.to_timedelta(7 * weeks, "D"))
    assert {"2024-08-03", "2024-08-31"} <= {*saturdays.strftime("%F")}
    found = coverage(issues(saturdays), by="horizon")[SHOWN].to_numpy().tolist()
    assert found == [["1", 13, 13, 0, 0, 0], ["2", 13, 13, 0, 0, 0]]


def test_declared_months_may_be_forecast_every_week():
    firsts = pd.date_range("2022-01", periods=12, freq="BMS")
    issued = pd.date_range("2022-01-10", "2022-12-26", freq="W-MON")
    log = pd.DataFrame({"issued_at": issued, "target_time": firsts[issued.month - 1]})
    log = log.assign(level=0.9, lower=0, upper=2, actual=1)
    found = coverage(log, by="horizon", period="1mo")[["horizon", "n", "late", "missing"]]
    assert found.to_numpy().tolist() == [["0", len(issued), 0, 0]]
