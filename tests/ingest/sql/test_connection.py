import sys
from pathlib import Path

import pandas as pd
import pytest
from machine import free_port
from reading import drain, read

from covaudit.errors import InputError, UnreachableError
from covaudit.ingest.sources import sql_source
from covaudit.settings.load_options import LoadOptions

LOG = pd.DataFrame(
    {
        "series": [1, 2],
        "date": pd.to_datetime(["2024-01-31 17:00", "2024-02-01 00:00"]),
        "p10": [0.1 + 0.2, 1e-7],
        "p90": [3.0, float("inf")],
        "y": [2.5, None],
    }
)


def load(url, **place):
    return drain(sql_source(url, LoadOptions(), **place))


@pytest.mark.parametrize("table", ["log", 'My "log"; 100% a.b'])
def test_a_table_gives_what_its_export_gives(database, table):
    database.save(LOG)
    if table != "log":
        database.run('ALTER TABLE log RENAME TO "My ""log""; 100% a.b"')
    assert load(database.url, table=table).values() == read(LOG.to_csv(index=False)).values()


def test_a_table_in_a_schema(database):
    database.save(LOG)
    assert (
        load(database.url, table="main.log" if "sqlite" in database.url else "public.log").rows == 2
    )


def test_colons_and_percent_signs_are_the_users_own(database):
    query = "-- latest\nSELECT '50% :a %s %(b)s' AS series, '2024-01-31 17:00' AS date, 7 % 4 AS y;"
    database.save(LOG)
    actuals = load(database.url, query=query).actuals
    assert (actuals.series[0], actuals.actual[0]) == ("50% :a %s %(b)s", 3)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM log RETURNING *",
        "WITH gone AS (DELETE FROM log RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM log RETURNING *",
        "SELECT * FROM log; COMMIT; DELETE FROM log; COMMIT",
    ],
)
def test_a_source_is_never_written(database, query):
    database.save(LOG)
    with pytest.raises(InputError):
        load(database.url, query=query)
    assert load(database.url, table="log").rows == 2


def test_mistakes_name_their_cause(database):
    database.save(LOG)
    with pytest.raises(InputError, match=r"\(table logs\) does not exist.*one of: log"):
        load(database.url, table="logs")
    with pytest.raises(InputError, match=r"could not be read: .*nope"):
        load(database.url, query="SELECT nope FROM log")


def test_a_missing_file_is_not_created():
    with pytest.raises(UnreachableError):
        load("sqlite:///absent.db", table="log")
    assert not Path("absent.db").exists()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://analyst:hunter2@127.0.0.1:{}/logs",
        "postgres://analyst@127.0.0.1:{}/logs?password=hunter2",
        "postgresql://analyst@127.0.0.1:{}/logs?password=hunter2&sslmode=hunter2",
        "postgresql://analyst:x@hunter2@127.0.0.1:{}/logs",
        "postgresql://analyst:hunter2@127.0.0.1:port/logs",
        "nosuchdb://analyst:hunter2@127.0.0.1:{}/logs",
    ],
)
def test_a_password_reaches_no_message(cli, url):
    ran = cli("ingest", url.format(free_port()), "--table", "log")
    assert ran.code in (2, 3)
    assert ran.err
    assert "hunter2" not in ran.err + ran.out
    assert not Path("covaudit.db").exists()


def test_a_password_does_not_reach_the_store(cli, postgres):
    url = postgres.new_database().replace("covaudit@", "covaudit:hunter2@") + "?password=hunter2"
    ran = cli("ingest", url, "--query", "SELECT DATE '2024-01-31' AS date, 1.5::real AS y")
    assert ran.code == 0
    assert "hunter2" not in ran.err + ran.out
    assert not any(b"hunter2" in file.read_bytes() for file in Path().glob("covaudit.db*"))


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r"covaudit\[postgres\]"):
        load(f"postgresql://127.0.0.1:{free_port()}/logs", table="log")
