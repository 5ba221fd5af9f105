"""The period that a set of stamps shows, and when it changes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .. import times
from ..array_types import Bools, Ints
from ..key_codes import starts_run
from ..periods import FROM_THE_START, MONTH, Period, Timeline, is_month_end
from ..times import DAY, HOUR, WEEK
from .stamp_sets import StampSet
from .uneven_spacing import uneven_period

# Coarsest first.
USUAL_PERIODS = tuple(
    Period.parse(text)
    for text in (
        *("12mo", "3mo", "1mo", "1w", "1d", "12h", "6h", "4h", "3h", "2h", "1h"),
        *("30m", "20m", "15m", "10m", "5m", "2m", "1m", "30s", "10s", "1s"),
    )
)
_BY_SECONDS = {period.seconds: period for period in USUAL_PERIODS if not period.months}
# A stray stamp spoils two gaps. A layout's own period is believed sooner.
_FITTING_SHARE, _FITTING_A_HINT = 0.75, 0.5
_EVIDENT_GAPS = 3  # of just one period; of months, one fewer will do
_STEADY_GAPS = 8  # equal gaps in a row, which show a change of period
# The far end of a forecast is often coarser than its start, so a coarser period must last.
_COARSER_FOR = 14 * DAY
_MONTH_BITS = 16


class Spacing(NamedTuple):
    period: Period
    is_evident: bool  # most gaps are just that long, so it is no accident of a few rows


class _Gap(NamedTuple):
    seconds: int
    months: int  # 0 unless it is whole months; -1 from a month's last day to the next one's first


@lru_cache(maxsize=16)  # targets and actuals mostly have the same stamps
def spacing(stamps: StampSet, hint: Period | None = None) -> Spacing | None:
    """The coarsest usual period that three in four gaps are multiples of. One stamp shows none."""
    if len(stamps.first) < 2:
        return None
    first, step = stamps.first[:-1], stamps.step[:-1]
    months = _months(first, first + step)
    kinds, kind = np.unique(step << _MONTH_BITS | months + 1, return_inverse=True)
    found = _fitting(tuple(kinds.tolist()), tuple(np.bincount(kind, stamps.gaps).tolist()), hint)
    may_be_uneven = not found.is_evident and found.period.seconds in (DAY, WEEK)
    if may_be_uneven and found.period != hint and (uneven := uneven_period(stamps)):
        return Spacing(uneven[0], uneven[1] >= _EVIDENT_GAPS)
    return found


@lru_cache(maxsize=4096)
def _fitting(kinds: tuple[int, ...], counts: tuple[float, ...], hint: Period | None) -> Spacing:
    """From each kind of gap, which packs its seconds and its months, and how often it occurs."""
    unpacked = (_Gap(kind >> _MONTH_BITS, kind % 2**_MONTH_BITS - 1) for kind in kinds)
    gaps = dict(zip(unpacked, counts, strict=True))
    wanted = [(hint, _FITTING_A_HINT)] if hint else []
    for period, share in (*wanted, *((usual, _FITTING_SHARE) for usual in USUAL_PERIODS)):
        lengths = [(_periods_in(gap, period), count) for gap, count in gaps.items()]
        total = sum(count for length, count in lengths if length >= 0)
        if total and sum(count for length, count in lengths if length > 0) >= share * total:
            exact = sum(count for length, count in lengths if length == 1)
            return Spacing(period, exact >= max(total / 2, _EVIDENT_GAPS - bool(period.months)))
    raise AssertionError("every gap is whole seconds")


@lru_cache(maxsize=16)
def timeline(stamps: StampSet, usual: Period) -> Timeline:
    """The `usual` period, but for the stretches in which the stamps keep steadily to another."""
    steady = np.flatnonzero(stamps.gaps >= _STEADY_GAPS)
    steps = {*stamps.step[steady].tolist()} & _BY_SECONDS.keys()
    if len(steps) < 2:
        return ((FROM_THE_START, usual),)
    steady = steady[np.isin(stamps.step[steady], list(steps))]
    is_first = starts_run(stamps.step[steady])
    firsts, lasts = steady[is_first], steady[np.roll(is_first, -1)]
    runs = (stamps.first[firsts], stamps.first[lasts + 1], stamps.step[firsts])
    stretches = [
        (start, end, _BY_SECONDS[step])
        for start, end, step in zip(*(column.tolist() for column in runs), strict=True)
    ]
    if all(period != usual for _, _, period in stretches):
        return ((FROM_THE_START, usual),)
    changes = [(FROM_THE_START, stretches[0][2])]
    for start, end, period in stretches[1:]:
        current, had = changes[-1][1], [earlier for _, earlier in changes]
        if period != current and (period < current or period in had or end - start >= _COARSER_FOR):
            changes.append((start, period))
    return tuple(changes)


def usual_period(seconds: int) -> Period | None:
    return _BY_SECONDS.get(seconds)


def guess_period(wall: int) -> Period:
    """A stand-in for the period of a series with one stamp, until more of them come."""
    if wall % DAY == 0:
        return Period(DAY)
    return next(p for p in USUAL_PERIODS if p.seconds <= HOUR and wall % p.seconds == 0)


@lru_cache(maxsize=4096)
def _periods_in(gap: _Gap, period: Period) -> int:
    """0 if the gap is no whole number of them, and -1 if it says nothing."""
    if period.months:
        return (
            -1 if gap.months < 0 else gap.months // period.months * (not gap.months % period.months)
        )
    # A stamp that is fixed in UTC moves by an hour on the local clock.
    slack = (0,) if period.sub_daily else (0, HOUR, -HOUR)
    whole = (gap.seconds + s for s in slack if (gap.seconds + s) % period.seconds == 0)
    return next(whole, 0) // period.seconds


def _months(start: Ints, end: Ints) -> Ints:
    """The months between two stamps on the same date. A month's last day is as the next's first."""
    if (end - start).max() < 26 * DAY:  # no period in months can fit
        return np.zeros_like(start)
    (months, same), (edge_months, at_edges) = (
        _whole_months(start + shift * is_month_end(start), end + shift * is_month_end(end))
        for shift in (0, DAY)
    )
    return np.where(same, months, np.where(at_edges, edge_months - (edge_months == 0), 0))


def _whole_months(start: Ints, end: Ints) -> tuple[Ints, Bools]:
    months = times.month_number(end // DAY) - times.month_number(start // DAY)
    return months, abs(MONTH.shift_wall(start, months) - end) <= HOUR
