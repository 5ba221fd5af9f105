"""Questions put to a source's own engine: its columns, its watermark, and some of its rows."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from ...errors import InputError
from ...settings.load_options import LoadOptions
from ...times import parse_duration
from ..mapping.column_mapping import ColumnMapping, map_columns
from ..readers.batches import check_width
from ..readers.header import column_names, require
from .backends import backend_of
from .connection import Statement, Values, fetched, quoted_name

Edge = int | datetime | date | str

_VALUES_PER_QUERY = 1000  # Oracle takes no more in a list
_MOST_HASHED_COLUMNS = 100  # a function's arguments are limited too
# BigQuery would bind any DateTime as a DATETIME, which it does not compare with a TIMESTAMP.
_INSTANT = sa.DateTime(timezone=True).with_variant(sa.TIMESTAMP(), "bigquery")
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\[(?:[^\]]|\]\])*\]|[()]|[\w@#$]+""", re.S
)


class SourceTable:
    """A query's rows, with their columns mapped. `rows` is the SQL to select from."""

    def __init__(self, connection: sa.Connection, query: str, options: LoadOptions) -> None:
        self.connection, self._query, self._backend = connection, query, backend_of(connection)
        self._with, query = ("", query) if self._backend.nests_queries else _nestable(query)
        self.rows = f"(\n{query}\n) log_rows"
        with connection.exec_driver_sql(self._select("*", "WHERE 1 = 0")) as result:
            self.header = list(result.keys())
        check_width(len(self.header))
        self.mapping: ColumnMapping = map_columns(column_names(self.header), options)

    def column(self, name: str) -> str:
        """A column as SQL names it."""
        return quoted_name(self.connection, self.header[self.mapping.header.index(name)])

    def edges(self, watermark: str, overlap: str, last: str | None) -> tuple[Edge | None, str]:
        """Where this sync starts to read, given the `last` one's text, and the text for the next.

        That is `overlap` under the highest value, since a row may be committed after a later one.
        """
        selected = self._select(f"MAX({self._watermark(watermark)})")
        [[[highest]]] = fetched(self.connection, selected)
        if highest is None:
            return None, ""
        edge = _edge(highest, timedelta(seconds=parse_duration(overlap)))
        with suppress(ValueError):  # the column may have had another type
            if last:
                parse = type(edge).fromisoformat if isinstance(edge, date) else type(edge)
                return parse(last), str(edge)
        return None, str(edge)

    def since(self, selected: str, watermark: str, edge: Edge, then: str = "") -> Iterator[Values]:
        """`selected` of the rows from the edge on, and of those without a watermark."""
        column = self._watermark(watermark)
        query = self._select(selected, f"WHERE {column} IS NULL OR {column} >=")
        return fetched(self.connection, _bound(query, [edge], then))

    def checksums(self, by: str) -> Iterator[Values] | None:
        """Each value of a column, with the count and checksum of its rows, if the engine can."""
        mapping, checksum = self.mapping, self._backend.checksum
        used = [self.column(name) for name in mapping.header if name in mapping.used]
        has_lists = mapping.has("prediction_set") or mapping.has("probabilities")
        is_trino = self.connection.dialect.name == "trino"  # which cannot spell a list as text
        if not checksum or len(used) > _MOST_HASHED_COLUMNS or (has_lists and is_trino):
            return None
        selected = f"{self.column(by)}, COUNT(*), {checksum(used)}"
        return fetched(self.connection, self._select(selected, f"GROUP BY {self.column(by)}"))

    def every_row(self) -> Iterator[Values]:
        return fetched(self.connection, self._query)

    def rows_with(self, name: str, values: Sequence[Any]) -> Iterator[Values]:
        """The rows that have one of these values in a column. None stands for NULL."""
        column, given = self.column(name), [value for value in values if value is not None]
        if len(given) < len(values):
            yield from fetched(self.connection, self._select("*", f"WHERE {column} IS NULL"))
        for start in range(0, len(given), _VALUES_PER_QUERY):
            query = self._select("*", f"WHERE {column} IN")
            listed = given[start : start + _VALUES_PER_QUERY]
            yield from fetched(self.connection, _bound(query, listed))

    def _watermark(self, name: str) -> str:
        return self.column(require(name, self.mapping.header, "watermark"))

    def _select(self, selected: str, clauses: str = "") -> str:
        return f"{self._with}SELECT {selected} FROM {self.rows} {clauses}"


def _bound(before: str, values: Sequence[Any], after: str = "") -> Statement:
    """SQL around a list of values in brackets, which SQLAlchemy binds in the engine's own way."""
    parameters = [
        sa.bindparam(
            f"covaudit_{place}", value, _INSTANT if getattr(value, "tzinfo", None) else None
        )
        for place, value in enumerate(values)
    ]
    listed = ", ".join(f":{parameter.key}" for parameter in parameters)
    before, after = (text.replace(":", r"\:") for text in (before, after))
    return sa.text(f"{before} ({listed}) {after}").bindparams(*parameters)


def _edge(highest: Any, overlap: timedelta) -> Edge:
    if isinstance(highest, int | float | Decimal) and math.isfinite(highest):
        return math.floor(highest)
    with suppress(ValueError, OverflowError):
        if isinstance(highest, datetime) and highest.tzinfo:
            return highest.astimezone(UTC) - overlap
        if isinstance(highest, date):
            return highest - overlap
        if isinstance(highest, str) and re.match(r"\d{4}-\d\d-\d\d", highest):
            # Whole days compare rightly as text, however the time of day is spelled.
            return str((datetime.fromisoformat(highest) - overlap).date())
    raise InputError(
        f"has the watermark {str(highest)[:60]!r}, which cannot be put in order. Name a column "
        "of numbers, times or text such as 2024-01-31T17:00, or leave the watermark out."
    )


def _nestable(query: str) -> tuple[str, str]:
    """For SQL Server: a query's WITH clause, and the rest in a form that a subquery may have."""
    depth, starts = 0, dict[str, int]()  # where each word outside all brackets first stands
    for token in _TOKEN.finditer(query):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            starts.setdefault(token[0].upper(), token.start())
    if "ORDER" in starts and not starts.keys() & {"TOP", "OFFSET"}:
        query += "\nOFFSET 0 ROWS"
    cut = starts.get("SELECT", 0)
    cut = cut if starts.get("WITH", cut) < cut else 0  # a later WITH is a hint, such as NOLOCK
    return query[:cut], query[cut:]
