"""The uneven period, such as the dekad or a fiscal month, on whose edges a set of stamps lies."""

from collections import Counter
from functools import cache, lru_cache
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import median_low, mode

from .. import times
from ..periods import Period
from ..times import DAY, HOUR
from ..uneven_periods import is_in_weeks, usual_names
from .stamp_sets import StampSet

_FITTING_SHARE = 0.75
_SHORTEST_GAP, _NEAR = 3 * DAY, 1 / 3  # of a period's mean length
_QUARTER = 13 * 7 * DAY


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
    if not pairs:
        return None
    usual = median_low(b - a for a, b in pairs) * DAY
    weekday = mode(times.date_of(a).weekday() for a, _ in pairs)
    for seconds, periods in _by_length(weekday).items():
        if abs(usual - seconds) > _NEAR * seconds + DAY:
            continue
        whole = [_whole_periods(weekday, seconds, *pair) for pair in pairs]
        fits = Counter(place for counts in whole for place in counts)
        if not fits or max(fits.values()) < _FITTING_SHARE * (len(walls) - 1):
            continue
        best = max(sorted(fits), key=fits.__getitem__)
        gaps = [b - a for (a, b), n in zip(pairs, whole, strict=True) if n.get(best) == 1]
        # While fortnights or four-week periods fit as well, they are the simpler reading.
        are_even = len({*gaps}) == 1 and gaps[0] % 7 == 0 and gaps[0] * DAY < _QUARTER
        if 2 * len(gaps) >= len(walls) - 1 and not are_even:
            return periods[best], len(gaps)
    return None


@cache
def _by_length(weekday: int) -> dict[int, list[Period]]:
    periods = sorted(map(Period.parse, usual_names(weekday)), reverse=True)
    return {length: [*alike] for length, alike in groupby(periods, attrgetter("seconds"))}


@lru_cache(maxsize=8192)  # a fleet's series mostly share their dates
def _whole_periods(weekday: int, seconds: int, first: int, last: int) -> dict[int, int]:
    """By the place of each that fits, its periods from one day to the other."""
    counts = {}
    for place, period in enumerate(_by_length(weekday)[seconds]):
        for to_edge in (0,) if is_in_weeks(period.name) else (0, 1):
            days = [first + to_edge, last + to_edge]
            start, end = period.first_days.searchsorted(days).tolist()
            if [period.first_days[start], period.first_days[end]] == days:
                counts[place] = end - start
    return counts
