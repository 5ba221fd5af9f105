"""Numbers that differ only by rounding."""

from typing import Any

import numpy as np

from ..array_types import Bools, Floats

# Widths are one if they differ by this share at most, and lie apart from the others. Each entry
# also has the most values and the fewest rows that such a run can have.
_ROUNDING = (
    (1e-9, np.inf, 2),  # of the subtraction
    (1e-4, np.inf, 10),  # of single precision
    (1e-2, 2, 10),  # of the last digit that was logged
)


def merge_rounded_widths(width: Floats, starts_track: Bools) -> None:
    """A band of constant width has many widths once its bounds are rounded. Each such run takes
    its least, in place, since there may be millions. Each track's widths are in order."""
    may_join = ~starts_track[1:] & np.isfinite(width[1:])
    for share, most_values, fewest_rows in _ROUNDING:
        with np.errstate(invalid="ignore"):  # between infinite widths
            joins = may_join & (np.diff(width) <= share * width[1:])
        first, last = np.flatnonzero(np.diff(joins, prepend=False, append=False)).reshape(-1, 2).T
        rises = np.flatnonzero(width[1:] > width[:-1])
        values, rows = 1 + rises.searchsorted(last) - rises.searchsorted(first), last - first + 1
        is_tight = width[last] <= width[first] * (1 + share)
        is_one = is_tight & (values <= most_values) & (rows >= fewest_rows)
        joins[joins] = is_one.repeat(rows - 1)
        width[1:][joins] = width[first[is_one]].repeat(rows[is_one] - 1)


def rows_agree(
    table: Any, other: Any, *, share: float, size: float = 0, blanks: bool = False
) -> Bools:
    """Whether each row's numbers are within a share plus a size. `blanks` may agree too."""
    return np.asarray(np.isclose(table, other, share, size, equal_nan=blanks).all(axis=1))
