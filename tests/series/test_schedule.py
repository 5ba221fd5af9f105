from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from audited_in_place import BothWays
from bundles import Bundle
from logs import hourly_log, only
from reading import UserDatabase

import covaudit
from covaudit.series import schedule


def stamped(stamps):
    return pd.DataFrame(
        {"target_time": stamps, "level": 0.9, "lower": 0.0, "upper": 2.0, "actual": 1.0}
    )


def test_skipped_days_are_missing_until_they_are_supplied(audit):
    log = hourly_log(100)
    hard = log["target_time"].between("2024-01-05", "2024-03-04 23:00")
    audit.ingest(log.iloc[:96])
    audit.ingest(log[~hard].iloc[96:])
    assert only(audit.coverage())[["n", "missing"]].tolist() == [960, 1440]
    assert only(audit.coverage("day", where={"day": "2024-02-01"}))["missing"] == 24
    audit.ingest(log[hard])
    assert only(audit.coverage())[["n", "missing"]].tolist() == [2400, 0]


@pytest.mark.parametrize(
    "stamps",
    [
        pd.bdate_range("2024-01-01", periods=60),
        pd.date_range("2024-01-01", periods=900, freq="h")
        .to_series()
        .between_time("7:00", "18:00"),
        pd.date_range("2024-01-06", periods=30, freq="14D"),
        pd.date_range("2020-01-01", periods=30, freq="MS"),
        pd.date_range("2020-01-31", periods=30, freq="ME"),
        pd.date_range("2015-01-01", periods=30, freq="QS"),
        pd.date_range("2024-03-01", periods=60, freq="D", tz="Europe/Brussels"),
        pd.date_range("2024-10-20", periods=999, freq="15min", tz="America/New_York"),
    ],
    ids=[
        "weekdays",
        "daylight",
        "fortnights",
        "months",
        "month ends",
        "quarters",
        "spring",
        "autumn",
    ],
)
def test_a_habit_is_no_gap_but_a_lapse_is(sqlite_audit, stamps):
    log = stamped(list(stamps))
    sqlite_audit.ingest(log.drop(index=[9, 17]))
    assert only(sqlite_audit.coverage())["missing"] == 2
    sqlite_audit.ingest(log)
    assert only(sqlite_audit.coverage())[["n", "missing"]].tolist() == [len(log), 0]


