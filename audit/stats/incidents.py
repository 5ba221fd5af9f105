"""Which faults are taken for one: those that began together, on the same series or on many."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..array_types import Bools, Ints
from .likelihood import log_ratio

# So many series of a model do not start to fail together by chance.
FEWEST_SERIES = 5


class Onset(NamedTuple):
    """A fault of a track or of a pool. It set in at some time from `first_day` to `last_day`."""

    series: frozenset[int]
    model: str | None  # of a track; None for a pool
    first_day: int
    last_day: int


def strength(rows: int, misses: int, alpha: float, days: int) -> float:
    """A fault's log likelihood ratio per day. It is highest for the pool that just holds it.

    A wider pool dilutes the misses, and a narrower one has fewer of them.
    """
    return float(log_ratio(rows, misses, alpha) / days)


def leaders(onsets: Sequence[Onset]) -> Ints:
    """For each fault, the position of the one that leads its incident. Earlier ones lead first.

    Only the days of a leader, or the middle days of the many that fail with it, count. So no chain
    of overlaps joins faults that are far apart.
    """
    first, last = np.array([onset[2:] for onset in onsets]).reshape(-1, 2).T
    models = np.array([onset.model for onset in onsets], object)
    lone_series = np.array([min(onset.series) for onset in onsets])
    by_series = defaultdict(list)
    for position, onset in enumerate(onsets):
        for series in onset.series:
            by_series[series].append(position)

    leader = np.full(len(onsets), -1)

    def overlapping(first_day: float, last_day: float) -> Bools:
        return np.asarray((leader < 0) & (first <= last_day) & (last >= first_day))

    for position, onset in enumerate(onsets):
        if leader[position] >= 0:
            continue
        together, reached = overlapping(onset.first_day, onset.last_day), onset.series
        alike = together & (models == onset.model)
        if onset.model is not None and len({*lone_series[alike]}) >= FEWEST_SERIES:
            together |= overlapping(np.median(first[alike]), np.median(last[alike]))
            reached = frozenset(lone_series[together & (models == onset.model)].tolist())
        related = np.array([other for series in reached for other in by_series[series]])
        leader[related[together[related]]] = position
    return leader
