"""The uneven period, such as the dekad or a fiscal month, on whose edges a set of stamps lies."""

from collections import Counter
from functools import cache, lru_cache
from itertools import chain, groupby, pairwise
from operator import attrgetter
from statistics import median_low, mode
from typing import NamedTuple

from .. import times
from ..periods import Period
from ..times import DAY, HOUR, WEEK
from ..uneven_periods import is_in_weeks, usual_names
from .stamp_sets import StampSet

_FITTING_SHARE = 0.75
_SHORTEST_GAP, _NEAR = 3 * DAY, 1 / 3  # of a period's mean length
_QUARTER = 13 * WEEK


class _Reading(NamedTuple):
    place: int  # of a period among those of its length
    by_last_day: bool


def uneven_period(stamps: StampSet) -> tuple[Period, int] | None:
    """The one that three in four gaps are multiples of and half equal, and how many equal it.

    Parts of a month may be dated by their last days. Any weekday may start a fiscal period, so
    dates alone do not show that they end one.
    """
    if 2 * stamps.gaps[stamps.step[:-1] >= _SHORTEST_GAP - HOUR].sum() < stamps.size - 1:
        return None
    walls = stamps.stamps().tolist()
    # A stamp that is fixed in UTC moves by an hour on the local clock.
    pairs = [(a // DAY, b // DAY) for a, b in pairwise(walls) if (b - a + HOUR) % DAY <= 2 * HOUR]
    if not pairs or not (usual := median_low(b - a for a, b in pairs) * DAY):
        return None
    weekday = mode(times.date_of(a).weekday() for a, _ in pairs)
    for seconds, periods in _by_length(weekday).items():
        if abs(usual - seconds) > _NEAR * seconds + DAY:
            continue
        whole = [_whole_periods(weekday, seconds, *pair) for pair in pairs]
        fits = Counter(chain.from_iterable(whole))
        if not fits or max(fits.values()) < _FITTING_SHARE * (len(walls) - 1):
            continue
        best = max(sorted(fits), key=fits.__getitem__)
        exact = sum(counts.get(best) == 1 for counts in whole)
        # A fixed number of days is the simpler reading, and fortnights or four weeks a usual one.
        is_usual = usual % WEEK == 0 and usual < _QUARTER
        are_even = sum((b - a) * DAY % usual == 0 for a, b in pairs) + is_usual > fits[best]
        if 2 * exact >= len(walls) - 1 and not are_even:
            return periods[best.place], exact
    return None


@cache
def _by_length(weekday: int) -> dict[int, list[Period]]:
    periods = sorted(map(Period.parse, usual_names(weekday)), reverse=True)
    return {length: [*alike] for length, alike in groupby(periods, attrgetter("seconds"))}


@lru_cache(maxsize=8192)  # a fleet's series mostly share their dates
def _whole_periods(weekday: int, seconds: int, first: int, last: int) -> dict[_Reading, int]:
    """By each reading that fits, its periods from one day to the other."""
    starts, ends = (_edge_numbers(weekday, seconds, day) for day in (first, last))
    return {reading: ends[reading] - starts[reading] for reading in starts.keys() & ends.keys()}


@lru_cache(maxsize=8192)
def _edge_numbers(weekday: int, seconds: int, day: int) -> dict[_Reading, int]:
    """By each reading in which the day is on an edge, that edge's number."""
    return {
        _Reading(place, by_last_day): int(number)
        for place, period in enumerate(_by_length(weekday)[seconds])
        for by_last_day in ((False,) if is_in_weeks(period.name) else (False, True))
        if period.first_days[number := period.first_days.searchsorted(day + by_last_day)]
        == day + by_last_day
    }
