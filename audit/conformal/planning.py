"""What split conformal prediction delivers, exactly, for exchangeable scores without ties.

The k-th smallest of n calibration scores covers a share of new scores that is Beta(k, n + 1 − k),
whatever the scores' own distribution (Vovk 2012, Conditional validity of inductive conformal
predictors). With k > n the band is infinite and covers everything.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from ..array_types import Array, Floats, Ints
from ..errors import InputError
from ..levels import central_quantiles
from .rank import conformal_rank, fewest_scores

LARGEST_SIZE = 10**9
_SCANNED_AT_ONCE = 512


def ranks(sizes: ArrayLike, level: float) -> Ints:
    """The rank rule for many sizes."""
    rank = np.vectorize(lambda n: conformal_rank(n, 1 - level), otypes=[np.int64])
    return np.asarray(rank(sizes))


@dataclass(frozen=True)
class CoverageLaw:
    """The distribution of coverage, for each of some calibration sizes."""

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


def measured_range(size: int, tested: int, level: float, confidence: float) -> Floats:
    """The central range of coverage as measured on `tested` new scores: a beta-binomial."""
    from scipy.stats import betabinom

    rank = conformal_rank(size, 1 - level)
    if rank > size:
        return np.ones(2)
    reached = betabinom.pmf(np.arange(tested + 1), tested, rank, size + 1 - rank).cumsum()
    return np.asarray(np.searchsorted(reached, central_quantiles(confidence)) / tested)
