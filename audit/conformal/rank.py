"""The rank rule of split conformal prediction."""

from math import ceil, inf

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError

# Above the rounding error of 1 − α, and below the last digit of any level that people write.
FLOAT_SLACK = 1e-14


def conformal_rank(n: int, alpha: float) -> int:
    """k = ⌈(n + 1)(1 − α)⌉, such that float error cannot push a whole number up to the next."""
    return ceil((n + 1) * (1.0 - alpha - FLOAT_SLACK))


def conformal_quantile(scores: ArrayLike, alpha: float) -> float:
    """The k-th smallest of n scores, k = ⌈(n + 1)(1 − α)⌉; infinite when k > n.

    A new score that is exchangeable with these is at most the result with probability at least
    1 − α, and less than 1 − α + 1/(n + 1) if there are no ties.
    """
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give the miss rate as a fraction: 0.1 for a 90% band.")
    values = np.asarray(scores, dtype=float)
    if values.ndim != 1:
        raise InputError("The scores must be one flat sequence of numbers.")
    if np.isnan(values).any():
        raise InputError("Some scores are missing (NaN). Leave out the rows without an actual.")
    k = max(conformal_rank(len(values), alpha), 1)
    return inf if k > len(values) else float(np.partition(values, k - 1)[k - 1])


def fewest_scores(alpha: float) -> int:
    """The smallest n for which the rank rule gives a finite answer: 9 for a 90% band."""
    return max(ceil(1 / (alpha + FLOAT_SLACK) - 1), 1)
