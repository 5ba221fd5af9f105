"""What a track's forecasts show of its schedule, and the targets that it skipped."""

import math
from dataclasses import dataclass

import numpy as np

from .. import times
from ..arrays import Array, Ints, Runs, find, ranges, run_starts
from ..columns import Columns
from ..periods import Calendar
from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from ..times import DAY, HOUR

_ALL_HOURS = 2**24 - 1
_SATURDAY = 5
# How long a track must run before an hour, or a weekend, that it never forecasts is a habit.
_HOURS_SETTLE, _WEEKENDS_SETTLE = 3 * DAY, 14 * DAY
# A track that fills less of its grid than this has no schedule: its targets are events.
_SPARSEST = 0.02
# Dates such as each month's last working day show no period but the day, and fill few days.
_SPARSEST_DAYS = 0.1


@dataclass(frozen=True)
class Schedule:
    step: int  # 0 where nothing is due
    hours: int = 0
    weekends: bool = False
    phase: int = 0


def schedule_of(catalog: Catalog, track: Track) -> Schedule:
    period = catalog.owner(track).calendar.period
    length = track.last_target - track.first_target
    hours = track.hours if period.sub_daily and length >= _HOURS_SETTLE else _ALL_HOURS
    if not track.step:
        return Schedule(0)
    sparsest = _SPARSEST_DAYS if period.seconds == DAY else _SPARSEST
    if track.rows < sparsest * length / (period.seconds * track.step) * hours.bit_count() / 24:
        return Schedule(0)
    weekends = track.weekends or length < _WEEKENDS_SETTLE or period.days > 1
    phase = track.first_target % period.seconds if period.sub_daily else 0
    return Schedule(track.step, hours, weekends, phase)


def observe(catalog: Catalog, forecasts: Columns) -> None:
    """Add new forecasts, sorted by track and target, to their tracks' schedules."""
    if not forecasts.size:
        return
    tracks, target = catalog.of_tracks(forecasts["track"]), forecasts["target_time"]
    starts, counts = Runs.of(run_starts(forecasts["track"]))
    previous = np.roll(target, 1)
    previous[starts] = [
        track.first_target if track.rows else own
        for track, own in zip(tracks.items, target[starts].tolist(), strict=True)
    ]
    gaps = tracks.in_calendar(Calendar.steps, previous, target)
    new_gaps = np.flatnonzero(run_starts(forecasts["track"], gaps))
    steps = np.gcd.reduceat(np.abs(gaps[new_gaps]), np.searchsorted(new_gaps, starts))
    day, hour = times.day_and_hour(tracks.wall(target))
    hours = np.bitwise_or.reduceat(1 << hour, starts)
    weekends = np.logical_or.reduceat(times.weekday(day) >= _SATURDAY, starts)
    seen = (counts, target[starts], target[starts + counts - 1], steps, hours, weekends)
    for track, count, first, last, step, hour_bits, weekend in zip(
        tracks.items, *(column.tolist() for column in seen), strict=True
    ):
        catalog.update(
            track,
            rows=track.rows + count,
            first_target=min(first, track.first_target) if track.rows else first,
            last_target=max(last, track.last_target) if track.rows else last,
            step=math.gcd(step, track.step),
            hours=hour_bits | track.hours,
            weekends=weekend or track.weekends,
        )


def forget(catalog: Catalog, track: Track) -> None:
    catalog.update(track, rows=0, first_target=0, last_target=0, step=0, hours=0, weekends=False)


def skipped_targets(
    catalog: Catalog, spans: Spans, forecasts: Columns, *, open_ended: bool = False
) -> Columns:
    """Targets in the spans that the schedule calls for and that have no forecast.

    The forecasts are in key order. A schedule runs from the track's first target to its last, or
    on if `open_ended`.
    """
    owners = catalog.of_tracks(spans.owner).items
    schedules = {track.id: schedule_of(catalog, track) for track in owners}
    spans = spans.take(catalog.of_tracks(spans.owner)(lambda t: schedules[t.id].step, bool))
    tracks = catalog.of_tracks(spans.owner)
    origin, step = tracks(lambda track: track.first_target), tracks(lambda track: track.step)

    def slot(instants: Array) -> Ints:
        return np.asarray(tracks.in_calendar(Calendar.steps, origin, instants) // step)

    first = (slot(tracks.day_start(spans.first)) - 1).clip(min=0)
    last = slot(tracks.day_start(spans.last + 1)) + 1
    if not open_ended:
        last = np.minimum(last, slot(tracks(lambda track: track.last_target)))
    logged = catalog.of_tracks(forecasts["track"])
    logged_steps = logged.in_calendar(
        Calendar.steps, logged(lambda track: track.first_target), forecasts["target_time"]
    )
    # Most tracks skip nothing, which a count shows without laying out their slots.
    wanted = (last - first + 1).clip(min=0)
    filled = np.zeros(len(catalog.tracks) + 1, np.int64)
    starts = np.flatnonzero(run_starts(forecasts["track"]))
    fresh = run_starts(forecasts["track"], logged_steps)
    filled[forecasts["track"][starts]] = np.add.reduceat(fresh, starts, dtype=np.int64)
    whole = slot(tracks(lambda track: track.last_target)) + 1
    span, slots = ranges(
        first, wanted * ((filled[spans.owner] != whole) | (wanted > whole) | open_ended)
    )
    steps = slots * step[span]
    absent = find([spans.owner[span], steps], [forecasts["track"], logged_steps]) < 0
    span, steps = span[absent], steps[absent]

    track = spans.owner[span]
    gaps = catalog.of_tracks(track)
    target = gaps.in_calendar(Calendar.shift, origin[span], steps)
    day, clock = np.divmod(gaps.wall(target), DAY)
    due = (day >= spans.first[span]) & (day <= spans.last[span])
    due &= (gaps(lambda t: schedules[t.id].hours) >> (clock // HOUR)) & 1 > 0
    due &= gaps(lambda t: schedules[t.id].weekends, bool) | (times.weekday(day) < _SATURDAY)
    return Columns(track=track[due], target_time=target[due])
