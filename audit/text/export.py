"""Tables as JSON and CSV, the same from every interface."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints, number

# What a spreadsheet would run as a formula. Plain numbers, such as the horizon -1, are safe.
_FORMULA = re.compile(r"^(?![+-]?\d+(?:\.\d+)?$)(?=[=+\-@\t\r])")
_SPECIAL = re.compile(r'[",\r\n]')
_SLICE_ROWS = 10_000

# A table, or one too long to hold as its pieces in order, which have the same columns.
Table = pd.DataFrame | Iterable[pd.DataFrame]


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Flat objects for strict JSON: null for what is missing or not finite, and no rounding."""
    columns = [plain_values(table[name]) for name in table.columns]
    names = [str(name) for name in table.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def plain_values(column: "pd.Series[Any]") -> list[Any]:
    if column.dtype.kind == "M":
        return _iso_times(column)
    values = column.tolist()
    if not _is_numeric(column):
        return [value if type(value) is str else _plain(value) for value in values]
    for row in np.flatnonzero(~np.isfinite(column.to_numpy())).tolist():
        values[row] = None
    return values


def _iso_times(stamps: "pd.Series[Any]") -> list[str | None]:
    """What `isoformat` gives for each, ten times faster."""
    wall = stamps.dt.tz_localize(None).to_numpy()
    if ((seconds := wall.astype("datetime64[s]")) < wall).any():
        return [_plain(stamp) for stamp in stamps]
    texts = np.datetime_as_string(seconds).astype(object)
    if stamps.dt.tz is not None:
        offset, firsts = number(pd.factorize(wall - stamps.dt.tz_convert(None))[0] + 1)
        clock = len("2024-01-31T17:00:00")
        suffixes = [stamp.isoformat()[clock:] for stamp in stamps.iloc[firsts]]
        texts += np.array(suffixes, object)[offset]
    texts[np.isnat(wall)] = None
    return list(texts)


def distinct(column: "pd.Series[Any]") -> tuple[Ints, "pd.Series[Any]"]:
    """Each row's place among the column's values, so that each is spelled once."""
    if column.dtype == object and pd.api.types.infer_dtype(column) not in ("string", "empty"):
        return np.arange(len(column)), column  # 1 equals true, and a time its like in other zones
    key = column.to_numpy().view(np.int64) if column.dtype == np.float64 else column  # keeps -0.0
    codes, firsts = number(pd.factorize(key)[0] + 1)
    return codes, column.iloc[firsts]


def slices(table: Table) -> Iterator[pd.DataFrame]:
    """Short enough to hold as text. A table without rows is one empty slice."""
    piece, begun = pd.DataFrame(), False
    for piece in [table] if isinstance(table, pd.DataFrame) else table:
        for start in range(0, len(piece), _SLICE_ROWS):
            begun = True
            yield piece.iloc[start : start + _SLICE_ROWS]
    if not begun:
        yield piece


def _is_numeric(column: "pd.Series[Any]") -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is pd.NA or value is pd.NaT:
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def json_pieces(table: Table) -> Iterator[str]:
    """The table's `records` as one JSON array."""
    for place, part in enumerate(slices(table)):
        keys = (json.dumps(str(name)).replace("%", "%%") for name in part.columns)
        one_object = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"
        rows = zip(*(_json_texts(part[name]) for name in part.columns), strict=True)
        yield (", " if place else "[") + ", ".join(map(one_object.__mod__, rows))
    yield "]\n"


def _json_texts(column: "pd.Series[Any]") -> Any:
    codes, values = distinct(column)
    encode, plain = json.JSONEncoder(allow_nan=False).encode, plain_values(values)
    texts = encode(plain)[1:-1].split(", ") if _is_numeric(column) else [*map(encode, plain)]
    return np.array(texts, object)[codes].tolist()


def csv_pieces(table: Table, *, header: bool = True) -> Iterator[str]:
    for place, part in enumerate(slices(table)):
        yield to_csv(part, header=header and not place)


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
        codes, values = distinct(table[name])
        texts = _cell_texts(values)
        special = special or bool(_SPECIAL.search("".join(filter(None, texts))))
        columns.append(pa.array(texts, pa.string()).take(codes))
    style, content = "needed" if special else "none", io.BytesIO()
    options = csv.WriteOptions(include_header=header, quoting_style=style, quoting_header=style)
    csv.write_csv(pa.table(columns, names), content, options)
    return content.getvalue().decode()


def _cell_texts(values: "pd.Series[Any]") -> list[str | None]:
    if values.dtype.kind == "M":
        return _iso_times(values)
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return [None if blank else _cell_text(value) for value, blank in pairs]


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return str(value.isoformat() if hasattr(value, "isoformat") else value)
