"""Which series keep a date that looks like the last day of a week or month.

Such a date is usually stored under its period's first day. A stored row never moves, so the
choice must be the same in every load of a series, or forecasts would miss their actuals.
"""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from .. import times
from ..arrays import Array, Ints, combine, number, run_starts
from ..columns import Columns
from ..errors import InputError
from ..periods import is_month_end
from ..store.catalog import Catalog, Series
from ..times import DAY, WEEK

# A stray date or two does not change how a series is dated.
_STRAY_SHARE = 0.1


def kept_as_written(
    catalog: Catalog,
    before: Mapping[int, Series],
    tables: Sequence[Columns],
    *,
    ending: bool,
    source: str,
) -> frozenset[int]:
    """`before` holds the series as they were, and `ending` is what the source's layout says."""
    periods = {series: catalog.series[series].calendar.period for series in before}
    doubtful = [s for s, p in periods.items() if p.months or (ending and p.seconds == WEEK)]
    if not doubtful:
        return frozenset()
    stamps = Columns.concat(rows.only("series", "wall") for rows in tables)
    stamps = stamps.take(np.isin(stamps["series"], doubtful))
    stamps = stamps.take(number(combine([stamps["series"], stamps["wall"]]))[1])
    starts = np.flatnonzero(run_starts(stamps["series"]))
    stored, kept = _stored_stamps(catalog, [before[series] for series in doubtful]), set()
    for series, wall in zip(
        stamps["series"][starts].tolist(), np.split(stamps["wall"], starts[1:]), strict=True
    ):
        if periods[series].months:
            keeps = _keeps_month_ends(before[series], stored[series], wall, ending, source)
        else:
            same_weekday = times.weekday(stored[series] // DAY) == times.weekday(wall[0] // DAY)
            keeps = before[series].week_end is None and bool(same_weekday.any())
        if keeps:
            kept.add(series)
    return frozenset(kept)


def _keeps_month_ends(series: Series, stored: Ints, wall: Ints, ending: bool, source: str) -> bool:
    if is_month_end(stored).any():
        return True
    if ending:
        return False
    earlier = np.array(json.loads(series.period_sample), np.int64)
    if series.calendar.period.months and 2 * is_month_end(earlier).sum() > len(earlier):
        if len(wall) > 2 and _mid_month_share(wall) > 0.5 and len(wall) > _months(wall):
            raise InputError(
                f"{source} has several dates in a month for {series.name!r}, which is kept by "
                "whole months. Give one value a month. If the earlier dates meant those very "
                "days, undo their load and load them with --stamps start."
            )
        return False
    return _mid_month_share(np.append(earlier, wall)) > _STRAY_SHARE


def _months(wall: Array) -> int:
    return len(np.unique(times.month_number(wall // DAY)))


def _mid_month_share(wall: Array) -> float:
    return float(np.mean(~is_month_end(wall) & ~is_month_end(wall - DAY)))


def _stored_stamps(catalog: Catalog, series: list[Series]) -> dict[int, Ints]:
    """The clock readings of each series' newest actual and of its tracks' first targets."""
    instants = {s.id: [] if s.last_actual is None else [s.last_actual] for s in series}
    for track in catalog.tracks.values():
        if track.rows and track.series_id in instants:
            instants[track.series_id].append(track.first_target)
    counts = [len(some) for some in instants.values()]
    flat = np.array([instant for some in instants.values() for instant in some], np.int64)
    wall = catalog.of_series(np.repeat(list(instants), counts)).wall(flat)
    return dict(zip(instants, np.split(wall, np.cumsum(counts)[:-1]), strict=True))
