"""Months that are dated by their first or last working day. They are kept under the calendar's.

So are uneven periods of which a holiday moves a few dates. Other dates that vary stay as they
were written: see uneven_dates.py.
"""

from collections.abc import Sequence
from functools import lru_cache

import pandas as pd

from .. import times
from ..array_types import Ints
from ..periods import MONTH, Period, is_month_end
from ..times import DAY, HOUR
from ..uneven_periods import is_in_weeks
from . import evidence as shown
from .evidence import StampSets
from .stamp_sets import NO_STAMPS, StampSet
from .uneven_dates import is_issued_days_ahead

MONTH_START, MONTH_END = 1, 31
FURTHEST_MOVE = 7  # days from a date as written to the one that it is kept under
_EDGE_DAYS = 5  # a working day falls within so many of the month's edge
_SHORTEST_GAP, _FEWEST_MONTHS, _SHARE = 21 * DAY, 4, 0.75


def days_to_usual_date(days: Ints, usual_date: int, period: Period = MONTH) -> Ints:
    """0 for a day that is not near that edge of its month or uneven period."""
    to_edge = _days_to_edge(days, usual_date, period)
    # A release may be put off by a week, and a 53rd week given to another period than the last.
    by_a_week = (abs(to_edge) == FURTHEST_MOVE) & is_in_weeks(period.name)
    moves: Ints = to_edge * ((abs(to_edge) <= _reach(period)) | by_a_week)
    return moves


def days_moved_early(issues: StampSet, period: Period) -> int:
    """For a model that issues on each period's first day, how early a holiday may make that."""
    if period.is_last_day(issues.stamps() - DAY).mean() < _SHARE:
        return 0
    return FURTHEST_MOVE if is_in_weeks(period.name) else _reach(period)


def _reach(period: Period) -> int:
    return min(_EDGE_DAYS - 1, period.seconds // DAY // 4)


def _days_to_edge(days: Ints, usual_date: int, period: Period = MONTH) -> Ints:
    is_end = usual_date == MONTH_END
    if period.name:
        return period.first_days[period.number((days + is_end) * DAY)] - is_end - days
    return times.month_start(times.month_number(days) + is_end) - is_end - days


def on_usual_dates(sets: StampSets, *, are_months: bool) -> tuple[int | None, StampSets]:
    """The usual date if any forecasts' or actuals' floats, and the evidence with them moved.

    Unless they were declared to be months, the issue times may show that they are single days.
    """
    monthly = {
        name: stamps
        for name, stamps in sets.items()
        if name.startswith((shown.TARGETS, shown.ACTUALS)) and _is_monthly_or_rarer(stamps)
    }
    if not (usual := min(filter(None, map(_usual_date, monthly.values())), default=None)):
        return None, sets
    moved = {name: _moved(stamps, usual) for name, stamps in monthly.items()}
    # Two models may date one month differently, but one source's two dates are two targets.
    merges = any(moved[name].size < monthly[name].size for name in moved if name != shown.TARGETS)
    are_days = not are_months and any(
        is_issued_days_ahead(issues, sets.get(shown.MODEL_TARGETS + model, NO_STAMPS))
        for model, issues in sets.labelled(shown.ISSUES).items()
    )
    if merges or are_days:
        return None, sets
    return usual, StampSets(sets | moved)


def usual_edge(dates: Sequence[Ints], period: Period) -> int | None:
    """The edge of an uneven period that every source dates it by, if some dates are off it."""
    edges, has_moved = set(), False
    for walls in dates:
        days = walls // DAY
        is_first, is_last = period.is_last_day(walls - DAY), period.is_last_day(walls)
        edge, others = (
            (MONTH_END, is_first) if is_last.sum() > is_first.sum() else (MONTH_START, is_last)
        )
        moves = days_to_usual_date(days, edge, period)
        # Two dates of one period are two targets, and two in a row on its other edge a convention.
        if len({*(days + moves).tolist()}) < len(days) or (others[1:] & others[:-1]).any():
            return None
        # A stamp that is fixed in UTC moves by an hour on the local clock.
        has_moved |= bool(moves[walls % DAY != DAY - HOUR].any())
        edges.add(edge)
    return edges.pop() if has_moved and len(edges) == 1 else None


def _is_monthly_or_rarer(stamps: StampSet) -> bool:
    long_gaps = stamps.gaps[stamps.step[:-1] >= _SHORTEST_GAP].sum()
    return stamps.size >= _FEWEST_MONTHS and bool(long_gaps >= _SHARE * (stamps.size - 1))


def _moved(stamps: StampSet, usual_date: int) -> StampSet:
    walls = stamps.stamps()
    moved = pd.Series(walls + days_to_usual_date(walls // DAY, usual_date) * DAY)
    return NO_STAMPS.add(moved.drop_duplicates().sort_values().to_numpy("int64"))


@lru_cache(maxsize=16)
def _usual_date(stamps: StampSet) -> int | None:
    every = stamps.stamps()
    for usual in (MONTH_START, MONTH_END):
        if not (to_edge := _days_to_edge(every // DAY, usual)).any():  # as in most monthly series
            return None
        walls = every[abs(to_edge) < _EDGE_DAYS]
        # Fiscal months keep to one weekday, and to no edge of the calendar's.
        if len(walls) < _SHARE * stamps.size or len({*times.weekday(walls // DAY).tolist()}) == 1:
            continue
        # A stamp that is fixed in UTC moves by an hour on the local clock.
        if not any(_is_fixed(walls + shift) for shift in (0, HOUR)):
            return usual
    return None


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
