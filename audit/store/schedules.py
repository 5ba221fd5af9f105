"""A track's schedule as the store keeps it. schedules/grids.py infers one from its targets."""

import json
from functools import lru_cache
from typing import NamedTuple

from .. import times
from ..deferred import pd
from ..times import DAY
from .catalog import QUANTILE, Catalog, Track

# The traits of a target: one bit for its local hour, and these for its day.
ALL_HOURS, WEEKEND, HOLIDAY = 2**24 - 1, 2**24, 2**25
MONDAY = 2**26  # and the next six bits for the other days of the week
ALL_WEEKDAYS = 127 * MONDAY
ALL_TRAITS = ALL_HOURS | WEEKEND | HOLIDAY | ALL_WEEKDAYS
FOREVER = 2**34 - 1


class Stretch(NamedTuple):
    """The targets `origin + n·step` from `start` up to `end`, as far as the `habits` go."""

    start: int
    end: int  # the first instant after it
    step: int  # seconds, which count months and uneven periods at their mean length
    local: bool  # the step and origin are on the local clock, and not in elapsed time
    origin: int
    habits: int  # a target is due if all its traits are among these
    slack: int = 0  # a forecast this many seconds off still counts as that target's

    def with_weekdays(self) -> "Stretch":
        """Habits that name no day of the week, as older stores' and reports' do, hold on all."""
        if self.habits & ALL_WEEKDAYS:
            return self
        return self._replace(habits=self.habits | ALL_WEEKDAYS)


class Schedule(NamedTuple):
    """A log of events, or of a single target, has no stretches."""

    first: int  # the first and the last target, apart from lone rows far from all others
    last: int
    stretches: tuple[Stretch, ...] = ()
    pauses: tuple[tuple[int, int], ...] = ()  # the targets on both sides of the newest long gaps
    spacing: int = 0  # the mean gap, in a log of events
    # What further targets are held against. Without `last_gaps`, any of them may change it all.
    habits: int = 0
    last_gaps: tuple[int, ...] = ()


def as_text(schedule: Schedule) -> str:
    return json.dumps(schedule, separators=(",", ":"))


@lru_cache(maxsize=20_000)
def from_text(text: str) -> Schedule:
    first, last, stretches, pauses, spacing, habits, gaps = json.loads(text)
    stretches, pauses = tuple(Stretch(*s) for s in stretches), tuple(map(tuple, pauses))
    return Schedule(first, last, stretches, pauses, spacing, habits, tuple(gaps))


def schedule_of(catalog: Catalog, track: Track) -> Schedule:
    if track.schedule:
        return from_text(track.schedule)
    first, last = track.first_target, track.last_target
    grid = _single_grid(catalog, track) if track.step and track.kind != QUANTILE else ()
    return Schedule(first, last, grid, spacing=(last - first) // max(track.rows, 1))


def _single_grid(catalog: Catalog, track: Track) -> tuple[Stretch, ...]:
    """The schedule of a track that 0.2.0 stored, on which its roll-ups and reports rest."""
    series, first = catalog.owner(track), track.first_target
    period, length = series.calendar.period, track.last_target - first
    hours = track.hours if period.sub_daily and length >= 3 * DAY else ALL_HOURS
    step, sparsest = period.seconds * track.step, 0.1 if period.seconds == DAY else 0.02
    if track.rows < sparsest * length / step * hours.bit_count() / 24:
        return ()
    weekends = track.weekends or length < 14 * DAY or period.days > 1
    origin = first if period.sub_daily else int(times.to_wall(pd.Series(first), series.zone)[0])
    habits, slack = hours | WEEKEND * weekends | HOLIDAY, (period.seconds - 1) // 2
    end = track.last_target + 1
    return (Stretch(first, end, step, not period.sub_daily, origin, habits, slack),)
