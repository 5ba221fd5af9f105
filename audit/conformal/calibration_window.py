"""The method interface: a memory answers with a margin from the scores known so far."""

from bisect import bisect_left, insort
from itertools import islice
from math import inf, nan
from typing import Protocol

import numpy as np

from ..arrays import Floats, run_starts
from .feedback import Timeline
from .rank import FLOAT_SLACK, conformal_rank

RESAMPLES = 200
BLOCK_PERIODS = 3  # misses come in runs that outlast a day
SHORTEST_HORIZON = 128  # versions; a small window is not worth sorting more often


class Memory(Protocol):
    """Holds a score per version, of which only the first `known` count. `known` never falls.

    A revision's score replaces its predecessor's.
    """

    def margin(self, known: int, alpha: float) -> float:
        """The margin for a miss rate of `alpha`. Infinite if no known score is large enough."""

    def largest(self, known: int) -> float:
        """The cap on the margin; NaN while there are too few scores for the promised level."""


class Window:
    """The rank rule on the scores of the newest `size` rows. A NaN score takes no rank.

    Margins come from the top ranks, so only the scores above a floor are kept in order, and Python
    never sees the others. The floor is chosen anew after a while, or when a margin lies under it.
    """

    def __init__(self, timeline: Timeline, scores: Floats, *, size: int, fewest: int) -> None:
        self._size, self._fewest, self._firsts = size, fewest, timeline.firsts
        end = len(scores)
        # A score leaves when a row `size` places later arrives, or else when it is revised.
        self._leaves = np.append(self._firsts[size:], end).take(timeline.place, mode="clip")
        np.minimum.at(self._leaves, timeline.previous[timeline.revisions], timeline.revisions)
        self._entering = np.where(self._leaves > np.arange(end), scores, nan)
        enters = ~np.isnan(self._entering)
        displaced = np.full(end + 1, nan)
        displaced[self._leaves[enters]] = scores[enters]
        self._leaving = displaced[:-1]
        gained = np.subtract(enters, ~np.isnan(self._leaving), dtype=np.int64)
        self._counts = np.append(0, gained.cumsum()).data
        self._top: list[float] = []
        # The scores that will enter and leave the top up to `_horizon`, last first, and when
        self._coming: tuple[list[float], list[int], list[float], list[int]] = [], [], [], []
        self._horizon = -1

    def margin(self, known: int, alpha: float) -> float:
        n = self._counts[known]
        k = conformal_rank(n, alpha)
        if k > n or n < self._fewest:
            return inf
        return self._from_top(known, n - k + 1 if k > 0 else n)

    def largest(self, known: int) -> float:
        return self._from_top(known, 1) if self._counts[known] >= self._fewest else nan

    def _from_top(self, known: int, rank: int) -> float:
        if known <= self._horizon:
            top, (entering, enters_at, leaving, leaves_at) = self._top, self._coming
            while enters_at[-1] < known:
                del enters_at[-1]
                insort(top, entering.pop())
            while leaves_at[-1] < known:
                del leaves_at[-1]
                del top[bisect_left(top, leaving.pop())]
            if rank <= len(top):
                return top[-rank]
        self._sort(known, rank)
        return self._top[-rank]

    def _sort(self, known: int, rank: int) -> None:
        """Keep somewhat more than `rank` of the window's scores, and list their coming changes."""
        arrived, n = int(self._firsts.searchsorted(known)), self._counts[known]
        since = slice(self._firsts[max(arrived - self._size, 0)], known)
        ordered = np.sort(self._entering[since][self._leaves[since] >= known])[:n]  # NaN is last
        kept = rank + rank // 4 + n // 64 + 16
        floor = ordered[-kept] if kept < n else -inf
        self._top = ordered[ordered.searchsorted(floor) :].tolist()
        self._horizon = horizon = known + max(2 * n, SHORTEST_HORIZON)

        def above_floor(scores: Floats) -> tuple[list[float], list[int]]:
            at = known + np.flatnonzero(scores[known:horizon] >= floor)[::-1]
            return scores[at].tolist(), [horizon, *at.tolist()]

        self._coming = *above_floor(self._entering), *above_floor(self._leaving)


