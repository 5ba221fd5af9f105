"""The classical backtests of a miss rate. All of them assume independent rows.

Every function takes one cell per element, and gives NaN or None where a cell has no rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..array_types import Array, Bools, Floats, Ints
from ..deferred import special

YELLOW_FROM, RED_FROM = 0.95, 0.9999


@dataclass(frozen=True)
class LikelihoodRatio:
    """A likelihood-ratio statistic, which is chi-squared with `freedom` degrees under the null."""

    statistic: Floats
    freedom: int

    @property
    def p_value(self) -> Floats:
        return np.asarray(special.chdtrc(self.freedom, self.statistic))


def kupiec(rows: ArrayLike, misses: ArrayLike, alpha: ArrayLike) -> LikelihoodRatio:
    """Kupiec (1995): is the miss rate α? LR = 2·[ℓ(m/n) − ℓ(α)] for Bernoulli rows."""
    n, m, rate = (np.asarray(given, float) for given in (rows, misses, alpha))
    promised = special.xlogy(m, rate) + special.xlogy(n - m, 1 - rate)
    return _ratio(_best_fit(n - m, m) - promised, n)


def independence(transitions: ArrayLike) -> LikelihoodRatio:
    """Christoffersen (1998): is a miss as likely after a miss as after a hit?

    The last axis holds n00, n01, n10 and n11, where 1 is a miss.
    """
    n00, n01, n10, n11 = np.moveaxis(np.asarray(transitions, float), -1, 0)
    markov = _best_fit(n00, n01) + _best_fit(n10, n11)
    return _ratio(markov - _best_fit(n00 + n10, n01 + n11), n00 + n01 + n10 + n11)


def conditional_coverage(rate: LikelihoodRatio, runs: LikelihoodRatio) -> LikelihoodRatio:
    """Christoffersen's joint test: Kupiec's statistic plus that of independence."""
    return LikelihoodRatio(rate.statistic + runs.statistic, rate.freedom + runs.freedom)


def basel_zone(rows: ArrayLike, misses: ArrayLike, alpha: ArrayLike) -> Array:
    """Green, yellow or red by the binomial probability of at most this many misses.

    No miss at all is green, although in a few rows that probability is high too.
    """
    n, m = np.asarray(rows, np.int64), np.asarray(misses, np.int64)
    zone = np.searchsorted([YELLOW_FROM, RED_FROM], special.bdtr(m, n, alpha), side="right") * (
        m > 0
    )
    return np.asarray(np.array(["green", "yellow", "red", None])[np.where(n > 0, zone, 3)])


def zone_limits(rows: Ints, alpha: float) -> tuple[Ints, Ints]:
    """The fewest misses that `basel_zone` calls yellow, and red."""
    yellow, red = (np.ceil(special.bdtrik(share, rows, alpha)) for share in (YELLOW_FROM, RED_FROM))
    return yellow.clip(min=1).astype(np.int64), red.clip(min=1).astype(np.int64)


def count_transitions(cell: Ints, missed: Bools, follows: Bools, cells: int) -> Ints:
    """n00, n01, n10 and n11 per cell. `follows` marks rows that come straight after the last."""
    counted = follows[1:] & (cell[1:] == cell[:-1])
    kind = 4 * cell[1:] + 2 * missed[:-1] + missed[1:]
    return np.bincount(kind[counted], minlength=4 * cells).reshape(cells, 4)


def _best_fit(hits: Array, misses: Array) -> Floats:
    """The Bernoulli log-likelihood at the observed rate, with 0·ln 0 = 0."""
    total = np.maximum(hits + misses, 1)
    return np.asarray(special.xlogy(hits, hits / total) + special.xlogy(misses, misses / total))


def _ratio(gain: Array, rows: Array) -> LikelihoodRatio:
    return LikelihoodRatio(np.where(rows > 0, np.maximum(2 * gain, 0), np.nan), 1)
