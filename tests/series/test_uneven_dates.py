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
    # Half months' ends are otherwise read as such, and an issue after one lies in the next.
    options = {"period": "1d"} if name == "half months by their ends" else {}
    found = coverage(issues(DATES[name], hours_after), by="horizon", **options)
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
    found = coverage(log.assign(level=0.9, lower=0, upper=2, actual=1), by="horizon", period="1d")
    assert found[SHOWN].to_numpy().tolist() == [["1", 48, 0, 0], ["3", 48, 0, 0]]


def test_a_job_that_ends_around_the_start_of_a_gas_day():
    days = pd.date_range("2023-01-01 06:00", periods=60)
    log = issues([*days])
    log["issued_at"] += pd.to_timedelta(log["issued_at"].dt.day * 7 % 50 - 20, "min")
    found = coverage(log, by="horizon", timezone="Europe/Berlin")
    assert found[SHOWN[1:]].to_numpy().tolist() == [[54, 0, 0]] * 3


def counts(rows, **options):
    """Of forecasts given as model, issue time and target."""
    log = pd.DataFrame(rows, columns=["model", "issued_at", "target_time"])
    log = log.assign(level=0.9, lower=0, upper=2, actual=1)
    found = coverage(log, by=["model", "horizon"], **options)
    return found[["model", "horizon", "n", "missing"]].to_numpy().tolist()


def days(count):
    return pd.Timedelta(days=count)


def test_a_fixed_lead_keeps_its_days():
    dates = DATES["third Fridays"]
    rows = [(f"{lead}d", date - days(lead), date) for date in dates for lead in (7, 21)]
    assert counts(rows, period="1d") == [["7d", "7", 30, 0], ["21d", "21", 30, 0]]


def test_a_monthly_model_of_a_weekly_series_counts_weeks():
    firsts = [monday for monday in MONDAYS if monday.day <= 7]
    rows = [("weekly", monday - days(7), monday) for monday in MONDAYS]
    rows += [("monthly", day - days(28), day) for day in firsts]
    assert [row[:3] for row in counts(rows)] == [
        ["monthly", "4", len(firsts)],
        ["weekly", "1", len(MONDAYS)],
    ]


@pytest.mark.parametrize(
    "dates", [[*MONDAYS, MONDAYS[9] + days(1)], DATES["a week's first trading day"]]
)
def test_an_odd_date_leaves_the_lead_of_an_early_issue(dates):
    early = MONDAYS[[20, 40, 60]]
    rows = [("m", date - days(3 if date in early else 7), date) for date in dates]
    assert counts(rows) == [["m", "1", len(dates), 0]]


def test_a_model_that_skips_most_weeks_owes_them():
    rows = [("all", monday - days(3), monday) for monday in MONDAYS[:18]]
    rows += [("few", monday - days(3), monday) for monday in MONDAYS[[0, 1, 2, 7, 11, 17]]]
    assert counts(rows) == [["all", "1", 18, 0], ["few", "1", 6, 12]]


def test_working_days_ahead_of_a_last_working_day():
    ends = pd.date_range("2021-01", periods=14, freq="BME")
    assert counts([("m", end - pd.offsets.BDay(2), end) for end in ends]) == [["m", "2", 14, 0]]


def test_a_midnight_job_for_month_ends_with_a_time_of_day():
    starts = pd.date_range("2021-01", periods=20, freq="MS")
    issued = [start + pd.Timedelta(minutes=10 - 20 * (start.month % 3 == 0)) for start in starts]
    closes = starts + pd.offsets.MonthEnd(2) + pd.Timedelta(hours=16)
    assert counts([("m", *pair) for pair in zip(issued, closes, strict=True)]) == [
        ["m", "1", 20, 0]
    ]
