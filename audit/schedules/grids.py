"""Inferring one track's schedule from its distinct targets, whatever order they came in.

1. Each gap between targets gets a step: the usual spacing of the targets around it.
2. Strays are set aside: a row, or a day of rows, far before or after all the others.
3. A stretch begins wherever the step, the grid's phase or a habit (habits.py) changes.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import gcd

import numpy as np

from .. import times
from ..array_types import Bools, Ints
from ..key_codes import starts_run
from ..periods import MONTH, Period, Timeline, by_period, grid_unit, is_month_end, period_at
from ..store.schedules import ALL_HOURS, ALL_TRAITS, FOREVER, HOLIDAY, Schedule, Stretch
from ..times import DAY, HOUR, WEEK
from .calendar import day_traits
from .habits import (
    Habits,
    infer_habits,
    skips_a_holiday,
    traits_of,
    weekday_traits,
    with_neighbouring_hours,
)

# A step shows in a window of gaps that are all multiples of it, and of which half equal it.
_WINDOW = 8
# A coarser step amid a finer one is a lapse if it lasts under a week, or under this many gaps.
_LAPSE_GAPS = 16
# Strays lie this many steps from the other targets, for each one of them.
_STRAY_STEPS = 30
# Where most gaps are more steps than this, the targets are events. Dates such as each month's last
# working day show no step but the day.
_SPARSEST, _SPARSEST_DAYS = 50, 10
# Dates always, or about evenly, so many steps apart (dekads, 4-4-5 months) do not owe each step.
_UNSEEN_STEPS, _ALIKE_SHARE = 4, 0.75
_PAUSES_KEPT = 8


@dataclass(frozen=True)
class Targets:
    """Distinct and sorted, with their readings on the local clock and their series' facts."""

    instants: Ints
    wall: Ints
    periods: Timeline
    calendar: str | None
    are_events: bool = False  # whatever pattern they show

    @property
    def period(self) -> Period:
        return self.periods[-1][1]

    @cached_property
    def gaps(self) -> Ints:
        """From each target to the next. Whole days and longer periods have their mean length."""
        gaps, on_clock = self.instants[1:] - self.instants[:-1], self.wall[1:] - self.wall[:-1]
        if (gaps != on_clock).any():
            gaps = np.where((on_clock % DAY == 0) & (on_clock > 0), on_clock, gaps)
        if not self.period.sub_daily:
            gaps = np.where(gaps > DAY // 2, _nearest(gaps, DAY), gaps)
        if (is_long := gaps > 20 * DAY).any() and not self.period.months:
            # A single gap of a month is an outage.
            date, ends = _into_month(self.wall) // DAY, is_month_end(self.wall)
            is_long &= (date[1:] == date[:-1]) | (ends[1:] & ends[:-1])
            is_long &= np.append(False, is_long[:-1]) | np.append(is_long[1:], False)
        if is_long.any():
            gaps = np.where(is_long, _nearest(gaps, MONTH.seconds), gaps)
        return self._in_uneven_periods(gaps) if any(p.name for _, p in self.periods) else gaps

    def _in_uneven_periods(self, gaps: Ints) -> Ints:
        for period, rows in by_period(self.periods, self.wall[:-1]):
            if period.name:
                count = np.diff(period.number(self.wall))
                gaps = np.where(rows & (count > 0), count * period.seconds, gaps)
        return gaps

    def unit(self, step: int, place: int) -> Period | None:
        """The month or uneven period that a step counts, at one of the targets."""
        unit = grid_unit(period_at(self.periods, int(self.wall[place])))
        return None if step % unit.seconds else unit

    def phases(self, step: int, which: slice = slice(None)) -> Ints:
        """Equal for targets that lie on one grid of that step."""
        wall = self.wall[which]
        if (unit := self.unit(step, which.start or 0)) and unit.name:
            number = unit.number(wall)
            from_start = wall - unit.first_days[number] * DAY
            return np.asarray(number % (step // unit.seconds) * unit.days * DAY + from_start)
        if unit:
            month = times.month_number(wall // DAY) % (step // MONTH.seconds)
            return np.asarray(month * 31 * DAY + _into_month(wall))
        return (wall if step % DAY == 0 else self.instants[which]) % step


def infer(targets: Targets) -> Schedule:
    instants, gaps = targets.instants, targets.gaps
    if not len(gaps):
        return Schedule(int(instants[0]), int(instants[0]))
    evident = np.zeros_like(gaps) if targets.are_events else _evident_steps(gaps)
    common = 0 if evident.any() or targets.are_events else _common_step(gaps)
    are_events = not (evident.any() or common)
    if evident.any():
        steps = _lasting_steps(instants, evident)
    else:
        steps = np.full(len(gaps), common or np.sort(gaps)[(len(gaps) - 1) // 2])
    if len(targets.periods) > 1:  # a declared change holds before its gaps are enough to show it
        for period, rows in by_period(targets.periods, targets.wall[:-1]):
            steps[rows & (steps < period.seconds) & (not period.is_fixed)] = period.seconds

    trailing = _strays(instants, steps)
    stop = len(instants) - sum(trailing)
    leading = _strays(-instants[:stop][::-1], steps[: stop - 1][::-1])
    start, (lone_before, lone_after) = sum(leading), map(_lone_strays, (leading, trailing))
    first, last = int(instants[lone_before]), int(instants[-1 - lone_after])
    is_pause = _are_pauses(gaps, steps * (_STRAY_STEPS // 3 if are_events else 1))
    places = np.flatnonzero(is_pause[start : len(gaps) - lone_after])[-_PAUSES_KEPT:] + start
    pauses = tuple((int(instants[place]), int(instants[place + 1])) for place in places)
    if event_days := _event_days(targets.wall[lone_before : len(instants) - lone_after], steps):
        return Schedule(first, last, pauses=pauses, spacing=(last - first) // event_days)
    if are_events or stop - start < 2:
        spacing = int(instants[stop - 1] - instants[start]) // (stop - start)
        return Schedule(first, last, pauses=pauses, spacing=spacing)

    steps = np.append(steps[start : stop - 1], steps[stop - 2])  # each target's, from here on
    regular = Targets(
        instants[start:stop], targets.wall[start:stop], targets.periods, targets.calendar
    )
    stretches, habits, settled = _with_habits(regular, steps, _grids(regular, steps))
    last_gaps = gaps[1 - _WINDOW :].tolist() if settled and evident.any() and not trailing else []
    return Schedule(first, last, stretches, pauses, 0, habits, tuple(last_gaps))


def extend(schedule: Schedule, targets: Targets) -> Schedule | None:
    """What `infer` would give with further targets, if they keep to the last stretch; else None.

    The first of the `targets` is the track's last so far.
    """
    if targets.are_events or not schedule.last_gaps:
        return None
    instants, stretch, calendar = targets.instants, schedule.stretches[-1], targets.calendar
    gaps, steps = np.append(schedule.last_gaps, targets.gaps), np.full(len(instants), stretch.step)
    origin = np.array([stretch.origin])
    phase = Targets(origin, origin, targets.periods, None).phases(stretch.step)
    if (
        (stretch.step % MONTH.seconds == 0 and targets.period.is_fixed)
        or (stretch.step < targets.period.seconds and not targets.period.is_fixed)
        or (targets.phases(stretch.step) != phase).any()
        or (traits_of(calendar, targets.wall[1:]) & ~schedule.habits).any()
        or _are_pauses(targets.gaps, steps[1:]).any()
        or _strays(instants, steps[1:], earlier=FOREVER)
        or not {*_evident_steps(gaps).tolist()} <= {0, stretch.step}
        or (
            calendar
            and schedule.habits & HOLIDAY
            and stretch.step <= DAY
            and skips_a_holiday(calendar, (targets.wall // DAY).tolist())
        )
    ):
        return None
    last = int(instants[-1])
    return schedule._replace(
        last=last,
        stretches=(*schedule.stretches[:-1], stretch._replace(end=last + 1)),
        last_gaps=tuple(gaps[1 - _WINDOW :].tolist()),
    )


def _changes(values: Ints) -> Ints:
    """The places whose value differs from the one before."""
    return np.flatnonzero(values[1:] != values[:-1]) + 1


def _nearest(seconds: Ints, unit: int) -> Ints:
    return np.asarray((seconds + unit // 2) // unit * unit)


def _into_month(wall: Ints) -> Ints:
    return np.asarray(wall - times.month_start(times.month_number(wall // DAY)) * DAY)


def _evident_steps(gaps: Ints) -> Ints:
    """Each gap that equals the step of a window which it lies in, and 0 in place of the others."""
    if (count := len(gaps) - _WINDOW + 1) < 1:
        return np.zeros_like(gaps)
    if (gaps == gaps[0]).all():
        return gaps
    step = gaps
    for half in (1, 2, 4):  # the least gap of each window
        step = np.minimum(step[:-half], step[half:])
    windows = np.lib.stride_tricks.sliding_window_view(gaps, count)
    is_step = windows == step
    shows = 2 * is_step.sum(axis=0, dtype=np.int8) >= _WINDOW
    least = int(step.min())
    # Only where some gap may be no multiple of its window's step is each window divided.
    doubtful = shows if (gaps % least).any() else shows & (step != least)
    if len(places := doubtful.nonzero()[0]):
        shows[places] = ~(windows[:, places] % step[places]).any(axis=0)
    is_evident = np.zeros(len(gaps), bool)
    for place, evident_here in enumerate(is_step & shows):
        is_evident[place : place + count] |= evident_here
    return np.asarray(gaps * is_evident)


def _lasting_steps(instants: Ints, evident: Ints) -> Ints:
    """A step for every gap. Those between two evident steps take the coarser, so fewer are due."""
    places = evident.nonzero()[0]
    if not (cuts := _changes(evident[places]).tolist()):
        return np.full(len(evident), evident[places[0]])
    runs = [
        (int(evident[places[start]]), int(places[start]), int(places[stop - 1]) + 1)
        for start, stop in pairwise([0, *cuts, len(places)])
    ]
    kept = [runs[0]]  # the step, its first gap, and the gap after its last
    for (step, start, stop), following in zip(runs[1:], [*runs[2:], None], strict=False):
        earlier_step, earlier_start, earlier_stop = kept[-1]
        if step == earlier_step:
            kept[-1] = step, earlier_start, stop
            continue
        if following and following[0] == earlier_step < step:
            lasted = instants[following[1]] - instants[earlier_stop]
            is_brief = lasted < WEEK or following[1] - earlier_stop < _LAPSE_GAPS
            if is_brief and lasted < instants[earlier_stop] - instants[earlier_start]:
                continue
        kept.append((step, start, stop))
    edges = [after[1] if before[0] > after[0] else before[2] for before, after in pairwise(kept)]
    return np.repeat([run[0] for run in kept], np.diff([0, *edges, len(evident)]))


def _common_step(gaps: Ints) -> int:
    """For a track too short or too patchy to show a step: what divides all but its rarest gaps."""
    sizes, counts = np.unique(gaps, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    odd = max(2, len(gaps) // 10) if len(gaps) > 4 else 0  # one odd row makes two odd gaps
    step = gcd(*sizes[order][counts[order].cumsum() - counts[order] < len(gaps) - odd].tolist())
    usual = np.median(gaps)
    are_alike = len(gaps) > 2 and (abs(gaps - usual) <= usual / 3).mean() >= _ALIKE_SHARE
    if step >= DAY and (usual if are_alike else gaps.min()) >= _UNSEEN_STEPS * step:
        return 0
    are_near = gaps <= step * (_SPARSEST_DAYS if step == DAY else _SPARSEST)
    return step if 2 * are_near.sum() >= len(gaps) else 0


def _event_days(wall: Ints, steps: Ints) -> int:
    """The number of a sub-daily track's days if they lie far apart, as holidays do, and else 0."""
    if steps.max() >= DAY or 2 * len(wall) * steps.min() > wall[-1] - wall[0]:
        return 0
    apart = np.diff(np.unique(wall // DAY))
    return len(apart) + 1 if len(apart) > 1 and np.median(apart) > _SPARSEST_DAYS else 0


def _strays(instants: Ints, steps: Ints, earlier: int = 0) -> list[int]:
    """The sizes of the groups of strays at the end, the outermost first.

    Such a group spans a day at most, and is no larger than the rest with the `earlier` targets.
    """
    gaps, stop, groups = instants[1:] - instants[:-1], len(instants), []
    for place in ((gaps > _STRAY_STEPS * steps) & (gaps > DAY)).nonzero()[0][::-1].tolist():
        size, span = stop - place - 1, instants[stop - 1] - instants[place + 1]
        is_far = gaps[place] > _STRAY_STEPS * steps[place] * size
        if span > DAY or size > earlier + place + 1 or not is_far:
            break
        groups.append(size)
        stop -= size
    return groups


def _lone_strays(groups: list[int]) -> int:
    """How many of the outermost strays stand alone."""
    return next((place for place, size in enumerate(groups) if size > 1), len(groups))


def _are_pauses(gaps: Ints, steps: Ints) -> Bools:
    return (gaps > WEEK) & (gaps > 3 * steps)


def _grids(targets: Targets, steps: Ints) -> list[Stretch]:
    """A stretch for each step and phase. It ends half a step before the next one's first target."""
    instants, grids = targets.instants, []
    cuts = _changes(steps).tolist()
    for start, stop in pairwise([0, *cuts, len(steps)]):
        step = int(steps[start])
        phases = targets.phases(step, slice(start, stop))
        firsts = np.append(0, _changes(phases))
        if step < DAY and len(firsts) > 1:  # a lone row off the grid is passed over
            firsts = firsts[(np.diff(firsts, append=len(phases)) > 1) | (firsts == 0)]
            firsts = firsts[np.diff(phases[firsts], prepend=-1) != 0]
        for first in firsts.tolist():
            varies = bool(targets.unit(step, start + first))
            origin = int(targets.wall[start + first] if varies else phases[first])
            is_local = varies or step % DAY == 0
            grids.append(Stretch(int(instants[start + first]), 0, step, is_local, origin, 0))
    ends = [after.start - before.step // 2 for before, after in pairwise(grids)]
    return [
        grid._replace(end=end)
        for grid, end in zip(grids, [*ends, int(instants[-1]) + 1], strict=True)
        if end > grid.start
    ]


def _with_habits(
    targets: Targets, steps: Ints, grids: list[Stretch]
) -> tuple[tuple[Stretch, ...], int, bool]:
    """The grids cut at each new habit; the habits at the end; and whether those are settled."""
    if not (frequent := steps <= DAY).any():
        return tuple(grid._replace(habits=ALL_TRAITS) for grid in grids), ALL_TRAITS, True
    which = slice(None) if frequent.all() else frequent
    given = 0 if (steps < DAY).any() else ALL_HOURS
    habits, later, settled = _habits(
        targets.instants[which], targets.wall[which], targets.calendar, given
    )
    onsets, stretches = sorted(later, reverse=True), []

    def add(grid: Stretch) -> None:
        due = with_neighbouring_hours(habits) if grid.step > HOUR else habits
        due |= ALL_TRAITS if grid.step > DAY else ALL_HOURS * (grid.step == DAY)
        stretches.append(grid._replace(habits=due))

    for grid in grids:
        while onsets and onsets[-1] < grid.end:
            if (onset := onsets.pop()) > grid.start:
                add(grid._replace(end=onset))
                grid = grid._replace(start=onset)
            habits |= later[onset]
        add(grid)
    return tuple(stretches), habits, settled


def _habits(instants: Ints, wall: Ints, calendar: str | None, given: int) -> Habits:
    """`infer_habits` of the targets' days, with each onset at its day's first target."""
    days, hours = times.day_and_hour(wall)
    starts = starts_run(days).nonzero()[0]
    days, hours = days[starts], np.bitwise_or.reduceat(1 << hours, starts)
    traits, seconds = (
        hours | day_traits(calendar, days) | weekday_traits(days),
        instants[-1] - instants[0],
    )
    habits = infer_habits(days.tolist(), traits.tolist(), calendar, int(seconds), given=given)
    onsets = {int(instants[starts[day]]): new for day, new in habits.onsets.items()}
    return habits._replace(onsets=onsets)
