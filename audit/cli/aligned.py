"""Tables for people to read: aligned columns that are never cut short."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..deferred import pd
from ..text.export import Table, distinct, json_columns, json_values, slices
from ..text.listings import Listing
from ..text.numbers import level_words, percent
from .output import printable


class _Cells(NamedTuple):
    """Dictionary-encoded, since a whole table waits for its widths, and rounded figures repeat."""

    texts: str  # the distinct ones, a line each
    codes: Sequence[int]
    width: int


def text_pieces(
    table: Table, shown: Callable[[pd.DataFrame], Iterable[str]] | None = None
) -> Iterator[str]:
    """The header, then the lines a slice at a time. Nothing for a table without rows.

    It has the columns that `shown` names for any slice. Numbers go to the right, text to the left.
    """
    parts, kept, numeric = [], set[str](), set[str]()
    for part in filter(len, slices(table)):
        parts.append({name: _column_cells(part[name]) for name in part.columns})
        kept.update(shown(part) if shown else part.columns)
        numeric.update(name for name in part.columns if pd.api.types.is_numeric_dtype(part[name]))
    if parts:
        yield from _aligned(parts, [name for name in parts[0] if name in kept], numeric)


def listing_pieces(listing: Listing[Any], names: Iterable[str] | None = None) -> Iterator[str]:
    """`text_pieces` of these columns of a listing."""
    if listing.rows:
        columns = json_columns(listing)
        cells = {name: _cells(name, columns[name]) for name in names or columns}
        numeric = {name for name, dtype in listing.dtypes().items() if dtype != "str"}
        yield from _aligned([cells], list(cells), numeric)


def _aligned(parts: list[dict[str, _Cells]], names: list[str], numeric: set[str]) -> Iterator[str]:
    parts = [{name: _cells(name, [name]) for name in names}, *parts]
    widths = {name: max(part[name].width for part in parts) for name in names}
    for part in parts:
        columns = []
        for name, width in widths.items():
            pad, texts = str.rjust if name in numeric else str.ljust, part[name].texts.split("\n")
            padded = [pad(text, width + len(text) - _width(text)) for text in texts]
            columns.append(map(padded.__getitem__, part[name].codes))
        yield "\n".join(map(str.rstrip, map("  ".join, zip(*columns, strict=True)))) + "\n"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _column_cells(column: pd.Series[Any]) -> _Cells:
    codes, values = distinct(column)
    cells = _cells(str(column.name), json_values(values))
    # A slice has fewer than 2**15 rows.
    of_rows = pd.Series(cells.codes, dtype="int16").take(codes)
    return cells._replace(codes=array("h", of_rows.to_numpy().tobytes()))


def _cells(name: str, values: Iterable[object]) -> _Cells:
    texts: dict[str, int] = {}
    codes = [texts.setdefault(_text(value, name), len(texts)) for value in values]
    return _Cells("\n".join(texts), array("l", codes), max(map(_width, texts)))


def _text(value: object, column: str) -> str:
    if isinstance(value, float):
        return _float_format(column)(value)
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = str(value)
    if text.isprintable():
        return text
    return printable(text).replace("\n", " ").encode(errors="backslashreplace").decode()


@cache
def _float_format(column: str) -> Callable[[float], str]:
    if column in ("level", "quantile"):
        return level_words
    from ..text.metrics import is_share

    return percent if is_share(column) else _size


def _size(value: float) -> str:
    """Four significant digits, or all that stand before the point."""
    decimals = 3 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(decimals, 0), 12)}f}"
