"""Periods that follow a calendar of their own, and the days on which they start.

dekad, pentad, half-month, half-month-15: parts of each month
1mo-from-3rd-fri, 1mo-to-last-sat: months that start on, or end on, a certain weekday
445-to-sat-jan31: the periods, in weeks, of a fiscal year that ends on the Saturday nearest to
    31 January. Its last period takes any 53rd week
"""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache, partial
from itertools import accumulate, product
from typing import NamedTuple

from . import times
from .array_types import Ints
from .deferred import pd

MEAN_MONTH = 2_629_746  # seconds
_DATES = {  # on which the parts of a month start
    "half-month": (1, 16),
    "half-month-15": (1, 15),
    "dekad": (1, 11, 21),
    "pentad": (1, 6, 11, 16, 21, 26),
}
_WEEKS = {
    "52w": (52,),
    "13w": (13,) * 4,
    "445": (4, 4, 5) * 4,
    "454": (4, 5, 4) * 4,
    "544": (5, 4, 4) * 4,
    "4w": (4,) * 13,
}
# By a weekday's place in its month, the days from the month's first to the middle of its range.
_PLACES = {"1st": 3, "2nd": 10, "3rd": 17, "4th": 24, "last": -4}
# Years turn on a month's last such weekday, or on the one nearest its end, or a day later, or on
# the next month's first. These are the middles of those ranges, in days from a month's first.
_TURNS = (-4, -1, 0, -3, 3)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = tuple(day.lower() for day in times.WEEKDAYS)
_A_WEEKDAY = re.compile(rf"1mo-(from|to)-({'|'.join(_PLACES)})-({'|'.join(_WEEKDAYS)})")
_FISCAL = re.compile(
    rf"({'|'.join(_WEEKS)})-(from|to)-({'|'.join(_WEEKDAYS)})-({'|'.join(_MONTHS)})"
    r"([1-9]|[12]\d|3[01])"
)
_YEARS = (1670, 2520)  # beyond any date that is stored


class Rule(NamedTuple):
    seconds: int  # the mean length
    longest: int  # in days
    first_days: Callable[[], Ints]  # of all its periods


@cache
def rule_of(name: str) -> Rule | None:
    if dates := _DATES.get(name):
        days = partial(_parts_of_months, dates)
        return Rule(MEAN_MONTH // len(dates), 32 - dates[-1], cache(days))
    if parts := _A_WEEKDAY.fullmatch(name):
        side, place, weekday = parts.groups()
        days = partial(_weekdays_of_months, _PLACES[place], _WEEKDAYS.index(weekday), side == "to")
        return Rule(MEAN_MONTH, 35, cache(days))
    if parts := _FISCAL.fullmatch(name):
        pattern, side, weekday, month, day = parts.groups()
        weeks, turn = _WEEKS[pattern], (_MONTHS.index(month), int(day), _WEEKDAYS.index(weekday))
        days = partial(_fiscal_periods, weeks, *turn, side == "to")
        return Rule(12 * MEAN_MONTH // len(weeks), 7 * max(*weeks, weeks[-1] + 1), cache(days))
    return None


def usual_names(weekday: int) -> Iterator[str]:
    """Those that a log's dates are held against, the likelier first. Weeks start on `weekday`."""
    yield from _DATES
    day = _WEEKDAYS[weekday]
    yield from (f"1mo-from-{place}-{day}" for place in reversed(_PLACES))
    yield f"1mo-to-last-{_WEEKDAYS[weekday - 1]}"  # such as broadcast months
    for pattern, month, days in product(_WEEKS, range(1, 13), _TURNS):
        turn = date(2001, month, 1) + timedelta(days)
        yield f"{pattern}-from-{day}-{_MONTHS[turn.month - 1]}{turn.day}"


def is_in_weeks(name: str) -> bool:
    return bool(name) and name not in _DATES


def ending_there(name: str) -> str:
    """The periods that end on the days on which these start. Parts of a month stay as they are."""
    return name.replace("-from-", "-to-")


@cache
def _month_starts() -> Ints:
    return times.month_start(pd.Series(range(*(12 * (year - 1970) for year in _YEARS))))


def _parts_of_months(dates: tuple[int, ...]) -> Ints:
    return (_month_starts()[:, None] + dates - 1).ravel()


def _weekdays_of_months(middle: int, weekday: int, is_end: bool) -> Ints:
    return _nearest(weekday, _month_starts() + middle) + is_end


def _fiscal_periods(
    weeks: tuple[int, ...], month: int, day: int, weekday: int, is_end: bool
) -> Ints:
    years = _nearest(weekday, _month_starts()[month::12] + day - 1) + is_end
    return (years[:, None] + (0, *accumulate(7 * count for count in weeks[:-1]))).ravel()


def _nearest(weekday: int, days: Ints) -> Ints:
    return days + (weekday - times.weekday(days) + 3) % 7 - 3
