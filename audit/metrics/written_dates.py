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
from ..periods import MONTH, Calendar, Period
from ..series.floating_dates import days_to_usual_date
from ..store.catalog import Catalog, Series, Track
from ..store.exclusions import Exclusion
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from ..times import DAY


class Dating(NamedTuple):
    ended_period: Period | None = None  # the series' period, if that is dated by its last day
    usual_date: int | None = None
    floats_in: Period = MONTH


AS_STORED = Dating()


def dating_of(series: Series) -> Dating:
    period = series.calendar.period
    is_ended = period.days > 1 and series.dated_by_last_day
    floats_in = period if period.name and series.usual_date else MONTH
    return Dating(period if is_ended else None, series.usual_date, floats_in)


def stored_range(dating: Dating, first: int | None, last: int | None) -> tuple[int, int]:
    """The first days of the periods that are dated within a range. One day means its period."""
    start, end = FIRST_DAY if first is None else first, LAST_DAY if last is None else last
    if dating.usual_date:
        ends: Ints = pd.Index([start, end]).to_numpy()
        start, end = (ends + days_to_usual_date(ends, dating.usual_date, dating.floats_in)).tolist()
    if (period := dating.ended_period) is None:
        return start, end
    if period.months:
        months = times.month_number(pd.Series([start, end + 1]))
        earliest, latest = times.month_start(months - period.months + [1, 0]).tolist()
    elif period.name:
        first_after, last_after = period.first_days.searchsorted([start, end + 1], "right")
        earliest, latest = period.first_days.take(
            [first_after - 1, last_after - 2], mode="clip"
        ).tolist()
    else:
        earliest, latest = start + 1 - period.days, end + 1 - period.days
    return earliest, end if start == end else latest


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
    is_moved = catalog.per_track(
        tracks, lambda track: bool(dating_of(catalog.owner(track)).ended_period), bool
    )
    days = pd.Series(days).to_numpy(copy=True)

    def last_day(calendar: Calendar, first_day: Ints) -> Ints:
        return calendar.period.shift_wall(first_day * DAY, 1) // DAY - 1

    calendars = catalog.track_calendars(tracks[is_moved])
    days[is_moved] = calendars.apply(last_day, days[is_moved])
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
