"""Tables for people to read: aligned columns that are never cut short."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from ..text.export import Table, distinct, json_values, slices
from ..text.metrics import is_share
from ..text.numbers import level_words, percent
from .output import printable

_CELLS = pa.dictionary(pa.int16(), pa.string())  # a slice has fewer than 2**15 rows


def text_pieces(
    table: Table, shown: Callable[[pd.DataFrame], Iterable[str]] | None = None
) -> Iterator[str]:
    """The header, then the lines a slice at a time. Nothing for a table without rows.

    It has the columns that `shown` names for any slice. Numbers go to the right, text to the left.
    """
    widths: dict[str, int] = defaultdict(int)
    parts, kept, numeric = [], set[str](), set[str]()
    for part in filter(len, slices(table)):
        parts.append({name: _cells(part[name]) for name in part.columns})
        for name, cells in parts[-1].items():
            texts = [printable(name), *cells.dictionary.to_pylist()]
            widths[name] = max(widths[name], *map(_width, texts))
        kept.update(shown(part) if shown else part.columns)
        numeric.update(name for name in part.columns if pd.api.types.is_numeric_dtype(part[name]))
    widths = {name: width for name, width in widths.items() if name in kept}
    if parts:
        yield _lines({name: _cells(pd.Series([name])) for name in widths}, widths, numeric)
    yield from (_lines(part, widths, numeric) for part in parts)


def _lines(cells: Mapping[str, Any], widths: dict[str, int], numeric: set[str]) -> str:
    columns = []
    for name, width in widths.items():
        pad, texts = str.rjust if name in numeric else str.ljust, cells[name].dictionary.to_pylist()
        padded = [pad(text, width + len(text) - _width(text)) for text in texts]
        columns.append(pa.array(padded).take(cells[name].indices))
    lines = pc.utf8_rtrim_whitespace(pc.binary_join_element_wise(*columns, "  "))
    return "\n".join(lines.to_pylist()) + "\n"


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _cells(column: "pd.Series[Any]") -> pa.DictionaryArray:
    """Dictionary-encoded, since a whole table waits for its widths, and rounded figures repeat."""
    name = str(column.name)
    is_promise = name in ("level", "quantile")
    format_float = level_words if is_promise else percent if is_share(name) else _size
    codes, values = distinct(column)
    texts = pa.array([_text(value, format_float) for value in json_values(values)])
    return texts.dictionary_encode().take(codes).cast(_CELLS)


def _text(value: object, format_float: Callable[[float], str]) -> str:
    if isinstance(value, float):
        return format_float(value)
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = str(value)
    if text.isprintable():
        return text
    return printable(text).replace("\n", " ").encode(errors="backslashreplace").decode()


def _size(value: float) -> str:
    """Four significant digits, or all that stand before the point."""
    decimals = 3 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(decimals, 0), 12)}f}"
