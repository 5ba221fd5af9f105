import pandas as pd
import pytest
from logs import hourly_log, only

import covaudit
from covaudit import InputError
from covaudit.ingest.loading.pipeline import resolve_source, score_source
from covaudit.ingest.sources import open_sources
from covaudit.settings.load_options import LoadOptions
from covaudit.store.catalog import Catalog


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


def test_a_headers_brackets_may_hold_no_unit(sqlite_audit):
    for days, word in ((1, "prelim"), (2, "final")):
        sqlite_audit.ingest(hourly_log(days).rename(columns={"actual": f"actual ({word})"}))
    assert sqlite_audit.coverage()["n"].tolist() == [48]


@pytest.mark.parametrize("options", [{}, {"unit": "MW"}])
def test_a_header_in_another_unit_is_asked_about_once(sqlite_audit, options):
    log = hourly_log(2)
    bounds = {} if options else {"lower": "lower (MW)", "upper": "upper (MW)"}
    sqlite_audit.ingest(log.drop(columns="actual").rename(columns=bounds), **options)
    meter = log[["series", "target_time"]]
    with pytest.raises(InputError, match=r"is in kW, but 'north' is kept in MW.*--unit MW"):
        sqlite_audit.ingest(meter.assign(**{"actual (kW)": 100_000}))
    sqlite_audit.ingest(meter[:8].assign(**{"actual (mw)": 100}))
    sqlite_audit.ingest(meter[8:24].assign(**{"actual (MWh)": 100}), unit="MW")
    sqlite_audit.ingest(meter[24:].assign(**{"actual (MWh)": 100}))
    assert sqlite_audit.coverage()["covered"].tolist() == [48]
    assert sqlite_audit.series()[["unit", "declared"]].to_numpy().tolist() == [["MW", "unit"]]


def test_awkward_names_come_back_as_they_went_in(audit):
    names = ["'); DROP TABLE series; --", '100% \\ "q", ?', "東京", ":x %s"]
    audit.ingest(pd.concat(hourly_log(1, series=n, case=n, note=n) for n in names), group="note")
    table = audit.coverage("series,note")
    assert sorted(table["series"]) == sorted(table["note"]) == sorted(names)
    assert set(audit.rows()["case"]) == set(names)


def test_ctrl_c_during_a_load_leaves_none_of_it(audit):
    def interrupt(what, share):
        if what.startswith("Writing"):
            raise KeyboardInterrupt

    audit.ingest(hourly_log(1))
    with pytest.raises(KeyboardInterrupt):
        audit.load(open_sources(hourly_log(2), LoadOptions()), LoadOptions(), progress=interrupt)
    assert len(audit.loads()) == 1
    assert len(audit.rows()) == only(audit.coverage())["n"] == 24


def test_a_source_that_waits_on_disk_is_loaded_whole(sqlite_audit, monkeypatch):
    monkeypatch.setattr("covaudit.ingest.loading.spill._IN_MEMORY_BYTES", 0)
    log = pd.concat([hourly_log(2, series="a", case="x", misses=[1]), hourly_log(1, case="y")])
    sqlite_audit.ingest(log.iloc[::-1])
    assert sqlite_audit.coverage()[["n", "covered"]].values.tolist() == [[48, 47], [24, 24]]


def four_rows():
    """The second is a duplicate, and the third has no lower bound."""
    stamps = ["2024-01-01 10:00", "2024-01-01 10:00", "2024-01-01 11:00", "2024-01-01 12:00"]
    columns = {"lower": [1, 1, None, 1], "upper": 3, "level": 0.9, "actual": [2, 2, 2, None]}
    options = LoadOptions(timezone="+10:00")
    (source,) = open_sources(pd.DataFrame({"target_time": stamps} | columns), options)
    return source, options


def test_resolving_keeps_duplicates_and_returns_the_rejected_rows():
    resolved = resolve_source(Catalog(), *four_rows())
    new_year = 1704067200
    assert resolved.forecasts["target_time"].tolist() == [new_year, new_year, new_year + 7200]
    assert resolved.forecasts["line"].tolist() == [1, 2, 4]
    assert resolved.actuals["line"].tolist() == [1, 2]
    assert resolved.rejected["line"].tolist() == [3]


def test_forecasts_without_actuals_resolve_through_the_repeated_hour():
    stamps = ["2024-10-27 01:00", "2024-10-27 02:00", "2024-10-27 02:00", "2024-10-27 03:00"]
    log = pd.DataFrame({"target_time": stamps, "level": 0.9, "lower": 0, "upper": [1, 2, 3, 4]})
    options = LoadOptions(timezone="Europe/Brussels")
    resolved = resolve_source(Catalog(), *open_sources(log, options), options)
    first = int(pd.Timestamp("2024-10-26 23:00Z").timestamp())
    assert resolved.forecasts["target_time"].tolist() == [first + 3600 * n for n in range(4)]


def test_scoring_drops_duplicates_and_warns_its_caller_of_rejected_rows():
    with pytest.warns(UserWarning, match="1 of 4 rows were rejected.*Row 3") as warned:
        _, batches = score_source(*four_rows(), lambda rows: rows[rows["lower"].notna()])
    assert [rows["hour"].tolist() for rows in batches] == [[10, 12]]
    assert warned[0].filename == __file__


@pytest.mark.parametrize("by", ["series", "class", "day"])
def test_a_frame_scored_in_many_batches_gives_the_stores_table(sqlite_audit, monkeypatch, by):
    """Scoring finds each series' own classes, and the schedules that `since` is cut by."""
    monkeypatch.setattr("covaudit.ingest.loading.staging.BATCH_ROWS", 20)
    days = pd.date_range("2024-01-01", periods=20).delete(12)
    log = pd.DataFrame(
        [(f"s{n}", day, 0.9, f"{n}|9", n + day.day % 3) for n in range(8) for day in days],
        columns=["series", "target_time", "level", "prediction_set", "actual"],
    )
    sqlite_audit.ingest(log)
    table = covaudit.coverage(log, by, since="2024-01-05")
    pd.testing.assert_frame_equal(table, sqlite_audit.coverage(by, since="2024-01-05"))
    assert table["n"].sum() == 8 * 15
