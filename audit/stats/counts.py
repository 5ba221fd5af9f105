"""What makes a series one of counts, such as admissions or units sold."""

import numpy as np

from ..array_types import Bools, Floats, Ints

# Not all of them, so that an imputed value or a placeholder does not change what the series is.
WHOLE_SHARE = 0.95
FEWEST_COUNTS = 10  # a few whole numbers may be chance


def are_count_series(actuals: Floats, series: Ints, count: int) -> Bools:
    """For each of `count` series, whether nearly all its actuals other than 0 are positive whole
    numbers. Blanks are skipped. Zeros say nothing, since rain and solar power have many too."""
    given = np.isfinite(actuals) & (actuals != 0)
    whole = given & (actuals > 0) & (actuals == np.floor(actuals))
    wholes, givens = (np.bincount(series[which], minlength=count) for which in (whole, given))
    return np.asarray(wholes / np.maximum(givens, 1) >= WHOLE_SHARE)


def is_count_series(actuals: Floats) -> bool:
    return bool(are_count_series(actuals, np.zeros(len(actuals), np.int64), 1)[0])
