"""Sources in other databases than SQLite and PostgreSQL."""

import sqlite3
from contextlib import nullcontext
from datetime import UTC, date, datetime
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
import sqlalchemy as sa
from pgbouncer import PgBouncer
from reading import UserDatabase, drain, seconds
from synced_tables import counts, synced

from covaudit.errors import InputError, UnreachableError
from covaudit.ingest.readers import batches
from covaudit.ingest.sources import sql_source
from covaudit.ingest.sql import table as tables
from covaudit.settings.load_options import LoadOptions


def ambiguous_log(mariadb, series):
    """1,440 minutes a day, on the 1st, 2nd and 13th. Only the last rows show the day first."""
    database = UserDatabase(mariadb.new_database())
    database.run(
        "CREATE TABLE log (id serial, series text, target_time text, p10 text, p90 text, y text)",
        "INSERT INTO log (series, target_time, p10, p90, y) SELECT s.seq, DATE_FORMAT("
        "DATE '2024-01-01' + INTERVAL ELT(d.seq, 0, 1, 12) DAY + INTERVAL m.seq MINUTE, "
        "'%d/%m/%Y %H:%i'), '1,000', '3,000', IF(d.seq = 3, '3,5', '2,000') "
        f"FROM seq_1_to_3 d, seq_0_to_1439 m, seq_1_to_{series} s ORDER BY d.seq, m.seq, s.seq",
    )
    return database


def test_mariadb_gives_every_row_after_a_second_look(mariadb, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 1000)
    read = drain(sql_source(ambiguous_log(mariadb, 1).url, LoadOptions(), table="log"))
    assert read.rows == len(read.actuals) == 4320
    assert read.actuals["actual"].value_counts().to_dict() == {2: 2880, 3.5: 1440}
    assert read.actuals["target_time"].max() == seconds("2024-01-13 23:59")


@pytest.mark.slow
@pytest.mark.parametrize("way", ["ingest", "sync"])
def test_432_000_rows_arrive_whole_from_mariadb(mariadb, way):
    url = ambiguous_log(mariadb, 100).url
    with synced(url) as audit:
        loads = audit.sync() if way == "sync" else audit.ingest(url, table="log")
        assert loads["loaded"].tolist() == [432_000]
        assert audit.coverage([])[["n", "covered"]].to_numpy().tolist() == [[432_000, 288_000]]


@pytest.mark.parametrize(("kind", "instant"), [("TIMESTAMP", "12:00"), ("DATETIME", "16:00")])
@pytest.mark.parametrize("entry", [{}, {"watermark": "target_time", "verify": False}])
def test_a_mariadb_timestamp_is_an_instant_and_a_datetime_a_clock_reading(
    mariadb, kind, instant, entry
):
    database = UserDatabase(mariadb.new_database())
    add = "INSERT INTO log SELECT '2024-01-01 17:00' + INTERVAL seq HOUR, 1, 3, 2 FROM seq_{}_to_{}"
    database.run(f"CREATE TABLE log (target_time {kind}, p10 real, p90 real, y real)")
    database.run(add.format(0, 23))
    url = database.url.replace("+pymysql", "")
    with synced(url, timezone="Europe/Brussels", **entry) as audit:
        audit.sync()
        database.run(add.format(24, 25))
        assert counts(audit) == (2, 0, 0)
        with audit.store.read() as connection:
            first = connection.exec_driver_sql("SELECT min(target_time) FROM forecast_log").scalar()
    assert first == seconds(f"2024-01-01 {instant}")


def test_a_mariadb_source_is_never_written(mariadb):
    database = ambiguous_log(mariadb, 1)
    database.run("CREATE FUNCTION purged() RETURNS int BEGIN DELETE FROM log; RETURN 1; END")
    with pytest.raises(InputError, match="READ ONLY"):
        drain(sql_source(database.url, LoadOptions(), query="SELECT purged() AS y"))


