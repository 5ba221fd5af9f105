"""A meter that is read more often than it is forecast is asked about, however it sends."""

from contextlib import suppress

import pandas as pd
import pytest
from logs import only

from covaudit import InputError

START = pd.Timestamp("2024-01-10")


def forecasts(first, hours):
    """Of an hour's mean, which is 10. The reading on the hour is 0."""
    stamps = pd.date_range(first, periods=hours, freq="h")
    return pd.DataFrame({"target_time": stamps, "level": 0.9, "lower": 9.5, "upper": 10.5})


def readings(per_hour, hours):
    stamps = pd.date_range(START, periods=per_hour * hours, freq=f"{60 // per_hour}min")
    actual = (stamps.minute > 0) * 10 * per_hour / (per_hour - 1)
    return pd.DataFrame({"target_time": stamps, "actual": actual})


@pytest.mark.parametrize("hourly_before", [0, 48])
@pytest.mark.parametrize(("per_hour", "at_once"), [(4, 1), (4, 4), (2, 1), (2, 2)])
def test_a_feed_stops_until_the_question_is_answered(
    sqlite_audit, hourly_before, per_hour, at_once
):
    earlier = forecasts(START - pd.Timedelta(hours=hourly_before), hourly_before)
    sqlite_audit.ingest(pd.concat([earlier.assign(actual=10), forecasts(START, 10)]))
    meter = readings(per_hour, 10)
    for start in range(0, len(meter), at_once):
        with suppress(InputError):
            sqlite_audit.ingest(meter[start : start + at_once])
    # It takes three hours to tell a finer meter from stray readings.
    assert only(sqlite_audit.coverage(since=START))["n"] <= 3
    with pytest.raises(InputError, match="--resample mean"):
        sqlite_audit.ingest(meter[-per_hour:][:at_once])
    sqlite_audit.ingest(forecasts(START + pd.Timedelta(hours=10), 2))
    sqlite_audit.ingest(meter, resample="mean")
    found = only(sqlite_audit.coverage())[["n", "covered", "pending"]].tolist()
    assert found == [hourly_before + 10, hourly_before + 10, 2]


def test_stray_readings_between_the_hours_ask_nothing(sqlite_audit):
    sqlite_audit.ingest(forecasts(START, 48).assign(actual=10))
    strays = START + pd.to_timedelta([30, 90, 210, 607, 667, 727], "min")
    sqlite_audit.ingest(pd.DataFrame({"target_time": strays, "actual": 0}))
    assert only(sqlite_audit.coverage())[["n", "covered"]].tolist() == [48, 48]


def totals(starts):
    """Forecasts of the days up to the next start, and a 1 for each day."""
    days = (starts[1:] - starts[:-1]).days
    bands = {"level": 0.9, "lower": days - 0.5, "upper": days + 0.5}
    daily = pd.date_range(starts[0], starts[-1], inclusive="left")
    meter = pd.DataFrame({"target_time": daily, "actual": 1})
    return meter.merge(pd.DataFrame({"target_time": starts[:-1], **bands}), "left")


@pytest.mark.parametrize("options", [{}, {"resample": "sum"}])
def test_fortnights_are_asked_about_and_then_add_up(sqlite_audit, options):
    log = totals(pd.date_range(START, periods=9, freq="14D"))
    with pytest.raises(InputError, match="--period 2w with --resample mean"):
        sqlite_audit.ingest(log, **options)
    sqlite_audit.ingest(log, period="2w", resample="sum")
    assert only(sqlite_audit.coverage())[["n", "covered"]].tolist() == [8, 8]


@pytest.mark.parametrize(
    ("later", "cure"), [(0, "--resample sum"), (4, "add them up in their source")]
)
def test_half_months_are_asked_about_and_may_forecast_one_day(sqlite_audit, later, cure):
    log = totals(pd.date_range(START, periods=9, freq="SMS") + pd.Timedelta(days=later))
    with pytest.raises(InputError, match=rf"{cure}.*--period 1d"):
        sqlite_audit.ingest(log)
    sqlite_audit.ingest(log, period="1d")
    assert only(sqlite_audit.coverage())[["n", "below", "missing"]].tolist() == [8, 8, 0]
