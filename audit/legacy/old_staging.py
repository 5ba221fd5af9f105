"""A source read to its end and set aside, then handed back in batches of whole series.

Reading first means that a file is refused before the store is touched, and that the writer's lock
is not held while a slow source answers. Large sources wait on disk, so memory stays bounded.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..arrays import Ints, Runs, batches, combine, number, order_by, run_starts
from ..columns import Columns
from ..ingest.parsed import Chunk, Reading, Source
from ..store.spans import BATCH_ROWS
from ..times import DAY
from .old_encoding import Names
from .old_spill import Scratch

STAMPS = ("series", "target_time", "target_time_offset")
_PIECE_ROWS = 16_384
# A series too long for one batch is cut at multiples of 2**22 seconds, about seven weeks.
_BLOCK_BITS = 22


@dataclass(frozen=True)
class Batch:
    forecasts: Columns
    actuals: Columns
    # Of a series that goes on in later batches: enough of those stamps to tell its zone by.
    later_stamps: Columns = field(default_factory=Columns)


class Staged:
    def __init__(
        self, source: Source, scratch: Scratch, progress: Callable[[str, float | None], None]
    ) -> None:
        self.name = source.name
        self.reading: Reading = source.reading
        self.names = Names()
        self.rows = self.skipped = 0
        self.rejected: list[pd.DataFrame] = []
        self._scratch = scratch
        self._pieces: list[
            tuple[str, int, int, Callable[[], Columns]]
        ] = []  # with their keys' range
        self._sizes: Counter[int] = Counter()
        for chunk in source.chunks:
            self._add(chunk)
            progress(f"Reading {source.name}", source.progress())
        self.checksum = source.checksum

    def batches(self, *, whole_series: bool = False) -> Iterator[tuple[Batch, float]]:
        """Each batch, with the share of the source that is done after it."""
        keys = sorted(self._sizes)
        sizes = np.array([self._sizes[key] for key in keys], np.int64)
        # A series is cut only if it alone fills two batches.
        series = np.array(keys, np.int64) >> 32
        starts = run_starts(series)
        cut = (np.bincount(series, sizes)[series] > 2 * BATCH_ROWS) & (not whole_series)
        units = np.flatnonzero(starts | cut)
        # Its parts are large, since the first one settles its period and horizons.
        weights = np.where(cut, sizes // 2, sizes)
        edges = [*units.tolist(), len(keys)]
        for part in batches(np.add.reduceat(weights, units) if keys else sizes, BATCH_ROWS):
            first, last = edges[part.start], edges[part.stop] - 1
            forecasts = self._gather("forecasts", keys[first], keys[last])
            actuals = self._gather("actuals", keys[first], keys[last])
            begins_here = cut[last] and starts[first : last + 1].any()
            later = self._stamps_after(keys[last]) if begins_here else Columns()
            yield Batch(forecasts, actuals, later), float(sizes[: last + 1].sum() / sizes.sum())

    def _stamps_after(self, key: int) -> Columns:
        """One for each day and offset, in the rest of the key's series."""
        parts = []
        for _, low, high, recall in self._pieces:
            if high > key and low >> 32 <= key >> 32:
                rows = recall().only(*STAMPS)
                rows = rows.take(rows["series"] == key >> 32)
                kinds = combine([rows["target_time"] // DAY, rows["target_time_offset"]])
                parts.append(rows.take(number(kinds)[1]))
        return Columns.concat(parts)

    def _add(self, chunk: Chunk) -> None:
        self.rows += chunk.rows
        self.skipped += chunk.skipped
        if not chunk.rejected.empty:
            self.rejected.append(chunk.rejected)
        for table in ("forecasts", "actuals"):
            rows = self.names.encode(getattr(chunk, table))
            if not rows.size:
                continue
            key = _key(rows)
            order = order_by([key])
            rows, key = rows.take(order), key[order]
            starts, counts = Runs.of(run_starts(key))
            self._sizes.update(dict(zip(key[starts].tolist(), counts.tolist(), strict=True)))
            for start in range(0, rows.size, _PIECE_ROWS):
                piece = slice(start, start + _PIECE_ROWS)
                kept = self._scratch.keep(rows.take(piece))
                self._pieces.append((table, int(key[piece][0]), int(key[piece][-1]), kept))

    def _gather(self, table: str, first: int, last: int) -> Columns:
        parts = [Columns()]
        for piece_table, low, high, recall in self._pieces:
            if piece_table == table and low <= last and high >= first:
                rows = recall()
                if low < first or high > last:
                    key = _key(rows)
                    rows = rows.take((key >= first) & (key <= last))
                parts.append(rows)
        return Columns.concat(parts)


def _key(rows: Columns) -> Ints:
    key = rows["target_time"] >> _BLOCK_BITS
    key += 2**31
    key += rows["series"] << 32
    return key
