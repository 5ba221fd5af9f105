"""The spacing of a series' targets, and arithmetic in its own calendar."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from . import times
from .array_types import Array, Bools, Ints, Vector
from .deferred import np
from .errors import InputError
from .times import DAY, HOUR, MINUTE, WEEK

_MEAN_MONTH = 2_629_746
_UNITS = (("w", WEEK), ("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1))


@dataclass(frozen=True, order=True)
class Period:
    """A fixed number of seconds, or whole months (whose `seconds` is then their mean length)."""

    seconds: int
    months: int = 0

    @staticmethod
    def parse(text: str) -> "Period":
        if parts := re.fullmatch(r"([1-9]\d?) ?(mo|y)", text.strip().lower()):
            months = int(parts[1]) * (12 if parts[2] == "y" else 1)
            return Period(months * _MEAN_MONTH, months)
        seconds = times.parse_duration(text)
        if seconds < 1 or (seconds > DAY and seconds % DAY):
            raise InputError(f"{text!r} is not a period. Write it as 15m, 1h, 1d, 1w or 1mo.")
        return Period(seconds)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        if self.months:
            return f"{self.months}mo"
        unit, size = next(pair for pair in _UNITS if self.seconds % pair[1] == 0)
        return f"{self.seconds // size}{unit}"

    @property
    def sub_daily(self) -> bool:
        return self.seconds < DAY

    @property
    def days(self) -> int:
        """The most days that one monitoring period (a day, or this period if longer) spans."""
        return 31 * self.months or max(1, self.seconds // DAY)

    def shift_wall(self, wall: Array, count: Array | int) -> Ints:
        """Clock readings moved by whole periods; a day past a month's end becomes its last."""
        if not self.months:
            return np.asarray(wall + count * self.seconds)
        month = times.month_number(wall // DAY)
        into_month = wall // DAY - times.month_start(month)
        moved = month + count * self.months
        day = np.minimum(times.month_start(moved) + into_month, times.month_start(moved + 1) - 1)
        return np.asarray(day * DAY + wall % DAY)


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
        if not self.changes:
            return self.shift(instants, 1)
        instants, ends = np.asarray(instants), np.empty(len(instants), np.int64)
        for period, rows in by_period(self.changes, times.to_wall(instants, self.zone)):
            ends[rows] = Calendar(self.zone, period).shift(instants[rows], 1)
        return ends

    def shift(self, instants: Vector, count: Vector | int) -> Ints:
        instants, count = np.asarray(instants), np.asarray(count)
        if self.period.sub_daily:
            return self.period.shift_wall(instants, count)
        wall = self.period.shift_wall(times.to_wall(instants, self.zone), count)
        return times.from_wall(wall, self.zone)

    def steps(self, start: Vector, end: Vector) -> Ints:
        """The nearest whole number of periods from start to end."""
        return np.asarray((end - start + self.period.seconds // 2) // self.period.seconds)

    def lead(self, issued: Vector, target: Vector) -> Ints:
        """How many periods the target lies after the period in which it was issued."""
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
