"""Ways in which a service changes its table, each followed by syncs with default settings."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only
from reading import UserDatabase
from synced_tables import counts, synced


@pytest.fixture
def table(tmp_path):
    return UserDatabase(f"sqlite:///{tmp_path}/user.db")


def numbered(log, first=0):
    return log.assign(id=np.arange(len(log)) + first)


def figures(audit, *names):
    return only(audit.coverage([]))[list(names)].tolist()


@pytest.mark.parametrize(("blank", "entry"), [("NULL", {}), ("-9999", {"missing": -9999})])
def test_an_actual_that_the_table_takes_back_is_pending_again(table, blank, entry):
    table.save(numbered(hourly_log(1, misses=[5])))
    with synced(table.url, watermark="id", **entry) as audit:
        audit.sync()
        table.run(f"UPDATE log SET actual = {blank} WHERE id = 5")
        assert counts(audit) == (1, 0, 0)
        assert figures(audit, "n", "covered", "pending") == [23, 23, 1]
        table.run("UPDATE log SET actual = 120 WHERE id = 5")
        assert counts(audit) == (1, 0, 0)
        assert figures(audit, "n", "covered", "pending") == [24, 23, 0]


def test_an_actual_is_taken_back_together_with_the_time_it_was_known(table):
    log = hourly_log(1)
    table.save(numbered(log.assign(known_at=log["target_time"] + pd.Timedelta(hours=2))))
    with synced(table.url) as audit:
        audit.sync()
        for change, pending in (
            ("actual = NULL, known_at = NULL", 1),
            ("actual = 100, known_at = '2024-01-01 07:00:00'", 0),
            ("actual = NULL", 1),
            ("actual = 101", 0),
        ):
            table.run(f"UPDATE log SET {change} WHERE id = 5")
            assert counts(audit) == (1, 0, 0)
            assert figures(audit, "pending") == [pending]


def test_a_new_row_without_an_actual_leaves_the_purged_one_alone(table):
    table.save(hourly_log(1, model="old"))
    with synced(table.url) as audit:
        audit.sync()
        table.run("DELETE FROM log")
        table.save(hourly_log(1, model="backfilled", actual=np.nan))
        audit.sync()
        assert figures(audit, "n", "pending") == [48, 0]


def test_actuals_that_are_filled_in_under_an_id_while_old_rows_are_purged(database):
    with synced(database.url, watermark="id") as audit:
        for day in range(5):
            log = hourly_log(1, start=f"2024-01-0{day + 1}", actual=np.nan)
            database.save(numbered(log, 24 * day))
            database.run(f"UPDATE log SET actual = 100 WHERE id < {24 * day}")
            database.run(f"DELETE FROM log WHERE id < {24 * (day - 1)}")
            audit.sync()
        assert figures(audit, "n", "pending") == [96, 24]


def test_a_row_that_is_committed_under_the_watermark_while_others_move_up(table):
    log = numbered(hourly_log(2))
    log["updated_at"] = log["target_time"]
    table.save(log.drop(7))
    with synced(table.url, watermark="updated_at") as audit:
        audit.sync()
        table.save(log[7:8])
        table.run("UPDATE log SET actual = 0, updated_at = '2024-02-01 00:00:00' WHERE id < 3")
        assert counts(audit) == (4, 0, 0)
        assert figures(audit, "n", "covered", "missing") == [48, 45, 0]


def test_values_that_swap_rows_are_seen(database):
    database.save(pd.concat([hourly_log(1), hourly_log(1, series="south", actual=120.0)]))
    with synced(database.url) as audit:
        audit.sync()
        database.run("UPDATE log SET actual = 220 - actual")
        assert counts(audit) == (48, 0, 0)
        assert audit.coverage()["covered"].tolist() == [0, 24]


@pytest.mark.parametrize("entry", [{}, {"watermark": "id", "verify": False}])
@pytest.mark.parametrize(
    ("leads", "told_by"), [((1,), []), ((1, 2, 3), ["horizon"]), ((1, 2, 3), ["issued_at"])]
)
def test_hourly_syncs_keep_both_passes_of_autumns_repeated_hour(table, entry, leads, told_by):
    def local(times):
        return times.dt.tz_convert("Europe/Brussels").dt.tz_localize(None)

    hours = pd.Series(pd.date_range("2024-10-26 20:00Z", periods=8, freq="h"))
    log = pd.concat(
        pd.DataFrame({"issue": hours, "target": hours + pd.Timedelta(hours=lead), "lead": lead})
        for lead in leads
    ).sort_values(["issue", "lead"], ignore_index=True)
    actual = log["target"].dt.hour * 1.0
    rows = pd.DataFrame(
        {"target_time": local(log["target"]), "p10": actual, "p90": 99, "y": actual}
    )
    rows = numbered(rows.join(log.assign(issued_at=log["issue"], horizon=log["lead"])[told_by]))
    with synced(table.url, timezone="Europe/Brussels", **entry) as audit:
        for _, issue in rows.groupby(log["issue"]):
            table.save(issue)
            assert counts(audit) == (len(issue), 0, 0)
        stored = audit.rows().dropna(subset="lower")
    assert sorted(stored["target_time"]) == sorted(log["target"])
    assert (stored["target_time"].dt.hour == stored["actual"]).all()
    assert (stored["lower"] == stored["actual"]).all()


def test_rewritten_bounds_do_not_count_but_their_actuals_do(table, clock):
    clock.set("2024-01-13")
    log = numbered(hourly_log(12, misses=range(144, 288, 4)))
    table.save(log.assign(actual=log["actual"][:144]))
    with synced(table.url, clock=clock) as audit:
        audit.check()
        table.run("DELETE FROM log WHERE id >= 144")
        table.save(log[144:].assign(upper=125.0))
        audit.check()
        assert figures(audit, "n", "covered") == [288, 252]
        alert = only(audit.alerts(where={"kind": "data"}))
        assert alert.summary.startswith("Rejected 144 rows in load 2. One is north at 2024-01-07")


def test_an_unchanged_row_does_not_undo_a_revision_from_elsewhere(table):
    table.save(hourly_log(1, model="a"))
    with synced(table.url) as audit:
        audit.sync()
        audit.ingest(hourly_log(1, misses=[0])[["series", "target_time", "actual"]][:1])
        table.save(hourly_log(1, model="b", actual=np.nan))
        assert counts(audit) == (24, 0, 0)
        assert figures(audit, "n", "above") == [48, 2]


def test_a_row_is_tried_again_once_the_load_that_it_contradicted_is_undone(table):
    table.save(hourly_log(1))
    with synced(table.url) as audit:
        audit.ingest(hourly_log(1, upper=95.0)[:2])
        assert [counts(audit), counts(audit)] == [(22, 0, 2), (0, 0, 0)]
        audit.undo(1)
        assert [counts(audit), counts(audit)] == [(0, 2, 0), (0, 0, 0)]  # the undo let them in
        assert figures(audit, "n", "covered") == [24, 24]


def test_a_quantile_waits_for_its_partner_and_outlives_it(table):
    add = "INSERT INTO log VALUES ('2024-01-0{}', {}, {}, NULL)".format
    table.run("CREATE TABLE log (date, quantile, value, y)", add(1, 0.1, 1), add(1, 0.9, 3))
    with synced(table.url) as audit:
        for change in (
            "SELECT 1",
            add(2, 0.1, 1),
            add(2, 0.9, 3),
            "DELETE FROM log WHERE quantile = 0.1",
            "UPDATE log SET y = 2",
        ):
            table.run(change)
            assert counts(audit)[2] == 0
        assert figures(audit, "level", "n", "covered") == [0.8, 2, 2]


def test_the_whole_table_tells_the_order_of_day_and_month(table):
    add = "INSERT INTO log VALUES ('{}', 1, 3, 2)".format
    table.run("CREATE TABLE log (date, p10, p90, y)", add("30/01/2024"), add("31/01/2024"))
    with synced(table.url) as audit:
        audit.sync()
        table.run(add("01/02/2024"))
        assert counts(audit) == (1, 0, 0)
        assert only(audit.tracks()).last_day == "2024-02-01"


def test_the_users_query_keeps_its_colons_and_percent_signs(database):
    database.save(hourly_log(2).drop(columns="series"))
    name = r"50% :a %s %(b)s ? \:c"
    with synced(database.url, query=f"SELECT '{name}' AS series, log.* FROM log -- all") as audit:
        audit.sync()
        database.save(hourly_log(1, start="2024-01-03").drop(columns="series"))
        assert counts(audit) == (24, 0, 0)
        assert only(audit.coverage())[["series", "n"]].tolist() == [name, 72]


def test_targets_that_cannot_be_asked_for_by_value_still_arrive(postgres):
    database = UserDatabase(postgres.new_database())
    add = "INSERT INTO log SELECT {}, 1, 3, 2 FROM generate_series({}) AS day".format
    # As a 4-byte float, this is not the number that the driver hands over.
    target = "1704067200 + 86400 * day"
    database.run("CREATE TABLE log (date real, p10 real, p90 real, y real)", add(target, "0, 9"))
    with synced(database.url) as audit:
        audit.sync()
        database.run(add(target, "11, 11"))
        assert counts(audit) == (1, 0, 0)


def test_a_withdrawal_that_is_undone_comes_again(table):
    table.save(numbered(hourly_log(1, point=100.0)))
    with synced(table.url) as audit:
        for change in ("point = point", "actual = NULL", "point = 101"):
            table.run(f"UPDATE log SET {change} WHERE id = 5")
            audit.sync()
        audit.undo(2)
        assert figures(audit, "pending") == [0]
        audit.sync()
        assert figures(audit, "pending") == [1]


def test_a_table_of_actuals_alone_takes_one_back(table):
    table.save(numbered(hourly_log(1)[["series", "target_time", "actual"]]))
    with synced(table.url) as audit:
        audit.ingest(hourly_log(1).drop(columns="actual"))
        audit.sync()
        table.run("UPDATE log SET actual = NULL WHERE id = 5")
        assert counts(audit) == (1, 0, 0)
        assert figures(audit, "n", "pending") == [23, 1]


def test_a_rewritten_sample_is_noticed_whichever_it_is(table):
    samples = pd.DataFrame({"date": "2024-01-01", "sample": range(20), "value": range(20), "y": 9})
    table.save(samples)
    with synced(table.url, map={"sample": "sample"}) as audit:
        audit.sync()
        table.run("UPDATE log SET value = 99 WHERE sample = 19")
        assert counts(audit)[2] > 0


SAMPLES = pd.DataFrame({"date": "2024-01-01", "sample": range(99), "value": range(1, 100), "y": 80})


def band(audit):
    return only(audit.rows())[["lower", "upper"]].tolist()


@pytest.mark.parametrize("cuts", [[19], [9, 19, 39], [39, 98]])
def test_samples_that_are_committed_across_syncs_make_one_band(table, cuts):
    with synced(table.url, map={"sample": "sample"}, levels="0.8") as audit:
        for start, stop in pairwise([0, *cuts, 99]):
            table.save(SAMPLES[start:stop])
            audit.check()
        assert band(audit) == [10, 90]  # the k-th of 99 is the quantile k/100
        assert figures(audit, "n", "covered") == [1, 1]
        assert audit.alerts().query("feed.notna()").empty
        completing = int(audit.loads()["id"].max())
        audit.undo(completing)
        assert band(audit) == pytest.approx([(cuts[-1] + 1) / 10, (cuts[-1] + 1) * 9 / 10])
        audit.sync()
        table.run("UPDATE log SET y = 95")
        assert counts(audit)[2] == 0
        audit.undo(completing + 1)
        assert (band(audit), figures(audit, "covered")) == ([10, 90], [0])


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(
    "change", ["UPDATE log SET value = 200 WHERE sample > 9", "DELETE FROM log WHERE sample < 5"]
)
def test_more_samples_do_not_hide_a_change_to_the_first_ones(table, change, at_once):
    table.save(SAMPLES[:19])
    with synced(table.url, map={"sample": "sample"}, levels="0.8") as audit:
        audit.sync()
        table.run(change)
        if not at_once:
            audit.sync()
        table.save(SAMPLES[19:])
        assert counts(audit)[2] > 0
        assert band(audit) == [2, 18]


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize(
    ("step", "kept", "between"), [("1h", 1, 1), ("15min", 3, 1), ("15min", 3, 2)]
)
@pytest.mark.parametrize("columns", [["p10", "p90", "y"], ["y"]])
def test_the_second_two_oclock_arrives_after_the_first_is_purged(
    table, has_ids, step, kept, between, columns
):
    instants = pd.date_range("2024-10-26 22:00Z", "2024-10-27 03:00Z", freq=step)
    values = np.arange(len(instants)) + 10.0
    log = pd.DataFrame({"target_time": instants, "p10": values - 0.5, "p90": values + 0.5})
    bare = instants.tz_convert("Europe/Brussels").tz_localize(None)
    rows = log.assign(target_time=bare, y=values)[["target_time", *columns]]
    rows = numbered(rows, first=1) if has_ids else rows
    with synced(table.url, timezone="Europe/Brussels") as audit:
        for stop in range(kept, len(rows) + 1, between):
            table.run("DROP TABLE IF EXISTS log")
            table.save(rows[stop - kept : stop])
            assert counts(audit)[2] == 0
        if columns == ["y"]:
            audit.ingest(log)
        assert audit.rows()["actual"].tolist() == values.tolist()
        assert figures(audit, "covered") == [len(log)]


@pytest.mark.parametrize("step", ["1h", "15min"])
@pytest.mark.parametrize("others", ["p10 p90", "p10 p90 id", "p10 p90 issued_at", ""])
def test_the_second_two_oclock_may_overwrite_the_first(table, step, others):
    columns = [*others.split(), "y"]
    instants = pd.date_range("2024-10-26 23:00Z", "2024-10-27 02:00Z", freq=step)
    values = np.arange(len(instants)) + 10.0
    log = pd.DataFrame({"target_time": instants, "p10": values - 0.5, "p90": values + 0.5})
    bare = instants.tz_convert("Europe/Brussels").tz_localize(None)
    rows = log.assign(target_time=bare, y=values, id=bare.factorize()[0] + 1)
    rows = rows.assign(issued_at=instants - pd.Timedelta(step))[["target_time", *columns]]
    with synced(table.url, timezone="Europe/Brussels") as audit:
        for stop in range(len(rows)):
            table.run("DROP TABLE IF EXISTS log")
            table.save(rows[: stop + 1].drop_duplicates("target_time", keep="last"))
            assert counts(audit)[2] == 0
        if columns == ["y"]:
            audit.ingest(log)
        assert audit.rows()["actual"].tolist() == values.tolist()
        assert figures(audit, "covered") == [len(log)]
        # What the table still holds of that hour is its second pass.
        table.run("UPDATE log SET y = y + 0.25")
        audit.sync()
        revised = values + 0.25 * ~bare.duplicated(keep="last")
        assert audit.rows()["actual"].tolist() == revised.tolist()


@pytest.mark.parametrize("change", [{"y": 7.0}, {"p90": 99.0}])
def test_an_edit_of_the_first_two_oclock_is_known_for_one_when_the_second_comes(table, change):
    hours = pd.Timestamp("2024-10-27") + pd.to_timedelta([0, 1, 2, 2, 3], "h")
    log = pd.DataFrame({"target_time": hours, "p10": 0.0, "p90": np.arange(5) + 10.0, "y": 1.0})
    in_source = log.drop(columns=["p10", "p90"]) if "y" in change else log
    [(column, value)] = change.items()
    with synced(table.url, timezone="Europe/Brussels") as audit:
        if "y" in change:
            audit.ingest(log.drop(columns="y"), timezone="Europe/Brussels")
        table.save(in_source[:3])
        audit.sync()
        table.run(f"UPDATE log SET {column} = {value} WHERE rowid = 3")
        audit.sync()
        table.save(in_source[3:])
        assert counts(audit) == (2, 0, 0)
        assert audit.rows()["upper"].tolist() == [10, 11, 12, 13, 14]
        assert audit.rows()["actual"].tolist() == [1, 1, change.get("y", 1), 1, 1]
