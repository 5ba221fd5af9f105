"""Questions put to a source's own engine: its columns, its watermark and its totals."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from ...errors import InputError
from ...settings.load_options import LoadOptions
from ..mapping.column_mapping import ColumnMapping, map_columns
from ..readers.header import column_names
from .connection import quoted_name


class SourceTable:
    """A query's rows, with their columns mapped. `rows` is the SQL to select from."""

    def __init__(self, connection: sa.Connection, query: str, options: LoadOptions) -> None:
        self.connection = connection
        self.rows = f"(\n{query}\n) log_rows"
        with connection.exec_driver_sql(f"SELECT * FROM {self.rows} WHERE 1 = 0") as result:
            self._header = list(result.keys())
        self.mapping: ColumnMapping = map_columns(column_names(self._header), options)

    @property
    def long_form_target(self) -> int | None:
        """The position of the target time, if the table is in long form."""
        names = self.mapping.columns.get("target_time")
        return self.mapping.header.index(names[0]) if names and self.mapping.has("value") else None

    def column(self, name: str) -> str:
        """A column as SQL names it."""
        return quoted_name(self.connection, self._header[self.mapping.header.index(name)])

    def _aggregate(self, expressions: str, condition: str = "1 = 1") -> sa.Row[Any]:
        query = f"SELECT {expressions} FROM {self.rows} WHERE {condition}"
        return self.connection.exec_driver_sql(query).one()

    def edge(self, column: str, overlap: timedelta) -> str | None:
        """Where the next sync starts to read, as a SQL literal; None if the column is empty.

        It is `overlap` under the highest value, since a row may be committed after a later one.
        """
        highest = self._aggregate(f"MAX({column})")[0]
        if highest is None:
            return None
        if isinstance(highest, int | float | Decimal) and math.isfinite(highest):
            return str(math.floor(highest))
        try:
            if isinstance(highest, datetime):
                edge = (highest.astimezone(UTC) if highest.tzinfo else highest) - overlap
                return f"TIMESTAMP '{edge.isoformat(' ', 'seconds')}'"
            if isinstance(highest, date):
                return f"DATE '{highest - overlap}'"
            if isinstance(highest, str) and re.match(r"\d{4}-\d\d-\d\d", highest):
                # Whole days compare rightly as text, however the time of day is spelled.
                return f"'{(datetime.fromisoformat(highest) - overlap).date()}'"
        except (ValueError, OverflowError):
            pass
        raise InputError(
            f"has the watermark {str(highest)[:60]!r}, which cannot be put in order. Name a column "
            "of numbers, times or text such as 2024-01-31T17:00, or leave the watermark out."
        )

    def totals(self, column: str, edge: str) -> list[str]:
        """Under the edge: the count of rows, the count of actuals and their sum."""
        totals = ["COUNT(*)"]
        for name in self.mapping.columns.get("label") or self.mapping.columns.get("actual", ()):
            actual = self.column(name)
            totals.append(f"COUNT({actual})")
            if self._holds_numbers(actual):
                totals.append(f"COALESCE(SUM({actual} * 1.0), 0)")
        return [str(total) for total in self._aggregate(", ".join(totals), f"{column} < {edge}")]

    def _holds_numbers(self, column: str) -> bool:
        query = f"SELECT {column} FROM {self.rows} WHERE {column} IS NOT NULL"
        streamed = {"stream_results": True}
        first = self.connection.exec_driver_sql(query, execution_options=streamed).scalar()
        return type(first) in (int, float, Decimal) or self.connection.dialect.name == "sqlite"

    def since(self, column: str, edge: str) -> str:
        """The SQL for the rows from the edge on, and in long form for their partners too."""
        condition = f"{column} >= {edge} OR {column} IS NULL"
        if self.long_form_target is not None:
            target = self.column(self.mapping.header[self.long_form_target])
            condition += f" OR {target} IN (SELECT {target} FROM {self.rows} WHERE {condition})"
        return f"SELECT * FROM {self.rows} WHERE {condition}"
