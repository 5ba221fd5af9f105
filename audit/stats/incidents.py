"""Which faults are taken for one: those that began together, on the same series or on many."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..array_types import Ints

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
    from scipy.special import rel_entr

    return float(rel_entr([misses, rows - misses], [rows * alpha, rows * (1 - alpha)]).sum() / days)


def leaders(onsets: Sequence[Onset]) -> Ints:
    """For each fault, the position of the one that leads its incident. Earlier ones lead first.

    Only a leader's own days count, so that no chain of overlaps joins faults that are far apart.
    """
    first, last = np.array([onset[2:] for onset in onsets]).reshape(-1, 2).T
    models = np.array([onset.model for onset in onsets], object)
    lone_series = np.array([min(onset.series) for onset in onsets])
    by_series = defaultdict(list)
    for position, onset in enumerate(onsets):
        for series in onset.series:
            by_series[series].append(position)

    leader = np.full(len(onsets), -1)
    for position, onset in enumerate(onsets):
        if leader[position] >= 0:
            continue
        together = (leader < 0) & (first <= onset.last_day) & (last >= onset.first_day)
        alike = together & (models == onset.model)
        is_shared = onset.model is not None and len({*lone_series[alike]}) >= FEWEST_SERIES
        reached = {*lone_series[alike].tolist()} if is_shared else onset.series
        related = np.array([other for series in reached for other in by_series[series]])
        leader[related[together[related]]] = position
    return leader
