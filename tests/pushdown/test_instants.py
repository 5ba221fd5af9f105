"""Stamps without a zone around clock changes: the engine reads them as a load does."""

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only

BRUSSELS = "Europe/Brussels"


def local_log(start, periods, freq, zone, **columns):
    """A log whose `target_time` has a zone, and whose actuals rise so that passes sort in order."""
    stamps = pd.date_range(start, periods=periods, freq=freq, tz=zone)
    log = hourly_log(20, **columns)[:periods]
    return log.assign(target_time=stamps, actual=100 + np.arange(periods) / 100)


def without_zones(log):
    stamps = log.select_dtypes("datetimetz")
    return log.assign(**{name: column.dt.tz_localize(None) for name, column in stamps.items()})


def test_a_daily_row_in_the_repeated_hour_counts_once_if_it_is_repeated(both_ways):
    stamps = pd.date_range("2024-10-20", periods=24, freq="D")  # Havana's 3 November starts twice
    log = hourly_log(1).assign(target_time=stamps)
    both = both_ways(pd.concat([log, log[14:15]]), timezone="America/Havana")
    assert only(both.assert_alike()).n == 24


def test_an_hourly_row_at_a_skipped_midnight_is_rejected(both_ways):
    log = without_zones(local_log("2024-09-07", 72, "h", "America/Santiago"))
    log.loc[24, "target_time"] = pd.Timestamp("2024-09-08 00:00")  # in place of 01:00
    both = both_ways(log, timezone="America/Santiago")
    assert only(both.assert_alike())[["n", "missing"]].tolist() == [71, 1]


def test_a_day_whose_midnight_is_skipped_still_counts(both_ways):
    log = hourly_log(1).assign(target_time=pd.date_range("2024-09-01", periods=24, freq="D"))
    assert only(both_ways(log, timezone="America/Santiago").assert_alike()).n == 24


def test_the_passes_of_a_repeated_hour_may_come_from_different_issues(both_ways):
    log = local_log("2024-10-26", 72, "h", BRUSSELS)
    issued = log["target_time"].dt.tz_convert("UTC") - pd.Timedelta(hours=24)
    both = both_ways(without_zones(log).assign(issued_at=issued), timezone=BRUSSELS)
    assert only(both.assert_alike())[["n", "missing"]].tolist() == [72, 0]
    assert both.audit.tracks()["horizon"].tolist() == ["24"]


@pytest.mark.parametrize("passes", [1, 2])
def test_each_vintage_has_its_own_passes(both_ways, passes):
    log = without_zones(local_log("2024-10-26", 73, "h", BRUSSELS))
    log = log if passes == 2 else log.drop_duplicates("target_time")
    noon = log["target_time"].dt.normalize() + pd.Timedelta(hours=12)
    log = pd.concat(log.assign(issued_at=noon - pd.Timedelta(days=ahead)) for ahead in (1, 2))
    figures = only(both_ways(log, timezone=BRUSSELS).assert_alike())
    assert figures[["n", "missing"]].tolist() == [2 * (71 + passes), 2 * (2 - passes)]


def test_an_issue_time_in_the_repeated_hour_takes_the_pass_with_the_usual_lead(both_ways):
    log = local_log("2024-10-26", 288, "15min", BRUSSELS, horizon="now")
    log["issued_at"] = log["target_time"] + pd.Timedelta(minutes=20)
    both = both_ways(without_zones(log), timezone=BRUSSELS)
    assert only(both.assert_alike())[["n", "late"]].tolist() == [0, 288]
