"""A user's own table or query, read and never written."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import sqlalchemy as sa
from sqlalchemy.exc import NoSuchModuleError, SQLAlchemyError

from ...array_types import Bools
from ...errors import InputError, UnreachableError
from ...store.engine import read_url
from ..readers.batches import RawBatch, RawTable, batch_rows, check_width, from_values
from ..readers.header import listing

Values = list[list[Any]]  # a batch by column, as the driver gave it
RowFilter = Callable[[Values], Bools]

_READ_ONLY_QUERY = re.compile(
    r"(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select|with|values|table)\b", re.I | re.S
)
_INSTALL = {
    "postgresql": "pip install 'covaudit[postgres]'",
    "trino": "pip install 'covaudit[trino]'",
}
_CONNECT_SECONDS = 10
_BEGIN_READ_ONLY = {
    "postgresql": [
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
        "SET LOCAL TIME ZONE 'UTC'",
    ],
    "mysql": ["START TRANSACTION READ ONLY"],
    "mariadb": ["START TRANSACTION READ ONLY"],
    "sqlite": ["BEGIN"],
}


class Database:
    """A table or query at a URL. Its `name` and its errors never hold a secret."""

    def __init__(
        self,
        url: str,
        *,
        table: str | None = None,
        query: str | None = None,
        password: str | None = None,
    ) -> None:
        if (table is None) == (query is None):
            raise InputError("A database needs either --table NAME or --query SQL, and not both.")
        if query is not None and not _READ_ONLY_QUERY.match(query):
            raise InputError(
                "A source is only ever read. Give a query that starts with SELECT or WITH."
            )
        self._url, self._table, self._query = _parse_url(url), table, query
        if password:
            self._url = self._url.set(password=password)
        self.backend = self._url.get_backend_name()
        # Any query parameter may be a secret, so none is shown.
        shown = self._url._replace(password=None, query=sa.util.EMPTY_DICT).render_as_string()
        self.name = f"{shown} ({f'table {table}' if table is not None else 'query'})"

    def _without_secrets(self, error: BaseException) -> str:
        error = getattr(error, "orig", None) or error
        text = str(getattr(error, "message", error)).strip()
        secrets = [str(self._url.password or "")]
        for name, values in self._url.normalized_query.items():
            if re.search("pass|pwd|secret|token|key|cred|auth|connect$|dsn|conninfo", name, re.I):
                secrets += values
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text.partition("\n")[0].rstrip(".")

    def _engine(self) -> sa.Engine:
        url, backend = self._url, self.backend
        settings: dict[str, Any] = {}
        if backend == "sqlite":
            uri = Path((url.database or "").removeprefix("file:")).absolute().as_uri()
            settings["creator"] = lambda: sqlite3.connect(f"{uri}?mode=ro", 30, uri=True)
            url = sa.make_url("sqlite://")
        try:
            if backend == "postgresql" and url.get_driver_name().startswith("psycopg"):
                url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
            return sa.create_engine(url, poolclass=sa.NullPool, **settings)
        except (ImportError, NoSuchModuleError):
            cure = _INSTALL.get(backend, f"SQLAlchemy's driver for {backend}")
            raise InputError(f"needs a driver that is not installed. Get it with {cure}.") from None

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        """One transaction, which is never committed."""
        try:
            connection = self._engine().connect()
        except InputError:
            raise
        except Exception as error:  # drivers raise their own kinds, some with the password in them
            raise self._unreachable(error) from None
        failures: tuple[type[Exception], ...] = (SQLAlchemyError, *self._network_errors())
        try:
            with connection:
                # Without parameters, drivers leave % and : in a user's SQL alone.
                connection.execution_options(no_parameters=True)
                for statement in _BEGIN_READ_ONLY.get(connection.dialect.name, ()):
                    connection.exec_driver_sql(statement)
                yield connection
        except failures as error:
            cause = self._without_secrets(error)
            lost = isinstance(getattr(error, "orig", error), self._network_errors())
            lost |= getattr(error, "connection_invalidated", False)
            if lost or "database is locked" in cause:
                raise self._unreachable(error) from None
            raise InputError(f"could not be read: {cause}. Check the table or the query.") from None

    def _network_errors(self) -> tuple[type[Exception], ...]:
        """Trino is first contacted by a query, and SQLAlchemy does not know its HTTP errors."""
        if self.backend != "trino":
            return ()
        from trino.exceptions import HttpError, OperationalError

        return HttpError, OperationalError

    def _unreachable(self, error: BaseException) -> UnreachableError:
        return UnreachableError(
            f"{self.name} could not be reached: {self._without_secrets(error)}. "
            "Check the address and the login, and that the database is up."
        )

    def select(self, connection: sa.Connection) -> str:
        """The SQL for all the rows."""
        if self._table is None:
            return (self._query or "").strip().rstrip(";")
        inspector = sa.inspect(connection)
        if "." not in self._table and not inspector.has_table(self._table):
            names = [*inspector.get_table_names(), *inspector.get_view_names()]
            raise InputError(f"does not exist. Give --table one of: {listing(names) or '(none)'}.")
        is_whole = "." not in self._table or self._table in inspector.get_table_names()
        parts = [self._table] if is_whole else self._table.split(".")
        return "SELECT * FROM " + ".".join(quoted_name(connection, part) for part in parts)

    @contextmanager
    def read(self) -> Iterator[RawTable]:
        with self.connected() as database, read_query(database, self.select(database)) as table:
            yield table


def quoted_name(connection: sa.Connection, name: str) -> str:
    quoted = connection.dialect.identifier_preparer.quote(name)
    return quoted.replace("%%", "%") if "format" in connection.dialect.paramstyle else quoted


@contextmanager
def read_query(
    connection: sa.Connection, query: str, keep: RowFilter | None = None
) -> Iterator[RawTable]:
    """A query's result. `keep` chooses the rows to load.

    Reading it again, as for the order of dates, runs the query again and gives all its rows.
    """

    def batches() -> Iterator[RawBatch]:
        is_first, line = bool(unread), 1
        for values in _batches(unread.pop()) if is_first else fetched(connection, query):
            lines = np.arange(line, line + len(values[0]))
            line += len(lines)
            if keep and is_first:
                kept = keep(values)
                flags = kept.tolist()
                values, lines = [list(compress(column, flags)) for column in values], lines[kept]
            if len(lines):
                yield RawBatch(list(map(from_values, values)), lines)

    with _run(connection, query) as result:
        header, unread = list(result.keys()), [result]
        check_width(len(header))
        yield RawTable(header, batches)


def fetched(connection: sa.Connection, query: str) -> Iterator[Values]:
    """A query's result in batches."""
    with _run(connection, query) as result:
        yield from _batches(result)


def _run(connection: sa.Connection, query: str) -> sa.CursorResult[Any]:
    return connection.exec_driver_sql(query, execution_options={"stream_results": True})


def _batches(result: sa.CursorResult[Any]) -> Iterator[Values]:
    """Fetches few rows at a time, or the garbage collector takes most of the time."""
    width = len(result.keys())
    values: Values = [[] for _ in range(width)]
    while rows := result.fetchmany(500):
        for column, cells in zip(values, zip(*rows, strict=True), strict=True):
            column += cells
        if len(values[0]) >= batch_rows(width) // 2:
            yield values
            values = [[] for _ in range(width)]
    if width and values[0]:
        yield values


def _parse_url(text: str) -> sa.URL:
    if "://" not in text and os.path.isfile(text):
        return sa.URL.create("sqlite", database=text)
    return read_url(
        re.sub("^postgres://", "postgresql://", text.strip()),
        "The source is not a database URL. Write it as sqlite:///log.db or "
        "postgresql://user:password@host/database",
    )
