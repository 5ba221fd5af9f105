import json
from pathlib import Path

import pytest
from machine import free_port
from reading import UserDatabase
from synced_tables import counts

from covaudit.actions.audit import Audit
from covaudit.ingest.sql.fingerprints import Fingerprinter

CREATE = (
    "CREATE TABLE log (id integer, target_time text, lower real, upper real, actual real, "
    "updated_at timestamp)"
)


def row(day, updated, actual="NULL", bounds="1, 3"):
    values = f"{day}, '2024-01-{day:02}', {bounds}, {actual}, '2024-02-{updated}'"
    return f"INSERT INTO log VALUES ({values})"


def settings(*sources):
    lines = (
        line
        for source in sources
        for line in (
            "[[sources]]",
            *(f"{key} = {json.dumps(value)}" for key, value in source.items()),
        )
    )
    Path("covaudit.toml").write_text("\n".join(lines))


@pytest.fixture
def syncing(database, clock):
    database.run(CREATE, row(1, "01 10:00:00", 2), row(2, "02 10:00:00"), row(3, "09 10:00:00"))
    opened = []

    def start(store="store.db", **entry):
        settings({"name": "log", "url": database.url, "table": "log", "set.level": 0.9} | entry)
        opened.append(Audit(store, clock=clock))
        return opened[-1]

    yield start
    for audit in opened:
        audit.close()


def actuals(audit):
    return audit.rows().actual.fillna(-1).tolist()


@pytest.mark.parametrize("entry", [{}, {"watermark": "updated_at"}, {"watermark": "id"}])
def test_nothing_new_records_no_load(syncing, entry):
    audit = syncing(**entry)
    assert [counts(audit), counts(audit)] == [(3, 0, 0), (0, 0, 0)]
    assert len(audit.loads()) == 1


@pytest.mark.parametrize(
    ("entry", "fetched"),
    [({}, [4, 5, 6]), ({"watermark": "updated_at", "verify": False}, [3, 4, 5, 6])],
)
def test_only_changed_targets_are_fetched(syncing, database, monkeypatch, entry, fetched):
    database.run(*(row(day, "01 10:00:00") for day in range(10, 20)))
    audit = syncing(**entry)
    audit.sync()
    database.run(row(4, "09 10:00:00"), row(5, "09 09:30:00"), row(6, "10 10:00:00"))
    read, of = [], Fingerprinter.of
    monkeypatch.setattr(Fingerprinter, "of", lambda self, v: read.extend(v[0]) or of(self, v))
    assert counts(audit) == (3, 0, 0)
    assert sorted(read) == fetched


@pytest.mark.parametrize(
    "entry", [{}, *({"watermark": c} for c in ("updated_at", "id", "target_time"))]
)
def test_late_and_revised_actuals_of_old_targets(syncing, database, entry):
    audit = syncing(**entry)
    audit.sync()
    for step, (day, value) in enumerate([(2, 2.5), (1, 9), (1, 2)], 10):
        database.run(
            f"UPDATE log SET actual = {value}, updated_at = '2024-02-{step}' WHERE id = {day}"
        )
        assert counts(audit)[0] == 1
        assert actuals(audit)[day - 1] == value
    assert counts(audit) == (0, 0, 0)


def test_a_row_committed_far_under_the_watermark(syncing, database):
    audit = syncing(watermark="updated_at")
    audit.sync()
    database.run(
        row(4, "01 00:00:00", 2), "INSERT INTO log VALUES (5, '2024-01-05', 1, 3, 7, NULL)"
    )
    assert counts(audit)[0] == 2
    assert actuals(audit) == [2, -1, -1, 2, 7]


def test_the_rows_of_an_undone_sync_come_again(syncing, database, store_url):
    audit = syncing(store_url, watermark="updated_at", verify=False)
    audit.sync()
    for day in (4, 5):
        database.run(row(day, f"1{day} 10:00:00", 2))
        audit.sync()
    audit.undo(2)
    assert len(audit.rows().dropna(subset="lower")) == 4
    assert counts(audit) == (1, 0, 0)
    assert counts(audit) == (0, 0, 0)
    audit.undo(1)
    audit.sync()
    assert actuals(audit) == [2, -1, -1, 2, 2]


