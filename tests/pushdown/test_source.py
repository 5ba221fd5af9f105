"""Later syncs, and the rest of the product on a source that is audited in place."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from audited_in_place import assert_same, settings_text
from logs import hourly_log, only
from pages import text_of_every_tab

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.pushdown.refresh import Refresh


def days_of(result):
    return [str(np.datetime64(day, "D")) for day in (result.first_day, result.last_day)]


def test_only_changed_days_are_recomputed(both_ways, lake):
    both = both_ways(hourly_log(40), timezone="America/Chicago")
    assert both.sync() is None
    lake.run("UPDATE log SET actual = 0 WHERE target_time = '2024-01-09 03:00Z'")
    result = both.sync()
    assert (days_of(result), result.load.loaded) == (["2024-01-08"] * 2, 24)
    assert only(both.assert_alike()).below == 1
    lake.run("UPDATE log SET actual = NULL WHERE actual = 0")
    both.sync()
    assert only(both.audit.coverage()).pending == 1


@pytest.mark.slow
def test_the_store_follows_the_table_through_any_change(both_ways, lake, monkeypatch):
    monkeypatch.setattr("covaudit.pushdown.writing._TARGETS_AT_ONCE", 100)
    both = both_ways(pd.concat([hourly_log(6)[::2], hourly_log(6, series="south")]), period="1h")
    for change in (
        hourly_log(2, start="2024-01-12")[::2],  # after a gap
        hourly_log(1, start="2023-12-25", series="south"),  # before one
        hourly_log(1, start="2024-01-15"),  # a finer schedule
        "DELETE FROM log WHERE target_time >= '2024-01-15Z'",
        "UPDATE log SET actual = NULL WHERE target_time >= '2024-01-06 12:00Z'",
        "DELETE FROM log WHERE target_time < '2024-01-02 07:00Z'",
        "UPDATE log SET series = 'east' WHERE series = 'south'",
    ):
        lake.run(change) if isinstance(change, str) else lake.save(change)
        both.sync()
        other = both.loaded()
        both.assert_alike(other)
        assert last_actuals(both.audit) == last_actuals(other)


def last_actuals(audit):
    with audit.store.read() as connection:
        query = sa.text("SELECT name, last_actual FROM series WHERE live ORDER BY 1")
        return connection.execute(query).all()


def test_a_finer_period_leaves_the_earlier_days_alone(both_ways, lake):
    log = hourly_log(4, horizon="now")
    log["issued_at"] = log["target_time"] + pd.Timedelta(minutes=90)
    both = both_ways(log[:48:2])
    assert only(both.audit.coverage()).late == 0
    lake.save(log[48:])
    both.sync()
    assert only(both.assert_alike()).late == 48


def test_a_trusted_watermark_spares_the_older_days(both_ways, lake):
    both = both_ways(hourly_log(10), watermark="target_time", verify=False)
    lake.run("UPDATE log SET actual = 0 WHERE target_time = '2024-01-02Z'")
    lake.save(hourly_log(1, start="2024-01-11"))
    assert days_of(both.sync()) == ["2024-01-11"] * 2
    assert only(both.audit.coverage())[["n", "below"]].tolist() == [264, 0]
    assert both.audit.rebuild_store() == 1
    assert only(both.assert_alike()).below == 1


def test_new_settings_recompute_everything(both_ways):
    both = both_ways(hourly_log(5, misses=[23]))
    both.configure(timezone="Asia/Tokyo", unit="MW")
    with pytest.raises(InputError, match="other settings"):
        both.audit.rows()
    both.sync()
    both.assert_alike()
    assert only(both.audit.coverage(["hour"]).query("above > 0")).hour == 8


def test_an_exclusion_made_during_a_sync_is_not_lost(both_ways, lake, monkeypatch):
    both = both_ways(hourly_log(2))
    lake.save(hourly_log(1, start="2024-01-05"))
    compute = Refresh.compute

    def interrupted(*arguments):
        compute(*arguments)
        monkeypatch.setattr(Refresh, "compute", compute)
        both.audit.exclude(since="2024-01-05T03:00", until="2024-01-05T04:00", reason="outage")

    monkeypatch.setattr(Refresh, "compute", interrupted)
    both.sync()
    assert only(both.audit.coverage()).excluded == 2


def drifting_log():
    log = hourly_log(90, model="gbm", horizon="D+1")
    log["actual"] += np.random.default_rng(1).normal(0, 6, len(log)) + 9 * (log.index > 24 * 75)
    return log


def test_alerts_and_corrections_equal_those_of_a_load(both_ways, clock):
    clock.set("2024-03-31T06:00")
    both = both_ways(drifting_log(), sync=False)
    other = both.loaded()
    assert_same(both.audit.check(), other.check())
    assert only(both.audit.alerts()).cause == "bias"
    assert_same(both.audit.alerts(), other.alerts())
    assert_same(both.audit.corrections(), other.corrections())
    assert_same(both.audit.recalibrate(method="aci"), other.recalibrate(method="aci"))
    assert_same(both.audit.coverage(["width_bin"]), other.coverage(["width_bin"]))


def test_a_source_that_is_away_does_not_stop_the_alerts(both_ways, lake, clock):
    clock.set("2024-03-31T06:00")
    wide = hourly_log(90, series="wide", model="gbm")
    both = both_ways(pd.concat([drifting_log(), wide]))
    lake.run("ALTER TABLE log RENAME TO elsewhere")
    assert "does not exist" in str(both.audit.run_check()[0])
    alerts = both.audit.alerts(where={"series": "north"})
    assert dict(alerts[["kind", "status"]].values) == {"coverage": "firing", "data": "firing"}
    with pytest.raises(InputError, match="does not exist"):
        both.audit.exclude(since="2024-01-05", until="2024-01-06", reason="outage")
    assert both.audit.exclusions().empty
    lake.run("ALTER TABLE elsewhere RENAME TO log")
    lake.save(hourly_log(1, start="2024-03-31", model="gbm", horizon="D+1"))
    assert both.audit.run_check() == []
    assert only(both.audit.alerts(where={"series": "north"})).cause == "bias"


def test_rows_that_no_longer_match_the_figures_are_not_shown(both_ways, lake):
    both = both_ways(hourly_log(3))
    lake.save(hourly_log(1, start="2024-01-04"))
    assert len(both.audit.rows()) == 72
    lake.run("DELETE FROM log WHERE target_time < '2024-01-02Z'")
    with pytest.raises(InputError, match="changed since the last sync"):
        both.audit.rows()
    lake.run("DELETE FROM log")
    with pytest.raises(InputError, match="has no rows"):
        both.sync()
    assert only(both.audit.coverage()).n == 72


def test_what_needs_the_rows_history_is_refused(both_ways, lake, tmp_path):
    both = both_ways(hourly_log(3))
    audit = both.audit
    audit.ingest(hourly_log(3, series="south"))
    lake.save(hourly_log(1, start="2024-01-04"))
    both.sync()
    for refused in (
        lambda: audit.coverage(as_of="2024-01-02"),
        lambda: audit.rows(as_of="2024-01-02"),
        lambda: audit.report(out=tmp_path / "report.zip"),
        lambda: audit.undo(3),
        lambda: audit.ingest(hourly_log(1, start="2024-02-01")),
        lambda: audit.ingest(hourly_log(1)[["series", "target_time", "actual"]]),
        lambda: Audit(audit.store.path).rows(),
    ):
        with pytest.raises(InputError, match="audited in place"):
            refused()
    assert only(audit.coverage(where={"series": "south"}, as_of="2024-01-01")).n == 23
    assert len(audit.rows()) == 96 + 72


@pytest.mark.slow
def test_a_report_on_other_series_can_still_be_rebuilt(both_ways, lake, tmp_path):
    both = both_ways(hourly_log(3))
    both.audit.ingest(hourly_log(3, series="south"))
    both.audit.report(tmp_path / "first.zip", where={"series": "south"})
    lake.save(hourly_log(1, start="2024-01-04"))
    both.sync()
    both.audit.rebuild_report(1, tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == (tmp_path / "first.zip").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["overview", "track", "recalibrate"])
def test_pages_say_what_they_say_of_a_load(both_ways, open_page, monkeypatch, page):
    both = both_ways(drifting_log())
    other = both.loaded()
    for audit in (both.audit, other):
        audit.check()
    theirs = text_of_every_tab(open_page(other.store.path, page, series="north"))
    monkeypatch.setenv("COVAUDIT_CONFIG", str(both.config))
    ours = text_of_every_tab(open_page(both.audit.store.path, page, series="north"))
    assert "%" in ours
    assert ours == theirs


@pytest.mark.parametrize("status", [401, None])
def test_a_trino_that_turns_us_away_is_unreachable(cli, tmp_path, status):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if status:  # else it hangs up
                self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"trino://analyst@127.0.0.1:{server.server_port}/lake/forecasts"
        (tmp_path / "covaudit.toml").write_text(settings_text(url))
        ran = cli("sync")
        server.shutdown()
    assert ran.code == 3
    assert "could not be reached" in ran.err


def test_undoing_the_first_load_removes_the_source(both_ways, lake):
    both = both_ways(hourly_log(3))
    lake.save(hourly_log(1, start="2024-01-04"))
    both.sync()
    both.audit.undo(1)
    assert set(both.audit.loads()["status"]) == {"undone"}
    both.audit.ingest(hourly_log(1))
    assert only(both.audit.coverage()).n == 24
    with pytest.raises(InputError, match="already loaded"):
        both.sync()
    both.audit.undo(3)
    both.sync()
    both.assert_alike()


def test_damaged_rollups_are_found_and_rebuilt(both_ways):
    both = both_ways(hourly_log(40))
    with both.audit.store.write() as connection:
        connection.exec_driver_sql("DELETE FROM rollups WHERE block % 2 = 0")
    assert not both.audit.check_store()["ok"].all()
    both.audit.rebuild_store()
    both.assert_alike()


def test_the_command(lake, cli, tmp_path):
    lake.save(hourly_log(2))
    (tmp_path / "covaudit.toml").write_text(settings_text(lake.url))
    ran = cli("sync", "--format", "json")
    assert ran.json[0]["loaded"] == 48
    assert "Audited in place" in ran.err
    assert "in place" in cli("store", "check").out
    (tmp_path / "covaudit.toml").write_text(settings_text("sqlite:///log.db"))
    ran = cli("sync")
    assert ran.code == 2
    assert "PostgreSQL or Trino" in ran.err


def test_models_are_compared_as_in_a_store(both_ways):
    both = both_ways(pd.concat(hourly_log(9, model=f"to {n}", upper=n) for n in (110, 130)))
    questions = (lambda audit: audit.compare(against="to 110"), Audit.reserve, Audit.review)
    loaded = both.loaded()
    for ask in questions:
        assert_same(ask(both.audit), ask(loaded))
