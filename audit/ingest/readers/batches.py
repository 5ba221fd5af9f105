"""The one shape that every format is brought to: a header, and Arrow columns with line numbers."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_bool, is_list_like, is_number

from ...array_types import Array, Bools
from ...errors import InputError

Column = Any  # an Arrow array, chunked or not

MAX_COLUMNS = 5000
BATCH_ROWS = 250_000
BATCH_CELLS = 3_000_000
_TOTAL_OR_COMMENT = re.compile(r"(grand |sub)?(totals?|sum|average|mean)\b|#", re.I)


class BadLine(NamedTuple):
    """An input row that is rejected, as it was read."""

    line: int
    reason: str
    text: str


@dataclass(frozen=True)
class RawBatch:
    """Some rows, with a column for each cell of the header, and each row's line in the source."""

    columns: Sequence[Column]
    lines: pd.Index
    broken: Sequence[BadLine] = ()  # lines that could not be split into the header's columns

    def filter(self, mask: Bools) -> "RawBatch":
        chosen = pa.array(mask)
        return RawBatch([c.filter(chosen) for c in self.columns], self.lines[mask], self.broken)

    def take(self, rows: list[int]) -> "RawBatch":
        return RawBatch([cells.take(rows) for cells in self.columns], self.lines[rows], self.broken)


@dataclass(frozen=True)
class RawTable:
    """A table that can be read more than once, since some questions need a look at all of it."""

    header: Sequence[str]
    batches: Callable[[], Iterator[RawBatch]]
    separator: str = ","
    notes: Sequence[str] = ()  # for the summary of the load


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Export only the log's columns, with one row per target time."
        )


def batch_rows(columns: int) -> int:
    """How many rows make a batch of a table this wide."""
    return min(BATCH_ROWS, BATCH_CELLS // max(columns, 1))


def is_filler(cells: Sequence[str]) -> bool:
    """Whether a row that holds no target time is a total, a comment or a ruled line."""
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    return bool(_TOTAL_OR_COMMENT.match(first)) or not re.search(r"\w", "".join(cells))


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


def is_text(cells: Column) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def distinct(cells: Column) -> tuple[Array, Column]:
    """Each row's code, and the values that the codes stand for. A blank is a value too."""
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        cells = from_values(cells.to_pylist())
    if not pa.types.is_dictionary(cells.type):
        cells = pc.dictionary_encode(cells)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    codes, values = cells.indices, cells.dictionary
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    return codes.to_numpy(), values


def matches(cells: Column, pattern: str) -> Bools:
    """Which cells hold the pattern, in any letter case."""
    matching = pc.match_substring_regex(cells, pattern, ignore_case=True).fill_null(False)
    holds: Bools = matching.to_numpy(zero_copy_only=False)
    return holds


def cell_text(value: Any) -> str:
    """One spelling for a value, whichever format held it: 1 and 1.0 are both "1"."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip().replace("\xa0", " "))
    if isinstance(value, dict):
        named = {cell_text(key): item for key, item in value.items()}
        return json.dumps(named, default=_json_value, ensure_ascii=False)
    if is_list_like(value):
        return json.dumps(list(value), default=_json_value, ensure_ascii=False)
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return str(value)


def _json_value(value: Any) -> Any:
    """numpy's numbers and truths become Python's."""
    is_scalar = is_number(value) or is_bool(value)
    return value.item() if is_scalar and hasattr(value, "item") else str(value)


def cell_texts(cells: Column) -> list[str]:
    """`cell_text` of each cell. A time at midnight is spelled as its date."""
    if pa.types.is_dictionary(cells.type):
        codes, values = distinct(cells)
        texts = cell_texts(values)
        return [texts[code] for code in codes.tolist()]
    if pa.types.is_duration(cells.type):
        return [cell_text(span).removesuffix(" 00:00:00") for span in cells.to_pandas()]
    if pa.types.is_temporal(cells.type):
        # Python's own types hold neither nanoseconds nor the years that Arrow allows.
        cells = pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+\b", "")
        cells = pc.replace_substring_regex(cells, " 00:00:00$", "")
    elif pa.types.is_float32(cells.type):
        cells = cells.cast(pa.string())
    return [cell_text(value) for value in cells.to_pylist()]
