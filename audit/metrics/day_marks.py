"""What a daily cell keeps besides SUMS, so that models can be compared without their rows.

A mark is a hash, added up over a cell's rows. Tracks whose marks agree have the same rows.
"""

import pandas as pd

from .. import frames
from ..array_types import Array, Floats
from .scoring import audited_bounds

MARKS = ("target_mark", "forecast_mark", "offset")
_MARK_BITS = 32  # so that the sum of a day's marks is exact in a double


def marks(rows: pd.DataFrame) -> dict[str, Floats]:
    """MARKS of scored rows. The `offset` is the lowest finite bound minus the actual."""
    lower, upper = audited_bounds(rows)
    offset = frames.finite(lower).fillna(pd.Series(upper)) - rows["actual"].to_numpy()
    target = _target_hashes(rows)
    return {
        "target_mark": _shortened(target),
        "forecast_mark": _shortened(_hashed(frames.values(rows, "issued_at"), target)),
        "offset": frames.finite(offset).fillna(0).to_numpy(),
    }


def target_marks(rows: pd.DataFrame) -> Array:
    """Of cells, which have them, or of rows."""
    if "target_mark" in rows:
        return rows["target_mark"].to_numpy()
    return _shortened(_target_hashes(rows))


def _target_hashes(rows: pd.DataFrame) -> Array:
    cases: Array | int = 0
    if "case" in rows:
        cases = pd.util.hash_array(rows["case"].to_numpy(object)) * (rows["case"] != "").to_numpy()
    return _hashed(rows["target_time"].to_numpy(), cases)


def _hashed(values: Array, earlier: Array | int = 0) -> Array:
    return pd.util.hash_array(values.astype("uint64") + earlier)


def _shortened(hashes: Array) -> Floats:
    return (hashes >> (64 - _MARK_BITS)).astype(float)
