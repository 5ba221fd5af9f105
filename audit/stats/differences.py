"""An interval for a mean difference in score, from its totals by day.

Series that move together are added up by day first, so they count as one. Runs of days are allowed
for as in design_effect.py.
"""

import numpy as np

from ..array_types import Array, Floats, Ints
from .design_effect import FEWEST_PERIODS, cosine_terms, usual_freedom

_CONFIDENCE = 0.95


def margins(periods: Ints, rows: Array, sums: Array) -> Floats:
    """Half the interval's width for each cell; NaN for one with too few periods.

    `rows` and `sums` hold one cell after the other, and `periods` how many values each has.
    """
    margin, ends = np.full(len(periods), np.nan), np.cumsum(periods)
    for length in np.unique(periods[periods >= FEWEST_PERIODS]).tolist():
        cells = periods == length
        places = ends[cells, None] + np.arange(-length, 0)
        margin[cells] = _margin(rows[places], sums[places])
    return margin


def _margin(rows: Array, sums: Array) -> Floats:
    """The wider of two: for independent periods, and from the slowest cosine waves."""
    from scipy.special import stdtrit

    periods, total = rows.shape[1], rows.sum(axis=1)
    residual = sums - rows * (sums.sum(axis=1) / total)[:, None]
    squares = (residual**2).sum(axis=1)
    lagged = (residual[:, 1:] * residual[:, :-1]).sum(axis=1)
    persistence = np.nan_to_num(lagged / np.where(squares > 0, squares, 1)).clip(0, 1)
    # The longer a lead lasts, the fewer waves are slow enough to show its whole variance.
    most = int(usual_freedom(np.array(periods)))
    freedom = np.floor(most * (1 - persistence)).clip(3, most).astype(np.int64)
    terms = cosine_terms(residual, most).cumsum(axis=1)
    long_run = 2 * terms[np.arange(len(rows)), freedom - 1] / freedom
    tail = (1 + _CONFIDENCE) / 2
    independent = stdtrit(periods - 1, tail) * np.sqrt(squares * periods / (periods - 1))
    return np.asarray(np.maximum(independent, stdtrit(freedom, tail) * np.sqrt(long_run)) / total)
