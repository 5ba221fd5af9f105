"""Rows held as named arrays: a DataFrame's job on the hot path, without its cost per operation."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array, Ints, constant, join, pick
from .times import NO_TIME

# What an optional column holds where it was not given. Any other is NaN or, for text, None.
_BLANKS: Mapping[str, Any] = {
    "issued_at": NO_TIME,
    "known_at": NO_TIME,
    "case": "",
    "group": 0,
    "actual_group": 0,
    "other_line": -1,
}


class Columns(dict[str, Array]):
    """Equally long arrays by name."""

    @property
    def size(self) -> int:
        return len(next(iter(self.values()), ()))

    def take(self, rows: Array | slice) -> "Columns":
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = slice(None) if rows.all() else np.flatnonzero(rows)
        return Columns({name: pick(column, rows) for name, column in self.items()})

    def only(self, *names: str) -> "Columns":
        return Columns({name: self[name] for name in names if name in self})

    def optional(self, name: str, dtype: Any = float) -> Array:
        """The column, or blanks where there is none."""
        if name in self:
            return self[name]
        blank = _BLANKS.get(name, None if np.dtype(dtype).kind == "O" else np.nan)
        kind = {int: np.int64, str: object}.get(type(blank), dtype)
        return constant(blank, self.size, kind)

    def key(self, *names: str) -> list[Array]:
        """Integer columns that compare as the named ones do, across any two sets of rows."""
        return [self._integers(name) for name in names]

    def _integers(self, name: str) -> Ints:
        if name not in self and name == "case":
            return constant(0, self.size, np.int64)
        column = self.optional(name)
        if column.dtype.kind == "O":
            hashed = (pd.util.hash_array(column) >> np.uint64(2)).astype(np.int64)
            return np.where(column == "", 0, hashed)
        return column

    @staticmethod
    def concat(parts: Iterable["Columns"]) -> "Columns":
        parts = list(parts)
        filled = [part for part in parts if part.size] or sorted(parts, key=len, reverse=True)[:1]
        if len(filled) == 1:
            return Columns(filled[0])
        dtypes = {name: column.dtype for part in filled for name, column in part.items()}
        return Columns(
            {
                name: join([part.optional(name, dtype) for part in filled])
                for name, dtype in dtypes.items()
            }
        )
