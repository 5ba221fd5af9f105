"""The Python API takes values as pandas and numpy hand them out."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only

import covaudit


def test_ids_from_a_table(sqlite_audit):
    audit = sqlite_audit
    audit.ingest(hourly_log(2))
    audit.exclude(since=np.datetime64("2024-01-01"), until="2024-01-01", reason="Outage")
    assert only(audit.coverage())["n"] == 24
    audit.revoke_exclusion(audit.exclusions()["id"][0])
    assert only(audit.coverage())["n"] == 48
    assert audit.rejected_rows(audit.loads()["id"][0]).empty
    audit.undo(audit.loads()["id"][0])
    assert audit.coverage().empty


@pytest.mark.parametrize(
    ("asked", "n"),
    [
        ({"where": {"hour": range(3)}}, 6),
        ({"where": {"hour": np.arange(3)}}, 6),
        ({"where": {"grade": 1.0}}, 24),
        ({"since": np.datetime64("2024-01-02")}, 24),
        ({"since": "2024-01-02", "timezone": ZoneInfo("Asia/Tokyo")}, 33),
    ],
)
def test_selections(asked, n):
    assert only(covaudit.coverage(hourly_log(2, grade=[1.0, 2.0] * 24), **asked))["n"] == n


def test_bins_keep_their_names():
    log = hourly_log(1, heat=pd.cut(np.arange(1, 25), [0, 20, 40]))
    table = covaudit.coverage(log, "heat")
    assert table[["heat", "n"]].to_numpy().tolist() == [["(0, 20]", 20], ["(20, 40]", 4]]


def test_several_frames_are_refused_with_the_cure(sqlite_audit):
    with pytest.raises(covaudit.InputError, match="concat"):
        sqlite_audit.ingest([hourly_log(1), hourly_log(1)])


def test_as_of_a_day_before_1970(sqlite_audit):
    sqlite_audit.ingest(hourly_log(3, start="1960-01-01"))
    row = only(sqlite_audit.coverage(as_of="1960-01-02T00:00"))
    assert row[["n", "pending"]].tolist() == [24, 48]


def test_a_file_of_actuals_need_not_repeat_the_groups(sqlite_audit, tmp_path):
    log = hourly_log(1, misses=[0], weather=["hot"] * 4 + ["mild"] * 20)
    files = [tmp_path / "actuals.csv", tmp_path / "forecasts.csv"]
    log[["series", "target_time", "actual"]].to_csv(files[0], index=False)
    log.drop(columns="actual").to_csv(files[1], index=False)
    with pytest.raises(covaudit.InputError, match="no column 'wether'"):
        sqlite_audit.ingest(files, group="wether")
    sqlite_audit.ingest(files, group="weather")
    assert sqlite_audit.coverage("weather")["covered"].tolist() == [3, 20]