class _Refitted:
    """A memory too dear to consult at every issue. It refits when its scores have grown by a
    twentieth, and at least every `stride` scores, so that its answer is the same whoever asks."""

    def __init__(
        self, timeline: Timeline, scores: Floats, size: int, fewest: int, stride: int
    ) -> None:
        self._versions = zip(timeline.place.tolist(), scores.tolist(), strict=True)
        self._times = timeline.target_time[timeline.row[timeline.firsts]]
        self._scores = np.full(len(self._times), nan)
        self._size, self._fewest, self._stride = size, fewest, stride
        self._known = self._arrived = self._since_refit = 0
        self._settled, self._span = self._scores[:0], slice(0, 0)
        self._margins: dict[float, float] = {}

    def _learn(self, known: int) -> None:
        for place, score in islice(self._versions, known - self._known):
            self._scores[place] = score
            self._arrived += place == self._arrived
            self._since_refit += 1
            if self._since_refit >= self._stride or self._since_refit >= self._arrived // 20:
                self._span = slice(max(self._arrived - self._size, 0), self._arrived)
                self._settled = self._scores[self._span].copy()
                self._since_refit, self._margins = 0, {}
        self._known = known

    def margin(self, known: int, alpha: float) -> float:
        self._learn(known)
        if alpha not in self._margins:
            self._margins[alpha] = self._fit(alpha) if len(self._settled) >= self._fewest else inf
        return self._margins[alpha]

    def largest(self, known: int) -> float:
        self._learn(known)
        return float(self._settled.max()) if len(self._settled) >= self._fewest else nan

    def _fit(self, alpha: float) -> float:
        raise NotImplementedError


def weighted_quantile(scores: Floats, weights: Floats, alpha: float, own_weight: float) -> float:
    """The smallest score with a share 1 − α of the weight at or under it, where the new point's
    own weight sits at infinity (Tibshirani et al. 2019; Barber et al. 2023)."""
    order = np.argsort(scores)
    mass = np.cumsum(weights[order])
    at = int(np.searchsorted(mass, (mass[-1] + own_weight) * (1 - alpha - 1e3 * FLOAT_SLACK)))
    return inf if at == len(scores) else float(scores[order[at]])


class Weighted(_Refitted):
    """Scores weighted by a column, and by an age whose weight halves every `half_life` seconds."""

    def __init__(
        self,
        timeline: Timeline,
        scores: Floats,
        *,
        size: int,
        fewest: int,
        half_life: float,
        weights: Floats | None = None,
        own_weight: float = 1,
    ) -> None:
        """`weights` are per row."""
        super().__init__(timeline, scores, size, fewest, stride=24)
        rows = timeline.row[timeline.firsts]
        self._weights = np.ones(len(rows)) if weights is None else weights[rows]
        self._half_life, self._own_weight = half_life, own_weight

    def _fit(self, alpha: float) -> float:
        times = self._times[self._span]
        weights = self._weights[self._span] * np.exp2((times - times.max()) / self._half_life)
        return weighted_quantile(self._settled, weights, alpha, self._own_weight)


class Bootstrap(_Refitted):
    """The rank rule's mean over resampled blocks of periods, and its spread between resamples."""

    def __init__(
        self, timeline: Timeline, scores: Floats, *, size: int, fewest: int, period: int
    ) -> None:
        super().__init__(timeline, scores, size, fewest, stride=168)
        self._periods = self._times // period
        self.standard_error = nan

    def _fit(self, alpha: float) -> float:
        n = len(self._settled)
        k = conformal_rank(n, alpha)
        period = np.cumsum(run_starts(self._periods[self._span])) - 1
        count = int(period[-1]) + 1
        length = min(BLOCK_PERIODS, max(count // 10, 1))
        # Circular blocks, seeded by the data's size so that a replay can be repeated.
        starts = np.random.default_rng(count).integers(count, size=(RESAMPLES, count // length, 1))
        drawn = (starts + np.arange(length)) % count + count * np.arange(RESAMPLES)[:, None, None]
        copies = np.bincount(drawn.ravel(), minlength=RESAMPLES * count).reshape(RESAMPLES, count)
        order = np.argsort(self._settled)
        mass = np.cumsum(copies[:, period[order]], axis=1)
        margins = self._settled[order[(mass * n < mass[:, -1:] * k).sum(axis=1)]]
        self.standard_error = float(margins.std())
        return float(margins.mean())
