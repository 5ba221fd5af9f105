"""The one shape that every format is brought to: a header, and Arrow columns with line numbers."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Array, Bools, Ints, Runs
from ...errors import InputError

Column = Any  # an Arrow array, chunked or not

MAX_COLUMNS = 5000
BATCH_ROWS = 250_000
BATCH_CELLS = 3_000_000
# This many rows show whether a column comes in runs, whose ends are quicker to find than to hash.
_PROBE = 4096


class Rejection(NamedTuple):
    line: int
    reason: str
    text: str


@dataclass(frozen=True)
class Batch:
    columns: Sequence[Column]
    lines: Ints
    broken: Sequence[Rejection] = ()  # lines that could not be split into the header's columns

    def take(self, rows: Ints) -> "Batch":
        return Batch([cells.take(rows) for cells in self.columns], self.lines[rows], self.broken)


@dataclass(frozen=True)
class Grid:
    """A table that can be read more than once, since some questions need a look at all of it."""

    header: Sequence[str]
    batches: Callable[[], Iterator[Batch]]
    separator: str = ","
    notes: Sequence[str] = field(default_factory=tuple)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Export only the log's columns, with one row per target time."
        )


def batch_rows(columns: int) -> int:
    return min(BATCH_ROWS, BATCH_CELLS // max(columns, 1))


def in_batches(whole: Batch) -> Iterator[Batch]:
    step = batch_rows(len(whole.columns))
    for at in range(0, len(whole.lines), step):
        yield Batch([cells[at : at + step] for cells in whole.columns], whole.lines[at : at + step])


def from_values(values: Sequence[Any]) -> Column:
    """Python values as a column. All but plain numbers go through text, which loses nothing."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types <= {str}:
            return pa.array(values, pa.string())
        if types <= {int, float}:
            return pa.array(values)
    except (pa.ArrowInvalid, OverflowError, UnicodeError):
        pass
    return pa.array([cell_text(value).encode(errors="replace") for value in values], pa.string())


def from_series(series: "pd.Series[Any]") -> Column:
    """A frame's column, without a copy where it is already typed."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex):  # from pd.cut
        series = series.cat.rename_categories(str)
    if series.dtype.kind in "fiu" and isinstance(series.dtype, np.dtype):
        return pa.array(series.to_numpy())
    if series.dtype.kind == "M" and isinstance(series.dtype, np.dtype):
        ticks = series.to_numpy().view(np.int64)
        if ticks.min(initial=0) > np.iinfo(np.int64).min:  # no NaT, which Arrow is slow to rule out
            return pa.array(ticks).view(pa.from_numpy_dtype(series.dtype))
    if series.dtype != object and not isinstance(series.dtype, pd.IntervalDtype):
        try:
            return pa.array(series)
        except (pa.ArrowException, TypeError):
            pass  # categories of mixed types, sparse or complex values
    return from_values(series.tolist())


def constant(text: str, rows: int) -> Column:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), pa.array([text]))


def is_text(cells: Column) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def distinct(cells: Column) -> tuple[Array, Column]:
    """Each row's code, and the values that the codes stand for. A blank is a value too."""
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        cells = from_values(cells.to_pylist())
    if not pa.types.is_dictionary(cells.type):
        if len(cells) > _PROBE and 8 * len(runs_of([cells[:_PROBE]]).heads) < _PROBE:
            runs = runs_of([cells])
            codes, values = _encoded(pc.dictionary_encode(cells.take(runs.heads)))
            return runs.spread(codes), values
        cells = pc.dictionary_encode(cells)
    return _encoded(cells)


def runs_of(columns: Sequence[Column]) -> Runs:
    """Runs of equal rows. A run may be cut short, as it is at each blank."""
    size = len(columns[0])
    heads = [np.zeros(min(1, size), np.int64)]
    for cells in columns:
        if pa.types.is_dictionary(cells.type):
            cells = pa.array(distinct(cells)[0])
        if not (is_text(cells) or pa.types.is_integer(cells.type) or cells.type == pa.float64()):
            return Runs.at(np.arange(size), size)
        differ = pc.not_equal(cells[1:], cells[:-1])
        differ = differ.fill_null(True) if differ.null_count else differ
        heads.append(np.asarray(pc.indices_nonzero(differ), np.int64) + 1)
    joined = np.concatenate(heads)
    return Runs.at(joined if len(columns) == 1 else np.unique(joined), size)


def _encoded(cells: Column) -> tuple[Array, Column]:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    codes, values = cells.indices, cells.dictionary
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    return codes.to_numpy(), values


def matches(cells: Column, pattern: str) -> Bools:
    found = pc.match_substring_regex(cells, pattern, ignore_case=True)
    return np.asarray(found.fill_null(False))


def cell_text(value: Any) -> str:
    """One spelling for a value, whichever format held it: 1 and 1.0 are both "1"."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip().replace("\xa0", " "))
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return json.dumps(list(value), default=_plain, ensure_ascii=False)
    if isinstance(value, dict):
        named = {cell_text(key): item for key, item in value.items()}
        return json.dumps(named, default=_plain, ensure_ascii=False)
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return str(value)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def cell_texts(cells: Column) -> list[str]:
    if pa.types.is_dictionary(cells.type):
        codes, values = distinct(cells)
        texts = cell_texts(values)
        return [texts[code] for code in codes.tolist()]
    if pa.types.is_temporal(cells.type):
        # Python's own types hold neither nanoseconds nor the years that Arrow allows.
        return [text.removesuffix(" 00:00:00") for text in map(cell_text, _temporal_texts(cells))]
    if pa.types.is_float32(cells.type):
        cells = cells.cast(pa.string())
    return [cell_text(value) for value in cells.to_pylist()]


def _temporal_texts(cells: Column) -> list[Any]:
    if pa.types.is_duration(cells.type):
        return list(cells.to_pandas())
    return list(pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+\b", "").to_pylist())
