"""What a track's weeks would look like at a given true coverage, with its own runs of misses.

The rows are ranked by how near they came to missing. A true coverage of c makes misses of the
top 1 − c, which keeps the way that they bunch in time. Futures are then put together from blocks
of consecutive periods (a circular block bootstrap).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..array_types import Array, Floats, Ints
from .design_effect import dependence
from .detector import Detector
from .likelihood import log_ratio

FEWEST_PERIODS, FEWEST_MISSES = 28, 3
_SHORTEST_REGIME = 7
# Twice the log likelihood ratio, over D. High enough that noise alone does not pass it.
_REGIME_EVIDENCE = 20
_WINDOWS, _RUNS, _WARM_UP_PERIODS = 20_000, 400, 365

Seed = int | np.random.Generator


@dataclass(frozen=True)
class MissSimulator:
    """A track's rows, ranked by how near they came to missing."""

    period: Ints  # per row, numbered from 0 without gaps, in order
    rank_share: Floats  # per row: the share of its regime's rows that were safer
    level: float

    @staticmethod
    def learn(period: Ints, normalized_score: Floats, level: float, seed: Seed) -> "MissSimulator":
        """Ranks are taken within regimes, so that a lasting fault does not pass for normal."""
        rng = np.random.default_rng(seed)
        order = np.lexsort((rng.random(len(period)), normalized_score))  # ties fall at random
        overall = MissSimulator(period, _shares(np.argsort(order)), level)
        cuts = _regime_cuts(overall.rows, overall.misses(level))
        edges = np.searchsorted(period, [0, *cuts, period[-1] + 1])
        parts = (overall.rank_share[first:end] for first, end in pairwise(edges))
        ranked = [_shares(np.argsort(np.argsort(part))) for part in parts]
        return MissSimulator(period, np.concatenate(ranked), level)

    @property
    def rows(self) -> Ints:
        return np.bincount(self.period)

    def misses(self, coverage: float) -> Floats:
        return np.bincount(self.period, self.rank_share > coverage).astype(float)

    def windows(self, periods: int, seed: Seed) -> Floats:
        """The coverage of many windows of this length, if the band held its level exactly."""
        drawn = self._futures(periods, _WINDOWS, np.random.default_rng(seed))
        rows = self.rows[drawn].sum(axis=0)
        return np.asarray((rows - self.misses(self.level)[drawn].sum(axis=0)) / rows)

    def delays(
        self,
        coverages: Sequence[float],
        threshold: float,
        patience: int,
        seed: Seed,
        caution: float = 1,
    ) -> Floats:
        """Per coverage and run, the periods from a drop until the detector fires; inf if it does
        not within `patience`. It first learns from as many healthy periods as the track has."""
        rows, healthy, rng = self.rows, self.misses(self.level), np.random.default_rng(seed)
        memory = np.zeros((sum(Detector.SIZES), _RUNS))
        for drawn in self._futures(min(len(rows), _WARM_UP_PERIODS), _RUNS, rng):
            self._fires(memory, rows[drawn], healthy[drawn], threshold, caution)

        faulty = np.array([self.misses(coverage) for coverage in coverages])
        memory = np.tile(memory, len(coverages))
        delays = np.full(memory.shape[1], np.inf)
        waiting = np.arange(memory.shape[1])
        for step, futures in enumerate(self._futures(patience, _RUNS, rng), start=1):
            drawn = futures[waiting % _RUNS]
            misses = faulty[waiting // _RUNS, drawn]
            fired = self._fires(memory, rows[drawn], misses, threshold, caution)
            delays[waiting[fired]] = step
            waiting, memory = waiting[~fired], memory[:, ~fired]
            if not len(waiting):
                break
        return delays.reshape(len(coverages), _RUNS)

    def _fires(
        self, memory: Floats, rows: Array, misses: Array, threshold: float, caution: float
    ) -> Array:
        detector, alpha = Detector.over(memory), np.full(len(rows), 1 - self.level)
        detector.observe(rows.astype(float), misses, alpha, learn=rows > 0, caution=caution)
        fired = detector.mixture(rows, caution) >= threshold
        detector.forget(fired)
        return fired

    def _futures(self, periods: int, count: int, rng: np.random.Generator) -> Ints:
        """Period numbers, as (step, future). A longer history affords longer blocks."""
        known = int(self.period[-1]) + 1
        block, step = round(2 * known ** (1 / 3)), np.arange(periods)
        starts = rng.integers(known, size=(periods // block + 1, count))
        return np.asarray((starts[step // block] + (step % block)[:, None]) % known)


def wait_within(delays: Floats, share: float) -> Floats:
    """Per line of `delays`, the wait that is enough in this share of runs; NaN if none is."""
    wait = np.quantile(delays, share, axis=1, method="inverted_cdf")
    return np.where(np.isinf(wait), np.nan, wait)


def _shares(ranks: Array) -> Floats:
    return np.asarray((ranks + 0.5) / len(ranks))


def _regime_cuts(rows: Array, misses: Array) -> list[int]:
    """Where the miss rate steps by more than runs of misses explain: binary segmentation."""
    cuts = np.arange(_SHORTEST_REGIME, len(rows) - _SHORTEST_REGIME + 1)
    if not len(cuts):
        return []
    sums = np.cumsum(rows), np.cumsum(misses)
    n, m = (np.array([totals[cuts - 1], totals[-1] - totals[cuts - 1]]) for totals in sums)
    ratio = 2 * log_ratio(n, m, misses.sum() / rows.sum()).sum(axis=0)
    best = int(ratio.argmax())
    cut = int(cuts[best])
    sides = np.array([np.arange(len(rows)) < cut, np.arange(len(rows)) >= cut])
    # A side without misses says nothing about their runs, so each side counts by its misses.
    effects = dependence(rows * sides, misses * sides).effect
    if ratio[best] * misses.sum() <= _REGIME_EVIDENCE * (effects @ m[:, best]):
        return []
    later = _regime_cuts(rows[cut:], misses[cut:])
    return [*_regime_cuts(rows[:cut], misses[:cut]), cut, *(cut + offset for offset in later)]
