"""Counting horizons where the targets are nearly, but not quite, evenly spaced.

Such are weeks that a holiday moves by a day, half months, dekads and 4-4-5 fiscal months. Counted
from the very date, one lead would fall into several horizons.
"""

from bisect import bisect_right
from itertools import pairwise
from statistics import fmean, median_low

from ..periods import Period
from ..times import DAY, WEEK
from .stamp_sets import StampSet

_SHORTEST_GAP, _FEWEST_GAPS = 6 * DAY, 3
_NEAR = 1 / 3  # of the usual gap
_NEAR_GAPS, _NEAR_ISSUES = 0.75, 0.9  # the shares that must be so near
_EVEN_SHARE = 0.85  # with so many equal gaps, the others are odd rows
_FIRST_ISSUES = 9  # only these decide, so that the shift stays as the log grows


def usual_gaps(targets: StampSet) -> list[int]:
    """The gaps near the median, if they are most gaps and about a week or longer."""
    if targets.size <= _FEWEST_GAPS or targets.step.max() < _SHORTEST_GAP:
        return []
    if 2 * targets.gaps[targets.step[:-1] < _SHORTEST_GAP - DAY].sum() > targets.size:
        return []
    gaps = [round((b - a) / DAY) * DAY for a, b in pairwise(targets.stamps().tolist())]
    usual = median_low(gaps)
    near = [gap for gap in gaps if abs(gap - usual) <= _NEAR * usual]
    return near if usual >= _SHORTEST_GAP and len(near) >= _NEAR_GAPS * len(gaps) else []


def mean_gap(gaps: list[int]) -> int:
    return round(fmean(gaps) / DAY) * DAY


def uneven_count(issues: StampSet, targets: StampSet, to_start: int) -> tuple[Period, int] | None:
    """The unit to count in, and the days to add to issue times to put them amid such a unit.

    A target's period starts `to_start` seconds before its stamp.
    """
    if len({*(gaps := usual_gaps(targets))}) < 2 or _issues_often(issues, mean := mean_gap(gaps)):
        return None
    unit = mean if mean % WEEK else WEEK
    if unit != WEEK and gaps.count(median_low(gaps)) >= _EVEN_SHARE * len(gaps):
        return None
    if len(ahead := _to_next_target(issues, targets, to_start)) < _FEWEST_GAPS:
        return None
    usual = median_low(ahead[:_FIRST_ISSUES])
    near = sum(abs((lead - usual + unit / 2) % unit - unit / 2) <= _NEAR * unit for lead in ahead)
    if near < _NEAR_ISSUES * len(ahead):
        return None
    into_unit = (usual - 1) % unit + 1 if unit == WEEK else usual
    return Period(unit), round((into_unit - unit / 2) / DAY)


def is_issued_days_ahead(issues: StampSet, targets: StampSet) -> bool:
    """Whether a model forecasts the very dates: each on several days, or a fixed time before."""
    if not (gaps := usual_gaps(targets)):
        return False
    days = [-(-lead // DAY) for lead in _to_next_target(issues, targets, 0)]
    is_fixed = len(days) >= _FEWEST_GAPS and days.count(median_low(days)) >= _NEAR_ISSUES * len(
        days
    )
    return is_fixed or _issues_often(issues, mean_gap(gaps))


def _issues_often(issues: StampSet, gap: int) -> bool:
    """Whether it issues on more than one day between two targets that lie so far apart."""
    apart = [b - a for a, b in pairwise(sorted({*(issues.stamps() // DAY).tolist()}))]
    return sum(days * DAY < gap / 2 for days in apart) > (1 - _NEAR_GAPS) * len(apart)


def _to_next_target(issues: StampSet, targets: StampSet, to_start: int) -> list[int]:
    """The seconds, from each issue that lies among the targets."""
    starts = (targets.stamps() - to_start).tolist()
    return [
        starts[bisect_right(starts, issue)] - issue
        for issue in issues.stamps().tolist()
        if starts[0] <= issue < starts[-1]
    ]
