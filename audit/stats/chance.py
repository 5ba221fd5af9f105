"""What a period's coverage says about the true one. A further miss never raises either bound.

An interval whose width comes from the period's own misses lacks that property: a failure is a long
run, which widens the interval until nothing is shown.
"""

import numpy as np
from scipy.special import stdtrit

from ..array_types import Bools, Floats, Ints

# A stretch of the past is a fault if its misses lie this many standard errors over the promise.
FAULT_PERIODS, _FAULT_ERRORS = 14, 4
BLOCKS = 10
_ROUNDS = 40


def is_healthy(cell: Ints, rows: Ints, misses: Ints, alpha: Floats, lead: Ints) -> Bools:
    """Which periods lie in no fault. They are in order within each cell.

    Forecasts `lead` periods ahead overlap and so miss together, and their stretches are longer.
    """
    place = np.arange(len(cell))
    end = np.minimum(place + FAULT_PERIODS * lead, len(cell))
    whole = (end == place + FAULT_PERIODS * lead) & (cell[end - 1] == cell)
    rows_upto, misses_upto = (np.append(0, counts.cumsum()) for counts in (rows, misses))
    rate = (misses_upto[end] - misses_upto[place]) / (rows_upto[end] - rows_upto[place])
    faulty = whole & (rate > alpha + _FAULT_ERRORS * np.sqrt(alpha * (1 - alpha) / FAULT_PERIODS))
    return np.asarray(np.maximum.accumulate(np.where(faulty, end, 0)) <= place)


def block_bounds(shares: Floats, confidence: float) -> tuple[Floats, Floats]:
    """Student's interval for the mean of each row of shares, made to rise with every share.

    The lower bound is the best that any lower shares would give, and the upper likewise.
    """
    t = stdtrit(shares.shape[1] - 1, (1 + confidence) / 2)
    return _lower_bound(shares, t), -_lower_bound(-shares, t)


def _lower_bound(values: Floats, t: float) -> Floats:
    """The bound is concave and symmetric in the values, so it is best to cap them all at one
    height. A higher cap helps as long as it lies under mean + sd·(n − 1)/(t·√n)."""
    count = values.shape[1]
    low, high = values.min(axis=1), values.max(axis=1)
    for _ in range(_ROUNDS):
        cap = (low + high) / 2
        capped = np.minimum(values, cap[:, None])
        mean, error = capped.mean(axis=1), capped.std(axis=1, ddof=1) / count**0.5
        helps = cap < mean + error * (count - 1) / t
        low, high = np.where(helps, cap, low), np.where(helps, high, cap)
    return np.asarray(mean - t * error)
