"""Counting horizons where the targets are nearly, but not quite, evenly spaced.

Such are weeks that a holiday moves by a day, and pay days, which fit no uneven period. Counted
from the very date, one lead would fall into several horizons.
"""

from bisect import bisect_right
from collections import Counter
from itertools import pairwise
from math import ceil
from statistics import fmean, median_low

from ..periods import Period
from ..times import DAY, WEEK
from .stamp_sets import StampSet

_SHORTEST_GAP, _FEWEST_GAPS = 6 * DAY, 3
_NEAR = 1 / 3  # of the usual gap
_MOST, _NEARLY_ALL = 0.75, 0.9
_EVEN_SHARE = 0.85  # with so many equal gaps, the others are odd rows
_FIRST_ISSUES = 9  # only these decide, so that the shift stays as the log grows
_MOST_WEEKDAYS = 3  # a longer lead is mostly the same in weekdays just by the calendar
_MOVED_DAYS = 2  # the furthest that a holiday moves a week's date


def usual_gaps(targets: StampSet, *, at_least: int = 0) -> list[int]:
    """The gaps near the median, if they are most gaps, about a week or longer, and `at_least`."""
    if targets.size <= _FEWEST_GAPS or targets.step.max() < _SHORTEST_GAP:
        return []
    if (
        2 * targets.gaps[targets.step[:-1] < max(_SHORTEST_GAP, at_least) - DAY].sum()
        > targets.size
    ):
        return []
    gaps = [round((b - a) / DAY) * DAY for a, b in pairwise(targets.stamps().tolist())]
    usual = median_low(gaps)
    near = [
        gap
        for before, gap, after in zip([usual, *gaps], gaps, [*gaps[1:], usual], strict=False)
        # A stray date cuts a gap in two, which makes it no less even.
        if abs(gap - usual) <= _NEAR * usual and usual not in (before + gap, gap + after)
    ]
    are_usual = usual >= _SHORTEST_GAP and len(near) >= _MOST * len(gaps)
    return near if are_usual and min(near) >= at_least else []


def mean_gap(gaps: list[int]) -> int:
    return round(fmean(gaps) / DAY) * DAY


def uneven_count(issues: StampSet, targets: StampSet, to_start: int) -> tuple[Period, int] | None:
    """The unit to count in, and the days to add to issue times to keep them from its edges.

    A target's period starts `to_start` seconds before its stamp.
    """
    if len({*(gaps := usual_gaps(targets))}) < 2 or _issues_often(issues, mean := mean_gap(gaps)):
        return None
    unit = mean if mean % WEEK else WEEK
    ahead = [target - issue for issue, target in _with_next_target(issues, targets, to_start)]
    if len(ahead) < _FEWEST_GAPS:
        return None
    usual = median_low(ahead[:_FIRST_ISSUES])
    near = sum(abs((lead - usual + unit / 2) % unit - unit / 2) <= _NEAR * unit for lead in ahead)
    if near < _NEARLY_ALL * len(ahead):
        return None
    if unit == WEEK:
        days = ((usual - 1) % WEEK + 1) / DAY
        shift = max(0, ceil(days) + _MOVED_DAYS - 7) + min(0, ceil(days) - _MOVED_DAYS - 1)
        return Period(WEEK), shift
    only_the_next = targets.first[-1] - issues.first[-1] <= max(gaps)
    is_even = gaps.count(median_low(gaps)) >= _EVEN_SHARE * len(gaps)
    if is_even or (only_the_next and _has_fixed_lead(issues, targets)):
        return None
    return Period(unit), round((usual - unit / 2) / DAY)


def is_scattered(issues: StampSet, targets: StampSet, unit: Period) -> bool:
    """Whether counting in a unit that is shorter than the gaps spreads a lead over horizons."""
    gaps = usual_gaps(targets, at_least=2 * unit.seconds)
    return len({*gaps}) > 1 and not is_issued_days_ahead(issues, targets)


def is_issued_days_ahead(issues: StampSet, targets: StampSet) -> bool:
    """Whether a model forecasts the very dates: each on several days, or a fixed time before."""
    if not (gaps := usual_gaps(targets)):
        return False
    return _has_fixed_lead(issues, targets) or _issues_often(issues, mean_gap(gaps))


def _has_fixed_lead(issues: StampSet, targets: StampSet) -> bool:
    """In days, or in weekdays, of which holidays take some."""
    pairs = [(a // DAY, b // DAY) for a, b in _with_next_target(issues, targets, 0)]
    if len(pairs) < _FEWEST_GAPS:
        return False
    days = Counter(b - a for a, b in pairs)
    weekdays = Counter(_weekdays_before(b) - _weekdays_before(a) for a, b in pairs)
    (lead, count), *_ = weekdays.most_common()
    in_weekdays = lead <= _MOST_WEEKDAYS and count >= _MOST * len(pairs)
    return in_weekdays or max(days.values()) >= _NEARLY_ALL * len(pairs)


def _weekdays_before(day: int) -> int:
    weeks, weekday = divmod(day + 3, 7)  # day 0 was a Thursday
    return 5 * weeks + min(weekday, 5)


def _issues_often(issues: StampSet, gap: int) -> bool:
    """Whether it issues on more than one day between two targets that lie so far apart."""
    apart = [b - a for a, b in pairwise(sorted({*(issues.stamps() // DAY).tolist()}))]
    return sum(days * DAY < gap / 2 for days in apart) > (1 - _MOST) * len(apart)


def _with_next_target(issues: StampSet, targets: StampSet, to_start: int) -> list[tuple[int, int]]:
    """Each issue that lies among the targets, and the start of the first one after it."""
    starts = (targets.stamps() - to_start).tolist()
    return [
        (issue, starts[bisect_right(starts, issue)])
        for issue in issues.stamps().tolist()
        if starts[0] <= issue < starts[-1]
    ]
