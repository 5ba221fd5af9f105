"""Which day a series dates its weeks, months or uneven periods by."""

from collections.abc import Iterator, Mapping
from typing import Any

from .. import times
from ..array_types import Ints
from ..periods import Period, Timeline, eras, period_at
from ..times import DAY, WEEK
from ..uneven_periods import ending_there
from . import evidence as shown
from .evidence import StampSets
from .floating_dates import MONTH_START, usual_edge
from .stamp_sets import NO_STAMPS

_STRAY_SHARE = 0.25


def dating_facts(
    sets: StampSets,
    declared: Mapping[str, Any],
    periods: Timeline,
    of_actuals: Timeline,
    usual_date: int | None,
) -> dict[str, Any]:
    """The `DATING_FACTS`, given the usual date that its months would have."""
    newest, dates = periods[-1][1], [*_dates(sets, periods, of_actuals)]
    month_ends = any(_month_ends(*of_period) for of_period in dates)
    if not newest.months:
        usual_date = usual_edge(dates[-1][1], newest) if newest.name else None
        month_ends &= usual_date != MONTH_START
    return {
        "week_end": _week_end(sets, periods),
        "month_ends": bool(dates) and declared.get("month ends", month_ends),
        "usual_date": usual_date,
    }


def as_dated(period: Period, sets: StampSets) -> Period:
    """Fiscal periods were taken to start on their dates. Most of those may be said to end them."""
    if not (period.name and shown.LAST_DAYS in sets):
        return period
    dates = (sets.get(shown.TARGETS) or sets[shown.ACTUALS]).stamps() // DAY
    are_ends = 2 * len({*sets[shown.LAST_DAYS].stamps()} & {*dates}) > len(dates)
    return Period.parse(ending_there(period.name)) if are_ends else period


def _week_end(sets: StampSets, periods: Timeline) -> int | None:
    """The weekday of most dates that are said to end their week."""
    last_days = sets.get(shown.LAST_DAYS, NO_STAMPS)
    weekdays = [
        weekday
        for start, end, period in eras(periods)
        if period.seconds == WEEK
        for weekday in times.weekday(last_days.between(start // DAY, end // DAY).stamps()).tolist()
    ]
    return max(sorted({*weekdays}), key=weekdays.count, default=None)


def _dates(
    sets: StampSets, periods: Timeline, of_actuals: Timeline
) -> Iterator[tuple[Period, list[Ints]]]:
    """Each period that varies in length, with its forecasts' dates and those of its actuals.

    Finer actuals date their own periods, so they are left out.
    """
    for start, end, period in eras(periods):
        if not period.is_fixed:
            is_finer = of_actuals and period_at(of_actuals, start) < period
            names = (shown.TARGETS, shown.ACTUALS)[: 1 if is_finer else 2]
            dates = (sets.get(name, NO_STAMPS).between(start, end).stamps() for name in names)
            yield period, [walls for walls in dates if len(walls)]


def _month_ends(period: Period, dates: list[Ints]) -> bool:
    """Whether a period's last day stands for it. Not so where every 30th is a month's date."""
    if not any(period.is_last_day(walls).any() for walls in dates):
        return False
    at_an_edge = period.is_last_day(dates[0]) | period.is_last_day(dates[0] - DAY)
    return bool((~at_an_edge).mean() <= _STRAY_SHARE)
