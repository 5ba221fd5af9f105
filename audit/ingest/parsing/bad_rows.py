"""Rows that cannot be used: which are only filler, and when they are too many."""

import re
from collections.abc import Sequence
from itertools import compress

import pandas as pd

from ...array_types import Bools
from ...errors import Option, OptionError
from ..readers.batches import BadLine, RawBatch, RawTable, cell_texts, is_filler

MAX_KEPT_CHARACTERS = 2000
# A source that has no usable row in this many cells is not read to its end.
_HOPELESS_CELLS = 3_000_000
_NO_REJECTIONS = pd.DataFrame(columns=list(BadLine._fields)).astype(
    {"line": "int64", "reason": "str", "text": "str"}
)


def rejected_table(rejected: Sequence[BadLine]) -> pd.DataFrame:
    """A chunk's `rejected`, in the order of the lines."""
    if not rejected:
        return _NO_REJECTIONS.copy()
    kept = [
        (line, reason, text[:MAX_KEPT_CHARACTERS].replace("\0", "\\0"))
        for line, reason, text in sorted(rejected)
    ]
    return pd.DataFrame(kept, columns=_NO_REJECTIONS.columns)


class RowCounter:
    """Counts a source's rows, and refuses it if most of them are unusable."""

    def __init__(self, table: RawTable, time_columns: Sequence[str]) -> None:
        self._table = table
        self._holds_time = [name in time_columns for name in table.header]
        self.rows = self.skipped = self._unusable = 0
        self._first_bad: BadLine | None = None

    def count(
        self, batch: RawBatch, reasons: dict[int, str], *, unusable: Bools, timeless: Bools
    ) -> list[BadLine]:
        """Count a batch, and return its rejected rows: those with `reasons`, less any filler.

        A row with a reason is `unusable` unless one of its bands is good. Only a row without a
        target time (`timeless`) can be filler: blank, a total, or the header repeated.
        """
        rejected, fillers = list(batch.broken), 0
        columns = batch.take([*reasons]).columns if reasons else ()
        texts = zip(*map(cell_texts, columns), strict=True)
        for (row, reason), cells in zip(reasons.items(), texts, strict=True):
            if timeless[row] and self._is_filler(cells):
                fillers += 1
                self.skipped += any(cells)
            else:
                text = self._table.separator.join(cell[:MAX_KEPT_CHARACTERS] for cell in cells)
                rejected.append(BadLine(int(batch.lines[row]), reason, text))
        self.rows += len(batch.lines) + len(batch.broken) - fillers
        self._unusable += int(unusable.sum()) + len(batch.broken) - fillers
        self._first_bad = self._first_bad or min(rejected, default=None)
        return rejected

    def skip(self, rows: int) -> None:
        """Some of the rows that were counted hold neither a forecast nor an actual."""
        self.rows, self.skipped = self.rows - rows, self.skipped + rows

    def _is_filler(self, cells: Sequence[str]) -> bool:
        # A series may be named Total, and its row is still a row when its stamp is misspelt.
        stamped = re.search(r"\d", "".join(compress(cells[1:], self._holds_time[1:])))
        return (is_filler(cells) and not stamped) or list(cells) == list(self._table.header)

    def refuse_if_mostly_bad(self, *, last: bool) -> None:
        """Judged after the `last` batch, or earlier if very many rows gave nothing usable."""
        enough = max(10_000, _HOPELESS_CELLS // len(self._table.header))
        hopeless = self._unusable == self.rows > enough
        if self._first_bad and 2 * self._unusable > self.rows and (last or hopeless):
            raise OptionError(
                f"is mostly unreadable: {self._unusable:,} of {self.rows:,} rows"
                f"{'' if last else ' so far'}, first line "
                f"{self._first_bad.line}, where {self._first_bad.reason}.",
                "Correct the values, or say how to read them with {}, {}, {} or {}.",
                *map(Option, ("map", "date_order", "decimal", "missing")),
            )
