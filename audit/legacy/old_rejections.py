"""The fate of each input row: loaded, duplicate or rejected."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..arrays import Array, number
from ..columns import Columns
from ..errors import InputError
from ..ingest.parsed import Reading
from ..store.catalog import Catalog

_SHOWN = ("lower", "upper", "prediction_set", "actual", "label", "case")
_CLASHING_SHARE, _FEWEST_CLASHES = 0.25, 10


def _lines(rows: Columns) -> Array:
    other = rows.get("other_line")
    return rows["line"] if other is None else np.append(rows["line"], other[other >= 0])


class Ledger:
    """A row is rejected if any part of it was, else loaded if any part was new."""

    def __init__(self, catalog: Catalog, unreadable: Sequence[pd.DataFrame] = ()) -> None:
        self._catalog = catalog
        self._new = np.zeros(0, bool)
        self._rejected = [
            Columns(
                line=frame["line"].to_numpy(np.int64),
                reason=frame["reason"].to_numpy(object),
                text=frame["text"].to_numpy(object),
            )
            for frame in unreadable
        ]
        self._clashing: set[int] = set()
        self.regrouped = 0  # duplicates whose groups differ from the stored ones

    @property
    def clashes(self) -> int:
        """How many rows contradict another row of the same source."""
        return len(self._clashing)

    def clashed(self, lines: Array) -> None:
        self._clashing.update(lines.tolist())

    def accept(self, rows: Columns) -> None:
        lines = _lines(rows)
        if len(lines):
            self._new = np.pad(self._new, (0, max(0, int(lines.max()) + 1 - len(self._new))))
            self._new[lines] = True

    def reject(self, rows: Columns, reason: str | Callable[[int], str]) -> None:
        """`reason` may be a function of the row's position."""
        if not rows.size:
            return
        reasons = [reason if isinstance(reason, str) else reason(row) for row in range(rows.size)]
        lines = Columns(reason=np.array(reasons, object), text=self._describe(rows))
        for column in rows.only("line", "other_line").values():
            self._rejected.append(Columns(line=column, **lines).take(column >= 0))

    def rejected(self) -> Columns:
        """One row per rejected line, in order, with the first reason found."""
        none = Columns(
            line=np.zeros(0, np.int64), reason=np.zeros(0, object), text=np.zeros(0, object)
        )
        rows = Columns.concat([none, *self._rejected])
        return rows.take(number(rows["line"])[1])

    def loaded(self, rejected_lines: Array) -> int:
        return int(
            self._new.sum() - self._new[rejected_lines[rejected_lines < len(self._new)]].sum()
        )

    def _describe(self, rows: Columns) -> Array:
        series = self._catalog.of_series(rows["series"])(lambda item: item.name, object)
        stamps = np.datetime_as_string(rows["wall"].astype("datetime64[s]"))
        shown = {name: column.tolist() for name, column in rows.only(*_SHOWN).items()}
        return np.array(
            [
                ", ".join(
                    [f"{series[row]} at {stamps[row]}"]
                    + [
                        f"{k} {v[row]}"
                        for k, v in shown.items()
                        if v[row] == v[row] and v[row] not in (None, "")
                    ]
                )
                for row in range(rows.size)
            ],
            object,
        )


def too_many_clashes(clashes: int, row_count: int) -> bool:
    return clashes >= max(_FEWEST_CLASHES, _CLASHING_SHARE * row_count)


def refuse_if_unfit(
    source: str, row_count: int, reading: Reading, ledger: Ledger, *, strict: bool
) -> None:
    """Refuse a source that keeps contradicting itself, or with `strict` one with any bad row."""
    rejected = ledger.rejected()
    if not rejected.size:
        return
    example = f"Line {rejected['line'][0]}: {rejected['reason'][0]}"
    if too_many_clashes(ledger.clashes, row_count):
        unused = f" Columns not used: {', '.join(reading.ignored)}." if reading.ignored else ""
        raise InputError(
            f"In {source}, {ledger.clashes:,} of {row_count:,} rows give other values for a time "
            "that an earlier row has, so nothing was loaded. Say what tells them apart, with "
            "--map series=COLUMN, model=COLUMN, issued_at=COLUMN, known_at=COLUMN or "
            f"case=COLUMN.{unused}"
        )
    if strict:
        raise InputError(
            f"{source} has {rejected.size:,} rows that would be rejected, so nothing was loaded "
            f"(--strict). {example}"
        )
