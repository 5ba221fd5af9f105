"""Whole tracks' rows in about 40 bytes each, since one track may have millions."""

from collections import defaultdict

import numpy as np

from ...arrays import compact
from ...columns import Columns

_HELD = {
    **dict.fromkeys(("track", "group", "day"), np.int32),
    **dict.fromkeys(("outcome", "raw_outcome", "hour"), np.uint8),
    **dict.fromkeys(("width", "score", "raw_width", "raw_score", "outside"), np.float64),
    "target_time": np.int64,
}


class Batch:
    """Its columns grow in place, where joining pieces would hold each row twice."""

    def __init__(self) -> None:
        self._columns: dict[str, bytearray] = defaultdict(bytearray)

    def add(self, piece: Columns) -> None:
        for name, column in piece.only(*_HELD).items():
            self._columns[name] += column.astype(_HELD[name]).tobytes()

    def rows(self) -> Columns:
        return Columns({n: compact(np.frombuffer(c, _HELD[n])) for n, c in self._columns.items()})
