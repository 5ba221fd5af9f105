"""The margins that would have held a share of the errors, by their order statistics."""

from collections.abc import Sequence

import numpy as np

from ..array_types import Bools, Floats, Vector

_ROUNDING = 1e-9


def needed_margins(
    errors: Vector, keys: Sequence[Vector], rows: Vector, n: Vector, reliability: float
) -> tuple[Floats, Floats, Bools]:
    """For each combination of keys in order: up, down, and whether its errors are too few.

    It has so many `rows`, of which `n` have an error.
    """
    ascending = np.asarray(errors)[np.lexsort([errors, *keys[::-1]])]  # with the blank ones last
    first, n = np.asarray(rows.cumsum() - rows), np.asarray(n)
    rank = np.ceil(n * reliability - _ROUNDING).astype(np.int64).clip(min=1)
    is_thin = (n > 0) & (n * (1 - reliability) < 1 - _ROUNDING)
    return ascending[first + rank - 1], 0 - ascending[first + (n - rank).clip(min=0)], is_thin
