"""Data alerts on what a sync or a POST rejects, doubts or refuses."""

import pandas as pd
import pytest
from logs import hourly_log, only
from pages import text_of
from reading import UserDatabase
from serving import bearer, client_of
from synced_tables import synced

from covaudit.errors import InputError

ADD = "INSERT INTO log VALUES ('north', '2024-01-01 {:02}:00:00', 0.9, {}, 110, 100)".format
QUIET = "[policy]\noverdue = '365d'\n"


@pytest.fixture
def table(tmp_path, clock):
    clock.set("2024-01-02")
    database = UserDatabase(f"sqlite:///{tmp_path}/user.db")
    database.run("CREATE TABLE log (series, target_time, level, lower, upper, actual)")
    database.run(*(ADD(hour, 90) for hour in range(12)))
    return database


def checked(audit):
    audit.check()
    return audit.alerts(where={"kind": "data"})


def test_rejected_rows_are_one_alert_told_once_until_they_are_mended(
    table, store_url, clock, receiver
):
    settings = QUIET + receiver.route(extra='match = { series = "north" }')
    with synced(table.url, store_url, clock=clock, more=settings) as audit:
        assert checked(audit).empty
        table.run(ADD(12, "'low'"), ADD(13, 90))
        alert = only(checked(audit))
        assert (alert["name"], alert.series, alert.fired_on) == (
            "Source log",
            "north",
            "2024-01-02",
        )
        assert alert.summary == (
            "Rejected 1 row in load 2. One is north,2024-01-01 12:00:00,0.9,low,110,100: "
            "lower is not a number: 'low'."
        )
        [message] = receiver.taken()
        assert message["type"] == "alert.fired"
        assert "12:00:00,0.9,low" in str(message["data"])

        table.run(ADD(14, "NULL"), ADD(15, 90))
        for _ in range(2):
            again = only(checked(audit))
            assert (again.id, len(again.rows.splitlines())) == (alert.id, 2)
        assert again.summary.startswith("Rejected 2 rows in 2 loads")
        table.run("UPDATE log SET lower = 90 WHERE lower = 'low'")
        assert only(checked(audit)).summary.startswith("Rejected 1 row in load 3")
        assert receiver.types() == []
        table.run("DELETE FROM log WHERE lower IS NULL")
        assert checked(audit).empty
        assert receiver.types() == ["alert.resolved"]


def test_after_a_person_resolves_it_only_new_rows_open_another(table, clock):
    table.run(ADD(12, "NULL"))
    with synced(table.url, clock=clock, more=QUIET) as audit:
        audit.resolve(only(checked(audit)).id)
        table.run("UPDATE log SET actual = 101")
        assert checked(audit).empty
        table.run(ADD(13, "NULL"), ADD(14, 90))
        assert only(checked(audit)).summary.startswith("Rejected 1 row in load 3")


def test_check_says_what_was_rejected(table, cli):
    table.run(ADD(12, "NULL"))
    synced(table.url).close()
    assert ", Source log: Rejected 1 row in load 1." in cli("check").err


def test_a_row_that_is_mended_before_the_check_pages_nobody(table, clock):
    table.run(ADD(12, "NULL"))
    with synced(table.url, clock=clock, more=QUIET) as audit:
        audit.sync()
        table.run("UPDATE log SET lower = 90")
        audit.check()
        assert audit.alerts(all=True).empty


@pytest.mark.parametrize("is_dismissed", [False, True])
def test_a_refused_source_is_one_alert_until_it_loads(table, clock, is_dismissed):
    with synced(table.url, clock=clock, more=QUIET, strict=True) as audit:
        audit.sync()
        table.run(ADD(12, "NULL"))
        alert = only(checked(audit))
        assert alert.summary.startswith("A load was refused whole.")
        assert "1 rows that would be rejected" in alert.summary
        if is_dismissed:
            audit.resolve(alert.id)
        table.run(ADD(13, "NULL"))
        clock.set("2024-02-01")
        assert checked(audit)["id"].tolist() == [alert.id] * (not is_dismissed)
        table.run("UPDATE log SET lower = 90")
        assert checked(audit).empty
        assert len(audit.alerts(all=True)) == 1


