"""A source read to its end and set aside, then handed back in batches of whole series.

Reading first means that a file is refused before the store is touched, and that the writer's lock
is not held while a slow source answers. Large sources wait on disk, so memory stays bounded.
"""

import os
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import (
    Array,
    Ints,
    Runs,
    batches,
    combine,
    compact,
    constant,
    is_constant,
    number,
    order_by,
    pick,
    run_starts,
)
from ..columns import Columns
from ..errors import UnreachableError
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
        given: dict[Hashable, Any] = {name: column.values for name, column in frame.items()}
        rows["series"] = _codes(given.pop("series"), self.series, "")
        if "groups" in given:
            rows["group"] = _codes(given.pop("groups"), self.groups, "{}")
        if "level" in given:
            parts = [given.pop(name) for name in Band._fields]
            band, firsts = number(combine([*map(_factors, parts)]))
            spelled = zip(*(_objects(part[firsts]) for part in parts), strict=True)
            rows["band"] = pick(self.bands.codes([Band(*one) for one in spelled]), band)
        for name, column in given.items():
            rows[str(name)] = compact(column) if column.dtype.kind in "fi" else _objects(column)
        return rows


def _objects(values: Any) -> Array:
    return np.where(pd.isna(values), None, np.asarray(values, object))  # type: ignore[call-overload, no-any-return]


def _codes(column: Any, vocabulary: Vocabulary, blank: Hashable) -> Ints:
    text = column if isinstance(column, pd.Categorical) else pd.Categorical(column)
    return pick(vocabulary.codes([*text.categories.tolist(), blank]), compact(text.codes))


def _factors(column: Any) -> Array:
    if isinstance(column, pd.Categorical):
        return compact(column.codes)
    values = compact(column)
    return constant(0, len(values)) if is_constant(values) else pd.factorize(values)[0]


@dataclass(frozen=True)
class Batch:
    forecasts: Columns
    actuals: Columns


class Scratch:
    """Keeps rows in memory up to a limit, and the rest in a temporary file."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self._held = 0

    def keep(self, rows: Columns) -> Callable[[], Columns]:
        if self._file is None or self._held < _IN_MEMORY_BYTES:
            self._held += sum(column.nbytes for column in rows.values())
            return lambda: rows
        try:
            offset = self._file.seek(0, os.SEEK_END)
            pickle.dump(rows, self._file, protocol=5)
        except OSError as error:
            raise UnreachableError(
                f"The temporary folder cannot hold this source: {error.strerror}. Nothing was "
                "loaded. Make room there, or name another folder in TMPDIR."
            ) from None
        return partial(_recall, self._file, offset)


def _recall(file: IO[bytes], offset: int) -> Columns:
    file.seek(offset)
    rows: Columns = pickle.load(file)  # written by `Scratch.keep` alone
    return rows


@contextmanager
def scratch_file() -> Iterator[Scratch]:
    with tempfile.TemporaryFile(buffering=0) as file:
        yield Scratch(file)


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
        # A series is cut only if it alone fills a batch.
        series = np.array(keys, np.int64) >> 32
        starts = run_starts(series)
        totals = np.bincount(series, sizes)[series]
        units = np.flatnonzero(starts | ((totals > BATCH_ROWS) & (not whole_series)))
        edges = [*units.tolist(), len(keys)]
        for part in batches(np.add.reduceat(sizes, units) if keys else sizes, BATCH_ROWS):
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
