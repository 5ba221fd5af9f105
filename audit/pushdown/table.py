"""A source's table as its engine types it: which column is what, and how SQL reads each."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..arrays import combine, number
from ..columns import Columns
from ..errors import InputError
from ..ingest.mapping.summary import describe
from ..ingest.parsed import Options, Reading
from ..ingest.parsing.cells import Cells, Faults, names_utc
from ..ingest.parsing.timestamps import EARLIEST, LATEST, DateOrder
from ..ingest.readers.batches import Batch, from_values
from ..ingest.sql.connection import fetched
from ..ingest.sql.watermark import SourceTable
from ..periods import Period
from ..times import DAY
from .dialects import ENGINES, INSTANT, KINDS, NUMBER, NUMBERS, REAL, STAMPS, TEXT, double

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (a clock reading)
_INSTEAD = "or set in_place = false"


class Table(SourceTable):
    """Its errors continue the source's name."""

    def __init__(self, connection: sa.Connection, query: str, options: Options) -> None:
        self.engine, self.options = ENGINES[connection.dialect.name], options
        for statement in self.engine.preparation:
            connection.exec_driver_sql(statement)
        super().__init__(connection, query, options)
        plan = self.plan
        self.reading = Reading(changes_only=True)
        describe(plan, self.reading)
        self.zone = options.timezone or self.reading.timezone or "UTC"
        self.nowcasts = options.nowcasts or self.reading.nowcasts
        self._refuse_other_layouts()
        self._types = self._ask_types(sorted(plan.used))
        self.target = plan.columns["target_time"][0]
        self.back = self._stamp_to_start()

        def named(*roles: str) -> list[str]:
            return [name for role in roles for name in plan.columns.get(role, ())]

        self.series = named("series")
        self.tracks = [*self.series, *named("model", "horizon")]
        self.keys = [*self.tracks, *(c for c in plan.groups.values() if c not in self.tracks)]
        by_row = any(band.quantiles is None for band in plan.bands)
        self.shares = named("level", "lower_quantile", "upper_quantile") if by_row else []

    def _refuse_other_layouts(self) -> None:
        plan = self.plan
        stamps = ("target_time", "issued_at", "known_at")
        for unfit, what, cure in (
            (
                plan.has("prediction_set") or plan.has("label"),
                "prediction sets",
                "Load them with `ingest`",
            ),
            (plan.has("value"), "one quantile to a row", "Pair the bounds in a query"),
            (not plan.bands, "no bounds", "Name them with map"),
            (not plan.has("actual"), "no actuals", "Join them to the forecasts in a query"),
            (self.reading.issued_is_cutoff, "cutoffs", "Give the issue time in a query"),
            (
                len(plan.columns.get("target_time", ())) != 1 or plan.constants.keys() & stamps,
                "a time that is not one column",
                "Make it one in a query",
            ),
        ):
            if unfit:
                raise InputError(
                    f"has {what}, so it cannot be audited in place. {cure}, {_INSTEAD}."
                )

    def _stamp_to_start(self) -> int:
        """Seconds from the start of a period to its stamp."""
        if (self.options.forecast_stamps or self.reading.stamps) != "end":
            return 0
        period = Period.parse(self.options.period or "1d")
        changing = times.zone(self.zone).utcoffset(None) is None
        if not period.sub_daily or (changing and not self.is_instant(self.target)):
            raise InputError(
                "has stamps that end their periods. In place, that needs a stated period under "
                f"a day, and stamps with a zone. Select the periods' starts in a query, {_INSTEAD}."
            )
        return period.seconds

    def _ask_types(self, names: Sequence[str]) -> dict[str, str]:
        names = [name for name in names if name in self.plan.header]
        asked = ", ".join(self.engine.type_of.format(self.column(n)) for n in names)
        found = self.connection.exec_driver_sql(
            f"SELECT {asked} FROM (SELECT 1 AS covaudit_row) one_row "
            f"LEFT JOIN (SELECT * FROM {self.rows} WHERE 1 = 0) no_rows ON TRUE"
        ).one()
        return {name: re.sub(r"\(.*\)", "", text) for name, text in zip(names, found, strict=True)}

    def kind(self, name: str) -> str:
        return KINDS.get(self._types[name], TEXT)

    def _require(self, name: str, kinds: Sequence[str], wanted: str) -> None:
        if self.kind(name) not in kinds:
            raise InputError(
                f"keeps {name} as {self._types[name]}, and in place its engine must read it as "
                f"a {wanted}. CAST it in a query, {_INSTEAD}."
            )

    def is_instant(self, name: str) -> bool:
        return self.kind(name) == INSTANT or self.options.utc or names_utc(name)

    def name(self, name: str) -> str:
        """An identifier, left in its type so that it is spelled as a load would spell it."""
        if self.kind(name) in (REAL, NUMBER):
            return self.number(name)
        column = self.column(name)
        return self.engine.text.format(column) if self.kind(name) == TEXT else column

    def number(self, name: str | None) -> str:
        """As a double, with NaN as a blank. The name may be that of a constant."""
        if name is None or name not in self.plan.header:
            return double(self.cells({}, 1).numbers(name, Faults(1))[0] if name else math.nan)
        self._require(name, NUMBERS, "number")
        column = self.column(name)
        value = double(
            self.engine.shortest_digits.format(column) if self.kind(name) == REAL else column
        )
        nan = double("'NaN'")  # equal to itself in PostgreSQL, and to nothing in Trino
        return f"CASE WHEN {value} IS DISTINCT FROM {nan} THEN {value} END"

    def seconds(self, name: str) -> str:
        """A stamp as written, in whole seconds since 1970; NULL if no load would take it."""
        self._require(name, STAMPS, "timestamp or date")
        seconds = self.engine.seconds[self.kind(name)].format(self.column(name))
        usable = self.between(name, EARLIEST, LATEST)
        return f"CASE WHEN {usable} THEN CAST(floor({seconds}) AS BIGINT) END"

    def between(self, name: str, start: int, stop: int) -> str:
        """On the bare column, so that the engine can use its indexes and partitions."""
        low, high = (
            self.engine.moments[self.kind(name)].format(_EPOCH + timedelta(seconds=seconds))
            for seconds in (start, stop)
        )
        return f"({self.column(name)} >= {low} AND {self.column(name)} < {high})"

    def on_days(self, first: int, last: int) -> str:
        edges = np.array([first, last + 1]) * DAY
        if self.is_instant(self.target):
            edges = times.from_wall(edges, self.zone)
        return self.between(self.target, *(edges + self.back).tolist())

    def batch(self, values: Mapping[str, Sequence[Any]], rows: int) -> Batch:
        """Made-up rows, for asking the ordinary reader what it makes of some values."""
        columns = [from_values(values.get(name, [None] * rows)) for name in self.plan.header]
        return Batch(columns, np.arange(rows))

    def cells(self, values: Mapping[str, Sequence[Any]], rows: int) -> Cells:
        return Cells(self.batch(values, rows), self.plan, ".", DateOrder(), steps=False, utc=False)

    def fetch(
        self, query: str, keys: int, dtypes: Mapping[str, Any]
    ) -> tuple[list[tuple[Any, ...]], Columns]:
        """The distinct values of a result's first columns, and its rows with a `key` into them."""
        found: dict[tuple[Any, ...], int] = {}
        parts = [Columns({n: np.zeros(0, t) for n, t in {"key": np.int64, **dtypes}.items()})]
        for values in fetched(self.connection, query):
            rows = Columns(
                {
                    name: np.array(column, dtype)
                    for (name, dtype), column in zip(dtypes.items(), values[keys:], strict=True)
                }
            )
            codes, firsts = number(combine([*_codes(values[:keys]), np.zeros(rows.size, int)]))
            spelled = (tuple(column[row] for column in values[:keys]) for row in firsts.tolist())
            rows["key"] = np.array([found.setdefault(one, len(found)) for one in spelled])[codes]
            parts.append(rows)
        return list(found), Columns.concat(parts)


def _codes(columns: Sequence[Sequence[Any]]) -> Iterator[Any]:
    return (pd.factorize(np.array(column, object))[0] for column in columns)
