"""What makes a series one of counts, such as admissions or units sold."""

import numpy as np

from ..array_types import Vector

# Not all of them, so that an imputed value or a placeholder does not change what the series is.
WHOLE_SHARE = 0.95


def is_count_series(actuals: Vector) -> bool:
    """Whether nearly all the actuals other than 0 are positive whole numbers. Blanks are skipped.

    Zeros say nothing, since rain and solar power have many too.
    """
    values = np.asarray(actuals, float)
    values = values[np.isfinite(values) & (values != 0)]
    whole = np.count_nonzero((values > 0) & (values % 1 == 0))
    return bool(len(values) and whole / len(values) >= WHOLE_SHARE)
