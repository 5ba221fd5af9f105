"""Zones, periods, clock changes and horizons."""

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit import InputError

HOUR = pd.Timedelta(hours=1)


@pytest.fixture
def audit(sqlite_audit):
    return sqlite_audit


def numbered(stamps, **columns):
    """Each row's actual lies inside its own band alone, so a wrong join is a miss."""
    value = np.arange(len(stamps)) * 10.0
    base = {"target_time": stamps, "level": 0.9, "lower": value - 1, "upper": value + 1}
    return pd.DataFrame(base | {"actual": value} | columns)


def local_hours(day, zone="America/New_York", days=3):
    start = pd.Timestamp(day, tz=zone)
    return pd.date_range(start, start + pd.DateOffset(days=days), freq="h", inclusive="left")


def apart(audit, log, written, **options):
    """Forecasts as `written`, and actuals by their true instants."""
    zone = str(log["target_time"].dt.tz)
    audit.ingest(log[["target_time", "actual"]], timezone=zone)
    loaded = audit.ingest(written.drop(columns="actual"), **options)
    assert only(loaded)["rejected"] == 0
    row = only(audit.coverage())
    assert row[["n", "covered", "missing"]].tolist() == [len(log), len(log), 0]


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("day", "hours"), [("2024-11-02", 25), ("2024-03-09", 23)])
def test_bare_local_stamps_across_a_clock_change(audit, day, hours, newest_first):
    log = numbered(local_hours(day))
    written = log.assign(target_time=log["target_time"].dt.tz_localize(None))
    apart(audit, log, written.iloc[::-1] if newest_first else written)
    assert audit.coverage("day")["n"].tolist() == [24, hours, 24]


@pytest.mark.parametrize("day", ["2024-11-02", "2024-03-09"])
@pytest.mark.parametrize("way", ["numbered hours", "the clock at the end", "with offsets"])
def test_hour_ending_stamps_across_a_clock_change(audit, day, way):
    log = numbered(local_hours(day))
    start = log["target_time"]
    ends = {
        "numbered hours": start.dt.tz_localize(None) + HOUR,
        "the clock at the end": (start + HOUR).dt.tz_localize(None),
        "with offsets": (start + HOUR).map(pd.Timestamp.isoformat),
    }
    apart(audit, log, log.assign(target_time=ends[way]), forecast_stamps="end")


def test_bare_issue_times_in_the_repeated_hour_keep_their_lead(audit):
    log = numbered(local_hours("2024-11-02"))
    bare = log.assign(
        target_time=log["target_time"].dt.tz_localize(None),
        issued_at=(log["target_time"] - HOUR).dt.tz_localize(None),
    )
    audit.ingest(bare, timezone="America/New_York")
    assert only(audit.coverage())[["horizon", "n", "covered"]].tolist() == ["1", 73, 73]


def test_a_time_that_the_clock_skips_is_rejected(audit):
    log = numbered(pd.date_range("2024-03-31", periods=24, freq="h"))
    assert only(audit.ingest(log, timezone="Europe/Paris"))["rejected"] == 1
    assert only(audit.rejected_rows(1))["line"] == 3


def test_ending_stamps_need_a_period(audit):
    with pytest.raises(InputError, match="--period"):
        audit.ingest(numbered(["2024-01-01 05:00"]), stamps="end")
    audit.ingest(numbered(["2024-01-01 05:00"]), stamps="end", period="1h")
    assert only(audit.coverage("hour"))["hour"] == 4


def test_months_dated_by_their_first_or_last_day_are_the_same_months(audit):
    log = numbered(pd.date_range("2023-01-31", periods=14, freq="ME"))
    audit.ingest(log.drop(columns="actual"))
    audit.ingest(
        log[["actual"]].assign(target_time=pd.date_range("2023-01", periods=14, freq="MS"))
    )
    assert only(audit.coverage())["covered"] == 14


