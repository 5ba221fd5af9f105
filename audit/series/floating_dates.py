"""Months whose date floats within a week, such as the last working day or the third Friday.

Each is kept under one usual date: the earliest of that week, or the month's last.
"""

from functools import lru_cache
from math import gcd

from .. import times
from ..array_types import Ints, Vector
from ..key_codes import starts_run
from ..periods import is_month_end
from ..times import DAY, HOUR
from . import evidence as shown
from .evidence import Sets
from .stamp_sets import NO_STAMPS, StampSet

MONTH_END = 31
_WEEK_DAYS = 7
_SHORTEST_GAP, _FEWEST_MONTHS, _SHARE = 21 * DAY, 3, 0.75


def days_to_usual_date(days: Vector, usual_date: int) -> Vector:
    """0 for a day outside the week in which the date floats."""
    month = times.month_number(days)
    if usual_date == MONTH_END:
        ahead = times.month_start(month + 1) - 1 - days
        return ahead * (ahead < _WEEK_DAYS)
    behind = days - times.month_start(month) - (usual_date - 1)
    return -behind * ((behind > 0) & (behind < _WEEK_DAYS))


def on_usual_dates(sets: Sets) -> tuple[int | None, Sets]:
    """The usual date if any forecasts' or actuals' floats, and the evidence with them moved."""
    monthly = {
        name: stamps
        for name, stamps in sets.items()
        if name.startswith((shown.TARGETS, shown.ACTUALS)) and _is_monthly_or_rarer(stamps)
    }
    if not (usual := min(filter(None, map(_usual_date, monthly.values())), default=None)):
        return None, sets
    return usual, Sets(sets | {name: _moved(stamps, usual) for name, stamps in monthly.items()})


def _is_monthly_or_rarer(stamps: StampSet) -> bool:
    long_gaps = stamps.gaps[stamps.step[:-1] >= _SHORTEST_GAP].sum()
    return stamps.size >= _FEWEST_MONTHS and bool(long_gaps >= _SHARE * (stamps.size - 1))


def _moved(stamps: StampSet, usual_date: int) -> StampSet:
    walls = stamps.stamps()
    walls = walls + days_to_usual_date(walls // DAY, usual_date) * DAY
    walls.sort()
    return NO_STAMPS.add(walls[starts_run(walls)])


@lru_cache(maxsize=16)
def _usual_date(stamps: StampSet) -> int | None:
    walls = stamps.stamps()
    days = walls // DAY
    dates = days - times.month_start(times.month_number(days)) + 1
    common_gap = gcd(*(days - days[0]).tolist())
    # Every four weeks, the date drifts through the month.
    if (dates == dates[0]).all() or (common_gap > _WEEK_DAYS and common_gap % _WEEK_DAYS == 0):
        return None
    weeks = {MONTH_END: times.month_number(days + _WEEK_DAYS) > times.month_number(days)}
    for date in {*dates.tolist()} - {MONTH_END}:
        weeks[date] = (dates >= date) & (dates < date + _WEEK_DAYS)
    usual, inside = max(weeks.items(), key=lambda week: (week[1].sum(), week[0]))
    # A stamp that is fixed in UTC moves by an hour on the local clock.
    if inside.mean() < _SHARE or any(_is_fixed(walls[inside] + shift) for shift in (0, HOUR)):
        return None
    return usual


def _is_fixed(walls: Ints) -> bool:
    """Whether one date is in all their months, so that any others are strays."""
    days = walls // DAY
    months = times.month_number(days)
    dates = days - times.month_start(months) + 1
    is_last, count = is_month_end(walls), len({*months.tolist()})
    return any(
        len({*months[(dates == date) | is_last & (dates < date)].tolist()}) == count
        for date in (MONTH_END, *{*dates.tolist()})
    )
