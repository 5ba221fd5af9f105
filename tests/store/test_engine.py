import sqlite3

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from logs import hourly_log
from machine import free_port

from covaudit import InputError, NoStoreError, UnreachableError
from covaudit.actions.audit import Audit
from covaudit.store import bulk, events


def test_reading_says_that_there_is_no_store_and_creates_none(audit):
    with pytest.raises(NoStoreError, match="covaudit ingest"):
        audit.coverage()
    assert not audit.store.exists()
    assert audit.store.path is None or not audit.store.path.exists()


def test_a_store_from_a_newer_version_is_refused(audit, store_url):
    audit.ingest(hourly_log(1))
    with audit.store.write() as connection:
        connection.exec_driver_sql("UPDATE covaudit_version SET version_num = '9999'")
    with Audit(store_url) as again:
        for action in (again.coverage, lambda: again.ingest(hourly_log(2))):
            with pytest.raises(InputError, match=r"newer covaudit.*Upgrade"):
                action()


def test_a_database_with_other_tables_is_left_alone(tmp_path):
    path = tmp_path / "theirs.db"
    sqlite3.connect(path).executescript("CREATE TABLE readings (x)").connection.close()
    before = path.read_bytes()
    with Audit(path) as audit, pytest.raises(InputError, match="not a covaudit store"):
        audit.ingest(hourly_log(1))
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "log.csv").write_text("target_time,actual\n" * 100)
    with Audit("log.csv") as audit, pytest.raises(UnreachableError, match="not a database"):
        audit.coverage()


def test_an_unreachable_store_does_not_show_its_password():
    url = f"postgresql://ops:hunter2@127.0.0.1:{free_port()}/db?password=hunter2"
    with Audit(url) as audit, pytest.raises(UnreachableError) as raised:
        audit.coverage()
    assert "hunter2" not in str(raised.value)


def test_the_view_joins_each_forecast_to_its_newest_actual(audit, clock):
    log = hourly_log(1)
    audit.ingest(log)
    audit.ingest(log.iloc[:2][["series", "target_time"]].assign(actual=[7.0, 8.0]))
    early = log.iloc[1:3][["series", "target_time"]].assign(actual=9.0, known_at="2024-01-05")
    audit.ingest(early)
    with audit.store.read() as connection:
        view = pd.read_sql("SELECT * FROM forecast_log ORDER BY target_time", connection)
    assert view["actual"].tolist() == [7.0, 8.0, 9.0] + [100.0] * 21
    assert view["actual"].tolist() == audit.rows()["actual"].tolist()


def test_the_event_log_cannot_be_edited_and_shows_it_if_forced(audit):
    audit.ingest(hourly_log(1))
    audit.undo(1, reason="wrong file")
    edit = "UPDATE events SET actor = 'someone else' WHERE seq = 1"
    with pytest.raises((sa.exc.DBAPIError, UnreachableError)), audit.store.write() as connection:
        connection.exec_driver_sql(edit)
    with audit.store.write() as connection:
        assert [event.type for event in events.read(connection)] == ["load.added", "load.undone"]
        assert events.first_break(connection) is None
        trigger = "events_no_update" if audit.store.is_sqlite else "events_append_only ON events"
        connection.exec_driver_sql(f"DROP TRIGGER {trigger}")
        connection.exec_driver_sql(edit)
        assert events.first_break(connection) == 1


def test_a_refused_first_load_leaves_no_store(tmp_path):
    log = hourly_log(1)
    with Audit(tmp_path / "new.db") as audit:
        with pytest.raises(InputError, match="tells them apart"):
            audit.ingest(pd.concat([log, log.assign(upper=111)]))
        assert list(tmp_path.iterdir()) == []
        audit.ingest(log)
        assert audit.coverage()["n"].tolist() == [24]


def test_a_new_store_that_another_has_opened_is_not_removed(tmp_path):
    with Audit(tmp_path / "new.db") as one, Audit(tmp_path / "new.db") as other:
        with pytest.raises(InputError), one.store.write():  # noqa: PT012
            other.loads()
            raise InputError
        other.ingest(hourly_log(1))
        assert one.coverage()["n"].tolist() == [24]


def test_postgresql_seeks_each_range_and_never_scans_the_table(postgres):
    """Else a batch, or one day's load, would take as long as the store is large."""
    with Audit(postgres.new_database()) as audit:
        audit.ingest(pd.concat(hourly_log(40, series=f"s{n}") for n in range(60)))
        with audit.store.write() as connection:
            connection.exec_driver_sql("ANALYZE")
            ranges = (np.arange(1, 31), np.zeros(30, int), np.full(30, 2**31))
            source = bulk.within(connection, "actuals", ("series_id", "target_time"), ranges)
            for query in (f"SELECT r.actual FROM {source}", f"SELECT 1 FROM {source} LIMIT 1"):
                plan = "\n".join(connection.exec_driver_sql(f"EXPLAIN {query}").scalars())
                assert "Index" in plan
                assert "Seq Scan" not in plan
