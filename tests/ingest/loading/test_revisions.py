"""Actuals that are stated again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit import InputError
from covaudit.actions.audit import Audit

LOG = hourly_log(8, misses=range(0, 192, 12))


def covered(audit):
    return audit.coverage()["covered"].tolist()


def test_a_value_that_comes_back_is_a_revision(audit):
    audit.ingest(LOG[:144])
    zeros = LOG[:168].assign(actual=LOG["actual"].mask(LOG.index < 120, 0.0))
    assert only(audit.ingest(zeros))["revised"] == 120
    assert only(audit.ingest(LOG, dry_run=True))["revised"] == 120
    assert only(audit.ingest(LOG))[["loaded", "revised"]].tolist() == [144, 120]
    assert covered(audit) == [176]
    assert audit.loads()["revised"].tolist() == [0, 120, 120]


def test_the_very_same_file_again_changes_nothing(audit):
    audit.ingest(LOG)
    audit.ingest(LOG.assign(actual=100.0))
    again = only(audit.ingest(LOG))
    assert again[["loaded", "revised"]].tolist() == [0, 0]
    assert f"revised {(LOG['actual'] != 100).sum()} of its actuals" in again["findings"]
    assert covered(audit) == [192]
    audit.undo(1)  # which leaves that file as the last word
    assert covered(audit) == [176]


def test_a_repeat_counts_an_actual_once_however_many_forecasts_it_has(sqlite_audit):
    both = pd.concat([LOG.assign(model="a"), LOG.assign(model="b")])
    sqlite_audit.ingest(both)
    sqlite_audit.ingest(LOG[:2].drop(columns=["lower", "upper", "level"]).assign(actual=1.5))
    assert "revised 2 of its actuals" in only(sqlite_audit.ingest(both))["findings"]


def test_a_repeat_is_doubted_only_if_it_is_the_last_word_and_differs(sqlite_audit):
    LOG.to_csv("monday.csv", index=False)
    LOG.assign(actual=100.0).to_csv("tuesday.csv", index=False)
    for files in (["monday.csv"], ["monday.csv"], ["tuesday.csv"], ["monday.csv", "tuesday.csv"]):
        assert sqlite_audit.ingest(files, revise=True)["findings"].isna().all()


def test_a_second_models_other_actuals_are_asked_about(sqlite_audit):
    sqlite_audit.ingest(LOG.assign(model="a"))
    other = LOG.assign(model="b", actual=LOG["actual"] + 15)
    with pytest.raises(InputError, match=r"--revise.*--set series=NAME"):
        sqlite_audit.ingest(other)
    assert covered(sqlite_audit) == [176]
    assert only(sqlite_audit.ingest(other, revise=True))["revised"] == 192
    assert covered(sqlite_audit) == [0, 0]


def test_so_is_the_first_row_of_a_second_model_that_comes_day_by_day(sqlite_audit):
    sqlite_audit.ingest(LOG.assign(model="a"))
    with pytest.raises(InputError, match="--revise"):
        sqlite_audit.ingest(LOG[:1].assign(model="b", actual=1.0))


def test_a_second_model_may_bring_a_few_revisions(sqlite_audit):
    sqlite_audit.ingest(LOG.assign(model="a"))
    assert only(sqlite_audit.ingest(LOG.assign(model="b", actual=100.0)))["revised"] == 16


def test_a_lone_model_revises_the_actuals_that_came_before_its_forecasts(sqlite_audit):
    early = LOG[["series", "target_time"]].assign(actual=1.0)
    sqlite_audit.ingest(early[:1])
    assert only(sqlite_audit.ingest(LOG[:24]))["revised"] == 1
    sqlite_audit.ingest(early[24:])
    assert only(sqlite_audit.ingest(LOG[24:]))["revised"] == 168
    assert covered(sqlite_audit) == [176]


@pytest.mark.parametrize(("has_other_model", "rows"), [(False, 192), (True, 1)])
def test_a_new_model_that_contradicts_the_meter_is_asked_about(sqlite_audit, has_other_model, rows):
    sqlite_audit.ingest(LOG[["series", "target_time", "actual"]])
    if has_other_model:
        sqlite_audit.ingest(LOG.drop(columns="actual").assign(model="a"))
    with pytest.raises(InputError, match="--revise"):
        sqlite_audit.ingest(LOG[:rows].assign(model="b", actual=1.0))


def test_two_files_of_one_command_that_disagree_are_asked_about(sqlite_audit):
    LOG.to_csv("a.csv", index=False)
    LOG.assign(actual=100.0).to_csv("b.csv", index=False)
    with pytest.raises(InputError, match=r"b\.csv and a\.csv give different actuals at 16 times"):
        sqlite_audit.ingest(["a.csv", "b.csv"])
    sqlite_audit.ingest(["a.csv", "b.csv"], revise=True)
    assert covered(sqlite_audit) == [192]


def noisy(code):
    log = LOG.assign(actual=np.random.default_rng(0).normal(100, 3, len(LOG)))
    return log.assign(actual=log["actual"].mask(log.index % 25 == 3, code))


@pytest.mark.parametrize("code", [-9999, 999.9, 32767, -123456])
def test_a_repeated_far_out_code_is_asked_about(sqlite_audit, code):
    with pytest.raises(InputError, match=f"--missing {code}.*--missing none"):
        sqlite_audit.ingest(noisy(code))
    sqlite_audit.ingest(noisy(code), missing=code)
    assert only(sqlite_audit.coverage())[["n", "pending"]].tolist() == [184, 8]


def test_a_code_that_comes_once_a_day_is_asked_about_and_then_remembered(sqlite_audit):
    days = [rows for _, rows in noisy(9999).groupby(LOG.index // 24)]
    sqlite_audit.ingest(days[0])
    with pytest.raises(InputError, match="--missing 9999"):
        sqlite_audit.ingest(days[1])
    sqlite_audit.ingest(days[1], missing=9999)
    for day in days[2:]:
        sqlite_audit.ingest(day)
    assert only(sqlite_audit.coverage())[["n", "pending"]].tolist() == [184, 8]


MEMBERS = {f"m{k}": 90.0 + k for k in range(20)}


@pytest.mark.parametrize(
    ("column", "code", "options", "figure", "right"),
    [
        ("point", -9999, {}, "mae", 1),
        ("actual", -9999, {"map": {"actual": "-actual"}}, "pending", 1),
        ("actual", "ERR", {}, "pending", 1),
        # The second lowest and highest of the 19 others are 92 and 108.
        ("m0", -9999, {"members": "m*", "levels": "0.8"}, "mpiw", (47 * 16.8 + 16) / 48),
    ],
)
def test_a_remembered_code_is_blank_in_every_column(
    sqlite_audit, column, code, options, figure, right
):
    log = hourly_log(2, point=101.0)
    if "members" in options:
        log = log[["series", "target_time", "actual"]].assign(**MEMBERS)
    log[column] = log[column].astype(str).mask(log.index == 30, str(code))
    sqlite_audit.ingest(log[:24], missing=code, **options)
    sqlite_audit.ingest(log[24:], **options)
    assert only(sqlite_audit.coverage())[figure] == pytest.approx(right)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("point", {}),
        ("point", {"map": {"point": "-point"}}),
        ("actual", {"map": {"actual": "-actual"}}),
        ("served", {"map": {"served_lower": "served", "served_upper": "served"}}),
        ("heat", {"feature": "heat"}),
    ],
)
def test_a_code_that_is_declared_later_gives_the_rows_of_one_declared_at_once(
    audit, column, options
):
    log = hourly_log(2, point=101.0, served=99.0, heat=20.0)
    log.loc[[3, 30], column], log.loc[4, column] = -1, 1
    with Audit("at once.db") as at_once:
        at_once.ingest(log, missing=-1, **options)
        expected = at_once.rows().drop(columns="load", errors="ignore")
    audit.ingest(log[:24], **options)
    as_loaded = audit.rows()
    audit.ingest(log[24:], missing=-1, **options)
    pd.testing.assert_frame_equal(audit.rows()[expected.columns], expected)
    assert not as_loaded[expected.columns].equals(expected[:24])
    assert only(audit.ingest(log[:24].assign(note="again"), **options)).duplicate == 24
    assert audit.check_store()["ok"].all()
    audit.undo(3)
    audit.undo(2)
    pd.testing.assert_frame_equal(audit.rows(), as_loaded)


def test_the_question_names_a_negated_code_as_it_was_written(sqlite_audit):
    with pytest.raises(InputError, match="--missing -9999"):
        sqlite_audit.ingest(noisy(-9999), map={"actual": "-actual"})


def test_one_series_code_is_a_value_of_another(sqlite_audit):
    log = pd.concat([hourly_log(2, series=name, point=0.0) for name in "ab"]).sort_index()
    sqlite_audit.ingest(hourly_log(1, series="a"), missing=0)
    sqlite_audit.ingest(log[48:])
    assert sqlite_audit.coverage()["mae"].fillna(-1).tolist() == [-1, 100]


def test_an_actual_that_a_source_sets_to_its_series_code_is_pending_again():
    source = '[[sources]]\nname = "log"\nurl = "sqlite:///log.db"\ntable = "log"\n'
    Path("codes.toml").write_text(source + '[[series]]\nmissing = "-9999"')
    with (
        closing(sqlite3.connect("log.db", isolation_level=None)) as database,
        Audit("store.db", config="codes.toml") as audit,
    ):
        hourly_log(1).to_sql("log", database, index=False)
        for actual, pending in [(100, 0), (-9999, 3), (100, 0), (-9999, 3)]:
            database.execute("UPDATE log SET actual = ? WHERE rowid <= 3", [actual])
            audit.sync()
            assert only(audit.coverage())[["n", "pending"]].tolist() == [24 - pending, pending]


def test_a_rejected_forecast_stays_so_when_another_model_loads_its_day(audit):
    log = hourly_log(1, model="a")
    audit.ingest(log)
    assert only(audit.ingest(log[:1].assign(upper=999))).rejected == 1
    audit.ingest(log.assign(model="b"))
    assert audit.coverage()[["n", "mpiw"]].values.tolist() == [[24, 20], [24, 20]]


@pytest.mark.parametrize("code", [-9999, 9999])
def test_a_code_as_a_point_is_asked_about(sqlite_audit, code):
    log = hourly_log(1, point=101.0)
    log.loc[5, "point"] = code
    with pytest.raises(InputError, match=rf"--missing {code}.*--missing none"):
        sqlite_audit.ingest(log)
    sqlite_audit.ingest(log, missing=code)
    assert only(sqlite_audit.coverage())["mae"] == 1


@pytest.mark.parametrize("is_long", [False, True])
def test_a_code_among_members_is_asked_about(sqlite_audit, is_long):
    log = hourly_log(1)[["target_time", "actual"]].assign(**MEMBERS)
    log.loc[5, "m0"] = -9999
    options = {"levels": "0.8"} | ({} if is_long else {"members": "m*"})
    log = log.melt(["target_time", "actual"], var_name="sample") if is_long else log
    with pytest.raises(InputError, match=r"member .* -9999.*--missing none"):
        sqlite_audit.ingest(log, **options)
    sqlite_audit.ingest(log, missing=-9999, **options)
    # The members' mean is 99.5, and without the first 100, which is the actual.
    assert only(sqlite_audit.coverage())["mae"] == pytest.approx(0.5 * 23 / 24)


@pytest.mark.parametrize("is_long", [False, True])
def test_members_that_were_declared_real_are_not_asked_about_again(sqlite_audit, is_long):
    log = hourly_log(2)[["target_time", "actual"]].assign(**MEMBERS)
    log.loc[[5, 30], "m0"] = 9999
    options = {"levels": "0.8"} | ({} if is_long else {"members": "m*"})
    first, second = (
        day.melt(["target_time", "actual"], var_name="sample") if is_long else day
        for day in (log[:24], log[24:])
    )
    with pytest.raises(InputError, match=r"member .* 9999"):
        sqlite_audit.ingest(first, **options)
    sqlite_audit.ingest(first, missing="none", **options)
    sqlite_audit.ingest(second, **options)
    assert only(sqlite_audit.coverage())["n"] == 48


def test_a_code_in_both_bounds_is_asked_about(sqlite_audit):
    log = hourly_log(1)
    log.loc[5, ["lower", "upper"]] = -9999
    with pytest.raises(InputError, match=r"--missing -9999.*--missing none"):
        sqlite_audit.ingest(log)
    sqlite_audit.ingest(log, missing=-9999)
    assert only(sqlite_audit.coverage())[["n", "interval_score"]].tolist() == [23, 20]


@pytest.mark.parametrize(("value", "missing"), [(0, None), (99, None), (9999, "none")])
def test_zeros_usual_values_and_a_declared_price_cap_are_scored(sqlite_audit, value, missing):
    sqlite_audit.ingest(noisy(value), missing=missing)
    assert only(sqlite_audit.coverage())["n"] == 192


@pytest.mark.slow
def test_daily_cumulative_exports_take_little_more_room_than_one_load():
    year = hourly_log(365).assign(actual=np.random.default_rng(0).normal(100, 6, 8760))
    with Audit("bulk.db") as bulk, Audit("daily.db") as daily:
        bulk.ingest(year)
        for day in range(1, 366):
            daily.ingest(year[: 24 * day])
        pd.testing.assert_frame_equal(daily.coverage("day"), bulk.coverage("day"))
    assert Path("daily.db").stat().st_size < 1.5 * Path("bulk.db").stat().st_size
