"""Retiring, reinstating and renaming."""

import pandas as pd
import pytest
from audited_in_place import BothWays
from bundles import Bundle
from logs import hourly_log, only
from reading import UserDatabase
from timelines import BROKEN, HEALTHY, check_on, configure, date, day_of, fleet_of, live, log_of

from covaudit.actors import Actor, Role
from covaudit.errors import ForbiddenError, InputError
from covaudit.report.verification import verify

OLD, NEW = {"model": "v1"}, {"model": "v2"}


def replaced_model():
    """v1 fails, recovers, fails again and stops after day 69. v2 carries on up to day 79."""
    old = log_of((20, HEALTHY), (5, BROKEN), (38, 0), (7, BROKEN), (10, HEALTHY), **OLD)
    new = old.assign(lower=0.0, upper=200.0, **NEW)
    return pd.concat([old[day_of(old) < 70], new[day_of(new) >= 65]], ignore_index=True)


def test_a_retired_track_goes_quiet_and_keeps_its_history(audit):
    live(audit, replaced_model(), 0, 80)
    figures, alerts = audit.coverage(), audit.alerts(all=True).set_index("id")
    assert sorted(audit.alerts()["kind"]) == ["coverage", "data"]
    assert "v2 carries on" in only(audit.alerts(where={"kind": "data"}))["summary"]
    advice = only(audit.track_suggestions())["advice"]
    assert advice.endswith("covaudit tracks retire --where model=v1")

    assert only(audit.retire(where=OLD, reason="replaced"))["retired_on"] == date(69)
    assert only(audit.status())["model"] == only(audit.fleet().tracks)["model"] == "v2"
    assert only(check_on(audit, 80))["model"] == "v2"
    assert audit.alerts().empty
    assert audit.track_suggestions().empty
    after = audit.alerts(all=True).set_index("id")["resolution"]
    assert after[alerts.index].str.contains("retired").tolist() == [True, True, False]
    assert after.iloc[-1] == "recovered"
    pd.testing.assert_frame_equal(audit.coverage(), figures)
    assert "v1" in set(audit.status(day=date(60))["model"])

    audit.reinstate(where=OLD)
    assert check_on(audit, 80).set_index("model")["stale"].to_dict() == {"v1": True, "v2": False}
    assert sorted(audit.alerts()["kind"]) == ["coverage", "data"]


def test_retiring_ends_corrections(sqlite_audit):
    live(sqlite_audit, log_of((40, HEALTHY), (20, BROKEN), **OLD), 0, 60)
    proposed = sqlite_audit.propose(where=OLD)
    sqlite_audit.approve(int(only(proposed)["id"]))
    sqlite_audit.retire(where=OLD)
    check_on(sqlite_audit, 60)
    assert sqlite_audit.corrections()["status"].value_counts()["expired"] == 1
    assert not sqlite_audit.corrections()["status"].isin(["proposed", "approved"]).any()


def test_a_pool_is_not_stale_for_its_retired_tracks(sqlite_audit):
    log = fleet_of(4, (20, HEALTHY))
    log = log[(day_of(log) < 10) | (log["series"] < "site 2")]
    live(sqlite_audit, log, 0, 20)
    assert only(sqlite_audit.status(pooled=True))["stale"]
    sqlite_audit.retire(where={"series": ["site 2", "site 3"]})
    assert len(check_on(sqlite_audit, 20)) == 2
    assert not only(sqlite_audit.status(pooled=True))["stale"]


def test_a_later_day_of_retirement_leaves_the_track_monitored_until_then(sqlite_audit):
    live(sqlite_audit, log_of((10, HEALTHY), **OLD), 0, 10)
    sqlite_audit.retire(where=OLD, on=date(15))
    assert only(check_on(sqlite_audit, 13))["stale"]
    assert check_on(sqlite_audit, 16).empty


def test_nothing_is_due_while_a_track_is_retired(audit):
    audit.ingest(pd.concat([hourly_log(7, **OLD), hourly_log(5, start="2024-01-23", **OLD)]))

    def missing_days():
        assert audit.check_store()["ok"].all()
        return only(audit.coverage())["missing"] / 24

    assert missing_days() == 15
    audit.retire(where=OLD, on="2024-01-09")
    assert missing_days() == 2
    audit.reinstate(where=OLD, on="2024-01-22")
    assert missing_days() == 3
    audit.retire(where=OLD, on="2024-01-05")
    assert missing_days() == 0
    audit.reinstate(where=OLD)
    assert missing_days() == 15


def test_a_retired_model_that_goes_on_is_pointed_out(sqlite_audit):
    live(sqlite_audit, log_of((30, HEALTHY), **OLD), 0, 30)
    sqlite_audit.retire(where=OLD, on=date(10))
    assert only(sqlite_audit.track_suggestions())["action"] == "reinstate"
    assert only(sqlite_audit.coverage())["n"] == 30 * 24


def test_reports_owe_nothing_after_a_retirement_and_say_who_declared_it(sqlite_audit):
    january = {"since": "2024-01-01", "until": "2024-01-31"}
    sqlite_audit.ingest(hourly_log(20, **OLD))
    sqlite_audit.report("before.zip", **january)
    sqlite_audit.retire(where=OLD, reason="plant closed")
    sqlite_audit.report("after.zip", **january)
    assert [Bundle(f"{name}.zip").track["missing"] for name in ("before", "after")] == [11 * 24, 0]
    assert "were retired: plant closed" in Bundle("after.zip").text
    assert verify("after.zip").sound
    sqlite_audit.reinstate(where=OLD)
    for number, name in enumerate(("before", "after"), 1):
        sqlite_audit.rebuild_report(number, "again.zip")
        assert Bundle("again.zip").files == Bundle(f"{name}.zip").files


