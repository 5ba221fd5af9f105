"""How much runs of misses inflate the noise of a coverage figure, and the interval that follows.

A cell is whatever has a coverage of its own, such as a track or one of its hours. Matrices have one
cell per row and one period per column, oldest first.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..array_types import Array, Floats, Ints, Vector

HISTORY_PERIODS = 365
FEWEST_PERIODS = 7


@dataclass(frozen=True)
class Dependence:
    """Per cell: the design effect D and the degrees of freedom ν."""

    effect: Floats
    freedom: Floats


def usual_freedom(periods: Array) -> Floats:
    """How many cosine waves estimate the long-run variance of so many periods."""
    freedom = np.clip(np.floor(0.4 * periods ** (2 / 3) + 1e-9), 3, None)
    return np.asarray(np.minimum(freedom, np.maximum(periods - 1, 1)))


def cosine_terms(residual: Floats, count: int) -> Floats:
    """Each row's squared projection on each of the slowest cosine waves."""
    periods = residual.shape[1]
    waves = np.cos(np.pi * np.outer(np.arange(periods) + 0.5, np.arange(1, count + 1)) / periods)
    return np.asarray((residual @ waves) ** 2)


def dependence(rows: Array, misses: Array) -> Dependence:
    """The design effect from rows and misses per period. Periods without rows are skipped.

    D is the larger of the between-period variance ratio and the equal-weighted cosine estimate
    of long-run variance. With no misses, no hits or under seven periods, the variance cannot be
    estimated, so each period counts as one observation.
    """
    used = rows > 0
    periods = used.sum(axis=1)
    effect = np.ones(len(rows))
    freedom = usual_freedom(periods)
    for length in np.unique(periods[periods > 0]).tolist():
        cells = periods == length
        kept = used[cells]
        n = rows[cells][kept].reshape(-1, length).astype(float)
        m = misses[cells][kept].reshape(-1, length).astype(float)
        effect[cells] = _effect(n, m, int(freedom[cells][0]))
    return Dependence(effect, freedom)


def trailing_dependence(periods: Ints, rows: Array, misses: Array) -> Dependence:
    """`dependence` on each cell's last HISTORY_PERIODS, for cells of different lengths.

    `rows` and `misses` hold one cell after the other, and `periods` how many values each has.
    Every period has rows.
    """
    ends, used = np.cumsum(periods), np.minimum(periods, HISTORY_PERIODS)
    effect, freedom = np.ones(len(periods)), usual_freedom(used)
    for length in np.unique(used[used > 0]).tolist():
        cells = used == length
        n, m = (sliding_window_view(v, length)[ends[cells] - length] for v in (rows, misses))
        effect[cells] = _effect(n, m, int(freedom[cells][0]))
    return Dependence(effect, freedom)


def _effect(rows: Floats, misses: Floats, freedom: int) -> Floats:
    periods = rows.shape[1]
    total = rows.sum(axis=1)
    per_period = np.maximum(1, total / periods)
    if periods < 2:
        return np.asarray(per_period)
    rate = misses.sum(axis=1) / total
    binomial = total * rate * (1 - rate)
    estimable = binomial > 0
    binomial = np.where(estimable, binomial, 1)
    residual = misses - rate[:, None] * rows
    within = np.maximum(1, periods / (periods - 1) * (residual**2).sum(axis=1) / binomial)
    if periods < FEWEST_PERIODS:
        within = np.maximum(within, per_period)
    long_run = 2 / (freedom * binomial) * cosine_terms(residual, freedom).sum(axis=1)
    return np.asarray(np.where(estimable, np.maximum(within, long_run), per_period))


def wilson(
    hits: Vector, rows: Vector, effect: Vector, freedom: Vector, *, confidence: float = 0.95
) -> tuple[Floats, Floats]:
    """Wilson's interval on `rows / effect` observations with Student's t. NaN without rows."""
    from scipy.special import stdtrit

    hits, rows, effect = map(np.asarray, (hits, rows, effect))
    distinct, which = np.unique(freedom, return_inverse=True)
    t = stdtrit(distinct, (1 + confidence) / 2)[which].reshape(np.shape(freedom))
    with np.errstate(divide="ignore", invalid="ignore"):
        share = hits / rows
        shrink = t**2 * effect / rows
        centre = (share + shrink / 2) / (1 + shrink)
        half = np.sqrt(shrink * share * (1 - share) + shrink**2 / 4) / (1 + shrink)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)
