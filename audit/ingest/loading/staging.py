"""A source read to its end and set aside, then handed back in batches of whole series.

Reading first means that a file is refused before the store is touched, and that the writer's lock
is not held while a slow source answers. Large sources wait on disk, so memory stays bounded.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import frames, key_codes
from ...array_types import Ints
from ...store.spans import BATCH_ROWS
from ..parsed import CodesOf, Source
from .encoding import Encoder
from .result import Progress
from .spill import Spill

_PIECE_ROWS = 16_384
# A series too long for one batch is cut between blocks of 2**22 seconds, about seven weeks.
_BLOCK_BITS = 22
_BLOCKS_PER_SERIES = 2**32


@dataclass(frozen=True)
class StagedBatch:
    """Encoded rows, with their stamps still as written."""

    forecasts: pd.DataFrame
    actuals: pd.DataFrame
    share_done: float  # of the source, after this batch


class _Piece(NamedTuple):
    """Rows that were set aside together, and the blocks that they lie in."""

    first_block: int
    last_block: int
    recall: Callable[[], pd.DataFrame]


class StagedSource:
    def __init__(
        self, source: Source, spill: Spill, progress: Progress, codes_of: CodesOf | None = None
    ) -> None:
        self.name, self.reading, self.checksum = source.name, source.reading, source.checksum
        self.encoder = Encoder()
        self.rows = self.skipped = 0
        self.unreadable: list[pd.DataFrame] = []  # the rows that the parser rejected
        self.followers: list[pd.DataFrame] = []  # lines that went into another line's forecasts
        self._spill = spill
        self._forecasts: list[_Piece] = []
        self._actuals: list[_Piece] = []
        self._block_rows: Counter[int] = Counter()
        self.reading.codes_of = codes_of
        for chunk in source.chunks:
            self.rows += chunk.rows
            self.skipped += chunk.skipped
            self.unreadable.append(chunk.rejected)
            if chunk.followers is not None and len(chunk.followers):
                self.followers.append(chunk.followers)
            self._forecasts += self._set_aside(chunk.forecasts)
            self._actuals += self._set_aside(chunk.actuals)
            progress(f"Reading {source.name}", source.progress())
        self.reading.codes_of = None  # the reading goes into the result, which is plain data

    def batches(self, *, whole_series: bool = False) -> Iterator[StagedBatch]:
        """A series that alone fills two batches is cut, unless `whole_series`."""
        if not self._block_rows:
            return
        blocks, rows = np.array(sorted(self._block_rows.items())).T
        series = blocks // _BLOCKS_PER_SERIES
        is_cut = (np.bincount(series, rows)[series] > 2 * BATCH_ROWS) & (not whole_series)
        starts_series = np.diff(series, prepend=-1) > 0
        may_start_batch = np.flatnonzero(starts_series | is_cut)
        weights = np.add.reduceat(rows, may_start_batch)
        edges = np.append(may_start_batch, len(blocks))
        for batch in frames.batch_slices(weights, BATCH_ROWS):
            start, stop = edges[batch.start], edges[batch.stop]
            first, last = int(blocks[start]), int(blocks[stop - 1])
            yield StagedBatch(
                frames.concat(_recall(self._forecasts, first, last)),
                frames.concat(_recall(self._actuals, first, last)),
                float(rows[:stop].sum() / rows.sum()),
            )

    def _set_aside(self, rows: pd.DataFrame) -> Iterator[_Piece]:
        if rows.empty:
            return
        rows = self.encoder.encode(rows)
        blocks = _blocks(rows)
        if (blocks[1:] < blocks[:-1]).any():
            order = key_codes.stable_order(np.divmod(blocks, _BLOCKS_PER_SERIES))
            rows, blocks = rows.take(order), blocks[order]
        starts = np.flatnonzero(np.append(True, blocks[1:] != blocks[:-1]))
        distinct, counts = blocks[starts], np.diff(starts, append=len(blocks))
        self._block_rows.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        for start in range(0, len(rows), _PIECE_ROWS):
            piece = rows.iloc[start : start + _PIECE_ROWS].reset_index(drop=True)
            first, last = blocks[start], blocks[start + len(piece) - 1]
            yield _Piece(int(first), int(last), self._spill.keep(piece))


def _blocks(rows: pd.DataFrame) -> Ints:
    """A number for each row's series and stretch of time, in that order."""
    stretch = (rows["target_time"].to_numpy() >> _BLOCK_BITS) + _BLOCKS_PER_SERIES // 2
    return np.asarray(rows["series"].to_numpy(np.int64) * _BLOCKS_PER_SERIES + stretch)


def _recall(pieces: list[_Piece], first: int, last: int) -> Iterator[pd.DataFrame]:
    """The pieces' rows from the first block to the last."""
    for piece in pieces:
        if first <= piece.first_block and piece.last_block <= last:
            yield piece.recall()
        elif piece.first_block <= last and first <= piece.last_block:
            rows = piece.recall()
            blocks = _blocks(rows)
            yield frames.keep(rows, (first <= blocks) & (blocks <= last))