@pytest.mark.parametrize(
    ("where", "cause"),
    [(None, "Say which"), ({"hour": 3}, "selects rows"), ({"model": "v9"}, "No model is called")],
)
def test_retiring_refuses_what_names_no_tracks(sqlite_audit, where, cause):
    sqlite_audit.ingest(hourly_log(1, **OLD))
    with pytest.raises(InputError, match=cause):
        sqlite_audit.retire(where=where)


def test_a_viewer_may_not_and_nothing_happens_twice(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, **OLD))
    viewer = sqlite_audit.acting_as(Actor("guest", role=Role.VIEWER))
    for act in (lambda: viewer.retire(where=OLD), lambda: viewer.rename("north", "south")):
        with pytest.raises(ForbiddenError):
            act()
    with pytest.raises(InputError, match="No track with model=v1 is retired"):
        sqlite_audit.reinstate(where=OLD)
    sqlite_audit.retire(where=OLD)
    with pytest.raises(InputError, match="retired already"):
        sqlite_audit.retire(where=OLD)


@pytest.mark.parametrize(
    ("key", "old"), [pytest.param("series", "site 0", marks=pytest.mark.slow), ("model", "v1")]
)
def test_everything_follows_a_rename(audit, key, old):
    log = fleet_of(3, (30, HEALTHY), (12, BROKEN), **OLD)
    live(audit, log, 0, 40)
    audit.exclude(since=date(3), until=date(3), reason="storm", where={key: old})
    audit.silence(where={key: old}, lasts="7d", reason="known")
    check_on(audit, 40)
    audit.report("before.zip", until=date(30))
    tables = (audit.coverage, audit.status, lambda: audit.alerts(all=True), audit.corrections)

    def records():
        columns = ["id", "series", "model", "name", "status", "state", "n", "excluded", "fired_on"]
        kept = [table().filter(columns).astype(str) for table in tables]
        return [sorted(t.to_csv(index=False).replace(old, "new").splitlines()) for t in kept]

    before = records()
    audit.rename(old, "new", model=key == "model")
    assert all(old not in set(table()[key]) for table in tables)
    assert records() == before
    check_on(audit, 40)
    assert records() == before
    assert only(audit.silences())["matcher"] == f"{key}={old}|new"
    assert only(audit.exclusions())["scope"] == f"{key}=new"

    audit.rebuild_report(1, "again.zip")
    assert Bundle("again.zip").files == Bundle("before.zip").files
    audit.report("after.zip", until=date(30))
    assert Bundle("after.zip").record["restatement"]["changes"] == []

    result = audit.ingest(log)  # still under the old name
    assert (len(audit.tracks()), only(result)["loaded"]) == (3, 3 * 48)
    assert audit.check_store()["ok"].all()


def test_names_that_clash_or_do_not_exist_are_refused(sqlite_audit):
    sqlite_audit.ingest(fleet_of(2, (1, 0)))
    sqlite_audit.rename("site 0", "west")
    for old, new, cause in (
        ("west", "site 1", "already"),
        ("site 0", "east", "now called 'west'"),
        ("wst", "east", "for example: west"),
        ("west", " ", "a new name"),
        ("west", "a\nb", "one line"),
    ):
        with pytest.raises(InputError, match=cause):
            sqlite_audit.rename(old, new)


def test_former_names_chain_and_can_be_taken_back(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, series="a"))
    for old, new in ("ab", "bc", "ca"):
        sqlite_audit.rename(old, new)
    for day, name in enumerate("abc", 2):
        sqlite_audit.ingest(hourly_log(1, series=name, start=f"2024-01-0{day}"))
    assert only(sqlite_audit.coverage())[["series", "n"]].tolist() == ["a", 96]


def test_a_rename_names_the_settings_that_it_outdates(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1))
    configure(sqlite_audit, "[[policy.overrides]]\nmatch = { series = 'north' }\nwindow = 14")
    assert sqlite_audit.rename("north", "North").settings == ["policy"]


def test_tracks_audited_in_place_are_renamed_and_retired(tmp_path, clock, postgres):
    database = UserDatabase(postgres.new_database())
    database.save(hourly_log(3, **OLD))
    both = BothWays(tmp_path, database.url, clock)
    both.sync()
    both.audit.rename("north", "North")
    both.audit.rename("v1", "gbm", model=True)
    database.save(hourly_log(3, start="2024-01-08", **OLD))
    both.sync()
    assert only(both.audit.coverage())[["series", "model", "n"]].tolist() == ["North", "gbm", 144]
    assert both.audit.rows()["outcome"].value_counts().to_dict() == {"hit": 144, "missing": 96}
    database.run("DROP TABLE log")
    both.audit.retire(where={"model": "gbm"}, on="2024-01-04")
    assert only(both.audit.coverage())["missing"] == 24


def test_the_commands(cli):
    hourly_log(2, **OLD).to_csv("log.csv", index=False)
    assert cli("ingest", "log.csv").code == 0
    assert "now called gbm" in cli("series", "rename", "v1", "gbm", "--model").err
    retired = cli(
        "tracks", "retire", "--where", "model=gbm", "--on", "2024-01-02", "--format", "json"
    )
    assert retired.json[0]["retired_on"] == "2024-01-02"
    assert cli("check", "--fail-on", "stale").code == 0
    assert cli("tracks", "reinstate", "--where", "model=gbm").code == 0
    assert cli("tracks", "list", "--format", "json").json[0]["retired_on"] is None
    assert cli("check", "--fail-on", "stale").code == 1
