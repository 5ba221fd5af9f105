"""A source's table as its engine types it: which column is what, and how SQL reads each."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..errors import InputError
from ..ingest.mapping.summary import describe
from ..ingest.parsed import Reading
from ..ingest.parsing.cells import CellReader, RowFaults, names_utc
from ..ingest.parsing.codes import numeric_codes
from ..ingest.parsing.doubts import ask_about_levels
from ..ingest.parsing.forecasts import row_levels
from ..ingest.parsing.timestamps import EARLIEST, LATEST, DateOrder
from ..ingest.readers.batches import RawBatch, from_values
from ..ingest.sql.connection import fetched
from ..ingest.sql.table import SourceTable
from ..periods import Period
from ..settings.load_options import LoadOptions
from ..store.in_place import Days
from ..times import DAY
from .dialects import DIALECTS, INSTANT, INTEGER, KINDS, NUMBER, NUMBERS, REAL, STAMPS, TEXT
from .sql import NAN, NO_NUMBER, double

Key = tuple[Any, ...]  # values of the columns that name a series, track and group

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (a clock reading)
_OR_LOAD = "or set in_place = false"
_MOST_LEVEL_SPELLINGS = 200


class InPlaceTable(SourceTable):
    """Its methods return SQL expressions, and its error messages follow the source's name."""

    def __init__(self, connection: sa.Connection, query: str, options: LoadOptions) -> None:
        self.dialect, self.options = DIALECTS[connection.dialect.name], options
        for statement in self.dialect.setup:
            connection.exec_driver_sql(statement)
        super().__init__(connection, query, options)
        self.reading = Reading(changes_only=True)
        describe(self.mapping, self.reading)
        self.zone = options.timezone or self.reading.timezone or "UTC"
        self._refuse_other_layouts()
        self.types = self._column_types()
        self.kinds = {name: KINDS.get(type_, TEXT) for name, type_ in self.types.items()}
        self.target_column = self.mapping.columns["target_time"][0]
        self.stamp_shift = self._stamp_shift()

        # Each list begins with the one before it.
        self.series_columns = self.columns_of("series")
        self.track_columns = self.columns_of("series", "model", "horizon")
        groups = [name for name in self.mapping.groups.values() if name not in self.track_columns]
        self.key_columns = [*self.track_columns, *groups]
        # What the queries call those columns.
        self.keys = [f"key{place}" for place in range(len(self.key_columns))]
        self.track_keys = self.keys[: len(self.track_columns)]
        self.series_keys = self.keys[: len(self.series_columns)]
        # The positions of those track columns whose values can be asked for exactly.
        kinds = (self.kinds[name] for name in self.track_columns)
        self.searchable = [place for place, kind in enumerate(kinds) if kind in (TEXT, INTEGER)]

        has_row_levels = any(band.quantiles is None for band in self.mapping.bands)
        level_roles = ("level", "lower_quantile", "upper_quantile")
        self.level_columns = self.columns_of(*level_roles) if has_row_levels else []

    @property
    def start(self) -> str:
        """The start of a row's period, in the `seconds` of its stamp."""
        return f"{self.seconds(self.target_column)} - {self.stamp_shift}"

    def columns_of(self, *roles: str) -> list[str]:
        return [name for role in roles for name in self.mapping.columns.get(role, ())]

    def column_of(self, role: str) -> str | None:
        return next(iter(self.columns_of(role)), None)

    def _refuse_other_layouts(self) -> None:
        mapping = self.mapping
        has_sets = mapping.has("prediction_set") or mapping.has("label")
        constant_stamps = mapping.constants.keys() & {"target_time", "issued_at", "known_at"}
        odd_times = len(self.columns_of("target_time")) != 1 or constant_stamps
        is_derived = mapping.members or mapping.has("sample") or mapping.has("distribution")
        for applies, problem, cure in (
            (has_sets, "prediction sets", "Load them with `ingest`"),
            (is_derived, "members or a distribution", "Work out the bounds in a query"),
            (mapping.has("value"), "one quantile to a row", "Pair the bounds in a query"),
            (mapping.has("target"), "a constant target", "Select it as a column in a query"),
            (not mapping.bands, "no bounds", "Name them with map"),
            (not mapping.has("actual"), "no actuals", "Join them to the forecasts in a query"),
            (self.reading.issued_is_cutoff, "cutoffs", "Give the issue time in a query"),
            (odd_times, "a time that is not one column", "Make it one in a query"),
        ):
            if applies:
                raise InputError(
                    f"has {problem}, so it cannot be audited in place. {cure}, {_OR_LOAD}."
                )

    def _stamp_shift(self) -> int:
        """Seconds from the start of a period to its stamp."""
        if (self.options.forecast_stamps or self.reading.stamps) != "end":
            return 0
        period = Period.parse(self.options.period or "1d")
        clock_changes = times.zone(self.zone).utcoffset(None) is None
        if not period.sub_daily or (clock_changes and not self.is_instant(self.target_column)):
            raise InputError(
                "has stamps that end their periods. In place, that needs a stated period under "
                f"a day, and stamps with a zone. Select the periods' starts in a query, {_OR_LOAD}."
            )
        return period.seconds

    def _column_types(self) -> dict[str, str]:
        """Of the columns that are used. The outer join gives a row even if the table has none."""
        names = [name for name in sorted(self.mapping.used) if name in self.mapping.header]
        selected = ", ".join(self.dialect.type_of.format(self.column(name)) for name in names)
        types = self.connection.exec_driver_sql(
            f"SELECT {selected} FROM (SELECT 1 AS covaudit_row) one_row "
            f"LEFT JOIN (SELECT * FROM {self.rows} WHERE 1 = 0) no_rows ON TRUE"
        ).one()
        return {name: re.sub(r"\(.*\)", "", text) for name, text in zip(names, types, strict=True)}

    def _require_kind(self, name: str, kinds: Sequence[str], description: str) -> None:
        if self.kinds[name] not in kinds:
            raise InputError(
                f"keeps {name} as {self.types[name]}, and in place its engine must read it as "
                f"a {description}. CAST it in a query, {_OR_LOAD}."
            )

    def is_instant(self, name: str) -> bool:
        return self.kinds[name] == INSTANT or self.options.utc or names_utc(name)

    def label(self, name: str) -> str:
        """A column of names. Other types than text are kept, for the parser to spell them."""
        if self.kinds[name] in (REAL, NUMBER):
            return self.number(name)
        column = self.column(name)
        return self.dialect.text.format(column) if self.kinds[name] == TEXT else column

    def value(self, name: str | None, *, negated: bool = False) -> str:
        """As `number`, with NULL for a code for no value too."""
        value = self.number(name)
        for code in numeric_codes(self.options.missing):
            value = f"NULLIF({value}, {double(code)})"
        return f"(0 - {value})" if negated else value

    def number(self, name: str | None) -> str:
        """A column or a constant as a double, with NULL for NaN."""
        if name is None:
            return NO_NUMBER
        if name not in self.mapping.header:
            return double(self.cell_reader({}, 1).numbers(name, RowFaults(1))[0])
        self._require_kind(name, NUMBERS, "number")
        column = self.column(name)
        if self.kinds[name] == REAL:
            column = self.dialect.shortest_digits.format(column)
        return f"CASE WHEN {double(column)} IS DISTINCT FROM {NAN} THEN {double(column)} END"

    def number_of(self, role: str) -> str:
        name = self.cell_reader({}, 0).name_of(role) if self.mapping.has(role) else None
        return self.value(name, negated=role in self.mapping.negated)

    def seconds(self, name: str | None) -> str:
        """A stamp as written, in whole seconds since 1970. NULL if a load would not accept it."""
        if name is None:
            return "CAST(NULL AS BIGINT)"
        self._require_kind(name, STAMPS, "timestamp or date")
        has_zone = self.kinds[name] == INSTANT
        template = self.dialect.instant_seconds if has_zone else self.dialect.local_seconds
        seconds = template.format(self.column(name))
        in_range = self._between(name, EARLIEST, LATEST)
        return f"CASE WHEN {in_range} THEN CAST(floor({seconds}) AS BIGINT) END"

    def on_days(self, days: Days) -> str:
        """The test of whether a row's target lies on these local days."""
        edges = pd.Series([days[0], days[1] + 1]).to_numpy() * DAY
        if self.is_instant(self.target_column):
            edges = times.from_wall(edges, self.zone)
        return self._between(self.target_column, *(edges + self.stamp_shift).tolist())

    def _between(self, name: str, start: int, stop: int) -> str:
        """On the bare column, so that the engine can use its indexes and partitions."""
        template = self.dialect.instant_literal if self.kinds[name] == INSTANT else "TIMESTAMP '{}'"
        low, high = (template.format(_EPOCH + timedelta(seconds=end)) for end in (start, stop))
        return f"({self.column(name)} >= {low} AND {self.column(name)} < {high})"

    def local_days(self, stamps: Any) -> Any:
        """The days of targets whose stamps are given in `seconds`."""
        starts = pd.Series(stamps).to_numpy("int64") - self.stamp_shift
        is_instant = self.is_instant(self.target_column)
        return (times.to_wall(starts, self.zone) if is_instant else starts) // DAY

    def levels(self, spellings: Sequence[list[Any]]) -> dict[tuple[float, ...], list[list[Any]]]:
        """The usable spellings, such as 90 and 0.9, by the level and two quantiles that they mean.

        A spelling is a row's values in the `level_columns`.
        """
        if len(spellings) > _MOST_LEVEL_SPELLINGS:
            raise InputError(
                f"has over {_MOST_LEVEL_SPELLINGS} different values of "
                f"{', '.join(self.level_columns)}. Check that this is the promised coverage, and "
                "round it in a query."
            )
        by_level: dict[tuple[float, ...], list[list[Any]]] = defaultdict(list)
        reader = self.cell_reader(by_column(self.level_columns, spellings), len(spellings))
        for band in (band for band in self.mapping.bands if band.quantiles is None):
            faults = RowFaults(len(spellings))
            levels = zip(*row_levels(reader, band, faults), strict=True)
            for spelling, level, is_bad in zip(spellings, levels, faults.bad, strict=True):
                if not is_bad and spelling not in by_level[level]:
                    by_level[level].append(spelling)
        ask_about_levels(self.mapping, {level for level, _, _ in by_level})
        return by_level

    def sample(self, values: Mapping[str, Sequence[Any]], size: int) -> RawBatch:
        """Rows that have these values and are otherwise blank, for a load's parser to read."""
        columns = [from_values(values.get(name, [None] * size)) for name in self.mapping.header]
        return RawBatch(columns, pd.RangeIndex(size))

    def cell_reader(self, values: Mapping[str, Sequence[Any]], size: int) -> CellReader:
        sample = self.sample(values, size)
        return CellReader(sample, self.mapping, ".", DateOrder(), steps=False, utc=False)

    def fetch(
        self, query: str, key_width: int, dtypes: Mapping[str, Any]
    ) -> tuple[list[Key], pd.DataFrame]:
        """Run a query that selects `key_width` key columns and then one for each of `dtypes`.

        Returns the distinct keys, and the rows with their `key` as a position in that list.
        """
        keys: dict[Key, int] = {}
        dtypes = {"key": "int64", **dtypes}

        def frame(columns: Sequence[Sequence[Any]]) -> pd.DataFrame:
            named = zip(dtypes.items(), columns, strict=True)
            return pd.DataFrame({name: pd.array([*cells], dtype) for (name, dtype), cells in named})

        frames = [frame([[]] * len(dtypes))]
        for columns in fetched(self.connection, query):
            size = len(columns[0])
            row_keys = zip(*columns[:key_width], strict=True) if key_width else [()] * size
            positions = [keys.setdefault(key, len(keys)) for key in row_keys]
            frames.append(frame([positions, *columns[key_width:]]))
        return list(keys), pd.concat(frames, ignore_index=True)


def by_column(names: Sequence[str], keys: Sequence[Sequence[Any]]) -> dict[str, list[Any]]:
    """The keys' first values as columns with these names."""
    return {name: [key[place] for key in keys] for place, name in enumerate(names)}
