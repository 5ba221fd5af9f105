import pandas as pd
import pytest
from logs import hourly_log, only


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