def test_events_at_irregular_times_have_no_schedule(sqlite_audit):
    seconds = [7, 4001, 90_113, 200_017, 1_000_003, 1_500_450]
    sqlite_audit.ingest(stamped(pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")))
    assert only(sqlite_audit.coverage())[["n", "missing"]].tolist() == [6, 0]


@pytest.mark.parametrize("spacing", ["BME", "BMS", "SMS"])
def test_a_date_or_two_a_month_is_no_daily_schedule(sqlite_audit, spacing):
    sqlite_audit.ingest(stamped(pd.date_range("2022-01-01", periods=24, freq=spacing)))
    assert only(sqlite_audit.coverage())[["n", "missing"]].tolist() == [24, 0]


def hours(start, days, freq="h"):
    end = pd.Timestamp(start) + pd.Timedelta(days=days)
    return pd.date_range(start, end, freq=freq, inclusive="left")


def joined(*parts):
    return pd.DatetimeIndex([pd.Timestamp(stamp) for part in parts for stamp in part])


def missing_stamps(audit):
    rows = audit.rows()
    assert only(audit.coverage())["missing"] == (rows["outcome"] == "missing").sum()
    return list(rows["local_time"][rows["outcome"] == "missing"])


HOURS = hours("2024-01-01", 50)
ODD_ROWS = {
    "far ahead": (HOURS, ["2024-12-15"]),
    "far back": (HOURS, ["1970-01-02"]),
    "off the grid": (HOURS, ["2024-01-20 10:07"]),
    "between two": (HOURS, ["2024-01-20 10:30"]),
    "a day in the wrong year": (HOURS, hours("2023-01-20", 1)),
    "on both sides": (HOURS, ["2014-01-01", "2024-12-15", "2034-01-01"]),
    "one Saturday": (pd.bdate_range("2024-01-01", periods=60), ["2024-02-03"]),
    "one night": (HOURS[(HOURS.hour > 6) & (HOURS.hour < 19)], ["2024-01-20 03:00"]),
    "days, far ahead": (hours("2024-01-01", 60, "D"), ["2024-12-26"]),
    "mid-week": (pd.date_range("2024-01-01", periods=30, freq="7D"), ["2024-01-17"]),
}


@pytest.mark.parametrize("case", ODD_ROWS)
@pytest.mark.parametrize("odd_first", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_one_odd_row_moves_one_row(sqlite_audit, case, odd_first):
    stamps, odd = ODD_ROWS[case]
    parts = [stamped(stamps.delete([9, 17])), stamped(joined(odd))]
    for part in parts[::-1] if odd_first else parts:
        sqlite_audit.ingest(part, timezone="UTC")
    assert missing_stamps(sqlite_audit) == list(stamps[[9, 17]])
    assert only(sqlite_audit.coverage())["n"] == len(stamps) - 2 + len(odd)


def test_a_row_far_in_the_past_leaves_a_reports_verdict(sqlite_audit):
    log = hourly_log(31, misses=range(0, 744, 12))
    sqlite_audit.ingest(log[~log["target_time"].dt.day.between(10, 24)])
    sqlite_audit.ingest(hourly_log(1, start="1990-01-01")[:1])
    sqlite_audit.report("report.zip", since="2024-01-01", until="2024-01-31")
    track = Bundle("report.zip").track
    assert (track["missing"], track["verdict"]) == (15 * 24, "inconclusive")


def test_a_row_far_ahead_makes_nothing_due_in_a_running_report(sqlite_audit, clock):
    sqlite_audit.ingest(pd.concat([hourly_log(10), hourly_log(1, start="2024-11-06")[:1]]))
    clock.set("2024-01-12T23:30")
    sqlite_audit.report("report.zip", since="2024-01-01", until="2024-01-31")
    assert Bundle("report.zip").track["missing"] == 48


RESOLUTIONS = {
    "one finer day": [("2024-01-01", 20, "h"), ("2024-01-21", 1, "15min"), ("2024-01-22", 2, "h")],
    "finer for good": [("2024-01-01", 3, "h"), ("2024-01-04", 20, "15min")],
    "coarser for good": [("2024-01-01", 20, "15min"), ("2024-01-21", 5, "h")],
    "weeks, then days": [("2024-01-01", 140, "7D"), ("2024-05-20", 60, "B")],
    "months, then days": [("2022-01-01", 730, "MS"), ("2024-01-01", 30, "D")],
}


@pytest.mark.parametrize("case", RESOLUTIONS)
def test_a_change_of_resolution_leaves_the_other_stretches(sqlite_audit, case):
    parts = [hours(*stretch) for stretch in RESOLUTIONS[case]]
    skipped = [part[10] for part in parts]
    sqlite_audit.ingest(stamped(joined(*parts).drop(skipped)), timezone="UTC")
    assert missing_stamps(sqlite_audit) == skipped


@pytest.mark.slow
def test_a_finer_day_in_april_leaves_the_first_quarters_verdict(sqlite_audit):
    quarter = {"since": "2024-01-01", "until": "2024-03-31"}
    sqlite_audit.ingest(hourly_log(100))
    sqlite_audit.report("before.zip", **quarter)
    sqlite_audit.ingest(stamped(hours("2024-04-10", 1, "15min")).assign(series="north"))
    sqlite_audit.report("after.zip", **quarter)
    before, after = (Bundle(f"{name}.zip").track for name in ("before", "after"))
    assert (after["missing"], after["verdict"]) == (0, before["verdict"])
    assert after["backtests"] == before["backtests"]
    sqlite_audit.rebuild_report(1, "again.zip")


def test_a_few_coarser_days_are_a_lapse(sqlite_audit):
    stamps = hours("2024-01-01", 20, "15min")
    lapse = stamps.day.isin([10, 11]) & (stamps.minute > 0)
    sqlite_audit.ingest(stamped(stamps[~lapse]))
    assert missing_stamps(sqlite_audit) == list(stamps[lapse])


def test_a_new_habit_is_due_from_its_start_and_an_old_one_for_ever(sqlite_audit):
    days = pd.date_range("2024-01-01", "2024-12-31")
    skipped = days[(days.day_of_week > 4) & (days.month >= 9)]
    before = days[(days.day_of_week > 4) & (days.month < 6)]
    sqlite_audit.ingest(stamped(days.drop(skipped).drop(before)))
    assert missing_stamps(sqlite_audit) == list(skipped)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Brussels"])
def test_a_six_hourly_grid_may_follow_either_clock(sqlite_audit, zone):
    stamps = pd.date_range("2024-02-01", "2024-05-01", freq="6h").tz_localize(zone)
    sqlite_audit.ingest(stamped(stamps.delete([9, 300])), timezone="Europe/Brussels")
    local = stamps.tz_convert("Europe/Brussels").tz_localize(None)
    assert missing_stamps(sqlite_audit) == list(local[[9, 300]])


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.95])
def test_targets_that_are_skipped_at_random_are_all_missing(sqlite_audit, kept):
    stamps = hours("2024-01-01", 90)
    is_kept = np.random.default_rng(1).random(len(stamps)) < kept
    is_kept[[0, -1]] = True
    sqlite_audit.ingest(stamped(stamps[is_kept]))
    assert missing_stamps(sqlite_audit) == list(stamps[~is_kept])


def eventful_days():
    """Weekdays' hours with a gap, a finer day and two strays, cut into loads."""
    stamps = hours("2024-01-01", 24)
    stamps = stamps[(stamps.day_of_week < 5) & (stamps.day != 10)]
    stamps = joined(stamps, hours("2024-01-16", 1, "15min"), ["2020-01-01", "2024-11-11"]).unique()
    return [stamped(stamps[stamps.normalize() == day]) for day in stamps.normalize().unique()]


def test_the_order_of_loads_and_undone_loads_leave_no_trace(audit):
    days = eventful_days()
    audit.ingest(stamped(hours("2024-01-06", 2)))
    for place in np.random.default_rng(0).permutation(len(days)):
        audit.ingest(days[place])
    assert audit.check_store()["ok"].all()
    audit.undo(1)
    assert missing_stamps(audit) == list(hours("2024-01-10", 1))
    assert audit.check_store()["ok"].all()


def test_a_source_audited_in_place_has_the_same_schedule(tmp_path, clock, postgres):
    database = UserDatabase(postgres.new_database())
    both, days = BothWays(tmp_path, database.url, clock), eventful_days()
    for part in (days[3:8], days[12:], days[:3] + days[8:12]):
        database.save(pd.concat(part))
        both.sync()
    assert missing_stamps(both.audit) == list(hours("2024-01-10", 1))


def test_a_plain_new_day_reads_no_earlier_targets(sqlite_audit, monkeypatch):
    log = hourly_log(31)
    sqlite_audit.ingest(log[:-24].drop(index=100))
    monkeypatch.setattr(schedule, "infer", None)
    sqlite_audit.ingest(log[-24:].drop(index=730))
    assert only(sqlite_audit.coverage())["missing"] == 2


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))])
def test_weekday_habits_do_not_depend_on_how_the_rows_came(tmp_path, seed):
    random = np.random.default_rng(seed)
    series = []
    for number in range(12):
        days = pd.date_range("2024-01-01", periods=random.integers(10, 200))
        usual, later = (random.random(7) < share for share in (0.5, 0.2))
        is_later = np.arange(len(days)) > random.integers(200)
        is_logged = usual[days.day_of_week] | (later[days.day_of_week] & is_later)
        days = days[is_logged ^ (random.random(len(days)) < 0.04)]
        hours = pd.to_timedelta(range(24 if number % 2 else 1), unit="h")
        series += [(str(number), day + hour) for day in days for hour in hours]
    log = pd.DataFrame(series, columns=["series", "target_time"]).sort_values("target_time")
    log = log.assign(level=0.9, lower=0, upper=2, actual=1)
    cuts = [0, *sorted(random.integers(1, len(log), 7)), len(log)]
    in_pieces, at_once = (covaudit.Audit(tmp_path / f"{name}.db") for name in "ab")
    for start, stop in pairwise(cuts):
        in_pieces.ingest(log[start:stop])
    in_pieces.undo(8)
    at_once.ingest(log[: cuts[-2]])
    tables = (audit.coverage(by=["series", "month"]) for audit in (in_pieces, at_once))
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("kept", [0.5, 0.7])
def test_random_gaps_in_short_daily_logs_are_seldom_taken_for_days_off(sqlite_audit, kept):
    days = pd.date_range("2024-01-01", periods=40)
    log = pd.MultiIndex.from_product([range(200), days], names=["series", "date"]).to_frame(False)
    log = log.sample(frac=kept, random_state=0).assign(level=0.9, lower=0, upper=2, actual=1)
    sqlite_audit.ingest(log, period="1d")
    dates = log.groupby(log["series"].astype(str))["date"]
    gaps = (dates.max() - dates.min()).dt.days + 1 - dates.size()
    missing = sqlite_audit.coverage().set_index("series")["missing"]
    assert (missing[gaps.index] == gaps).mean() >= 0.95
