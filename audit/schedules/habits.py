"""A track's habits: the hours, and the kinds of day, for which it makes forecasts."""

from math import comb
from typing import NamedTuple

import numpy as np

from ..array_types import Bools, Ints
from ..key_codes import starts_run
from ..store.schedules import ALL_HOURS, ALL_WEEKDAYS, HOLIDAY, MONDAY, WEEKEND
from ..times import DAY, day_and_hour, weekday
from .calendar import day_traits

# A trait becomes a habit when it recurs on so many of a window of days with forecasts. In a
# track that is younger than the window, one day fewer will do.
_RECURRENCES, _WINDOW = 3, 42
# How long a track must run before an hour, or a weekend, that it never forecasts is not due.
_HOURS_SETTLE, _WEEKENDS_SETTLE = 3 * DAY, 14 * DAY
_TOO_UNLIKELY, _SATURDAY = 0.001, 5


class Habits(NamedTuple):
    from_start: int
    onsets: dict[int, int]  # the traits that became habits later, by the instant at which they did
    settled: bool  # no further target with these traits can change them


def traits_of(calendar: str | None, wall: Ints) -> Ints:
    days, hours = day_and_hour(wall)
    return np.asarray(1 << hours | day_traits(calendar, days) | weekday_traits(days))


def weekday_traits(days: Ints) -> Ints:
    return np.asarray(MONDAY << weekday(days), np.int64)


def infer_habits(targets: Ints, wall: Ints, calendar: str | None, *, given: int) -> Habits:
    """Of sorted targets. A habit is never lost: to drop a hard hour is to skip it.

    The `given` traits are habits whatever the targets show.
    """
    days, hours = day_and_hour(wall)
    starts = np.flatnonzero(starts_run(days))
    by_day = np.bitwise_or.reduceat(1 << hours, starts) | day_traits(calendar, days[starts])
    by_day |= weekday_traits(days[starts])
    if not rests_on_holidays(calendar, days[starts]):
        given |= HOLIDAY

    # The usual way to a habit, and the quickest.
    recurring = by_day[:-2] & by_day[1:-1] & by_day[2:]
    from_start = given | int(np.bitwise_or.reduce(recurring[:_WINDOW])) & ~HOLIDAY
    counts = np.bincount(weekday(days[starts[:_WINDOW]]), minlength=7)
    resting = _resting_weekdays(days[starts[:_WINDOW]], counts)
    is_young = len(by_day) < _WINDOW
    from_start |= _weekdays(counts >= _RECURRENCES if is_young else ~resting)
    rest, young = int(np.bitwise_or.reduce(by_day)) & ~from_start & ~HOLIDAY, 0
    onsets: dict[int, int] = {}
    for trait in (1 << bit for bit in range(rest.bit_length()) if rest >> bit & 1):
        seen = np.flatnonzero(by_day & trait)
        ahead = _RECURRENCES - 1
        recurs = seen[:-ahead][seen[ahead:] - seen[:-ahead] < _WINDOW]
        if not len(recurs):
            young |= trait * (is_young and len(seen) == ahead)
        elif recurs[0] < _WINDOW:
            from_start |= trait
        else:
            onset = int(targets[starts[recurs[0]]])
            onsets[onset] = onsets.get(onset, 0) | trait
    length = targets[-1] - targets[0]
    young |= ALL_HOURS * bool(length < _HOURS_SETTLE)
    young |= WEEKEND * bool(length < _WEEKENDS_SETTLE and calendar is None)
    young = young & ~ALL_WEEKDAYS | _weekdays(~resting)
    # While the window fills, a resting weekday may yet turn out to be a gap.
    may_be_gaps = is_young and resting[: None if counts[_SATURDAY:].any() else _SATURDAY].any()
    return Habits(from_start | young, onsets, settled=not (young & ~from_start or may_be_gaps))


def _resting_weekdays(days: Ints, counts: Ints) -> Bools:
    """Those that come too seldom for the gaps among the others to explain, as in a weekly issue."""
    resting = np.zeros(7, bool)
    if counts.min() >= _RECURRENCES or counts.max() < _RECURRENCES:
        return resting
    span = np.arange(days[0], days[-1] + 1)
    span = span[np.isin((span - days[0]) // 7, (days - days[0]) // 7)]  # without weeks of outage
    chances, is_usual = (
        np.bincount(weekday(span), minlength=7),
        _RECURRENCES * counts >= counts.max(),
    )
    share = counts[is_usual].sum() / chances[is_usual].sum()
    for day in np.flatnonzero(~is_usual & (counts < _RECURRENCES)).tolist():
        weeks, seen = int(chances[day]), range(counts[day] + 1)
        luck = sum(comb(weeks, k) * share**k * (1 - share) ** (weeks - k) for k in seen)
        resting[day] = luck < _TOO_UNLIKELY
    resting[_SATURDAY:] |= not counts[_SATURDAY:].any()  # WEEKEND settles whether they are due
    return resting


def _weekdays(chosen: Bools) -> int:
    return sum(MONDAY << day for day in np.flatnonzero(chosen).tolist())


def rests_on_holidays(calendar: str | None, days: Ints) -> bool:
    """Whether the sorted days include no holiday, or fewer than they skip."""
    if calendar is None:
        return False
    kept = np.count_nonzero(day_traits(calendar, days) & HOLIDAY)
    return bool(kept < max(1, skipped_holidays(calendar, days)))


def skipped_holidays(calendar: str, days: Ints) -> int:
    """How many holidays lie among the sorted days and are not one of them."""
    every_day = np.arange(days[0], days[-1] + 1)
    is_skipped = day_traits(calendar, every_day) & HOLIDAY > 0
    is_skipped[days - days[0]] = False
    return int(is_skipped.sum())


def with_neighbouring_hours(habits: int) -> int:
    """A grid that is fixed in UTC moves by an hour when the clock changes."""
    hours = habits & ALL_HOURS
    return habits | (hours << 1 | hours >> 1 | hours << 23 | hours >> 23) & ALL_HOURS
