"""Weeks and months that are stored under another date than their source gave: the first day for
the last, or the usual date for one that floats.

A user's dates mean the rows as they were written, so they are moved to where those are stored.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from .. import times
from ..array_types import Ints, Vector
from ..deferred import pd
from ..periods import FROM_THE_START, MONTH, Period, Timeline, by_period, period_at
from ..series.floating_dates import days_to_usual_date
from ..store.catalog import Catalog, Series, Track
from ..store.exclusions import Exclusion
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from ..times import DAY

# Reports from before 0.3.2 took a series' newest period for the one that all its dates end.
BY_NEWEST_PERIOD = "dated by newest period"


class Dating(NamedTuple):
    ended: Timeline = ()  # the periods that are dated by their last day, and a day for the others
    usual_date: int | None = None
    floats_in: Period = MONTH


AS_STORED = Dating()
_AS_WRITTEN = Period(DAY)


def dating_of(series: Series) -> Dating:
    newest = series.calendar.period
    ended = tuple(
        (start, period if series.dates_last_day(period) else _AS_WRITTEN)
        for start, period in series.calendar.timeline
    )
    if series.declarations.get(BY_NEWEST_PERIOD):
        ended = ((FROM_THE_START, newest),)
    floats_in = newest if newest.name and series.usual_date else MONTH
    is_ended = any(period != _AS_WRITTEN for _, period in ended)
    return Dating(ended if is_ended else (), series.usual_date, floats_in)


def stored_range(dating: Dating, first: int | None, last: int | None) -> tuple[int, int]:
    """The first days of the periods that are dated within a range. One day means its period."""
    start, end = FIRST_DAY if first is None else first, LAST_DAY if last is None else last
    if dating.usual_date:
        ends: Ints = pd.Index([start, end]).to_numpy()
        start, end = (ends + days_to_usual_date(ends, dating.usual_date, dating.floats_in)).tolist()
    if not dating.ended:
        return start, end
    earliest = _ending_within(period_at(dating.ended, start * DAY), start, end)[0]
    latest = _ending_within(period_at(dating.ended, end * DAY), start, end)[1]
    return earliest, end if start == end else latest


def _ending_within(period: Period, start: int, end: int) -> list[int]:
    """The first days of the first and the last such period to end within a range."""
    if period.months:
        months = times.month_number(pd.Series([start, end + 1]))
        return [*times.month_start(months - period.months + [1, 0]).tolist()]
    if period.name:
        first, last = period.first_days.searchsorted([start, end + 1], "right")
        return [*period.first_days.take([first - 1, last - 2], mode="clip").tolist()]
    return [start + 1 - period.days, end + 1 - period.days]


def stored_ranges(
    catalog: Catalog, tracks: Vector, first: int | None, last: int | None
) -> tuple[Ints, Ints]:
    """`stored_range` for each row's track."""
    of_dating = cache(lambda dating: stored_range(dating, first, last))
    ranges = catalog.per_track(tracks, lambda track: of_dating(dating_of(catalog.owner(track))))
    starts, ends = ranges.reshape(-1, 2).T
    return starts, ends


def written_days(catalog: Catalog, tracks: Vector, days: Vector) -> Ints:
    """The dates that each track's rows on a stored day were written with."""
    ended = {track.id: dating_of(catalog.owner(track)).ended for track in catalog.tracks_in(tracks)}
    days = pd.Series(days).to_numpy(copy=True)
    for timeline in {*ended.values()} - {()}:
        alike = pd.Index(tracks).isin([id_ for id_ in ended if ended[id_] == timeline])
        for period, rows in [*by_period(timeline, days * DAY)]:
            days[alike & rows] = period.shift_wall(days[alike & rows] * DAY, 1) // DAY - 1
    return days


def excluded_window(exclusion: Exclusion, zone: str, dating: Dating) -> tuple[int, int]:
    """The first and last stored target that it covers."""
    window = exclusion.window(zone)
    if dating == AS_STORED or not exclusion.as_written:
        return window
    first, last = stored_range(dating, *(times.to_wall(pd.Series(window), zone) // DAY).tolist())
    start, after = times.from_wall(pd.Series([first, last + 1]) * DAY, zone).tolist()
    return start, after - 1


def excluded_spans(
    catalog: Catalog, exclusion: Exclusion, tracks: Sequence[Track] | None = None
) -> Spans:
    """The stored days that it touches, of all the tracks in its scope or of those among some."""

    @cache
    def days(zone: str, dating: Dating) -> Ints:
        return times.to_wall(pd.Series(excluded_window(exclusion, zone, dating)), zone) // DAY

    tracks = catalog.audited_tracks() if tracks is None else tracks
    ranges = (
        (track.id, *days((series := catalog.owner(track)).zone, dating_of(series)))
        for track in tracks
        if exclusion.scope.allows(catalog.labels(track))
    )
    return Spans.listed((id_, first, last) for id_, first, last in ranges if first <= last)