def test_the_zone_is_inferred_from_offsets_as_they_come(audit):
    winter = numbered([stamp.isoformat() for stamp in local_hours("2024-01-10", "Europe/Paris")])
    summer = numbered([stamp.isoformat() for stamp in local_hours("2024-07-10", "Europe/Paris")])
    audit.ingest(winter)
    assert only(audit.tracks())["zone"] == "+01:00"
    audit.ingest(summer)
    assert only(audit.tracks())["zone"] == "Europe/Brussels"
    assert set(audit.coverage("day").query("n > 0")["n"]) == {24}
    audit.ingest(pd.concat([winter, summer]).assign(series="both"))
    assert set(audit.coverage("day", where={"series": "both"}).query("n > 0")["n"]) == {24}


def test_daily_loads_with_offsets_go_on_through_the_clock_change(sqlite_audit):
    for day in pd.date_range("2024-03-29", periods=4, tz="Europe/Paris"):
        hours = pd.date_range(day, day + pd.DateOffset(days=1), freq="h", inclusive="left")
        sqlite_audit.ingest(numbered([hour.isoformat() for hour in hours]))
    days = sqlite_audit.coverage("day")[["covered", "missing"]]
    assert days.to_numpy().tolist() == [[24, 0], [24, 0], [23, 0], [24, 0]]


def test_bare_stamps_are_not_read_in_two_declared_zones(audit):
    log = numbered(pd.date_range("2024-01-01", periods=9))
    audit.ingest(log, timezone="UTC")
    with pytest.raises(InputError, match="series set"):
        audit.ingest(log, timezone="Europe/Paris")
    audit.set_series("default", timezone="Europe/Paris")
    assert only(audit.ingest(log, timezone="Europe/Paris"))["duplicate"] == 9


def test_one_issue_a_day_gives_day_horizons(audit):
    log = hourly_log(4)
    noon = log["target_time"].dt.floor("D") + 12 * HOUR
    audit.ingest(pd.concat(log.assign(issued_at=noon - 24 * HOUR * days) for days in (1, 2)))
    assert audit.coverage()[["horizon", "n"]].to_numpy().tolist() == [["D+1", 96], ["D+2", 96]]


def test_other_horizons_are_leads_and_the_scheme_stays(audit):
    log = hourly_log(2)
    audit.ingest(pd.concat(log.assign(issued_at=log["target_time"] - HOUR * h) for h in (2, 9.9)))
    later = hourly_log(1, start="2024-01-03").iloc[:1]
    audit.ingest(later.assign(issued_at=later["target_time"] - 2 * HOUR))
    assert audit.coverage()[["horizon", "n"]].to_numpy().tolist() == [["2", 49], ["10", 48]]


def test_a_forecast_issued_once_its_period_has_ended_is_late(audit):
    log = hourly_log(1, horizon="now")
    minutes = pd.to_timedelta([59, 60, 61] + [0] * 21, "min")
    log["issued_at"] = log["target_time"] + minutes
    audit.ingest(log)
    assert only(audit.coverage())[["n", "late"]].tolist() == [22, 2]
    audit.ingest(log, nowcasts=True)
    assert only(audit.coverage())[["n", "late"]].tolist() == [24, 0]


def test_bare_stamps_may_be_utc_in_a_local_series(audit):
    log = numbered(local_hours("2024-11-02"))
    bare = log["target_time"].dt.tz_convert("UTC").dt.tz_localize(None)
    apart(audit, log, log.assign(target_time=bare), utc=True)


def test_bare_stamps_meet_local_ones_once_their_zone_shows(audit):
    log = numbered(local_hours("2024-01-10", "Europe/Paris"))
    audit.ingest(
        log.assign(target_time=log["target_time"].dt.tz_localize(None)).drop(columns="actual")
    )
    audit.ingest(log[["target_time", "actual"]])
    assert only(audit.coverage())[["n", "covered"]].tolist() == [72, 72]


def test_an_undone_load_of_bare_stamps_does_not_pin_the_zone(audit):
    log = hourly_log(2)
    audit.ingest(log)
    bare = log.assign(target_time=log["target_time"].dt.tz_localize(None), model="local")
    audit.ingest(bare)
    audit.undo(2)
    assert only(audit.ingest(bare, timezone="Europe/Paris"))["loaded"] == 48
