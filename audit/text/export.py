"""Tables as JSON and CSV, the same from every interface."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

# What a spreadsheet would run as a formula. Plain numbers, such as the horizon -1, are safe.
_FORMULA = re.compile(r"^(?![+-]?\d+(?:\.\d+)?$)(?=[=+\-@\t\r])")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_SLICE_ROWS = 10_000

# A table, or one too long to hold as its pieces in order, which have the same columns.
Table = pd.DataFrame | Iterable[pd.DataFrame]


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Flat objects for strict JSON: null for what is missing or not finite, and no rounding."""
    columns = [json_values(table[name]) for name in table.columns]
    names = [str(name) for name in table.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def json_values(column: "pd.Series[Any]") -> list[Any]:
    """A column as `records` gives it. Times are ISO 8601 text, each in its own zone."""
    if column.dtype == object:
        return [_json_value(value) for value in column.tolist()]
    if column.dtype.kind == "M":
        column = _iso_times(column)
    blank = column.isna()
    if column.dtype.kind == "f":
        blank |= column.abs() == math.inf
    return column.astype(object).mask(blank, None).tolist() if blank.any() else column.tolist()


def _json_value(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is pd.NA or value is pd.NaT:
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def _iso_times(stamps: "pd.Series[Any]") -> "pd.Series[Any]":
    """`isoformat` of each. Calling it per row would take most of the time of `covaudit rows`."""
    wall = stamps.dt.tz_localize(None)
    if (wall.dt.floor("s") < wall).any():
        return stamps.map(_json_value).astype("str")
    spaced = pa.array(wall.dt.as_unit("s")).cast(pa.string())
    texts: pd.Series[Any] = pd.Series(spaced, stamps.index, "str").str.replace(" ", "T")
    if stamps.dt.tz is None:
        return texts
    offsets = wall - stamps.dt.tz_convert(None)
    examples = stamps.groupby(offsets.to_numpy()).first().items()
    suffixes = {offset: at.isoformat()[len("2024-01-31T17:00:00") :] for offset, at in examples}
    with_offsets: pd.Series[Any] = texts + offsets.map(suffixes).astype("str")
    return with_offsets


def slices(table: Table) -> Iterator[pd.DataFrame]:
    """Pieces short enough to hold as text. A table without rows is one empty slice."""
    piece, has_rows = pd.DataFrame(), False
    for piece in [table] if isinstance(table, pd.DataFrame) else table:
        for start in range(0, len(piece), _SLICE_ROWS):
            has_rows = True
            yield piece.iloc[start : start + _SLICE_ROWS]
    if not has_rows:
        yield piece


def json_pieces(table: Table) -> Iterator[str]:
    """The table's `records` as one JSON array, a slice at a time."""
    for index, part in enumerate(slices(table)):
        yield (", " if index else "[") + json.dumps(records(part), allow_nan=False)[1:-1]
    yield "]\n"


def csv_pieces(table: Table, *, header: bool = True) -> Iterator[str]:
    """The table as CSV, a slice at a time."""
    for index, part in enumerate(slices(table)):
        yield to_csv(part, header=header and not index)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet shows and does not run."""
    return _FORMULA.sub("'", text)


def to_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """Text is quoted only in a table where some of it needs that."""
    from pyarrow import csv

    names = [spreadsheet_text(str(name)) for name in table.columns]
    columns = [_csv_column(table[name]) for name in table.columns]
    texts = [*names, *(column.str.cat() for column in columns if column.dtype == "str")]
    style = "needed" if any(map(_NEEDS_QUOTES.search, texts)) else "none"
    options = csv.WriteOptions(include_header=header, quoting_style=style, quoting_header=style)
    content = io.BytesIO()
    csv.write_csv(pa.table([pa.array(column) for column in columns], names), content, options)
    return content.getvalue().decode()


def _csv_column(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Numbers as they are, and anything else as text."""
    if column.dtype.kind in "iu" or column.dtype in ("bool", "float32", "float64"):
        return column
    if column.dtype.kind == "M":
        return _iso_times(column)
    if isinstance(column.dtype, pd.StringDtype):
        column = column.astype("category")  # so that each name is escaped once
    else:
        column = column.astype(object)
    return column.map(_csv_text, na_action="ignore").astype("str")


def _csv_text(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return str(value.isoformat() if hasattr(value, "isoformat") else value)
