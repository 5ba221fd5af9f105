"""What split conformal prediction delivers, exactly, for exchangeable scores without ties.

The k-th smallest of n calibration scores covers a share of new scores that is Beta(k, n + 1 − k),
whatever the scores' own distribution (Vovk 2012, Conditional validity of inductive conformal
predictors). With k > n the band is infinite and covers everything.

`Splits` tries the same many times on a track's own scores.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from ..array_types import Array, Floats, Ints
from ..errors import InputError
from ..levels import central_quantiles
from .rank import conformal_quantile, conformal_rank, fewest_scores

LARGEST_SIZE = 10**9
_SCANNED_AT_ONCE = 512
_MOST_SPLITS, _FEWEST_SPLITS, _SCORES_DRAWN = 1000, 100, 10_000_000


def ranks(sizes: ArrayLike, level: float) -> Ints:
    """The rank rule for many sizes."""
    rank = np.vectorize(lambda n: conformal_rank(n, 1 - level), otypes=[np.int64])
    return np.asarray(rank(sizes))


@dataclass(frozen=True)
class CoverageLaw:
    """The distribution of coverage, for each calibration size."""

    size: Array
    rank: Array

    @staticmethod
    def of(sizes: ArrayLike, level: float) -> "CoverageLaw":
        return CoverageLaw(np.asarray(sizes), ranks(sizes, level))

    @property
    def mean(self) -> Floats:
        return np.asarray(self.rank / (self.size + 1))

    def below(self, coverage: Array | float) -> Floats:
        """The chance of covering less than this."""
        chance = betainc(self.rank, self.size + 1 - self.rank, np.clip(coverage, 0, 1))
        return np.where(self.rank > self.size, 0, chance)

    def between(self, low: float, high: float) -> Floats:
        """The chance of a finite band whose coverage is in this range."""
        return self.below(high) - self.below(low)

    def quantile(self, share: float) -> Floats:
        coverage = betaincinv(self.rank, self.size + 1 - self.rank, share)
        return np.where(self.rank > self.size, 1, coverage)

    def density(self) -> tuple[Floats, Floats]:
        """For one size, a grid that holds nearly all coverages, and the density on it."""
        edges = np.unique(np.linspace(self.quantile(1e-4), self.quantile(1 - 1e-4), 201))
        return (edges[1:] + edges[:-1]) / 2, np.diff(self.below(edges)) / np.diff(edges)


def size_needed(level: float, low: float, high: float, confidence: float) -> int:
    """The smallest size from which on coverage lies in [low, high] with this confidence.

    The rank is a whole number, so the chance is a sawtooth in the size: a size can pass while a
    larger one fails. Bisection finds where even the worst rounding passes, and a scan down from
    there finds the last size that fails.
    """

    def passes(law: CoverageLaw) -> Array:
        return law.between(low, high) >= confidence

    def always_passes(size: int) -> bool:
        either_end = (size + 1) * level + np.array([0, 1])
        return bool(passes(CoverageLaw(np.array(size), either_end)).all())

    if not always_passes(LARGEST_SIZE):
        raise InputError(
            f"That promise takes more than {LARGEST_SIZE:,} calibration scores. "
            "Give a wider tolerance or a lower confidence."
        )
    smooth_from = 2 * fewest_scores(min(level, 1 - level)) + 2
    size = bisect_left(range(LARGEST_SIZE), True, lo=smooth_from, key=always_passes)
    while True:  # ends at the latest where the band becomes infinite
        sizes = np.arange(max(size - _SCANNED_AT_ONCE, 0), size)
        if len(failing := sizes[~passes(CoverageLaw.of(sizes, level))]):
            return int(failing[-1]) + 1
        size = int(sizes[0])


def central_range(coverages: Floats, confidence: float) -> Floats:
    """The range that holds this share of simulated coverages."""
    return np.asarray(np.quantile(coverages, central_quantiles(confidence), method="inverted_cdf"))


def measured_range(size: int, tested: int, level: float, confidence: float) -> Floats:
    """The central range of coverage as measured on `tested` new scores: a beta-binomial."""
    from scipy.stats import betabinom

    rank = conformal_rank(size, 1 - level)
    if rank > size:
        return np.ones(2)
    reached = betabinom.pmf(np.arange(tested + 1), tested, rank, size + 1 - rank).cumsum()
    return np.asarray(np.searchsorted(reached, central_quantiles(confidence)) / tested)


@dataclass(frozen=True)
class Splits:
    """Each split calibrates on `size` scores, and is measured on `tested` others."""

    scores: Floats  # in time order
    level: float
    size: int
    tested: int
    seed: int = 0

    @property
    def count(self) -> int:
        affordable = _SCORES_DRAWN // (self.size + self.tested)
        return min(max(affordable, _FEWEST_SPLITS), _MOST_SPLITS)

    def shuffled(self) -> Floats:
        """Each split's coverage. Shuffling makes any scores exchangeable: the guarantee holds."""
        return np.array([self._coverage(*split) for split in self._draws()])

    def in_time_order(self, informed_from: Ints) -> Floats:
        """The same for runs of consecutive scores, spread evenly over the track's history.

        `informed_from` is as `first_informed` gives it.
        """
        starts = informed_from[self.size - 1 :]
        possible = np.flatnonzero(starts + self.tested <= len(self.scores))
        chosen = possible[:: max(len(possible) // self.count, 1)]
        return np.array(
            [
                self._coverage(slice(first, first + self.size), slice(start, start + self.tested))
                for first, start in zip(chosen, starts[chosen], strict=True)
            ]
        )

    def by_group(self, group: Ints, *, fall_back: bool) -> tuple[Floats, Floats, Floats]:
        """Per group, over shuffled splits: coverage under one shared threshold, coverage under
        the group's own (Mondrian), and the share of splits in which it was too small for that.

        A group that is too small takes the shared threshold if `fall_back`, else an infinite one.
        """
        groups = int(group.max()) + 1
        rank_for = ranks(np.arange(self.size + 1), self.level)
        order = np.lexsort((self.scores, group))
        place = np.argsort(order)
        tested, shared_hits, mondrian_hits, too_small = np.zeros((4, groups))
        for calibration, test in self._draws():
            shared = conformal_quantile(self.scores[calibration], 1 - self.level)
            sizes = np.bincount(group[calibration], minlength=groups)
            enough = rank_for[sizes] <= sizes
            kth = (np.cumsum(sizes) - sizes + rank_for[sizes] - 1)[enough]
            mondrian = np.full(groups, shared if fall_back else np.inf)
            mondrian[enough] = self.scores[order[np.sort(place[calibration])[kth]]]
            scores, test_group = self.scores[test], group[test]
            tested += np.bincount(test_group, minlength=groups)
            shared_hits += np.bincount(test_group, scores <= shared, groups)
            mondrian_hits += np.bincount(test_group, scores <= mondrian[test_group], groups)
            too_small += ~enough
        with np.errstate(invalid="ignore"):
            return shared_hits / tested, mondrian_hits / tested, too_small / self.count

    def _draws(self) -> Iterator[tuple[Ints, Ints]]:
        rng = np.random.default_rng(self.seed)
        for _ in range(self.count):
            drawn = rng.choice(len(self.scores), self.size + self.tested, replace=False)
            yield drawn[: self.size], drawn[self.size :]

    def _coverage(self, calibration: Array | slice, test: Array | slice) -> float:
        threshold = conformal_quantile(self.scores[calibration], 1 - self.level)
        return float(np.mean(self.scores[test] <= threshold))


def first_informed(issued_at: Ints, period_end: Ints) -> Ints:
    """For each row, the first later one from which on all were issued after its period ended."""
    earliest_from_here = np.minimum.accumulate(issued_at[::-1])[::-1]
    return np.maximum(
        np.searchsorted(earliest_from_here, period_end), np.arange(len(issued_at)) + 1
    )
