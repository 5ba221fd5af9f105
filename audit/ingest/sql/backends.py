"""What differs between the databases that a source may be in. Any other gets the plain way."""

import hashlib
import marshal
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import NoSuchModuleError

from ...errors import InputError
from ...store.engine import PSYCOPG_ARGUMENTS


@dataclass(frozen=True)
class Backend:
    install: str = ""  # what pip needs for its driver
    begin: Sequence[str] = ()  # the statements that start a read-only snapshot, in UTC
    # From columns, an aggregate that changes with any cell, but not with the order of the rows.
    checksum: Callable[[Sequence[str]], str] | None = None
    bare_utc_type: int | None = None  # the driver's code for instants that come without their zone
    nests_queries: bool = True  # a subquery may have a WITH or an ORDER BY of its own


def _mysql_checksum(columns: Sequence[str]) -> str:
    cells = ", ".join(f"QUOTE(CAST({column} AS BINARY))" for column in columns)
    return f"SUM(CAST(CONV(LEFT(SHA2(CONCAT({cells}), 256), 15), 16, 10) AS UNSIGNED))"


def _trino_checksum(columns: Sequence[str]) -> str:
    """Trino's own hash of a row takes a blank for zero, and misses values that swap rows."""
    row = f"format('{'%s|' * len(columns)}', {', '.join(columns)})"
    return f"to_hex(checksum(xxhash64(to_utf8({row}))))"


_MYSQL = Backend(
    install="covaudit[mysql]",
    begin=(
        "SET time_zone = '+00:00'",
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION READ ONLY",
    ),
    checksum=_mysql_checksum,
    bare_utc_type=7,  # TIMESTAMP. A DATETIME is a clock reading.
)
BACKENDS = {
    "sqlite": Backend(
        begin=("BEGIN",), checksum=lambda columns: f"sum(covaudit_hash({', '.join(columns)}))"
    ),
    "postgresql": Backend(
        install="covaudit[postgres]",
        begin=(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
            "SET LOCAL TIME ZONE 'UTC'",
        ),
        checksum=lambda c: f"sum(hashtextextended(CAST(ROW({', '.join(c)}) AS TEXT), 0))",
    ),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "duckdb": Backend(
        install="duckdb-engine",
        begin=("SET TimeZone = 'UTC'",),
        checksum=lambda c: f"sum(hash(CAST(ROW({', '.join(c)}) AS VARCHAR)))",
    ),
    "trino": Backend(install="covaudit[trino]", checksum=_trino_checksum),
    "mssql": Backend(install="pyodbc", nests_queries=False),
    "bigquery": Backend(install="sqlalchemy-bigquery"),
}


def backend_of(connection: sa.Connection) -> Backend:
    return BACKENDS.get(connection.dialect.name, Backend())


def create_engine(url: sa.URL) -> sa.Engine:
    """A file is opened read-only, so that a missing one is not created."""
    name = url.get_backend_name()
    arguments: dict[str, Any] = {}
    if name == "sqlite":
        path = (url.database or "").removeprefix("file:")
        return sa.create_engine("sqlite://", poolclass=sa.NullPool, creator=lambda: _sqlite(path))
    if url.drivername in ("mysql", "mariadb") and not find_spec("MySQLdb"):
        url = url.set(drivername=f"{name}+pymysql")
    if name == "duckdb" and url.database and not url.database.startswith(":memory:"):
        arguments = {"read_only": True}
    try:
        if name == "postgresql" and url.get_driver_name() == "psycopg":
            arguments = {k: v for k, v in PSYCOPG_ARGUMENTS.items() if k not in url.query}
        elif name == "postgresql" and url.get_driver_name() == "psycopg2":
            url = url.set(query={"connect_timeout": "10", **url.query})
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
    except (ImportError, NoSuchModuleError):
        package = BACKENDS.get(name, Backend()).install
        cure = f"pip install '{package}'" if package else f"SQLAlchemy's driver for {name}"
        raise InputError(f"needs a driver that is not installed. Get it with {cure}.") from None


def _sqlite(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", 30, uri=True)
    connection.create_function("covaudit_hash", -1, _row_hash, deterministic=True)
    return connection


def _row_hash(*cells: Any) -> int:
    """SQLite has no hash. With 40 bits, a sum of millions still fits its integers."""
    return int.from_bytes(hashlib.blake2b(marshal.dumps(cells, 2), digest_size=5).digest())