def test_a_duckdb_file_is_opened_for_reading_only():
    rows = "SELECT DATE '2024-01-01' + CAST(range AS int) AS date, 1 AS p10, 3 AS p90, 2 AS y"
    with duckdb.connect("log.duckdb") as file:
        file.execute(f"CREATE TABLE log AS {rows} FROM range(9); CREATE SEQUENCE ids")
    with synced("duckdb:///log.duckdb") as audit:
        assert counts(audit) == (9, 0, 0)
        with pytest.raises(InputError, match="read-only"):
            audit.ingest("duckdb:///log.duckdb", query="SELECT *, nextval('ids') AS id FROM log")
        with duckdb.connect("log.duckdb") as file:
            file.execute("UPDATE log SET y = 4 WHERE date = '2024-01-02'")
        assert counts(audit) == (1, 0, 0)
        assert audit.coverage()["covered"].tolist() == [8]
        with pytest.raises(UnreachableError, match="does not exist"):
            audit.ingest("duckdb:///lgo.duckdb", table="log")
        assert not Path("lgo.duckdb").exists()
        again = audit.ingest("duckdb:///:memory:", query=f"{rows} FROM range(1)")
        assert again["duplicate"].tolist() == [1]


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1", "pgbouncer"])
def test_a_postgresql_source_that_is_set_up_otherwise(postgres, encoding):
    is_pooled = encoding == "pgbouncer"
    with PgBouncer(postgres) if is_pooled else nullcontext() as pooler:
        url = pooler.new_database() if is_pooled else postgres.new_database(encoding=encoding)
        database = UserDatabase(f"{url}?client_encoding=utf8")
        database.run("CREATE TABLE log (series text, date date, p10 real, p90 real, y real)")
        with synced(url) as audit:
            for day in (1, 2, 3):
                database.run(f"INSERT INTO log VALUES ('Liège', '2024-01-0{day}', 1, 3, 2)")
                assert counts(audit) == (1, 0, 0)
            assert audit.coverage()[["series", "n"]].to_numpy().tolist() == [["Liège", 3]]


def statements(monkeypatch, dialect, query, highest):
    """The SQL that a trusted watermark takes, as the dialect compiles it. No server is asked."""
    sent = []
    header = SimpleNamespace(keys=lambda: ["date", "y", "updated_at"])
    connection = SimpleNamespace(
        dialect=dialect, exec_driver_sql=lambda sql: sent.append(sql) or nullcontext(header)
    )

    def fetched(_, statement):
        sent.append(
            str(statement if isinstance(statement, str) else statement.compile(dialect=dialect))
        )
        return [[[highest]]]

    monkeypatch.setattr(tables, "fetched", fetched)
    table = tables.SourceTable(connection, query, LoadOptions())
    edge, _ = table.edges("updated_at", "1h", table.edges("updated_at", "1h", None)[1])
    table.since("*", "updated_at", edge)
    list(table.rows_with("date", [highest]))
    return [" ".join(sql.split()) for sql in sent]


@pytest.mark.parametrize(
    ("query", "opening"),
    [
        (
            "/* select */ WITH a AS (SELECT ')' AS [x]](], 1 AS y), [select] (z) AS (SELECT 2)\n"
            "SELECT * FROM a WHERE t > '10:30' ORDER BY y",
            "/* select */ WITH a AS (SELECT ')' AS [x]](], 1 AS y), [select] (z) AS (SELECT 2) "
            "SELECT * FROM ( SELECT * FROM a WHERE t > '10:30' ORDER BY y OFFSET 0 ROWS ) log_rows",
        ),
        (
            "SELECT TOP 9 * FROM log WITH (NOLOCK) ORDER BY y",
            "SELECT * FROM ( SELECT TOP 9 * FROM log WITH (NOLOCK) ORDER BY y ) log_rows",
        ),
    ],
)
def test_sql_server_gets_parameters_and_no_nested_with(monkeypatch, query, opening):
    dialect = sa.make_url("mssql+pyodbc://").get_dialect()(paramstyle="qmark")
    header, *_, since, _ = statements(monkeypatch, dialect, query, datetime(2024, 1, 31, 17))
    assert header == f"{opening} WHERE 1 = 0"
    assert since == f"{opening} WHERE updated_at IS NULL OR updated_at >= (?)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("highest", "kind"),
    [
        (datetime(2024, 1, 31, 17), "DATETIME"),
        (datetime(2024, 1, 31, 17, tzinfo=UTC), "TIMESTAMP"),
        (date(2024, 1, 31), "DATE"),
        (17, "INT64"),
    ],
)
def test_bigquery_gets_a_parameter_of_the_columns_own_type(monkeypatch, highest, kind):
    dialect = sa.make_url("bigquery://").get_dialect()(paramstyle="pyformat")
    *_, since, listed = statements(monkeypatch, dialect, "SELECT * FROM log", highest)
    assert since.endswith(f"`updated_at` >= (%(covaudit_0:{kind})s)")
    assert listed.endswith(f"`date` IN (%(covaudit_0:{kind})s)")


def test_a_database_without_a_known_checksum_is_read_whole(monkeypatch):
    monkeypatch.setattr(tables.SourceTable, "checksums", lambda self, by: None)
    with sqlite3.connect("log.db") as file:
        file.execute("CREATE TABLE log (date, p10, p90, y)")
        file.execute("INSERT INTO log VALUES ('2024-01-01', 1, 3, 2), ('2024-01-02', 1, 3, 2)")
    with synced("sqlite:///log.db") as audit:
        assert [counts(audit), counts(audit)] == [(2, 0, 0), (0, 0, 0)]
        with file:
            file.execute("UPDATE log SET y = 9 WHERE date = '2024-01-01'")
        assert counts(audit) == (1, 0, 0)
    file.close()