def test_a_doubt_is_told_with_its_rows_and_goes_with_its_load(table, clock):
    table.run("UPDATE log SET lower = 111")
    with synced(table.url, clock=clock, more=QUIET) as audit:
        alert = only(checked(audit))
        assert "Load 1 is in doubt. 12 of 12 forecasts have the lower bound above" in alert.summary
        assert "lower 111, upper 110" in alert.rows
        audit.undo(1)
        table.run("UPDATE log SET lower = 90")
        assert checked(audit).empty


def test_a_post_that_repeats_a_revised_one_is_told(sqlite_audit):
    audit, log = sqlite_audit, hourly_log(1, start="2030-06-01")
    audit.ingest(log.drop(columns="actual"))
    client, headers = client_of(audit), bearer(audit.create_token("meter", scopes="actuals"))
    for actual in (100, 101, 100):
        assert checked(audit).empty
        body = log[["series", "target_time"]].assign(actual=actual).to_csv(index=False)
        assert client.post("/api/v1/actuals", content=body, headers=headers).status_code == 200
    assert "later loads have revised 24 of its actuals" in only(checked(audit)).summary


def test_a_tokens_bad_posts_are_one_alert_until_three_quiet_days(sqlite_audit, clock):
    audit, log = sqlite_audit, hourly_log(1, start="2030-06-01").drop(columns="actual")
    client, headers = client_of(audit), bearer(audit.create_token("feed", scopes="forecasts"))

    def post(rows, query=""):
        body = rows.to_csv(index=False)
        return client.post(f"/api/v1/forecasts{query}", content=body, headers=headers).status_code

    bad = log.assign(lower=pd.Series(["low", *[90] * 23]))
    assert [post(bad, "?dry_run=true"), post(log[1:])] == [200, 200]
    assert post(log.drop(columns="level"), "?dry_run=true") >= 400
    assert checked(audit).empty
    assert [post(bad), post(bad)] == [200, 200]
    alert = only(checked(audit))
    assert alert["name"] == "POST forecasts by token 1 (feed)"
    assert alert.summary.startswith("Rejected 1 row in load 3.")
    clock.set("2030-01-03")
    assert post(log.drop(columns="level")) >= 400
    clock.set("2030-01-05")
    assert only(checked(audit)).summary.startswith("A load was refused whole. POST forecasts")
    clock.set("2030-01-06")
    assert checked(audit).empty
    assert only(audit.alerts(all=True)).id == alert.id


def test_in_place_rewritten_bounds_and_rejected_rows_are_told(postgres, clock):
    clock.set("2024-01-04")
    lake = UserDatabase(postgres.new_database())
    lake.save(hourly_log(2, actual=float("nan"), model="a"))
    with synced(lake.url, clock=clock, more=QUIET, in_place=True) as audit:
        audit.sync()
        lake.save(hourly_log(1, start="2024-01-02", model="b"))
        lake.run(
            "UPDATE log SET actual = 100", "DELETE FROM log WHERE target_time < '2024-01-01 06:00Z'"
        )
        assert checked(audit).empty
        lake.run(
            "UPDATE log SET upper = 125, actual = 120 WHERE target_time >= '2024-01-02 12:00Z'"
        )
        alert = only(checked(audit))
        assert "rewritten bounds from 2024-01-02 on (hours of targets: 12)" in alert.summary
        lake.run("UPDATE log SET lower = NULL WHERE target_time = '2024-01-01 08:00Z'")
        again = only(checked(audit))
        assert (again.id, again.summary[:14]) == (alert.id, "Rejected 1 row")
        assert "rewritten bounds" in again.summary
        lake.run("DELETE FROM log WHERE target_time < '2024-01-02Z'")
        assert "lost whole days from 2024-01-01 on, 1 in all" in only(checked(audit)).summary


@pytest.mark.parametrize("page", ["overview", "alerts"])
def test_the_pages_show_an_alert_that_has_no_track(sqlite_audit, open_page, page):
    sqlite_audit.ingest(hourly_log(1, start="2029-12-31"))
    sqlite_audit.note_post("POST actuals", InputError("<b>It</b> has no level."))
    sqlite_audit.check()
    assert "<b>It</b> has no level." in text_of(open_page(sqlite_audit.store.path, page))
