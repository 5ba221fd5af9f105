"""Sums over trailing windows of unevenly spaced rows."""

from collections.abc import Mapping

import numpy as np

from ..array_types import Array, Ints


def window_sums(columns: Mapping[str, Array], positions: Ints, length: int) -> dict[str, Array]:
    """For each row, the sums of those less than `length` before it, itself included.

    `positions` ascend.
    """
    starts = positions.searchsorted(positions - length, side="right")
    edges = np.column_stack([starts, np.arange(1, len(starts) + 1)]).ravel()

    def sums(column: Array) -> Array:
        if column.dtype.kind == "i":
            running = np.append(0, column.cumsum())
            return np.asarray(running[1:] - running[starts])
        # A running total of floats, as pandas keeps, would let a huge one blur the later sums.
        return np.add.reduceat(np.append(column, 0), edges)[::2]

    return {name: sums(column) if column.any() else column for name, column in columns.items()}
