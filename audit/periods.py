"""The spacing of a series' targets, and arithmetic in its own calendar."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from typing import cast

from . import times
from .array_types import Array, Bools, Ints, Vector
from .deferred import np
from .errors import InputError
from .times import DAY, HOUR, MINUTE, WEEK
from .uneven_periods import MEAN_MONTH, Rule, rule_of

_UNITS = (("w", WEEK), ("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1))


@dataclass(frozen=True)
class Period:
    """A fixed number of seconds, whole months, or one of uneven_periods.py by its name."""

    seconds: int  # the mean, if its length varies
    months: int = 0
    name: str = ""

    @staticmethod
    def parse(text: str) -> "Period":
        if rule := rule_of(name := text.strip().lower()):
            return Period(rule.seconds, name=name)
        if parts := re.fullmatch(r"([1-9]\d?) ?(mo|y)", name):
            months = int(parts[1]) * (12 if parts[2] == "y" else 1)
            return Period(months * MEAN_MONTH, months)
        with suppress(InputError):
            if 0 < (seconds := times.parse_duration(text)) < DAY or (seconds and not seconds % DAY):
                return Period(seconds)
        raise InputError(
            f"{text!r} is not a period. Write it as 15m, 1d, 1w, 1mo, dekad or 445-to-sat-jan31."
        )

    def __lt__(self, other: "Period") -> bool:
        return self.seconds < other.seconds

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        if not self.is_fixed:
            return self.name or f"{self.months}mo"
        unit, size = next(pair for pair in _UNITS if self.seconds % pair[1] == 0)
        return f"{self.seconds // size}{unit}"

    @property
    def sub_daily(self) -> bool:
        return self.seconds < DAY

    @property
    def is_fixed(self) -> bool:
        """Whether all such periods are equally long on the clock."""
        return not (self.months or self.name)

    @property
    def days(self) -> int:
        """The most days that one monitoring period (a day, or this period if longer) spans."""
        return self._rule.longest if self.name else 31 * self.months or max(1, self.seconds // DAY)

    @property
    def usual_days(self) -> float:
        """`days`, but the mean for an uneven period, whose longest may be rare."""
        return self.seconds / DAY if self.name else self.days

    @property
    def _rule(self) -> Rule:
        return cast(Rule, rule_of(self.name))

    @property
    def first_days(self) -> Ints:
        """Of every such period, if it is uneven."""
        return self._rule.first_days()

    def number(self, wall: Array) -> Ints:
        """The place in `first_days` of the one that is nearest to each clock reading."""
        starts = self.first_days
        after = starts.searchsorted(wall // DAY, "right").clip(1, len(starts) - 1)
        return np.asarray(after - (2 * wall < (starts[after - 1] + starts[after]) * DAY))

    def is_last_day(self, wall: Array) -> Bools:
        """Of a month, or of an uneven period."""
        if not self.name:
            return is_month_end(wall)
        return np.asarray(self.first_days[self.number(wall)] == wall // DAY + 1)

    def last_date(self, first: date) -> date:
        """Of the period of a day or longer that starts on a date."""
        return times.date_of(self.shift_wall(_midnight(first), 1)[0] // DAY - 1)

    def ends_on(self, day: date) -> bool:
        return bool(self.is_last_day(_midnight(day))[0])

    def shift_wall(self, wall: Array, count: Array | int) -> Ints:
        """Clock readings moved by whole periods; a day past a month's end becomes its last."""
        if self.is_fixed:
            return np.asarray(wall + count * self.seconds)
        if self.name:
            starts, number = self.first_days, self.number(wall)
            return np.asarray(
                wall + (starts.take(number + count, mode="clip") - starts[number]) * DAY
            )
        month = times.month_number(wall // DAY)
        into_month = wall // DAY - times.month_start(month)
        moved = month + count * self.months
        day = np.minimum(times.month_start(moved) + into_month, times.month_start(moved + 1) - 1)
        return np.asarray(day * DAY + wall % DAY)


MONTH = Period(MEAN_MONTH, 1)

# The periods of a series, each with the clock time from which it holds.
Timeline = tuple[tuple[int, Period], ...]
FROM_THE_START = -(2**40)


def timeline_text(timeline: Timeline) -> str:
    return json.dumps([(start, str(period)) for start, period in timeline]) if timeline else ""


@cache
def parse_timeline(text: str) -> Timeline:
    return tuple((start, Period.parse(period)) for start, period in json.loads(text or "[]"))


def period_at(timeline: Timeline, wall: int) -> Period:
    return next(period for start, period in reversed(timeline) if start <= wall)


def eras(timeline: Timeline) -> Iterator[tuple[int, int, Period]]:
    """Each period, after the clock times from which and until which it holds."""
    ends = [*(start for start, _ in timeline[1:]), -FROM_THE_START]
    return ((start, end, period) for (start, period), end in zip(timeline, ends, strict=True))


def grid_unit(period: Period) -> Period:
    """What the steps of a schedule count, where they are no whole number of days."""
    return period if period.name else MONTH


def by_period(timeline: Timeline, wall: Ints) -> Iterator[tuple[Period, Bools]]:
    """Each period, and which clock times lie where it holds."""
    if len(timeline) == 1:
        yield timeline[0][1], np.ones(len(wall), bool)
        return
    place = np.searchsorted([start for start, _ in timeline], wall, "right") - 1
    for period in dict.fromkeys(period for _, period in timeline):
        yield period, np.array([length == period for _, length in timeline])[place]


@dataclass(frozen=True)
class Calendar:
    """A zone and a period. Sub-daily periods follow elapsed time, longer ones the local clock."""

    zone: str
    period: Period  # the newest
    changes: Timeline = ()  # all of them, if there have been several

    @cached_property
    def timeline(self) -> Timeline:
        return self.changes or ((FROM_THE_START, self.period),)

    def period_end(self, instants: Vector) -> Ints:
        """The end of the period that starts at each instant."""
        if self.changes:
            return self._by_period(Calendar.period_end, instants)
        return self.shift(instants, 1)

    def _by_period(self, compute: Callable[..., Ints], *columns: Vector) -> Ints:
        """`compute(calendar, *columns)`, with each row in the period at its last column."""
        arrays, result = [*map(np.asarray, columns)], np.empty(len(columns[0]), np.int64)
        for period, rows in by_period(self.changes, times.to_wall(arrays[-1], self.zone)):
            result[rows] = compute(Calendar(self.zone, period), *(array[rows] for array in arrays))
        return result

    def shift(self, instants: Vector, count: Vector | int) -> Ints:
        instants, count = np.asarray(instants), np.asarray(count)
        if self.period.sub_daily:
            return self.period.shift_wall(instants, count)
        wall = self.period.shift_wall(times.to_wall(instants, self.zone), count)
        return times.from_wall(wall, self.zone)

    def on_grid(self, origin: Ints, seconds: Ints) -> Ints:
        """Clock readings moved by whole months or uneven periods, given at their mean length."""
        moved = np.empty(len(origin), np.int64)
        for period, rows in by_period(self.timeline, origin):
            unit = grid_unit(period)
            moved[rows] = unit.shift_wall(origin[rows], seconds[rows] // unit.seconds)
        return moved

    def steps(self, start: Vector, end: Vector) -> Ints:
        """The nearest whole number of periods from start to end."""
        if self.period.name:
            first, last = (times.to_wall(instants, self.zone) for instants in (start, end))
            starts = self.period.first_days
            late = last - starts[number := self.period.number(last)] * DAY
            return np.asarray(number - self.period.number(first - late))
        return np.asarray((end - start + self.period.seconds // 2) // self.period.seconds)

    def lead(self, issued: Vector, target: Vector) -> Ints:
        """How many periods the target lies after the period in which it was issued."""
        if self.changes:
            return self._by_period(Calendar.lead, issued, target)
        near = self.steps(issued, target)
        return np.asarray(near + (self.shift(target, -near) > issued))


@dataclass(frozen=True)
class Calendars:
    """The calendars of rows from several series: row i is in `distinct[codes[i]]`."""

    distinct: Mapping[int, Calendar]
    codes: Ints  # not read if there is only one

    def apply(self, compute: Callable[..., Ints], *columns: Vector) -> Ints:
        """`compute(calendar, *columns)`, with each row in its own calendar."""
        arrays = [np.asarray(column) for column in columns]
        if len(self.distinct) == 1:
            return compute(*self.distinct.values(), *arrays)
        result = np.empty(len(self.codes), np.int64)
        for code, calendar in self.distinct.items():
            rows = self.codes == code
            result[rows] = compute(calendar, *(array[rows] for array in arrays))
        return result

    def wall(self, instants: Vector) -> Ints:
        """Seconds on the local clock."""
        return self.apply(lambda calendar, at: times.to_wall(at, calendar.zone), instants)

    def local_day(self, instants: Vector) -> Ints:
        return self.wall(instants) // DAY

    def instants(self, wall: Vector, *, second_pass: bool = False) -> Ints:
        """The reverse of `wall`: see `times.from_wall`."""
        return self.apply(
            lambda calendar, at: times.from_wall(at, calendar.zone, second_pass=second_pass), wall
        )

    def day_start(self, days: Vector) -> Ints:
        return self.instants(days * DAY)

    def period_end(self, instants: Vector) -> Ints:
        return self.apply(Calendar.period_end, instants)


def is_month_end(wall: Array) -> Bools:
    tomorrow = wall // DAY + 1
    return np.asarray(times.month_start(times.month_number(tomorrow)) == tomorrow)


def _midnight(day: date) -> Ints:
    return np.array([times.day_number(str(day)) * DAY])
