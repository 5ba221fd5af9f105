"""Dekads, half months and fiscal periods are periods, as weeks and months are."""

import pickle
from datetime import date

import pandas as pd
import pytest
from logs import only

from covaudit import InputError, coverage
from covaudit.periods import Period

DAY = pd.Timedelta(days=1)
MONTHS = pd.date_range("2022-10", periods=20, freq="MS")


def parts(*dates):
    return pd.DatetimeIndex([month.replace(day=day) for month in MONTHS for day in dates])


def fiscal(weeks, **year):
    """The first days of the periods of fiscal 2022 to 2025, whose years pandas gives."""
    years = pd.date_range("2021-12", periods=4, freq=pd.offsets.FY5253(**year)) + DAY
    into_year = pd.to_timedelta(7 * pd.Series([0, *weeks[:-1]]).cumsum(), "D")
    return pd.DatetimeIndex([start + days for start in years for days in into_year])


RETAIL = {"weekday": 5, "startingMonth": 1, "variation": "nearest"}
LAST_SATURDAY = {"weekday": 5, "startingMonth": 12, "variation": "last"}
STARTS = {
    "dekads": parts(1, 11, 21),
    "pentads": parts(1, 6, 11, 16, 21, 26)[:60],
    "half months": parts(1, 16),
    "half months from the 15th": parts(1, 15),
    "4-5-4 months": fiscal([4, 5, 4] * 4, **RETAIL),
    "4-4-5 months": fiscal([4, 4, 5] * 4, **LAST_SATURDAY),
    "fiscal quarters": fiscal([13] * 4, **RETAIL),
    "13 periods": fiscal([4] * 13, **RETAIL),
    "broadcast months": pd.date_range("2022-01", periods=40, freq="LWOM-SUN") + DAY,
}
FISCAL = {
    "4-5-4 months": "454-to-sat-jan31",
    "4-4-5 months": "445-to-sat-dec28",
    "fiscal quarters": "13w-to-sat-jan31",
    "13 periods": "4w-to-sat-jan31",
    "broadcast months": "1mo-to-last-sun",
}
BAND = {"level": 0.9, "lower": 0, "upper": 2}
SHOWN = ["horizon", "n", "covered", "late", "missing"]


def forecasts(starts, *, by_last_day=False):
    """Issued on a period's second day, of that period and the next two. Each totals its days."""
    rows = [
        (starts[n] + DAY + pd.Timedelta(hours=9), starts[n + lead], starts[n + lead + 1])
        for n in range(len(starts) - 3)
        for lead in range(3)
    ]
    log = pd.DataFrame(rows, columns=["issued_at", "start", "after"])
    start, after = log.pop("start"), log.pop("after")
    days = (after - start).dt.days
    return log.assign(
        target_time=after - DAY if by_last_day else start,
        level=0.9,
        lower=days - 0.5,
        upper=days + 0.5,
        actual=days,
    )


def whole(starts):
    return [[str(lead), len(starts) - 3, len(starts) - 3, 0, 0] for lead in range(3)]


def shown(table):
    return table[SHOWN].to_numpy().tolist()


def ends_option(name):
    """Parts of a month show by their dates that those are last days."""
    return {"stamps": "end"} if name in FISCAL else {}


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
@pytest.mark.parametrize("by_last_day", [False, True])
@pytest.mark.parametrize("name", STARTS)
def test_a_period_that_has_begun_may_be_forecast(name, by_last_day, zone):
    log = forecasts(STARTS[name], by_last_day=by_last_day)
    options = ends_option(name) if by_last_day else {}
    assert shown(coverage(log, by="horizon", timezone=zone, **options)) == whole(STARTS[name])


@pytest.mark.parametrize("name", STARTS)
def test_a_forecast_is_late_from_the_end_of_its_period(name):
    starts = STARTS[name]
    log = pd.DataFrame({"target_time": starts[:-1], "issued_at": starts[1:], "horizon": 0})
    log = log.assign(level=0.9, lower=0, upper=2, actual=1)
    log.loc[::2, "issued_at"] -= pd.Timedelta(minutes=1)
    assert only(coverage(log, stamps="start"))["late"] == len(log) // 2


def test_a_forecast_long_after_a_fiscal_date_is_asked_about():
    dates = pd.date_range("2022-01", periods=24, freq="LWOM-SAT")
    log = pd.DataFrame({"target_time": dates, "horizon": 1, "actual": 1, **BAND})
    log["issued_at"] = dates + pd.to_timedelta([10, -20, -20, -20] * 6, "D")
    with pytest.raises(InputError, match=r"10 days after its date.*--stamps start.*--stamps end"):
        coverage(log)
    assert [only(coverage(log, stamps=edge))["late"] for edge in ("start", "end")] == [0, 6]


