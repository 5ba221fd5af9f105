"""Tables for people to read: aligned columns that are never cut short."""

import math
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from ..arrays import Array
from ..errors import InputError
from ..text.export import Table, distinct, plain_values, slices
from .terminal import printable

_SHARES = ("picp", "share", "coverage", "chance", "independent")
_HELD_BYTES = 2**26

# Each row's place among a column's texts, which are few once figures are rounded; and those texts.
Cells = tuple[Array, list[str]]


def text_pieces(
    table: Table, shown: Callable[[pd.DataFrame], Iterable[str]] | None = None
) -> Iterator[str]:
    """Numbers go to the right, and text to the left. Nothing for a table without rows.

    It has the columns that `shown` names for any of its slices. Those and their widths are known
    only at the end, so a long table waits on disk.
    """
    widths: dict[str, int] = defaultdict(int)
    kept, numeric, count = set[str](), set[str](), 0
    with SpooledTemporaryFile(_HELD_BYTES) as waiting:
        for part in (part for part in slices(table) if len(part)):
            cells = {name: _cells(part[name]) for name in part.columns}
            for name, (_, texts) in cells.items():
                widths[name] = max(widths[name], *map(_width, [printable(name), *texts]))
            kept.update(shown(part) if shown else cells)
            numeric.update(n for n in cells if pd.api.types.is_numeric_dtype(part[n]))
            try:
                pickle.dump(cells, waiting)
            except OSError as error:
                raise InputError(
                    f"This table is too long to align here: {error.strerror}. Use --format csv."
                ) from None
            count += 1
        widths = {name: width for name, width in widths.items() if name in kept}
        waiting.seek(0)
        if count:
            yield _lines({n: (np.zeros(1, int), [printable(n)]) for n in widths}, widths, numeric)
        for _ in range(count):
            yield _lines(pickle.load(waiting), widths, numeric)


def _lines(cells: dict[str, Cells], widths: dict[str, int], numeric: set[str]) -> str:
    columns = []
    for name, width in widths.items():
        (codes, texts), pad = cells[name], str.rjust if name in numeric else str.ljust
        padded = [pad(text, width + len(text) - _width(text)) for text in texts]
        columns.append(np.array(padded, object)[codes].tolist())
    return "\n".join(map(str.rstrip, map("  ".join, zip(*columns, strict=True)))) + "\n"


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _cells(column: "pd.Series[Any]") -> Cells:
    codes, values = distinct(column)
    spell, texts = _float_speller(str(column.name)), dict[str, int]()
    spelled = (spell(one) if isinstance(one, float) else _cell(one) for one in plain_values(values))
    places = np.array([texts.setdefault(text, len(texts)) for text in spelled], np.uint16)
    return places[codes], list(texts)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = str(value)
    return text if text.isprintable() else printable(text).replace("\n", " ")


def _float_speller(name: str) -> Callable[[float], str]:
    if name == "level":
        return lambda level: f"{level * 100:.6g}%"
    return "{:.1%}".format if name.startswith(_SHARES) or name.endswith(_SHARES) else _four_digits


def _four_digits(value: float) -> str:
    digits = 3 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(digits, 0), 12)}f}"
