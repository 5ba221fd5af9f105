"""Which series keep a date that looks like the last day of a week or month.

Such a date is usually stored under its period's first day. A stored row never moves, so the
choice must be the same in every load of a series, or forecasts would miss their actuals.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .. import times
from ..arrays import Array, Bools, Ints, combine, number, run_starts
from ..columns import Columns
from ..errors import InputError
from ..periods import is_month_end
from ..store.catalog import Catalog, Series
from ..times import DAY, WEEK

# A stray date or two does not change how a series is dated.
_STRAY_SHARE = 0.1


class _Dates(NamedTuple):
    """Clock readings of several series, which are numbered from 0."""

    owner: Ints
    wall: Ints
    owners: int

    @staticmethod
    def of(lists: list[list[int]]) -> "_Dates":
        owner = np.repeat(np.arange(len(lists)), [len(one) for one in lists])
        return _Dates(owner, np.fromiter(chain(*lists), np.int64), len(lists))

    def tally(self, which: Bools | None = None) -> Array:
        return np.bincount(self.owner, which, self.owners)

    def mid_month(self) -> Array:
        return self.tally(~is_month_end(self.wall) & ~is_month_end(self.wall - DAY))


def kept_as_written(
    catalog: Catalog,
    before: Mapping[int, Series],
    tables: Sequence[Columns],
    *,
    ending: bool,
    source: str,
) -> frozenset[int]:
    """`before` holds the series as they were, and `ending` is what the source's layout says."""
    periods = {series: catalog.series[series].calendar.period for series in sorted(before)}
    doubtful = [s for s, p in periods.items() if p.months or (ending and p.seconds == WEEK)]
    if not doubtful:
        return frozenset()
    earlier = [before[series] for series in doubtful]
    stamps = Columns.concat(rows.only("series", "wall") for rows in tables)
    stamps = stamps.take(np.isin(stamps["series"], doubtful))
    stamps = stamps.take(number(combine([stamps["series"], stamps["wall"]]))[1])
    new = _Dates(np.searchsorted(doubtful, stamps["series"]), stamps["wall"], len(doubtful))
    stored = _stored_dates(catalog, earlier)
    monthly = np.array([periods[series].months > 0 for series in doubtful])

    weekday = times.weekday(new.wall[run_starts(new.owner)] // DAY)
    keeps_weeks = stored.tally(times.weekday(stored.wall // DAY) == weekday[stored.owner]) > 0
    keeps_weeks &= np.array([series.week_end is None for series in earlier])
    keeps_months = stored.tally(is_month_end(stored.wall)) > 0
    if not ending:
        sample = _Dates.of([json.loads(series.period_sample) for series in earlier])
        moved = np.array([series.calendar.period.months > 0 for series in earlier]) & ~keeps_months
        moved &= 2 * sample.tally(is_month_end(sample.wall)) > sample.tally()
        for place in np.flatnonzero(monthly & moved & _finer_than_months(new)).tolist():
            raise InputError(
                f"{source} has several dates in a month for {earlier[place].name!r}, which is kept "
                "by whole months. Give one value a month. If the earlier dates meant those very "
                "days, undo their load and load them with --stamps start."
            )
        inside = sample.mid_month() + new.mid_month()
        keeps_months |= ~moved & (inside > _STRAY_SHARE * (sample.tally() + new.tally()))
    return frozenset(np.array(doubtful)[np.where(monthly, keeps_months, keeps_weeks)].tolist())


def _finer_than_months(dates: _Dates) -> Bools:
    months = dates.tally(run_starts(dates.owner, times.month_number(dates.wall // DAY)))
    return np.asarray((dates.tally() > months + 1) & (2 * dates.mid_month() > dates.tally()))


def _stored_dates(catalog: Catalog, series: list[Series]) -> _Dates:
    """Those of each series' newest actual and of its tracks' first targets."""
    instants = {s.id: [] if s.last_actual is None else [s.last_actual] for s in series}
    for track in catalog.tracks.values():
        if track.rows and track.series_id in instants:
            instants[track.series_id].append(track.first_target)
    found = _Dates.of(list(instants.values()))
    owners = catalog.of_series(np.array(list(instants))[found.owner])
    return found._replace(wall=owners.wall(found.wall))
