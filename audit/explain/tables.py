"""Tables as JSON and CSV, the same from every interface."""

import io
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

# What a spreadsheet would run as a formula. Plain numbers, such as the horizon -1, are safe.
_FORMULA = re.compile(r"^(?![+-]?\d+(?:\.\d+)?$)(?=[=+\-@\t\r])")
_SPECIAL = re.compile(r'[",\r\n]')
_SLICE_ROWS = 50_000


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Flat objects for strict JSON: null for what is missing or not finite, and no rounding."""
    columns = [plain_values(table[name]) for name in table.columns]
    names = [str(name) for name in table.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def plain_values(column: "pd.Series[Any]") -> list[Any]:
    values = column.tolist()
    if not _is_numeric(column):
        return [value if type(value) is str else _plain(value) for value in values]
    for row in np.flatnonzero(~np.isfinite(column.to_numpy())).tolist():
        values[row] = None
    return values


def _is_numeric(column: "pd.Series[Any]") -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is pd.NA or value is pd.NaT:
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def to_json(table: pd.DataFrame) -> str:
    return json.dumps(records(table), allow_nan=False)


def json_pieces(table: pd.DataFrame) -> Iterator[str]:
    """`to_json` a slice at a time, so that a long table is never held as text."""
    yield "["
    for start in range(0, len(table), _SLICE_ROWS):
        yield ", " * bool(start) + to_json(table.iloc[start : start + _SLICE_ROWS])[1:-1]
    yield "]\n"


def csv_pieces(table: pd.DataFrame) -> Iterator[str]:
    for start in range(0, max(1, len(table)), _SLICE_ROWS):
        yield to_csv(table.iloc[start : start + _SLICE_ROWS], header=not start)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet shows and does not run."""
    return _FORMULA.sub("'", text)


def to_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """Text is quoted only in a table where some of it needs that."""
    import pyarrow as pa
    from pyarrow import csv

    names = [spreadsheet_text(str(name)) for name in table.columns]
    columns, special = [], any(map(_SPECIAL.search, names))
    for name in table.columns:
        if _is_numeric(table[name]):
            columns.append(pa.array(table[name]))
            continue
        codes, distinct = pd.factorize(table[name])
        texts = [_cell_text(value) for value in distinct.tolist()]
        special = special or any(map(_SPECIAL.search, texts))
        columns.append(pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0)))
    style, content = "needed" if special else "none", io.BytesIO()
    options = csv.WriteOptions(include_header=header, quoting_style=style, quoting_header=style)
    csv.write_csv(pa.table(columns, names), content, options)
    return content.getvalue().decode()


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return str(value.isoformat() if hasattr(value, "isoformat") else value)
