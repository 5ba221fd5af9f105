"""A track's habits: the hours, and the kinds of day, for which it makes forecasts.

A target's traits are bits for its hour, its weekday, a weekend and a holiday: see
store/schedules.py. Habits are such bits too, and a target is due if all its traits are habits.
"""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from math import comb
from operator import or_
from typing import NamedTuple

from ..array_types import Ints
from ..store.schedules import ALL_HOURS, ALL_WEEKDAYS, HOLIDAY, MONDAY, WEEKEND
from ..times import DAY, SATURDAY, date_of, day_and_hour, weekday
from .calendar import day_traits, holidays_between

# A trait becomes a habit when it recurs on so many of a window of days with forecasts. In a
# track that is younger than the window, one day fewer will do.
_RECURRENCES, _WINDOW = 3, 42
# How long a track must run before an hour, or a weekend, that it never forecasts is not due.
_HOURS_SETTLE, _WEEKENDS_SETTLE = 3 * DAY, 14 * DAY
_TOO_UNLIKELY = 0.001
_WEEKDAYS = [MONDAY << day for day in range(7)]
_SATURDAY_AND_SUNDAY = sum(_WEEKDAYS[SATURDAY:])


class Habits(NamedTuple):
    from_start: int
    onsets: dict[int, int]  # the traits that became habits later, by the place of that day
    settled: bool  # no further target with these traits can change them


def traits_of(calendar: str | None, wall: Ints) -> Ints:
    days, hours = day_and_hour(wall)
    return 1 << hours | day_traits(calendar, days) | weekday_traits(days)


def weekday_traits(days: Ints) -> Ints:
    return MONDAY << weekday(days)


def infer_habits(
    days: list[int], traits: list[int], calendar: str | None, seconds: int, *, given: int
) -> Habits:
    """From the days with targets, each one's traits, and the seconds from first to last target.

    A habit is never lost: to drop a hard hour is to skip it. The `given` traits are habits
    whatever the targets show.
    """
    is_young = len(days) < _WINDOW
    counts = Counter(of_day & ALL_WEEKDAYS for of_day in traits[:_WINDOW])
    resting = _resting_weekdays(days[:_WINDOW], counts)
    working = ALL_WEEKDAYS & ~resting
    # Most habits show on three days in a row, which spares the search below.
    in_a_row = zip(traits[:_WINDOW], traits[1:], traits[2:], strict=False)
    from_start = _union(first & second & third for first, second, third in in_a_row) & ~HOLIDAY
    from_start |= (
        _union(day for day in counts if counts[day] >= _RECURRENCES) if is_young else working
    )
    from_start |= given if rests_on_holidays(calendar, days) else given | HOLIDAY

    onsets: dict[int, int] = {}
    provisional = 0  # the traits that count as habits only while the track is young
    others = _union({*traits}) & ~from_start & ~HOLIDAY
    for trait in (1 << bit for bit in range(others.bit_length()) if others >> bit & 1):
        seen = [place for place, of_day in enumerate(traits) if of_day & trait]
        spans = zip(seen, seen[_RECURRENCES - 1 :], strict=False)
        onset = next((first for first, last in spans if last - first < _WINDOW), None)
        if onset is None:
            provisional |= trait * (is_young and len(seen) == _RECURRENCES - 1)
        elif onset < _WINDOW:
            from_start |= trait
        else:
            onsets[onset] = onsets.get(onset, 0) | trait
    provisional |= ALL_HOURS * (seconds < _HOURS_SETTLE)
    provisional |= WEEKEND * (seconds < _WEEKENDS_SETTLE and calendar is None)
    provisional = provisional & ~ALL_WEEKDAYS | working
    # While the window fills, a resting weekday may yet turn out to be a gap.
    in_doubt = resting if _union(counts) & _SATURDAY_AND_SUNDAY else resting & ~_SATURDAY_AND_SUNDAY
    settled = not (provisional & ~from_start or (is_young and in_doubt))
    return Habits(from_start | provisional, onsets, settled)


def _resting_weekdays(days: list[int], counts: Counter[int]) -> int:
    """Those that come too seldom for the gaps among the others to explain, as in a weekly issue."""
    most = max(counts.values())
    if most < _RECURRENCES or all(counts[day] >= _RECURRENCES for day in _WEEKDAYS):
        return 0
    weeks = {day - (day - days[0]) % 7 for day in days}  # their first days, so without outages
    span = (day for week in weeks for day in range(week, min(week + 7, days[-1] + 1)))
    chances = Counter(_WEEKDAYS[date_of(day).weekday()] for day in span)
    usual = [day for day in _WEEKDAYS if _RECURRENCES * counts[day] >= most]
    share = sum(counts[day] for day in usual) / sum(chances[day] for day in usual)
    rare = (day for day in _WEEKDAYS if day not in usual and counts[day] < _RECURRENCES)
    resting = _union(d for d in rare if _at_most(counts[d], chances[d], share) < _TOO_UNLIKELY)
    # If it has neither Saturdays nor Sundays, WEEKEND settles whether they are due.
    return resting if _union(counts) & _SATURDAY_AND_SUNDAY else resting | _SATURDAY_AND_SUNDAY


def _at_most(count: int, trials: int, share: float) -> float:
    """The binomial probability of so few."""
    return sum(comb(trials, k) * share**k * (1 - share) ** (trials - k) for k in range(count + 1))


def _union(traits: Iterable[int]) -> int:
    return reduce(or_, traits, 0)


def rests_on_holidays(calendar: str | None, days: list[int]) -> bool:
    """Whether the sorted days include no holiday, or fewer than they skip."""
    if calendar is None:
        return False
    holidays = holidays_between(calendar, days[0], days[-1])
    return len(holidays.intersection(days)) < max(1, len(holidays.difference(days)))


def skips_a_holiday(calendar: str, days: list[int]) -> bool:
    return not holidays_between(calendar, days[0], days[-1]).issubset(days)


def with_neighbouring_hours(habits: int) -> int:
    """A grid that is fixed in UTC moves by an hour when the clock changes."""
    hours = habits & ALL_HOURS
    return habits | (hours << 1 | hours >> 1 | hours << 23 | hours >> 23) & ALL_HOURS
