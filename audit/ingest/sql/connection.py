"""A user's own table or query, read and never written."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from typing import Any
from urllib.parse import quote

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from ...errors import InputError, UnreachableError
from ...store.engine import read_url
from ..loading.spill import Spill, spill_file
from ..readers.batches import RawBatch, RawTable, batch_rows, check_width, from_values
from ..readers.header import listing
from .backends import backend_of, create_engine

Values = list[list[Any]]  # a batch by column, as the driver gave it
Statement = str | sa.TextClause

_READ_ONLY_QUERY = re.compile(
    r"(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select|with|values|table)\b", re.I | re.S
)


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

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        """One transaction, which is never committed."""
        try:
            connection = create_engine(self._url).connect()
        except InputError:
            raise
        except Exception as error:  # drivers raise their own kinds, some with the password in them
            raise self._unreachable(error) from None
        failures: tuple[type[Exception], ...] = (SQLAlchemyError, *self._network_errors())
        try:
            with connection:
                # Without parameters, drivers leave % and : in a user's SQL alone.
                connection.execution_options(no_parameters=True)
                for statement in backend_of(connection).begin:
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
        """All the rows. The query runs once, however often they are looked at.

        MySQL's drivers would drop the rest of a result, and say nothing, at a second query.
        """
        with (
            self.connected() as connection,
            spill_file() as spill,
            _run(connection, self.select(connection)) as result,
        ):
            header, unread = list(result.keys()), _batches(connection, result)
            check_width(len(header))
            kept: list[Callable[[], list[Any]]] = []

            def batches() -> Iterator[RawBatch]:
                line = 1
                for place in count():
                    if place == len(kept):
                        if (values := next(unread, None)) is None:
                            return
                        kept.append(set_aside(values, spill))
                    columns = kept[place]()
                    yield RawBatch(columns, pd.RangeIndex(line, line + len(columns[0])))
                    line += len(columns[0])

            yield RawTable(header, batches)


def quoted_name(connection: sa.Connection, name: str) -> str:
    quoted = connection.dialect.identifier_preparer.quote(name)
    return quoted.replace("%%", "%") if "format" in connection.dialect.paramstyle else quoted


def set_aside(values: Values, spill: Spill) -> Callable[[], list[Any]]:
    """Returns the function that brings the batch back, as Arrow columns."""
    columns = map(pd.arrays.ArrowExtensionArray, map(from_values, values))
    recall = spill.keep(pd.DataFrame(dict(enumerate(columns)), copy=False))
    return lambda: [pa.array(column) for _, column in recall().items()]


def fetched(connection: sa.Connection, statement: Statement) -> Iterator[Values]:
    """A query's result in batches. Read it to its end before the connection is used again."""
    with _run(connection, statement) as result:
        yield from _batches(connection, result)


def _run(connection: sa.Connection, statement: Statement) -> sa.CursorResult[Any]:
    streamed = {"stream_results": True}
    if isinstance(statement, str):
        return connection.exec_driver_sql(statement, execution_options=streamed)
    return connection.execute(statement, execution_options=streamed)


def _batches(connection: sa.Connection, result: sa.CursorResult[Any]) -> Iterator[Values]:
    """Fetches few rows at a time, or the garbage collector takes most of the time."""
    width, utc_type = len(result.keys()), backend_of(connection).bare_utc_type
    in_utc = [bool(utc_type) and column[1] == utc_type for column in result.cursor.description]
    values: Values = [[] for _ in range(width)]
    while rows := result.fetchmany(500):
        for column, cells, is_utc in zip(values, zip(*rows, strict=True), in_utc, strict=True):
            column += _marked_utc(cells) if is_utc else cells
        if len(values[0]) >= batch_rows(width) // 2:
            yield values
            values = [[] for _ in range(width)]
    if width and values[0]:
        yield values


def _marked_utc(cells: Sequence[Any]) -> list[Any]:
    return [cell.replace(tzinfo=UTC) if isinstance(cell, datetime) else cell for cell in cells]


def _parse_url(text: str) -> sa.URL:
    if "://" not in text and os.path.isfile(text):
        return sa.URL.create("sqlite", database=text)
    return read_url(
        re.sub("^postgres://", "postgresql://", text.strip()),
        "The source is not a database URL. Write it as sqlite:///log.db or "
        "postgresql://user:password@host/database",
    )