@pytest.mark.parametrize("name", STARTS)
def test_a_skipped_period_is_missing_on_its_own_date(sqlite_audit, name):
    log, skipped = forecasts(STARTS[name]), STARTS[name][8]
    sqlite_audit.ingest(log[log["target_time"] != skipped])
    assert sqlite_audit.coverage("horizon")["missing"].tolist() == [1, 1, 1]
    that_day = sqlite_audit.coverage("horizon", since=skipped.date(), until=skipped.date())
    assert that_day["missing"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("by_last_day", [False, True])
@pytest.mark.parametrize("name", STARTS)
def test_daily_actuals_are_asked_about_and_then_add_up(sqlite_audit, name, by_last_day):
    starts = STARTS[name]
    options = ends_option(name) if by_last_day else {}
    log = forecasts(starts, by_last_day=by_last_day).drop(columns="actual")
    sqlite_audit.ingest(log, **options)
    days = pd.DataFrame({"target_time": pd.date_range(starts[0], starts[-1]).date, "actual": 1})
    with pytest.raises(InputError, match="--resample sum") as asked:
        sqlite_audit.ingest(days)
    sqlite_audit.ingest(days, resample="sum", period=FISCAL.get(name))
    assert ("name the period" in str(asked.value)) == (name in FISCAL)
    assert shown(sqlite_audit.coverage("horizon")) == whole(starts)


def test_fiscal_totals_are_not_added_up_on_a_guess(sqlite_audit):
    starts = STARTS["4-5-4 months"]
    days = pd.DataFrame({"target_time": pd.date_range(starts[0], starts[-1]), "actual": 1})
    sqlite_audit.ingest(days)
    log = forecasts(starts, by_last_day=True).drop(columns="actual")
    with pytest.raises(InputError, match="--period 454-to-sat-jan31 if it ends it"):
        sqlite_audit.ingest(log, resample="sum")
    sqlite_audit.ingest(log, resample="sum", period="454-to-sat-jan31")
    assert shown(sqlite_audit.coverage("horizon")) == whole(starts)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["dekads", "4-4-5 months"])
def test_issue_by_issue(audit, name, order):
    starts = STARTS[name][:17]
    for _, issue in [*forecasts(starts, by_last_day=True).groupby("issued_at")][::order]:
        audit.ingest(issue, **ends_option(name))
    assert shown(audit.coverage("horizon")) == whole(starts)


@pytest.mark.parametrize("name", ["dekads", "half months", "4-5-4 months"])
def test_dates_select_periods_as_they_were_written(sqlite_audit, name):
    log = forecasts(STARTS[name], by_last_day=True)
    sqlite_audit.ingest(log, **ends_option(name))
    fifth, ninth = STARTS[name][[5, 9]] - DAY
    for since, until in [(fifth, ninth), (fifth + DAY, ninth - DAY), (fifth, fifth)]:
        found = sqlite_audit.coverage("series", since=since.date(), until=until.date())
        assert only(found)["n"] == log["target_time"].between(since, until).sum()


def test_forecasts_by_first_days_meet_actuals_by_last_days(sqlite_audit):
    starts = STARTS["dekads"]
    sqlite_audit.ingest(forecasts(starts).drop(columns="actual"))
    actuals = forecasts(starts, by_last_day=True)[["target_time", "actual"]]
    sqlite_audit.ingest(actuals.drop_duplicates())
    assert shown(sqlite_audit.coverage("horizon")) == whole(starts)


@pytest.mark.parametrize(
    ("first", "spacing", "count", "period"),
    [
        ("2023-02-01", "14D", 4, "1w"),
        ("2023-01-01", "10D", 9, "1d"),
        ("2023-04-01", "10D", 9, "1d"),
        ("2023-01-01", "5D", 7, "1d"),
        ("2023-01-01", "5D", 12, "1d"),
        ("2023-01-02", "28D", 9, "1w"),
    ],
)
def test_even_dates_that_begin_alike_stay_even(sqlite_audit, first, spacing, count, period):
    dates = pd.date_range(first, periods=count, freq=spacing)
    sqlite_audit.ingest(pd.DataFrame({"target_time": dates, "actual": 1}))
    assert only(sqlite_audit.series())["period"] == period


@pytest.mark.parametrize("spacing", ["WOM-3FRI", "SME"])
def test_a_date_that_a_holiday_moves_keeps_its_period(sqlite_audit, spacing):
    good_friday, usual = (
        pd.Timestamp("2022-04-15"),
        pd.date_range("2021-01", "2023-01", freq=spacing),
    )
    dates = usual.where(usual != good_friday, good_friday - DAY)
    log = pd.DataFrame({"target_time": dates[1:], "issued_at": dates[:-1] + DAY * 0.75, **BAND})
    sqlite_audit.ingest(log)
    sqlite_audit.ingest(pd.DataFrame({"target_time": usual, "actual": 1}))
    assert shown(sqlite_audit.coverage("horizon")) == [["1", len(log), len(log), 0, 0]]
    assert only(sqlite_audit.coverage(since="2022-04-14", until="2022-04-14"))["n"] == 1


