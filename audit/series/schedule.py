"""What a track's forecasts show of its schedule, and the targets that it skipped."""

import math
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Bools, Ints
from ..periods import Calendar
from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from ..times import DAY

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
    step: int  # periods between targets; 0 where nothing is due
    hours: int = 0  # one bit for each local hour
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


def observe(catalog: Catalog, forecasts: pd.DataFrame) -> None:
    """Add new forecasts, sorted by track and target, to their tracks' schedules."""
    if forecasts.empty:
        return
    ids, target = forecasts["track"].to_numpy(), forecasts["target_time"].to_numpy()
    tracks, calendars = catalog.tracks_in(ids), catalog.track_calendars(ids)
    starts = ids.searchsorted([track.id for track in tracks])
    counts = np.diff(starts, append=len(target))
    previous = np.roll(target, 1)
    previous[starts] = [
        track.first_target if track.rows else first
        for track, first in zip(tracks, target[starts].tolist(), strict=True)
    ]
    day, hour = times.day_and_hour(calendars.wall(target))
    shown = (
        counts,
        target[starts],
        target[starts + counts - 1],
        np.gcd.reduceat(abs(calendars.apply(Calendar.steps, previous, target)), starts),
        np.bitwise_or.reduceat(1 << hour, starts),
        np.logical_or.reduceat(times.weekday(day) >= _SATURDAY, starts),
    )
    for track, count, first, last, step, hours, weekends in zip(
        tracks, *(column.tolist() for column in shown), strict=True
    ):
        catalog.update(
            track,
            rows=track.rows + count,
            first_target=min(first, track.first_target) if track.rows else first,
            last_target=max(last, track.last_target) if track.rows else last,
            step=math.gcd(step, track.step),
            hours=hours | track.hours,
            weekends=weekends or track.weekends,
        )


def forget(catalog: Catalog, track: Track) -> None:
    catalog.update(track, rows=0, first_target=0, last_target=0, step=0, hours=0, weekends=False)


def skipped_targets(
    catalog: Catalog, spans: Spans, forecasts: pd.DataFrame, *, open_ended: bool = False
) -> pd.DataFrame:
    """The `track` and `target_time` of what was due in the spans and has no forecast.

    A schedule runs from the track's first target to its last, or on if `open_ended`.
    """
    schedules = {track.id: schedule_of(catalog, track) for track in catalog.tracks_in(spans.owner)}
    spans = spans.take(catalog.per_track(spans.owner, lambda t: schedules[t.id].step, bool))
    span, steps = _due_steps(catalog, spans, open_ended=open_ended)
    is_gap = ~_is_forecast(catalog, spans.owner[span], steps, forecasts)
    if not is_gap.any():
        return frames.empty("track", "target_time")
    gaps = spans.take(span[is_gap])
    track, calendars = gaps.owner, catalog.track_calendars(gaps.owner)
    origin = catalog.per_track(track, lambda t: t.first_target)
    target = calendars.apply(Calendar.shift, origin, steps[is_gap])
    day, hour = times.day_and_hour(calendars.wall(target))
    hours = catalog.per_track(track, lambda t: schedules[t.id].hours)
    weekends = catalog.per_track(track, lambda t: schedules[t.id].weekends, bool)
    is_due = (gaps.first <= day) & (gaps.last >= day) & ((hours >> hour) & 1 > 0)
    is_due &= weekends | (times.weekday(day) < _SATURDAY)
    return pd.DataFrame({"track": track[is_due], "target_time": target[is_due]}, copy=False)


def _is_forecast(catalog: Catalog, track: Ints, steps: Ints, forecasts: pd.DataFrame) -> Bools:
    """Whether each track has a forecast so many steps after its first target."""
    ids, target = forecasts["track"], forecasts["target_time"]
    origin = catalog.per_track(ids, lambda t: t.first_target)
    forecast_steps = catalog.track_calendars(ids).apply(Calendar.steps, origin, target)
    forecast = np.sort(frames.time_line(ids, forecast_steps), kind="stable")
    wanted = frames.time_line(track, steps)
    return np.asarray(np.append(forecast, -1)[forecast.searchsorted(wanted)] == wanted)


def _due_steps(catalog: Catalog, spans: Spans, *, open_ended: bool) -> tuple[Ints, Ints]:
    """The span and steps of each place on a track's grid, with one to spare at a span's ends."""
    calendars = catalog.track_calendars(spans.owner)
    facts = catalog.per_track(spans.owner, attrgetter("step", "first_target", "last_target"))
    step, first_target, last_target = facts.reshape(-1, 3).T

    def slot(instants: Ints) -> Ints:
        return np.asarray(calendars.apply(Calendar.steps, first_target, instants) // step)

    first = (slot(calendars.day_start(spans.first)) - 1).clip(min=0)
    last = slot(calendars.day_start(spans.last + 1)) + 1
    if not open_ended:
        last = np.minimum(last, slot(last_target))
    span, slots = frames.expand_ranges(first, last)
    return span, slots * step[span]
