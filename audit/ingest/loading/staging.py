"""A source read to its end and set aside, then handed back in batches of whole series.

Reading first means that a file is refused before the store is touched, and that the writer's lock
is not held while a slow source answers. Large sources wait on disk, so memory stays bounded.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
import pyarrow.compute as pc

from ... import frames
from ...array_types import Ints, Vector
from ...store.spans import BATCH_ROWS
from ..parsed import CodesOf, Source
from .encoding import Encoder
from .result import Progress
from .spill import Spill

# So many rows are sorted together. On disk they lie in pieces, so that a batch reads only its own.
_RUN_ROWS, _PIECE_ROWS = 1_000_000, 16_384
# A series too long for one batch is cut between blocks of 2**22 seconds, about seven weeks.
_BLOCK_BITS = 22
_BLOCKS_PER_SERIES = 2 ** (frames.TIME_BITS - _BLOCK_BITS)


@dataclass(frozen=True)
class StagedBatch:
    """Encoded rows, sorted by series, band and stamp. The stamps are still as written."""

    forecasts: pd.DataFrame
    actuals: pd.DataFrame
    share_done: float  # of the source, after this batch


class _Piece(NamedTuple):
    """Rows that were set aside together, and the blocks that they lie in."""

    first_block: int
    last_block: int
    recall: Callable[[], pd.DataFrame]

    def within(self, first: int, last: int) -> pd.DataFrame:
        rows = self.recall()
        if first <= self.first_block and self.last_block <= last:
            return rows
        series, stamps = frames.arrays(rows, "series", "target_time").values()
        start, stop = (
            bisect_left(range(len(rows)), block, key=lambda at: int(_block(series[at], stamps[at])))
            for block in (first, last + 1)
        )
        return rows.iloc[start:stop].reset_index(drop=True)


class _StagedTable:
    """Forecasts or actuals, set aside in runs that are each sorted by series and stamp."""

    def __init__(self, spill: Spill) -> None:
        self.block_rows: list[pd.Series] = []  # of each run, how many rows each block has
        self._spill = spill
        self._waiting: list[pd.DataFrame] = []
        self._pieces: list[_Piece] = []

    def add(self, rows: pd.DataFrame) -> None:
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= _RUN_ROWS:
            self.end_run()

    def end_run(self) -> None:
        if not self._waiting:
            return
        rows, self._waiting = frames.concat(self._waiting), []
        rows = frames.sort_by(rows, ["series", "target_time"])
        blocks = _block(rows["series"], rows["target_time"])
        runs = pc.run_end_encode(blocks)
        counts = pc.pairwise_diff(runs.run_ends).fill_null(runs.run_ends[0])
        self.block_rows.append(pd.Series(counts.to_numpy(), runs.values.to_numpy(), "int64"))
        size = len(rows) if self._spill.has_room else _PIECE_ROWS
        for start in range(0, len(rows), size):
            piece = rows if size >= len(rows) else rows[start : start + size].reset_index(drop=True)
            first, last = blocks[[start, start + len(piece) - 1]].tolist()
            self._pieces.append(_Piece(first, last, self._spill.keep(piece)))

    def recall(self, first: int, last: int) -> pd.DataFrame:
        """The rows from the first block to the last."""
        pieces = (p for p in self._pieces if p.first_block <= last and first <= p.last_block)
        rows = frames.concat(piece.within(first, last) for piece in pieces)
        return frames.sort_by(rows, ["series", "band", "target_time"])


class StagedSource:
    def __init__(
        self, source: Source, spill: Spill, progress: Progress, codes_of: CodesOf | None = None
    ) -> None:
        self.name, self.reading, self.checksum = source.name, source.reading, source.checksum
        self.encoder = Encoder()
        self.rows = self.skipped = 0
        self.unreadable: list[pd.DataFrame] = []  # the rows that the parser rejected
        self.followers: list[pd.DataFrame] = []  # lines that went into another line's forecasts
        self._tables = _StagedTable(spill), _StagedTable(spill)  # forecasts and actuals
        self.reading.codes_of = codes_of
        for chunk in source.chunks:
            self.rows += chunk.rows
            self.skipped += chunk.skipped
            self.unreadable.append(chunk.rejected)
            if chunk.followers is not None and len(chunk.followers):
                self.followers.append(chunk.followers)
            for table, rows in zip(self._tables, (chunk.forecasts, chunk.actuals), strict=True):
                if len(rows):
                    table.add(self.encoder.encode(rows))
            progress(f"Reading {source.name}", source.progress())
        for table in self._tables:
            table.end_run()
        self.reading.codes_of = None  # the reading goes into the result, which is plain data

    def batches(self, *, whole_series: bool = False) -> Iterator[StagedBatch]:
        """A series that alone fills two batches is cut, unless `whole_series`."""
        runs = [run for table in self._tables for run in table.block_rows]
        for first, last, share_done in _plan(runs, whole_series=whole_series) if runs else ():
            forecasts, actuals = (table.recall(first, last) for table in self._tables)
            yield StagedBatch(forecasts, actuals, share_done)


def _plan(runs: list[pd.Series], *, whole_series: bool) -> Iterator[tuple[int, int, float]]:
    """Each batch's first and last block, and the share of all rows that is done after it."""
    rows = pd.concat(runs)
    if (total := int(rows.sum())) <= BATCH_ROWS:
        yield rows.index.min(), rows.index.max(), 1.0
        return
    rows = rows.groupby(level=0).sum()
    series, done = rows.index // _BLOCKS_PER_SERIES, rows.cumsum()
    is_cut = (rows.groupby(series).transform("sum") > 2 * BATCH_ROWS) & (not whole_series)
    before = (done - rows).where(is_cut | ~series.duplicated()).ffill()
    for _, blocks in done.groupby(before // BATCH_ROWS):
        yield blocks.index[0], blocks.index[-1], int(blocks.iloc[-1]) / total


def _block(series: Vector, stamps: Vector) -> Ints:
    """A number for a series and a stretch of time, which sorts as they do."""
    return frames.time_line(series, stamps) >> _BLOCK_BITS
