"""Sums over trailing windows of unevenly spaced rows."""

from collections.abc import Mapping

import numpy as np

from ..array_types import Array, Ints


def window_sums(columns: Mapping[str, Array], positions: Ints, length: int) -> dict[str, Array]:
    """For each row, the sums of those less than `length` before it, itself included.

    `positions` ascend. Each window is added up by itself, since a running total, as pandas keeps,
    would let one huge value blur the later sums.
    """
    starts = positions.searchsorted(positions - length, side="right")
    edges = np.column_stack([starts, np.arange(1, len(starts) + 1)]).ravel()
    return {
        name: np.add.reduceat(np.append(column, 0), edges)[::2] if column.any() else column
        for name, column in columns.items()
    }
