"""Numbers that differ only by rounding."""

from typing import Any

import numpy as np

from ..array_types import Bools, Floats, Ints

# Widths are one if they differ by this share at most, and lie apart from the others. Each entry
# also has the most values and the fewest rows that such a run can have.
_ROUNDING = (
    (1e-9, np.inf, 2),  # of the subtraction
    (1e-4, np.inf, 10),  # of single precision
    (1e-2, 2, 10),  # of the last digit that was logged
)


def widths_without_rounding(track: Ints, width: Floats) -> Floats:
    """A band of constant width has many widths once its bounds are rounded. They become one."""
    order = np.lexsort((width, track))
    track, width = track[order], width[order]
    for share, most_values, fewest_rows in _ROUNDING:
        steps = np.diff(width, prepend=-np.inf)
        is_first = (steps > share * width) | (np.diff(track, prepend=-1) != 0)
        first, run = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        rows, values = np.bincount(run), np.bincount(run, is_first | (steps > 0))
        is_tight = width[first + rows - 1] <= width[first] * (1 + share)
        is_one = is_tight & (values <= most_values) & (rows >= fewest_rows)
        width = np.where(is_one[run], width[first][run], width)
    return width[np.argsort(order)]


def rows_agree(
    table: Any, other: Any, *, share: float, size: float = 0, blanks: bool = False
) -> Bools:
    """Whether each row's numbers are within a share plus a size. `blanks` may agree too."""
    return np.asarray(np.isclose(table, other, share, size, equal_nan=blanks).all(axis=1))
