"""Weeks and months that were dated by their last day, which are stored under their first.

A user's dates mean the rows as they were written, so they are moved to where those are stored.
"""

from collections.abc import Sequence
from functools import cache

from .. import times
from ..array_types import Ints, Vector
from ..deferred import pd
from ..periods import Calendar, Period
from ..store.catalog import Catalog, Series, Track
from ..store.exclusions import Exclusion
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from ..times import DAY


def dated_period(series: Series) -> Period | None:
    """Its period, if that is dated by its last day."""
    period = series.calendar.period
    return period if period.days > 1 and series.dated_by_last_day else None


def stored_range(period: Period | None, first: int | None, last: int | None) -> tuple[int, int]:
    """The first days of the periods that end within a range. A single day means its period."""
    start, end = FIRST_DAY if first is None else first, LAST_DAY if last is None else last
    if period is None:
        return start, end
    if period.months:
        months = times.month_number(pd.Series([start, end + 1]))
        earliest, latest = times.month_start(months - period.months + [1, 0]).tolist()
    else:
        earliest, latest = start + 1 - period.days, end + 1 - period.days
    return earliest, end if start == end else latest


def stored_ranges(
    catalog: Catalog, tracks: Vector, first: int | None, last: int | None
) -> tuple[Ints, Ints]:
    """`stored_range` for each row's track."""
    of_period = cache(lambda period: stored_range(period, first, last))
    ranges = catalog.per_track(tracks, lambda track: of_period(dated_period(catalog.owner(track))))
    starts, ends = ranges.reshape(-1, 2).T
    return starts, ends


def written_days(catalog: Catalog, tracks: Vector, days: Vector) -> Ints:
    """The dates that each track's rows on a stored day were written with."""
    is_moved = catalog.per_track(tracks, lambda t: bool(dated_period(catalog.owner(t))), bool)
    days = pd.Series(days).to_numpy(copy=True)

    def last_day(calendar: Calendar, first_day: Ints) -> Ints:
        return calendar.period.shift_wall(first_day * DAY, 1) // DAY - 1

    calendars = catalog.track_calendars(tracks[is_moved])
    days[is_moved] = calendars.apply(last_day, days[is_moved])
    return days


def excluded_window(exclusion: Exclusion, zone: str, period: Period | None) -> tuple[int, int]:
    """The first and last stored target that it covers, given a series' `dated_period`."""
    window = exclusion.window(zone)
    if period is None or not exclusion.as_written:
        return window
    first, last = stored_range(period, *(times.to_wall(pd.Series(window), zone) // DAY).tolist())
    start, after = times.from_wall(pd.Series([first, last + 1]) * DAY, zone).tolist()
    return start, after - 1


def excluded_spans(
    catalog: Catalog, exclusion: Exclusion, tracks: Sequence[Track] | None = None
) -> Spans:
    """The stored days that it touches, of all the tracks in its scope or of those among some."""

    @cache
    def days(zone: str, period: Period | None) -> Ints:
        return times.to_wall(pd.Series(excluded_window(exclusion, zone, period)), zone) // DAY

    tracks = catalog.audited_tracks() if tracks is None else tracks
    ranges = (
        (track.id, *days((series := catalog.owner(track)).zone, dated_period(series)))
        for track in tracks
        if exclusion.scope.allows(catalog.labels(track))
    )
    return Spans.listed((id_, first, last) for id_, first, last in ranges if first <= last)
