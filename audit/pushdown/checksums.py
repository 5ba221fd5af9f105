"""One pass over a source that shows how many rows each local day has, and whether they changed."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import times
from ..times import DAY, HOUR
from .dialects import INTEGER, STAMPS
from .sql import double
from .table import Days, InPlaceTable

NO_DAY = "none"  # in place of a day, for the rows without a usable target time
# The engine holds all of a query's forecasts, in memory or on disk, to find the duplicates.
FORECASTS_PER_QUERY = 1_000_000
_DAYS_PER_QUERY = 2000


@dataclass(frozen=True)
class Checksums:
    digests: dict[str, str]  # by local day
    forecasts: Counter[int]  # by local day
    rows_without_target: int
    level_spellings: list[list[Any]]
    stamp_range: list[int]  # the earliest and latest stamp of any kind, if there are rows

    def queries(self, wanted: Collection[int]) -> Iterator[Days]:
        """The wanted days in ranges that each fit one query. A range may span empty days."""
        days: list[int] = []
        size = 0
        for day in sorted({*self.forecasts, *wanted}):
            is_full = size + self.forecasts[day] > FORECASTS_PER_QUERY
            if days and (day not in wanted or is_full or day - days[0] > _DAYS_PER_QUERY):
                yield days[0], days[-1]
                days, size = [], 0
            if day in wanted:
                days.append(day)
                size += self.forecasts[day]
        if days:
            yield days[0], days[-1]


def checksums(table: InPlaceTable, condition: str) -> Checksums:
    """Of the rows that meet a condition. The engine groups by hour, and days are made here."""
    kinds = dict(
        (table.seconds(name), INTEGER) if kind in STAMPS else (table.column(name), kind)
        for name, kind in zip(table.types, map(table.kind, table.types), strict=True)
    )
    extremes = {
        f"{extreme}_{role}": f"{extreme}({table.seconds(table.column_of(role))})"
        for role in ("target_time", "issued_at", "known_at")
        for extreme in ("min", "max")
    }
    keys = [*map(table.label, table.level_columns), _hour_number(table)]
    selected = [*keys, "count(*)", table.dialect.checksum(kinds), *extremes.values()]
    positions = ", ".join(str(place + 1) for place in range(len(keys)))
    spellings, hours = table.fetch(
        f"SELECT {', '.join(selected)} FROM {table.rows} WHERE {condition} GROUP BY {positions}",
        len(table.level_columns),
        {"hour": float, "rows": "int64", "checksum": object, **dict.fromkeys(extremes, float)},
    )
    without_target = int(hours["rows"][hours["hour"].isna()].sum())
    hours = hours.dropna(subset="hour")
    hours["text"] = [*map("{} {} {}".format, hours["hour"], hours["rows"], hours["checksum"])]
    # Under the odd offsets of a century ago, an hour's rows may lie in two days.
    first, last = (_local_days(table, hours[f"{end}_target_time"]) for end in ("min", "max"))
    by_day = pd.concat([hours.assign(day=first), hours.assign(day=last)[first != last]]).groupby(
        "day"
    )
    digests = {str(day): digest(sorted(texts))[:16] for day, texts in by_day["text"]}
    forecasts: dict[Any, int] = (by_day["rows"].sum() * len(table.mapping.bands)).to_dict()
    stamps = hours[list(extremes)]
    return Checksums(
        digests | ({NO_DAY: str(without_target)} if without_target else {}),
        Counter(forecasts),
        without_target,
        [list(spelling) for spelling in spellings],
        [int(stamps.min().min()), int(stamps.max().max())] if len(hours) else [],
    )


def first_day(table: InPlaceTable, condition: str) -> int | None:
    """The earliest local day among the rows that meet a condition."""
    query = f"SELECT min({table.seconds(table.target_column)}) FROM {table.rows} WHERE {condition}"
    stamp = table.connection.exec_driver_sql(query).scalar()
    return None if stamp is None else int(_local_days(table, [stamp])[0])


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _local_days(table: InPlaceTable, stamps: Any) -> Any:
    starts = np.asarray(stamps, "int64") - table.stamp_shift
    is_instant = table.is_instant(table.target_column)
    return (times.to_wall(starts, table.zone) if is_instant else starts) // DAY


def _hour_number(table: InPlaceTable) -> str:
    """Quarters of an hour instead, in a zone whose midnight falls within an hour of UTC."""
    offsets = times.offsets(np.arange(0, 100 * 365, 90) * DAY, table.zone)
    length = HOUR // 4 if (offsets % HOUR).any() else HOUR
    return f"floor(({table.seconds(table.target_column)} - {table.stamp_shift}) / {double(length)})"
