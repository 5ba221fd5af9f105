"""A source read to its end and set aside, then handed back in batches of whole series.

Reading first means that a file is refused before the store is touched, and that the writer's lock
is not held while a slow source answers. Large sources wait on disk, so memory stays bounded.
"""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, Ints, batches, combine, number, order_by, run_starts
from ..columns import Columns
from ..store.spans import BATCH_ROWS
from .parsed import Chunk, Reading, Source

_PIECE_ROWS = 16_384
_IN_MEMORY_BYTES = 128 * 2**20
# A series too long for one batch is cut at multiples of 2**22 seconds, about seven weeks.
_BLOCK_BITS = 22


class Band(NamedTuple):
    """A track as a source spells it, less its series."""

    model: str
    horizon: str
    kind: str
    level: float
    lower_quantile: float | None
    upper_quantile: float | None


class Vocabulary(dict[Any, int]):
    """Numbers distinct values in the order met."""

    def codes(self, values: list[Any]) -> Ints:
        return np.array([self.setdefault(value, len(self)) for value in values], np.int64)


@dataclass
class Names:
    """What the codes in staged rows stand for."""

    series: Vocabulary = field(default_factory=Vocabulary)
    bands: Vocabulary = field(default_factory=Vocabulary)
    groups: Vocabulary = field(default_factory=lambda: Vocabulary({"{}": 0}))

    def encode(self, frame: pd.DataFrame) -> Columns:
        rows = Columns()
        if frame.empty:
            return rows
        for name in frame.columns.difference([*Band._fields, "series", "groups"], sort=False):
            numeric = pd.api.types.is_numeric_dtype(frame[name])
            rows[name] = frame[name].to_numpy() if numeric else _objects(frame[name])
        rows["series"] = _codes(frame["series"], self.series, "")
        if "groups" in frame:
            rows["group"] = _codes(frame["groups"], self.groups, "{}")
        if "level" in frame:
            band, firsts = number(combine([_factors(frame[name]) for name in Band._fields]))
            spelled = _objects(frame[list(Band._fields)].iloc[firsts])
            rows["band"] = self.bands.codes([Band(*one) for one in spelled.tolist()])[band]
        return rows


def _objects(values: Any) -> Array:
    return np.asarray(values.to_numpy(object, na_value=None))


def _codes(column: "pd.Series[Any]", vocabulary: Vocabulary, blank: Hashable) -> Ints:
    text = column.astype("category").cat
    return np.asarray(vocabulary.codes([*text.categories, blank])[text.codes.to_numpy()])


def _factors(column: "pd.Series[Any]") -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy()
    values = column.to_numpy()
    alike = (values == values[0]).all()
    return np.zeros(len(values), np.int8) if alike else pd.factorize(values)[0]


@dataclass(frozen=True)
class Batch:
    forecasts: Columns
    actuals: Columns


def scratch_file() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)


class Staged:
    def __init__(
        self, source: Source, scratch: IO[bytes], progress: Callable[[str, float | None], None]
    ) -> None:
        self.name = source.name
        self.reading: Reading = source.reading
        self.names = Names()
        self.rows = self.skipped = 0
        self.rejected: list[pd.DataFrame] = []
        self._scratch = scratch
        self._pieces: list[tuple[str, int, int, int]] = []  # table, first key, last key, offset
        self._sizes: Counter[int] = Counter()
        for chunk in source.chunks:
            self._add(chunk)
            progress(f"Reading {source.name}", source.progress())
        self.checksum = source.checksum()

    def batches(self) -> Iterator[tuple[Batch, float]]:
        """Each batch, with the share of the source that is done after it."""
        keys = sorted(self._sizes)
        sizes = np.array([self._sizes[key] for key in keys], np.int64)
        # A series is cut only if it alone fills a batch.
        series = np.array(keys, np.int64) >> 32
        starts = run_starts(series)
        totals = np.bincount(series, sizes)[series]
        units = np.flatnonzero(starts | (totals > 2 * BATCH_ROWS))
        edges = [*units.tolist(), len(keys)]
        for part in batches(np.add.reduceat(sizes, units) if keys else sizes, 2 * BATCH_ROWS):
            first, last = edges[part.start], edges[part.stop] - 1
            tables = (self._gather(t, keys[first], keys[last]) for t in ("forecasts", "actuals"))
            yield Batch(*tables), float(sizes[: last + 1].sum() / sizes.sum())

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
            starts = np.flatnonzero(run_starts(key))
            counts = np.diff(starts, append=len(key))
            self._sizes.update(dict(zip(key[starts].tolist(), counts.tolist(), strict=True)))
            for start in range(0, rows.size, _PIECE_ROWS):
                piece = slice(start, start + _PIECE_ROWS)
                offset = self._scratch.seek(0, 2)
                self._pieces.append((table, int(key[piece][0]), int(key[piece][-1]), offset))
                pickle.dump(rows.take(piece), self._scratch, protocol=5)

    def _gather(self, table: str, first: int, last: int) -> Columns:
        parts = [Columns()]
        for piece_table, low, high, offset in self._pieces:
            if piece_table == table and low <= last and high >= first:
                self._scratch.seek(offset)
                rows: Columns = pickle.load(self._scratch)  # our own scratch file
                if low < first or high > last:
                    key = _key(rows)
                    rows = rows.take((key >= first) & (key <= last))
                parts.append(rows)
        return Columns.concat(parts)


def _key(rows: Columns) -> Ints:
    return np.asarray((rows["series"] << 32) + (rows["target_time"] >> _BLOCK_BITS) + 2**31)
