"""What is declared of a series is among a report's terms, and outlasts later declarations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bundles import daily_log, issue

from covaudit.report.verification import verify

pytestmark = pytest.mark.usefixtures("undrawn")

BAND = {"series": "north", "level": 0.9, "lower": 90.0, "upper": 110.0}
HOURS = pd.date_range("2024-03-04", periods=72, freq="h", tz="UTC")


def assert_lasts(audit, **declared):
    """The report verifies, and is the same to the byte after the declaration."""
    assert verify("report.zip").sound
    audit.set_series("north", **declared)
    assert audit.report_zip(1) == Path("report.zip").read_bytes()


def test_a_gate_picks_the_vintage_and_makes_a_forecast_late(sqlite_audit):
    eve = HOURS.floor("D") - pd.Timedelta(days=1)
    early = pd.DataFrame(BAND | {"target_time": HOURS, "issued_at": eve + pd.Timedelta(hours=9)})
    late = early.assign(issued_at=eve + pd.Timedelta(hours=15), upper=200.0)
    sqlite_audit.ingest(pd.concat([early[:48], late]).assign(actual=120.0), gate="D-1 12:00")
    made = issue(sqlite_audit)
    assert [made.track[name] for name in ("n", "covered", "late")] == [48, 0, 24]
    assert "The last one issued by D-1 12:00 local time counts" in made.text
    assert_lasts(sqlite_audit, gate="D-1 16:00")
    assert "the series' gate changed" in issue(sqlite_audit, "second.zip").text


def test_finer_actuals_are_added_up_in_the_rows(sqlite_audit):
    quarters = pd.date_range(HOURS[0], periods=4 * 72 - 1, freq="15min")
    readings = {"series": "north", "target_time": quarters, "actual": np.resize([70, 130], 287)}
    sqlite_audit.ingest(pd.DataFrame(BAND | {"target_time": HOURS}), resample="mean")
    sqlite_audit.ingest(pd.DataFrame(readings))
    made = issue(sqlite_audit)
    assert [row["actual"] for row in made.rows] == ["100"] * 71 + [""]
    assert "Its actual is the mean of finer readings" in made.text
    assert_lasts(sqlite_audit, resample="sum")


def test_a_change_of_period_weighs_each_row_by_its_own(sqlite_audit):
    quarters = pd.date_range("2024-03-07", periods=4 * 72, freq="15min", tz="UTC")
    log = pd.DataFrame(BAND | {"target_time": HOURS.append(quarters), "actual": 100.0})
    log.loc[70:73, "actual"] = 118.0  # two hours and two quarters of an hour, 8 MW over
    sqlite_audit.ingest(log, unit="MW")
    made = issue(sqlite_audit)
    assert (made.track["missing"], made.track["shortfall_energy"]) == (0, 20)
    assert "A forecast is for 1h, then 15m from 2024-03-07." in made.text
    assert " 2.5 h 4 above " in made.text
    assert_lasts(sqlite_audit, period="15min")


def test_a_calendar_is_named_and_owes_no_holiday(sqlite_audit):
    log = daily_log(91, start="2024-05-01")
    closed = log["target_time"].dt.strftime("%m-%d").isin(["05-27", "06-19", "07-04"])
    sqlite_audit.ingest(log[(log["target_time"].dt.day_of_week < 5) & ~closed], calendar="NYSE")
    made = issue(sqlite_audit)
    assert made.track["missing"] == 0
    assert "Holidays follow the calendar NYSE (3 dates)." in made.text
    assert_lasts(sqlite_audit, calendar="BE")
