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


def uneven_count(issues: StampSet, targets: StampSet, to_start: int) -> tuple[Period, int] | None:
    """The unit to count in, and the days to add to issue times to put them amid such a unit.

    A target's period starts `to_start` seconds before its stamp.
    """
    if targets.size <= _FEWEST_GAPS or targets.step.max() < _SHORTEST_GAP:
        return None
    starts = (targets.stamps() - to_start).tolist()
    if not (unit := _unit([round((b - a) / DAY) * DAY for a, b in pairwise(starts)])):
        return None
    to_next = [
        starts[bisect_right(starts, issue)] - issue
        for issue in issues.stamps().tolist()
        if starts[0] <= issue < starts[-1]
    ]
    if len(to_next) < _FEWEST_GAPS:
        return None
    usual = median_low(to_next[:_FIRST_ISSUES])
    near = sum(
        abs((ahead - usual + unit / 2) % unit - unit / 2) <= _NEAR * unit for ahead in to_next
    )
    if near < _NEAR_ISSUES * len(to_next):
        return None
    into_unit = (usual - 1) % unit + 1 if unit == WEEK else usual
    return Period(unit), round((into_unit - unit / 2) / DAY)


def _unit(gaps: list[int]) -> int | None:
    """A week if the gaps are whole weeks on average, and else their mean. None if they are even."""
    usual = median_low(gaps)
    near = [gap for gap in gaps if abs(gap - usual) <= _NEAR * usual]
    if usual < _SHORTEST_GAP or len(near) < _NEAR_GAPS * len(gaps) or len({*near}) == 1:
        return None
    mean = round(fmean(near) / DAY) * DAY
    if mean % WEEK == 0:
        return WEEK
    return mean if near.count(usual) < _EVEN_SHARE * len(near) else None
