"""A PostgreSQL store on servers that are not set up as the default one is."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from logs import hourly_log
from pgbouncer import PgBouncer
from reading import UserDatabase

from covaudit import UnreachableError
from covaudit.actions.audit import Audit


def with_default(url, setting):
    UserDatabase(url).run(f"ALTER DATABASE {sa.make_url(url).database} SET {setting}")
    return url


def test_behind_pgbouncer_in_transaction_mode(postgres, clock):
    with PgBouncer(postgres) as pooler:
        url = pooler.new_database()
        for days in (1, 2):  # a second client meets the sessions that the first one used
            with Audit(url, clock=clock) as audit:
                audit.ingest(hourly_log(days))
                for _ in range(3):
                    audit.check()
                assert audit.coverage()["n"].tolist() == [24 * days]


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
def test_queued_loads_see_each_other_whatever_the_default_isolation(postgres, isolation):
    url = with_default(postgres.new_database(), f"default_transaction_isolation = '{isolation}'")
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with Audit(url) as audit, ThreadPoolExecutor() as pool:
        audit.ingest(hourly_log(1, series="a"))
        with audit.store.write() as connection:
            loads = [pool.submit(audit.ingest, hourly_log(1, series=name)) for name in "bc"]
            while connection.exec_driver_sql(waiting).scalar() < 2:
                assert not any(load.done() for load in loads)
                connection.exec_driver_sql("SELECT pg_sleep(0.02)")
        assert sorted(load.result()["load"][0] for load in loads) == [2, 3]
        assert audit.coverage()["n"].tolist() == [24, 24, 24]


@pytest.mark.parametrize(("encoding", "name"), [("SQL_ASCII", "Łódź 東"), ("LATIN1", "Liège")])
def test_another_encoding_keeps_the_names_that_it_can_hold(postgres, clock, encoding, name):
    clock.set("2024-01-31")
    with Audit(postgres.new_database(encoding=encoding), clock=clock) as audit:
        audit.ingest(hourly_log(30, series=name, misses=range(400, 720)))
        assert audit.check()[["series", "state"]].to_numpy().tolist() == [[name, "alert"]]
        assert audit.check_store()["ok"].all()


def test_a_name_that_the_encoding_lacks_is_refused_with_the_cure(postgres):
    with Audit(postgres.new_database(encoding="LATIN1")) as audit:
        with pytest.raises(UnreachableError, match="ENCODING 'UTF8'"):
            audit.ingest(hourly_log(1, series="Łódź"))
        assert audit.loads().empty


def test_a_read_only_server_is_named_as_such(postgres):
    url = with_default(postgres.new_database(), "default_transaction_read_only = on")
    with Audit(url) as audit, pytest.raises(UnreachableError, match="primary server"):
        audit.ingest(hourly_log(1))
