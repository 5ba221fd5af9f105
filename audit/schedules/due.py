"""The targets that a track's schedule calls for, given its calendar and any retirement."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Bools, Ints, Vector
from ..periods import Calendar
from ..store.catalog import Catalog
from ..store.retirements import retired_days
from ..store.schedules import (
    ALL_HOURS,
    FOREVER,
    HOLIDAY,
    WEEKEND,
    Schedule,
    Stretch,
    schedule_of,
)
from ..store.spans import LAST_DAY, Spans, day_line
from ..times import DAY, HOUR
from .calendar import track_day_traits
from .habits import weekday_traits

# Each try passes over an hour, a day or a whole retirement.
_MOST_TRIES = 400


@dataclass(frozen=True)
class StretchArrays:
    """Stretches of tracks, with an array for each field of `Stretch`."""

    catalog: Catalog
    track: Ints
    start: Ints
    end: Ints
    step: Ints
    local: Ints
    origin: Ints
    habits: Ints
    slack: Ints

    @staticmethod
    def of(catalog: Catalog, tracks: Vector) -> "StretchArrays":
        """Every stretch of these tracks, sorted by track and start."""
        rows = [
            (track.id, *stretch.with_weekdays())
            for track in catalog.tracks_in(tracks)
            for stretch in schedule_of(catalog, track).stretches
        ]
        return StretchArrays(
            catalog, *np.array(rows, np.int64).reshape(-1, 1 + len(Stretch._fields)).T
        )

    @staticmethod
    def at(catalog: Catalog, tracks: Vector, instants: Vector) -> "StretchArrays":
        """For each row, its track's last stretch to have begun by its instant, or else its first.

        Every track must have stretches.
        """
        every = StretchArrays.of(catalog, tracks)
        starts = frames.time_line(every.track, every.start)
        place = starts.searchsorted(frames.time_line(tracks, instants), "right") - 1
        return every.take(np.maximum(place, every.track.searchsorted(np.asarray(tracks))))

    def take(self, which: Ints | Bools) -> "StretchArrays":
        catalog, *columns = vars(self).values()
        return StretchArrays(catalog, *(column[which] for column in columns))

    def slot(self, instants: Ints) -> Ints:
        """The n of each one's last target `origin + n·step` up to an instant; ±1 for months."""
        wall = self.catalog.track_calendars(self.track).wall(instants)
        return np.asarray((np.where(self.local, wall, instants) - self.origin) // self.step)

    def targets(self, which: Ints, slots: Ints) -> Ints:
        """The instant of each slot, on the grid of the stretch whose position `which` gives."""
        targets = self.origin[which] + slots * self.step[which]
        if (varies := (self.local > 0) & (self.step % DAY > 0)).any():
            grids = self.take(which[uneven := varies[which]])
            calendars = self.catalog.track_calendars(grids.track)
            targets[uneven] = calendars.apply(
                Calendar.on_grid, grids.origin, slots[uneven] * grids.step
            )
        if self.local.any():
            local = slice(None) if self.local.all() else (self.local > 0)[which]
            calendars = self.catalog.track_calendars(self.track[which[local]])
            targets[local] = calendars.instants(targets[local])
        return np.asarray(targets)


def skipped_targets(catalog: Catalog, spans: Spans, forecasts: pd.DataFrame) -> pd.DataFrame:
    """The `track` and `target_time` of what was due in the spans and has no forecast."""
    every = StretchArrays.of(catalog, spans.owner)
    first, after = (every.track.searchsorted(spans.owner, side) for side in ("left", "right"))
    span, place = frames.expand_ranges(first, after - 1)
    starts, ends = spans.instants(catalog.track_calendars(spans.owner))
    starts = np.maximum(starts[span], every.start[place])
    ends = np.minimum(ends[span], every.end[place] - 1)
    overlaps = starts <= ends
    grids, starts, ends = every.take(place[overlaps]), starts[overlaps], ends[overlaps]

    which, slots = frames.expand_ranges(grids.slot(starts) - 1, grids.slot(ends) + 1)
    target = grids.targets(which, slots)
    is_within = (starts[which] <= target) & (target <= ends[which])
    which, target = which[is_within], target[is_within]
    if not (
        is_gap := _lack_forecast(grids.track[which], target, grids.slack[which], forecasts)
    ).any():
        return frames.empty("track", "target_time")
    which, target = which[is_gap], target[is_gap]
    track = grids.track[which]
    day, traits = _day_and_traits(catalog, track, target)
    is_due = traits & ~grids.habits[which] == 0
    is_due &= ~retired_days(catalog.tracks_in(track)).holds(track, day)
    return pd.DataFrame({"track": track[is_due], "target_time": target[is_due]}, copy=False)


def _lack_forecast(tracks: Ints, targets: Ints, slack: Ints, forecasts: pd.DataFrame) -> Bools:
    """Which targets have no forecast of their track within `slack` seconds."""
    line = frames.time_line(forecasts["track"], forecasts["target_time"])
    logged = pd.Index(line, copy=False)
    if not (logged.is_monotonic_increasing and logged.is_unique):
        logged = logged.unique().sort_values()
    earliest = pd.Index(frames.time_line(tracks, targets - slack), copy=False)
    return logged.get_indexer(earliest, "bfill", tolerance=2 * slack) < 0


def open_ended(schedule: Schedule, until: int) -> Schedule:
    """The schedule of a track that still owes its targets up to an instant, though it stopped."""
    last = (s._replace(end=max(s.end, min(until + 1, FOREVER))) for s in schedule.stretches[-1:])
    return schedule._replace(stretches=(*schedule.stretches[:-1], *last))


def next_due(catalog: Catalog, tracks: Ints, after: Ints) -> Ints:
    """The first target that each track owes after an instant, if it carries on as it did then.

    The tracks must have stretches. One that is retired by then gets FOREVER.
    """
    grids, retired = (
        StretchArrays.at(catalog, tracks, after),
        retired_days(catalog.tracks_in(tracks)),
    )
    # A log that rests at weekends is not waited for on holidays, whatever rows it has for them.
    habits = np.where(grids.habits & WEEKEND, grids.habits, grids.habits & ~HOLIDAY)
    due, after = np.full(len(tracks), FOREVER), after + grids.slack
    left = np.arange(len(tracks))  # the places of the tracks whose target is still sought
    for _ in range(_MOST_TRIES):
        if not len(left):
            break
        slot = grids.take(left).slot(after) - 1
        while (is_past := (target := grids.targets(left, slot)) <= after).any():
            slot += is_past
        day, traits = _day_and_traits(catalog, tracks[left], target)
        unusual, retired_until = traits & ~habits[left], _retired_until(retired, tracks[left], day)
        is_day_off = (unusual > ALL_HOURS) | (retired_until >= day)
        has_ended = retired_until == LAST_DAY
        due[left] = np.where(has_ended, FOREVER, target)
        calendars = catalog.track_calendars(tracks[left])
        next_hour = target + HOUR - calendars.wall(target) % HOUR
        next_day = calendars.day_start(np.maximum(day, retired_until) + 1)
        goes_on = (is_day_off | (unusual > 0)) & ~has_ended
        left, after = left[goes_on], np.where(is_day_off, next_day, next_hour)[goes_on] - 1
    return due


def next_working_day(catalog: Catalog, tracks: Ints, days: Ints, habits: Ints) -> Ints:
    """The first later day, passing over the kinds of day that are not among the habits."""
    later, left = days + 1, np.arange(len(days))
    for _ in range(_MOST_TRIES):
        left = left[_traits_of_days(catalog, tracks[left], later[left]) & ~habits[left] > 0]
        if not len(left):
            break
        later[left] += 1
    return later


def _day_and_traits(catalog: Catalog, tracks: Ints, targets: Ints) -> tuple[Ints, Ints]:
    day, hour = times.day_and_hour(catalog.track_calendars(tracks).wall(targets))
    return day, 1 << hour | _traits_of_days(catalog, tracks, day)


def _traits_of_days(catalog: Catalog, tracks: Ints, days: Ints) -> Ints:
    return track_day_traits(catalog, tracks, days) | weekday_traits(days)


def _retired_until(retired: Spans, tracks: Ints, days: Ints) -> Ints:
    """The last day of the retirement that each day lies in, or else the day before."""
    place = day_line(retired.owner, retired.last).searchsorted(day_line(tracks, days))
    return np.where(retired.holds(tracks, days), np.append(retired.last, 0)[place], days - 1)