def test_a_bad_row_is_rejected_once_and_loaded_when_mended(syncing, database):
    audit = syncing(watermark="updated_at")
    audit.sync()
    database.run(row(4, "10 10:00:00", bounds="NULL, 3"))
    assert [counts(audit), counts(audit)] == [(0, 0, 1), (0, 0, 0)]
    database.run("UPDATE log SET lower = 1 WHERE id = 4")
    assert counts(audit) == (1, 0, 0)


def test_other_settings_read_afresh(syncing):
    syncing(watermark="id").sync()
    assert counts(syncing(watermark="id", **{"set.model": "v2"})) == (3, 0, 0)


def test_a_sync_that_was_overtaken_writes_nothing(syncing, database):
    audit, other = syncing(), syncing()
    audit.sync()
    database.run("UPDATE log SET actual = 5 WHERE id = 1")
    later = iter(["UPDATE log SET actual = 6 WHERE id = 1"])

    def overtake(*_):
        for statement in later:
            database.run(statement)
            other.sync()

    database.run(*["PRAGMA journal_mode = WAL"] * ("sqlite" in database.url))
    assert audit.pull(progress=overtake)[0].result is None
    assert actuals(audit)[0] == 6


@pytest.mark.parametrize("entry", [{}, {"watermark": "id"}])
def test_a_changed_quantile_row_keeps_its_partner(database, entry):
    database.run(
        "CREATE TABLE q (id integer, date text, quantile real, value real, y real)",
        "INSERT INTO q VALUES (1, '2024-01-01', 0.1, 1, NULL), (2, '2024-01-02', 0.1, 1, NULL), "
        "(3, '2024-01-01', 0.9, 3, NULL), (4, '2024-01-02', 0.9, 3, NULL)",
    )
    settings({"name": "q", "url": database.url, "query": "SELECT * FROM q -- all", **entry})
    with Audit() as audit:
        audit.sync()
        database.run("UPDATE q SET y = 2 WHERE id = 4")
        assert counts(audit) == (1, 0, 0)
        assert audit.coverage()[["level", "n"]].to_numpy().tolist() == [[0.8, 1]]


def test_a_failing_source_does_not_stop_the_others(cli, monkeypatch):
    good = UserDatabase("sqlite:///user.db")
    good.run(CREATE, row(1, "01 10:00:00", 2))
    monkeypatch.setenv("LOG_URL", good.url)
    monkeypatch.setenv("METER_PASSWORD", "hunter2")
    down = f"postgresql://analyst@127.0.0.1:{free_port()}/meters"
    settings(
        {"name": "meters", "url": down, "password_env": "METER_PASSWORD", "table": "t"},
        {"name": "unset", "url_env": "NO_SUCH_URL", "table": "t"},
        {"name": "log", "url_env": "LOG_URL", "table": "log", "set.level": "90%"},
    )
    ran = cli("sync", "--format", "json")
    assert ran.code == 3
    assert [(one["loaded"], bool(one["error"])) for one in json.loads(ran.out)] == [
        (0, True),
        (0, True),
        (1, False),
    ]
    assert "could not be reached" in ran.err
    assert "NO_SUCH_URL is not set" in ran.err
    assert "hunter2" not in ran.err + ran.out
    assert cli("sync", "log").code == 0


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"url": "sqlite:///a"}, "exactly one of table and query"),
        ({"table": "t"}, "exactly one of url and url_env"),
        ({"url": "sqlite:///a", "table": "t", "password": "hunter2"}, "password is not a setting"),
        ({"url": "sqlite:///a", "table": "t", "overlap": "soon"}, "not a duration"),
    ],
)
def test_mistakes_in_the_settings(cli, entry, message):
    settings({"name": "log", **entry})
    ran = cli("sync")
    assert ran.code == 2
    assert message in ran.err
    assert "hunter2" not in ran.err