def test_a_53rd_week_may_go_to_the_last_period_but_one():
    starts = STARTS["4-4-5 months"]
    longest = (starts[1:] - starts[:-1]).argmax()
    assert (starts[longest + 1] - starts[longest]).days == 42
    starts = starts.where(starts != starts[longest], starts[longest] + 7 * DAY)
    log = forecasts(starts, by_last_day=True)
    assert shown(coverage(log, by="horizon", stamps="end")) == whole(starts)


@pytest.mark.parametrize("days", [-7, -1, 7])
def test_a_moved_date_keeps_its_lead_and_can_be_undone(sqlite_audit, days):
    dates = [*pd.date_range("2021-01", periods=17, freq="WOM-3FRI")]
    dates[-2] += days * DAY
    log = pd.DataFrame({"target_time": dates[1:], "issued_at": dates[:-1], "actual": 1, **BAND})
    for rows in (log[:-2], log[-2:-1], log[-1:]):
        sqlite_audit.ingest(rows)
    assert shown(sqlite_audit.coverage("horizon")) == [["1", 16, 16, 0, 0]]
    sqlite_audit.undo(2)
    assert shown(sqlite_audit.coverage("horizon")) == [["1", 15, 15, 0, 1]]


def test_a_stray_beside_an_edge_takes_no_other_rows_place():
    dates = STARTS["dekads"].append(STARTS["dekads"][[7]] + DAY)
    log = pd.DataFrame({"target_time": dates, "actual": [1] * (len(dates) - 1) + [9], **BAND})
    found = only(coverage(log))[["n", "covered", "missing"]].tolist()
    assert found == [len(dates), len(dates) - 1, 0]


@pytest.mark.parametrize("starts", [STARTS["dekads"], MONTHS])
def test_daily_actuals_do_not_date_the_periods(sqlite_audit, starts):
    sqlite_audit.ingest(pd.DataFrame({"target_time": starts, **BAND}))
    days = pd.DataFrame({"target_time": pd.date_range(starts[0], starts[-1]), "actual": 1})
    sqlite_audit.ingest(days, resample="mean")
    assert only(sqlite_audit.coverage(since=starts[3].date(), until=starts[5].date()))["n"] == 3


@pytest.mark.parametrize("by_last_day", [False, True])
@pytest.mark.parametrize(
    ("old", "new"), [("1mo", "dekad"), ("dekad", "1mo"), ("1d", "dekad"), ("1mo", "1d")]
)
def test_a_change_of_period(sqlite_audit, old, new, by_last_day):
    every = {"1mo": MONTHS, "dekad": STARTS["dekads"], "1d": pd.date_range(MONTHS[0], MONTHS[-1])}
    change = MONTHS[10]
    starts = every[old][every[old] < change].append(every[new][every[new] >= change])
    targets = starts[1:] - DAY if by_last_day else starts[:-1]
    log = pd.DataFrame({"target_time": targets.date, "issued_at": starts[:-1] + DAY / 4, **BAND})
    log = log.assign(actual=1).drop([4, len(log) - 4])
    sqlite_audit.ingest(log, period=old, stamps="end" if by_last_day else None)
    sqlite_audit.set_series("default", period=new, period_from=change.date())
    assert shown(sqlite_audit.coverage("horizon")) == [["0", len(log), len(log), 0, 2]]


def test_a_model_that_joins_a_hub_about_monthly_is_asked_nothing(sqlite_audit):
    weeks = pd.date_range("2022-01-01", periods=30, freq="7D")
    sqlite_audit.ingest(pd.DataFrame({"target_time": weeks, "model": "all", "actual": 1, **BAND}))
    sqlite_audit.ingest(
        pd.DataFrame({"target_time": weeks[[7, 11, 17, 21, 24]], "model": "few", **BAND})
    )
    assert sqlite_audit.coverage("model")["n"].tolist() == [30, 5]


def test_a_period_that_was_used_can_go_to_a_worker_process():
    period = Period.parse("dekad")
    assert period.last_date(date(2024, 2, 21)) == date(2024, 2, 29)
    assert pickle.loads(pickle.dumps(period)) == period


def test_the_retail_calendar_of_a_53_week_year():
    """The National Retail Federation's 2023 has 53 weeks, and its January five."""
    period = Period.parse("454-to-sat-jan31")
    firsts = [date(2023, 1, 29), date(2023, 2, 26), date(2023, 12, 31), date(2024, 2, 4)]
    lasts = [date(2023, 2, 25), date(2023, 4, 1), date(2024, 2, 3), date(2024, 3, 2)]
    assert [*map(period.last_date, firsts)] == lasts
