"""Rows that cannot be used: which are only filler, and when they are too many."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...arrays import Bools
from ...errors import InputError
from ..readers.batches import Batch, Grid, Rejection, cell_texts

MAX_KEPT_CHARACTERS = 2000
# A source that has no usable row in this many cells is not read to its end.
_HOPELESS_CELLS = 3_000_000
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|average|mean)\b|#", re.I)
_NONE = pd.DataFrame(columns=list(Rejection._fields)).astype(
    {"line": np.int64, "reason": "str", "text": "str"}
)


def is_filler(cells: Sequence[str]) -> bool:
    """Whether a row that holds no target time is a total, a comment or a ruled line."""
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    return bool(_SUMMARY.match(first)) or not re.search(r"\w", "".join(cells))


def rejected_table(rejected: Sequence[Rejection]) -> pd.DataFrame:
    if not rejected:
        return _NONE.copy()
    kept = [
        (line, reason, text[:MAX_KEPT_CHARACTERS].replace("\0", "\\0"))
        for line, reason, text in sorted(rejected)
    ]
    return pd.DataFrame(kept, columns=_NONE.columns)


class Tally:
    """A source's rows so far."""

    def __init__(self, grid: Grid, time_columns: Sequence[str]) -> None:
        self._grid = grid
        self._times = [at for at, name in enumerate(grid.header) if at and name in time_columns]
        self.rows = self.skipped = self._unusable = 0
        self._first: Rejection | None = None

    def count(
        self, batch: Batch, reasons: dict[int, str], *, unusable: Bools, timeless: Bools
    ) -> list[Rejection]:
        """The batch's rejected rows. Blank rows, totals and repeated headers are not among them."""
        rejected, others = list(batch.broken), 0
        rows = np.fromiter(reasons, np.int64)
        texts = zip(*map(cell_texts, batch.take(rows).columns), strict=True) if reasons else ()
        for (row, reason), cells in zip(reasons.items(), texts, strict=True):
            if timeless[row] and self._is_no_row(cells):
                others += 1
                self.skipped += any(cells)
            else:
                text = self._grid.separator.join(cell[:MAX_KEPT_CHARACTERS] for cell in cells)
                rejected.append(Rejection(int(batch.lines[row]), reason, text))
        self.rows += len(batch.lines) + len(batch.broken) - others
        self._unusable += int(unusable.sum()) + len(batch.broken) - others
        self._first = self._first or min(rejected, default=None)
        return rejected

    def _is_no_row(self, cells: Sequence[str]) -> bool:
        # A series may be named Total, and its row is still a row when its stamp is misspelt.
        stamped = any(re.search(r"\d", cells[at]) for at in self._times)
        return (is_filler(cells) and not stamped) or list(cells) == list(self._grid.header)

    def check(self, *, last: bool) -> None:
        enough = max(10_000, _HOPELESS_CELLS // len(self._grid.header))
        hopeless = self._unusable == self.rows > enough
        if self._first and 2 * self._unusable > self.rows and (last or hopeless):
            raise InputError(
                f"is mostly unreadable: {self._unusable:,} of {self.rows:,} rows"
                f"{'' if last else ' so far'}, first line "
                f"{self._first.line}, where {self._first.reason}. Correct the values, or say how "
                "to read them with --map ROLE=COLUMN, --date-order or --decimal."
            )
