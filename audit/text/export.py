"""Tables as JSON and CSV, the same from every interface."""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from ..deferred import pa, pc, pd
from .listings import Listing

# What a spreadsheet would run as a formula. Plain numbers, such as the horizon -1, are safe.
_FORMULA = re.compile(r"^(?![+-]?\d+(?:\.\d+)?$)(?=[=+\-@\t\r])")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_SLICE_ROWS = 10_000
_to_json = json.JSONEncoder(allow_nan=False).encode

# A table, or one too long to hold as its pieces in order, which have the same columns.
Table: TypeAlias = "pd.DataFrame | Iterable[pd.DataFrame]"


def records(table: pd.DataFrame | Listing[Any]) -> list[dict[str, Any]]:
    """Flat objects for strict JSON: null for what is missing or not finite, and no rounding."""
    columns = json_columns(table)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def json_columns(table: pd.DataFrame | Listing[Any]) -> dict[str, list[Any]]:
    if isinstance(table, Listing):
        return {name: list(map(_json_value, cells)) for name, cells in table.columns().items()}
    return {str(name): json_values(table[name]) for name in table.columns}


def json_values(column: pd.Series[Any]) -> list[Any]:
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
    if value is None or isinstance(value, int | str):
        return value
    if value is pd.NA or value is pd.NaT:
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def _iso_times(stamps: pd.Series[Any]) -> pd.Series[Any]:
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


def distinct(column: pd.Series[Any]) -> tuple[Any, pd.Series[Any]]:
    """Each row's code, and the values by code. Values repeat, so each is made text only once."""
    if column.dtype == object:  # whose values may be unhashable, or equal across types
        return pa.arange(0, len(column)), column
    if column.dtype.kind == "f":  # by their bits, since -0.0 equals 0.0
        codes, bits = pd.factorize(column.to_numpy("float64").view("int64"))
        return codes, pd.Series(bits.view("float64"))
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes, pd.Series(values)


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
        yield (", " if index else "[") + ("" if part.empty else _json_objects(part))
    yield "]\n"


def _json_objects(table: pd.DataFrame) -> str:
    """What `json.dumps` writes between the brackets for `records`, in half its time."""
    members = []
    for name, column in table.items():
        codes, values = distinct(column)
        if column.dtype.kind in "biuf":
            texts = _to_json(json_values(values))[1:-1].split(", ")
        else:
            texts = ["null" if value is None else _to_json(value) for value in json_values(values)]
        members.append(pc.binary_join_element_wise(_to_json(str(name)), texts, ": ").take(codes))
    return "{" + "}, {".join(pc.binary_join_element_wise(*members, ", ").to_pylist()) + "}"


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
    columns, texts = [], [*names]
    for _, column in table.items():
        if column.dtype.kind in "iu" or column.dtype in ("bool", "float32", "float64"):
            columns.append(pa.array(column))
        else:
            codes, values = distinct(column)
            cells = _csv_cells(values)
            texts += filter(None, cells)
            columns.append(pa.array(cells, pa.string()).take(codes))
    style = "needed" if _NEEDS_QUOTES.search("".join(texts)) else "none"
    options = csv.WriteOptions(include_header=header, quoting_style=style, quoting_header=style)
    options.batch_size = _SLICE_ROWS  # Arrow's own 1,024 take a quarter longer
    content = io.BytesIO()
    csv.write_csv(pa.table(columns, names), content, options)
    return content.getvalue().decode()


def _csv_cells(values: pd.Series[Any]) -> list[str | None]:
    if values.dtype.kind == "M":
        return json_values(values)
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return [None if blank else _csv_text(value) for value, blank in pairs]


def _csv_text(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return str(value.isoformat() if hasattr(value, "isoformat") else value)
