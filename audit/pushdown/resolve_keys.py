"""Giving a source's cells their tracks, days and hours, and the flags that only the store knows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from .. import times
from ..arrays import Ints, combine, number, run_starts
from ..columns import Columns
from ..errors import InputError
from ..legacy import in_place, scoring
from ..periods import is_month_end
from ..series.frequency import EXAMINED, settle_periods
from ..stats import outcomes
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from ..times import MINUTE, NO_TIME
from .deduplicate import REASONS, Fate
from .levels import Shares
from .naming import Naming
from .rollups import Part
from .table import Table

_MOST_EXAMPLES = 1000
_SERIES_AT_ONCE = 2000


class TooCoarseError(Exception):
    """A cell holds forecasts of several horizons."""


@dataclass
class Tally:
    """Forecasts by fate, and examples of the rejected: a reason and where to look."""

    fates: Counter[int] = field(default_factory=Counter)
    examples: list[tuple[str, str]] = field(default_factory=list)

    @property
    def counted(self) -> int:
        return self.fates[Fate.COUNTED]

    @property
    def rejected(self) -> int:
        return sum(self.fates[fate] for fate in REASONS)


@dataclass
class Placement:
    """Changes the catalog, and writes nothing."""

    table: Table
    shares: Shares
    catalog: Catalog
    source: str
    standing: Sequence[Exclusion]
    tally: Tally = field(default_factory=Tally)
    spellings: dict[int, list[list[object]]] = field(default_factory=dict)

    def _naming(self, part: Part) -> Naming:
        return Naming(self.table, self.shares, part.keys, self.catalog, self.source)

    def settle_calendars(self, parts: Iterable[Part]) -> None:
        """The source's zone, and each series' period from its earliest targets, as in a load."""
        early = Columns()
        for part in parts:
            naming, cells = self._naming(part), part.cells
            cells = cells.take((cells["fate"] <= Fate.DISPUTED) & naming.is_usable(cells["key"]))
            if cells.size:
                hours = Columns(cells.only("start", "minutes"), series=naming.series(cells["key"]))
                early = _earliest(_merged(Columns.concat([early, hours]), "series"))
        if early.size:
            lot = early["series"] // _SERIES_AT_ONCE
            for one in np.unique(lot):
                self._settle(early.take(lot == one))

    def _settle(self, early: Columns) -> None:
        table, catalog = self.table, self.catalog
        stated = bool(table.options.timezone or table.reading.timezone)
        for series in catalog.of_series(early["series"]).items:
            catalog.update(series, zone=table.zone, zone_stated=stated)
        row, target = in_place.each_minute(early)
        ids, wall = early["series"][row], times.to_wall(target, table.zone)
        period, hint = table.options.period, table.reading.period
        settle_periods(catalog, ids, wall, basis="forecasts", stated=period, hint=hint)
        monthly = catalog.of_series(ids)(lambda series: series.calendar.period.months, bool)
        if not table.options.forecast_stamps and (monthly & is_month_end(wall)).any():
            raise InputError(
                "dates its months by their last day. In place, select each month's first day in "
                "a query."
            )

    def place(self, part: Part) -> tuple[Columns, Columns]:
        """The cells to roll up, and the hours that hold targets or actuals."""
        naming, cells = self._naming(part), Columns(part.cells)
        cells["target_time"] = cells["start"] + _lowest_bit(cells["minutes"]) * MINUTE
        cells["last_target"] = cells["start"] + _highest_bit(cells["minutes"]) * MINUTE
        usable = naming.is_usable(cells["key"])
        self._count(naming, cells, usable)
        cells["has_actual"] = cells["outcome"] & outcomes.SIDE != outcomes.PENDING
        alone = cells.take(usable & (cells["fate"] == Fate.ABSENT) & cells["has_actual"])
        cells = cells.take(usable & (cells["fate"] <= Fate.DISPUTED))
        cells |= self._tracks(naming, cells)
        cells["issued_at"] = cells["first_issue"]
        cells["outcome"] = cells["outcome"].copy()
        scoring.mark_late(self.catalog, cells)
        scoring.mark_day_and_exclusions(self.catalog, cells, self.standing)

        hours = _merged(cells.only("track", "start", "minutes", "count", "day"), "track")
        hours["series"] = np.zeros(hours.size, np.int64)
        both = Columns.concat(
            one.only("key", "last_target", "has_actual") for one in (cells, alone)
        )
        both = both.take(both["has_actual"])
        actuals = self._last_actuals(naming.series(both["key"]), both["last_target"])
        kept = ("track", "day", "hour", "group", "outcome", "count", "width", "score")
        return cells.only(*kept), Columns.concat([hours, actuals])

    def _last_actuals(self, series: Ints, target: Ints) -> Columns:
        day = times.to_wall(target, self.table.zone) // times.DAY
        codes, firsts = number(combine([series, day]))
        last = target[firsts].copy()
        np.maximum.at(last, codes, target)
        nothing = np.zeros(len(firsts), np.int64)
        blanks = dict.fromkeys(("track", "minutes", "count"), nothing)
        return Columns(blanks, series=series[firsts], start=last, day=day[firsts])

    def _tracks(self, naming: Naming, cells: Columns) -> Columns:
        key, first, last = cells["key"], cells["target_time"], cells["last_target"]
        if not naming.derives_horizons:
            codes, firsts = number(key)
            named = naming.tracks(key[firsts], first[firsts], np.full(len(firsts), NO_TIME))
            named = named.take(codes)
        else:
            issued = np.append(cells["first_issue"], cells["last_issue"])
            ends = naming.tracks(np.append(key, key), np.append(first, last), issued)
            named = ends.take(slice(cells.size))
            if (named["track"] != ends["track"][cells.size :]).any():
                raise TooCoarseError
        for row in number(combine([named["track"], key]))[1].tolist():
            known = self.spellings.setdefault(int(named["track"][row]), [])
            if (spelling := naming.spelling(int(key[row]))) not in known:
                known.append(spelling)
        return named

    def _count(self, naming: Naming, cells: Columns, usable: Ints) -> None:
        unnamed = ~usable & (cells["fate"] <= Fate.REPEATED) & (cells["fate"] != Fate.ABSENT)
        fate = np.where(unnamed, Fate.BAD_NAME, cells["fate"])
        counts = np.bincount(fate, cells["count"]).astype(np.int64)
        self.tally.fates.update(dict(enumerate(counts.tolist())))
        room = _MOST_EXAMPLES - len(self.tally.examples)
        for row in np.flatnonzero(np.isin(fate, list(REASONS)))[:room].tolist():
            key, count = int(cells["key"][row]), int(cells["count"][row])
            when = times.instant_text(int(cells["target_time"][row]), self.table.zone)
            more = f", and {count - 1:,} more in that hour" if count > 1 else ""
            reason = REASONS[Fate(fate[row])]
            self.tally.examples.append((reason, f"{naming.text(key)} at {when}{more}".strip()))


def _merged(hours: Columns, owner: str) -> Columns:
    """One row for each owner and start, in order."""
    codes, firsts = number(combine(hours.key(owner, "start")))
    merged = Columns(hours.take(firsts), minutes=np.zeros(len(firsts), np.int64))
    np.bitwise_or.at(merged["minutes"], codes, hours["minutes"])
    if "count" in hours:
        merged["count"] = np.bincount(codes, hours["count"], len(firsts)).astype(np.int64)
    return merged


def _earliest(hours: Columns) -> Columns:
    """As many of each series' targets as its period is inferred from."""
    sizes = np.bitwise_count(hours["minutes"]).astype(np.int64)
    before = np.cumsum(sizes) - sizes
    before -= np.maximum.accumulate(before * run_starts(hours["series"]))
    return hours.take(before < EXAMINED)


def _lowest_bit(bits: Ints) -> Ints:
    return np.bitwise_count((bits & -bits) - 1).astype(np.int64)


def _highest_bit(bits: Ints) -> Ints:
    return np.searchsorted(1 << np.arange(61), bits, side="right") - 1
