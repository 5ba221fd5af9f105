import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit import InputError


def counts(table):
    return only(table)[["loaded", "duplicate", "rejected"]].tolist()


def test_every_row_ends_as_loaded_duplicate_or_rejected(audit):
    log = hourly_log(1)
    audit.ingest(log.iloc[:10])
    second = pd.concat([log, log.iloc[[20]]], ignore_index=True)
    second.loc[3, "upper"] = 111.0
    second.loc[15, "lower"] = None
    assert counts(audit.ingest(second)) == [13, 10, 2]
    assert audit.rejected_rows(2)["line"].tolist() == [4, 16]
    assert only(audit.coverage())["n"] == 23


def test_the_same_log_again_changes_nothing(audit):
    audit.ingest(hourly_log(2, misses=[5]))
    before = audit.coverage("hour")
    assert counts(audit.ingest(hourly_log(2, misses=[5]))) == [0, 48, 0]
    pd.testing.assert_frame_equal(audit.coverage("hour"), before)


def test_a_row_that_brings_only_its_actual_is_loaded(audit):
    audit.ingest(hourly_log(1, actual=float("nan")))
    assert only(audit.coverage())["pending"] == 24
    assert counts(audit.ingest(hourly_log(1))) == [24, 0, 0]


def test_a_conflicting_row_does_not_revise_the_actual(audit):
    audit.ingest(hourly_log(1))
    assert counts(audit.ingest(hourly_log(1, lower=900.0, upper=1100.0, actual=1e3))) == [0, 0, 24]
    assert only(audit.coverage())["covered"] == 24


def test_two_series_without_their_column_are_refused_not_merged(sqlite_audit):
    both = pd.concat([hourly_log(2, site="x"), hourly_log(2, site="y", upper=300.0)])
    with pytest.raises(InputError, match=r"--map series=COLUMN.*site"):
        sqlite_audit.ingest(both.drop(columns="series"))
    assert not sqlite_audit.store.exists() or sqlite_audit.loads().empty


def test_strict_refuses_the_whole_source(audit):
    audit.ingest(hourly_log(1).iloc[:2])
    with pytest.raises(InputError, match="--strict"):
        audit.ingest(hourly_log(1, upper=120.0), strict=True)
    assert len(audit.loads()) == 1
    assert only(audit.coverage())["n"] == 2


def test_a_dry_run_counts_but_writes_nothing(audit):
    assert counts(audit.ingest(hourly_log(1), dry_run=True)) == [24, 0, 0]
    assert not audit.store.exists()
    audit.ingest(hourly_log(1))
    assert counts(audit.ingest(hourly_log(2), dry_run=True)) == [24, 24, 0]
    assert only(audit.coverage())["n"] == 24


def test_one_level_however_it_is_spelled(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, level=["0.9", "90", "90%", "0.8999999999"] * 6))
    assert only(sqlite_audit.coverage())[["level", "n"]].tolist() == [0.9, 24]


def test_a_series_keeps_one_unit(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1), unit="MW")
    with pytest.raises(InputError, match="kept in MW"):
        sqlite_audit.ingest(hourly_log(2), unit="GW")


def test_awkward_names_come_back_as_they_went_in(audit):
    names = ["'); DROP TABLE series; --", '100% \\ "q", ?', "東京", ":x %s"]
    audit.ingest(pd.concat(hourly_log(1, series=n, case=n, note=n) for n in names), group="note")
    table = audit.coverage("series,note")
    assert sorted(table["series"]) == sorted(table["note"]) == sorted(names)
    assert set(audit.rows()["case"]) == set(names)
