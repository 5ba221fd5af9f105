"""The method interface: a memory learns scores one by one and answers with a margin."""

from bisect import bisect_left, insort
from math import inf, nan
from typing import Protocol

import numpy as np

from ..arrays import Floats, Ints, run_starts
from .rank import FLOAT_SLACK, conformal_rank

RESAMPLES = 200
SPARE_RANKS = 500
BLOCK_PERIODS = 3  # misses come in runs that outlast a day


class Memory(Protocol):
    def learn(self, place: int, score: float) -> None:
        """Take a score. A place seen before is a revision, and NaN withdraws its score."""

    def margin(self, alpha: float) -> float:
        """The margin for a miss rate of `alpha`. Infinite if no known score is large enough."""

    def largest(self) -> float:
        """The cap on the margin; NaN while there are too few scores for the promised level."""


class Window:
    """The rank rule on the newest `size` scores.

    Margins come from the top ranks, so scores under a floor are counted and not kept in order.
    """

    __slots__ = ("_arrived", "_fewest", "_floor", "_ordered", "_ring", "_size", "_under")

    def __init__(self, size: int, fewest: int) -> None:
        self._size, self._fewest, self._arrived = size, fewest, 0
        self._ring = [nan] * size
        self._ordered: list[float] = []
        self._floor, self._under = -inf, 0

    def learn(self, place: int, score: float) -> None:
        if place == self._arrived:
            self._arrived = place + 1
        elif place < self._arrived - self._size:
            return
        ring, floor, slot = self._ring, self._floor, place % self._size
        old = ring[slot]
        ring[slot] = score
        # NaN is neither under the floor nor above it.
        if old < floor:
            self._under -= 1
        elif old >= floor:
            del self._ordered[bisect_left(self._ordered, old)]
        if score < floor:
            self._under += 1
        elif score >= floor:
            insort(self._ordered, score)

    def margin(self, alpha: float) -> float:
        n = len(self._ordered) + self._under
        k = conformal_rank(n, alpha)
        if k > n or n < self._fewest:
            return inf
        from_top = n - k + 1 if k > 0 else n
        if not from_top <= len(self._ordered) <= 4 * from_top + 2 * SPARE_RANKS:
            self._keep_top(2 * from_top + SPARE_RANKS)
        return self._ordered[-from_top]

    def largest(self) -> float:
        if len(self._ordered) + self._under < self._fewest:
            return nan
        if not self._ordered:
            self._keep_top(SPARE_RANKS)
        return self._ordered[-1]

    def _keep_top(self, count: int) -> None:
        ordered = self._ordered
        if count > len(ordered):
            ordered = sorted(score for score in self._ring if score == score)
            self._floor, self._under = -inf, 0
        if count < len(ordered):
            self._floor = ordered[-count]
            dropped = bisect_left(ordered, self._floor)
            self._under += dropped
            del ordered[:dropped]
        self._ordered = ordered


class _Refitted:
    """A memory too dear to consult at every issue. It refits when its scores have grown by a
    twentieth, and at least every `stride` scores, so that its answer is the same whoever asks."""

    def __init__(self, places: int, size: int, fewest: int, stride: int) -> None:
        self._scores = np.full(places, nan)
        self._size, self._fewest, self._stride = size, fewest, stride
        self._arrived = self._since_refit = 0
        self._settled, self._span = self._scores[:0], slice(0, 0)
        self._margins: dict[float, float] = {}

    def learn(self, place: int, score: float) -> None:
        self._scores[place] = score
        self._arrived = max(self._arrived, place + 1)
        self._since_refit += 1
        if self._since_refit >= min(self._arrived // 20, self._stride):
            self._span = slice(max(self._arrived - self._size, 0), self._arrived)
            self._settled = self._scores[self._span].copy()
            self._since_refit, self._margins = 0, {}

    def margin(self, alpha: float) -> float:
        if alpha not in self._margins:
            self._margins[alpha] = self._fit(alpha) if len(self._settled) >= self._fewest else inf
        return self._margins[alpha]

    def largest(self) -> float:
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
        times: Ints,
        weights: Floats,
        *,
        size: int,
        fewest: int,
        half_life: float,
        own_weight: float,
    ) -> None:
        super().__init__(len(times), size, fewest, stride=24)
        self._times, self._weights = times, weights
        self._half_life, self._own_weight = half_life, own_weight

    def _fit(self, alpha: float) -> float:
        times = self._times[self._span]
        weights = self._weights[self._span] * np.exp2((times - times.max()) / self._half_life)
        return weighted_quantile(self._settled, weights, alpha, self._own_weight)


class Bootstrap(_Refitted):
    """The rank rule's mean over resampled blocks of periods, and its spread between resamples."""

    def __init__(self, periods: Ints, *, size: int, fewest: int) -> None:
        super().__init__(len(periods), size, fewest, stride=168)
        self._periods = periods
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
