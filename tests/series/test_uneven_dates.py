"""Dates that are not quite evenly spaced give one track for each lead, and miss nothing."""

import holidays
import pandas as pd
import pytest

from covaudit import coverage

TRADING_DAY = pd.offsets.CustomBusinessDay(
    holidays=list(holidays.financial_holidays("NYSE", years=range(2020, 2023)))
)
FRIDAYS, MONDAYS = (pd.date_range("2020-02", "2022-03", freq=day) for day in ("W-FRI", "W-MON"))
MONTHS = pd.date_range("2021-01", periods=24, freq="MS")
DATES = {
    "a week's last trading day": [*map(TRADING_DAY.rollback, FRIDAYS)],
    "a week's first trading day": [*map(TRADING_DAY.rollforward, MONDAYS)],
    "weeks that start again each year": [
        start for year in (2020, 2021, 2022) for start in pd.date_range(str(year), None, 52, "7D")
    ],
    "half months": [*pd.date_range("2021-01", periods=48, freq="SMS")],
    "half months by their ends": [*pd.date_range("2021-01", periods=48, freq="SME")],
    "dekads": [month + pd.Timedelta(days=day) for month in MONTHS for day in (0, 10, 20)],
    "third Fridays": [*pd.date_range("2021-01", periods=30, freq="WOM-3FRI")],
    "the 15th or before": [TRADING_DAY.rollback(month + pd.Timedelta(days=14)) for month in MONTHS],
    "4-5-4 months": [
        *(pd.Timestamp("2019-02-02") + pd.to_timedelta(pd.Series([28, 35, 28] * 12).cumsum(), "D"))
    ],
}
LEADS = (1, 2, 6)
SHOWN = ["horizon", "n", "late", "missing"]


def issues(dates, hours_after=0):
    after = pd.Timedelta(hours=hours_after)
    rows = [(dates[n - lead] + after, dates[n]) for n in range(6, len(dates)) for lead in LEADS]
    log = pd.DataFrame(rows, columns=["issued_at", "target_time"])
    return log.assign(level=0.9, lower=0, upper=2, actual=1)


def whole(dates):
    return [[str(lead), len(dates) - 6, 0, 0] for lead in LEADS]


@pytest.mark.parametrize("hours_after", [0, 17, 81])
@pytest.mark.parametrize("name", DATES)
def test_each_lead_is_one_track(name, hours_after):
    found = coverage(issues(DATES[name], hours_after), by="horizon")
    assert found[SHOWN].to_numpy().tolist() == whole(DATES[name])


@pytest.mark.parametrize("name", ["a week's last trading day", "dekads"])
def test_issue_by_issue(sqlite_audit, name):
    dates = DATES[name][:16]
    for _, issue in issues(dates).groupby("issued_at"):
        sqlite_audit.ingest(issue)
    assert sqlite_audit.coverage("horizon")[SHOWN].to_numpy().tolist() == whole(dates)


def test_a_skipped_week_is_still_missing():
    dates = DATES["a week's last trading day"]
    log = issues(dates)
    found = coverage(log[log["target_time"] != dates[30]], by="horizon")
    assert found["missing"].tolist() == [1, 1, 1]


def test_a_holiday_renames_no_track_of_weeks_that_are_dated_by_their_end():
    logs = issues([*FRIDAYS], 17), issues(DATES["a week's last trading day"], 17)
    even, moved = (coverage(log, by="horizon", stamps="end")[SHOWN] for log in logs)
    assert moved.equals(even)


def test_one_moved_date_moves_only_its_own_rows():
    dates = [*pd.date_range("2021-01-01", periods=40, freq="10D")]
    dates[20] += pd.Timedelta(days=1)
    counts = coverage(issues(dates), by="horizon").set_index("horizon")["n"]
    assert counts[["10", "20", "60"]].tolist() == [32, 32, 32]


def test_two_issues_for_each_date_stay_two_tracks():
    dates = DATES["half months by their ends"]
    rows = [(date - pd.Timedelta(days=days), date) for date in dates for days in (1, 3)]
    log = pd.DataFrame(rows, columns=["issued_at", "target_time"])
    found = coverage(log.assign(level=0.9, lower=0, upper=2, actual=1), by="horizon")
    assert found[SHOWN].to_numpy().tolist() == [["1", 48, 0, 0], ["3", 48, 0, 0]]


def test_a_job_that_ends_around_the_start_of_a_gas_day():
    days = pd.date_range("2023-01-01 06:00", periods=60)
    log = issues([*days])
    log["issued_at"] += pd.to_timedelta(log["issued_at"].dt.day * 7 % 50 - 20, "min")
    found = coverage(log, by="horizon", timezone="Europe/Berlin")
    assert found[SHOWN[1:]].to_numpy().tolist() == [[54, 0, 0]] * 3
