"""Which of a source's days must be computed again, by their checksums and the last sync's."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .. import times
from ..errors import InputError
from ..ingest.parsed import Finding
from ..store.in_place import ALL_DAYS, Days, SyncState
from ..times import DAY, HOUR
from .dialects import INTEGER, STAMPS
from .rewrites import bounds_by_day, bounds_columns, rewrites
from .sql import double
from .table import InPlaceTable, Key

NO_DAY = "none"  # in place of a day, for the rows without a usable target; its digest is a count
# The engine holds all of a query's forecasts, in memory or on disk, to find the duplicates.
FORECASTS_PER_QUERY = 1_000_000
_DAYS_PER_QUERY = 2000


@dataclass(frozen=True)
class SourceChanges:
    state: SyncState  # once these changes are written
    changed: set[str]  # the keys of the digests that differ
    days: set[int]  # to compute
    forecasts: Counter[int]  # by local day
    forced: Days | None  # these count as changed, whatever their checksums
    new_settings: bool
    rewrites: list[Finding]

    @property
    def from_scratch(self) -> bool:
        return self.new_settings or self.forced == ALL_DAYS

    def ranges(self) -> Iterator[Days]:
        """The days in ranges that each fit one query. A range may span empty days."""
        days: list[int] = []
        size = 0
        for day in sorted({*self.forecasts, *self.days}):
            is_full = size + self.forecasts[day] > FORECASTS_PER_QUERY
            if days and (day not in self.days or is_full or day - days[0] > _DAYS_PER_QUERY):
                yield days[0], days[-1]
                days, size = [], 0
            if day in self.days:
                days.append(day)
                size += self.forecasts[day]
        if days:
            yield days[0], days[-1]

    def note(self) -> str:
        return f"Audited in place. Days that its engine computed: {len(self.days):,}."

    def findings(self) -> list[Finding]:
        """The ways in which the figures have lost what a load would have kept."""
        emptied = sorted(map(int, self.changed - {*self.state.digests, NO_DAY}))
        if not emptied:
            return self.rewrites
        message = (
            f"The table has lost whole days from {times.date_of(emptied[0])} on, "
            f"{len(emptied):,} in all, and so have the figures. To keep the history of a table "
            "that is purged, set in_place = false."
        )
        return [*self.rewrites, Finding("purged", message, grave=True)]


def find_changes(
    table: InPlaceTable, last: SyncState, definition: str, days: Days, *, forced: bool
) -> SourceChanges:
    """Within `days`, or anywhere if the source's settings, its `definition`, are new."""
    new_settings = last.definition != definition
    days = ALL_DAYS if new_settings else days
    keys, hours = _hourly_checksums(table, "TRUE" if days == ALL_DAYS else table.on_days(days))
    digests, forecasts = _by_day(table, hours)
    bounds = bounds_by_day(table, hours)
    spellings = [list(key) for key in keys]
    extremes = hours.dropna(subset="hour").filter(regex="^(min|max)_")
    stamps = [int(extremes.min().min()), int(extremes.max().max())] if len(extremes) else []
    if days != ALL_DAYS:  # what is known of the other days stands
        scanned = range(days[0], days[1] + 1)
        others = (day for day in last.digests if day == NO_DAY or int(day) not in scanned)
        digests = {day: last.digests[day] for day in others} | digests
        bounds = {day: text for day, text in last.bounds.items() if day in digests} | bounds
        spellings = [*last.shares, *(new for new in spellings if new not in last.shares)]
        stamps += last.reach
    elif last.digests and not digests:
        raise InputError(
            "has no rows, so the figures of the last sync are kept. If that is as it should "
            f"be, remove them with `covaudit loads undo {last.loads[0]}`."
        )
    state = replace(
        last,
        definition=definition,
        digests=digests,
        bounds=bounds,
        shares=[spelling for level in table.levels(spellings).values() for spelling in level],
        reach=[min(stamps, default=0), max(stamps, default=0)],
    )
    changed = {day for day, _ in digests.items() ^ last.digests.items()}
    wanted = {int(day) for day in changed - {NO_DAY}}
    if forced or new_settings:
        wanted.update(forecasts)
    rewritten = [] if new_settings else rewrites(last.bounds, bounds)
    forced_days = days if forced else None
    return SourceChanges(state, changed, wanted, forecasts, forced_days, new_settings, rewritten)


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _hourly_checksums(table: InPlaceTable, condition: str) -> tuple[list[Key], pd.DataFrame]:
    """In one scan: the levels' spellings, and each hour's rows, checksum and extreme stamps."""
    kinds = dict(
        (table.seconds(name), INTEGER) if kind in STAMPS else (table.column(name), kind)
        for name, kind in table.kinds.items()
    )
    extremes = {
        f"{extreme}_{role}": f"{extreme}({table.seconds(table.column_of(role))})"
        for role in ("target_time", "issued_at", "known_at")
        for extreme in ("min", "max")
    }
    # Quarters of an hour instead, in a zone whose midnight falls within an hour of UTC.
    offsets = times.offsets(pd.Series(range(0, 100 * 365, 90)) * DAY, table.zone)
    length = HOUR // 4 if (offsets % HOUR).any() else HOUR
    keys = [*map(table.label, table.level_columns), f"floor(({table.start}) / {double(length)})"]
    aggregates = {"checksum": table.dialect.checksum(kinds), **bounds_columns(table)}
    selected = [*keys, "count(*)", *aggregates.values(), *extremes.values()]
    dtypes = dict.fromkeys(aggregates, object) | dict.fromkeys(extremes, float)
    positions = ", ".join(str(place + 1) for place in range(len(keys)))
    return table.fetch(
        f"SELECT {', '.join(selected)} FROM {table.rows} WHERE {condition} GROUP BY {positions}",
        len(table.level_columns),
        {"hour": float, "rows": "int64", **dtypes},
    )


def _by_day(table: InPlaceTable, hours: pd.DataFrame) -> tuple[dict[str, str], Counter[int]]:
    """Each local day's digest and number of forecasts."""
    without_target = hours["rows"][hours["hour"].isna()].sum()
    hours = hours.dropna(subset="hour")
    hours["text"] = [*map("{} {} {}".format, hours["hour"], hours["rows"], hours["checksum"])]
    # Under the odd offsets of a century ago, an hour's rows may lie in two days.
    first, last = (table.local_days(hours[f"{end}_target_time"]) for end in ("min", "max"))
    days = pd.concat([hours.assign(day=first), hours.assign(day=last)[first != last]])
    digests = {str(day): digest(sorted(texts))[:16] for day, texts in days.groupby("day")["text"]}
    if without_target:
        digests[NO_DAY] = str(without_target)
    rows: dict[Any, int] = days.groupby("day")["rows"].sum().to_dict()
    return digests, Counter({day: n * len(table.mapping.bands) for day, n in rows.items()})
