"""Tables and progress for people at a terminal."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from ..arrays import Array

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SHARES = ("picp", "share", "coverage", "chance", "independent")


def printable(text: str) -> str:
    """A name from a file must not be able to move the cursor or recolour the screen."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def text_pieces(table: "pd.DataFrame") -> Iterator[str]:
    """Aligned columns that are never cut short: numbers to the right, text to the left."""
    import numpy as np
    import pandas as pd

    from ..explain.tables import slices

    names = [printable(str(name)) for name in table.columns]
    parts = [[(np.zeros(1, int), [name]) for name in names]]
    parts += ([_cells(part[name]) for name in part.columns] for part in slices(table))
    widths = [max(max(map(_width, texts)) for _, texts in own) for own in zip(*parts, strict=True)]
    pads = [str.rjust if pd.api.types.is_numeric_dtype(one) else str.ljust for one in table.dtypes]
    for part in parts:
        columns = (
            np.array([pad(text, width + len(text) - _width(text)) for text in texts], object)[codes]
            for (codes, texts), width, pad in zip(part, widths, pads, strict=True)
        )
        lines = map("  ".join, zip(*(column.tolist() for column in columns), strict=True))
        yield "\n".join(map(str.rstrip, lines)) + "\n"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cells(column: "pd.Series[Any]") -> tuple["Array", list[str]]:
    """Each row's place among the column's texts, which are few once figures are rounded."""
    import numpy as np

    from ..explain.tables import distinct, plain_values

    codes, values = distinct(column)
    spell, texts = _float_speller(str(column.name)), dict[str, int]()
    spelled = (spell(one) if isinstance(one, float) else _cell(one) for one in plain_values(values))
    places = np.array([texts.setdefault(text, len(texts)) for text in spelled], np.int32)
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


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Drawn on stderr, and only for a person."""
    if not sys.stderr.isatty():
        yield lambda what, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda what, share: bar.update(
            task, description=printable(what), total=None if share is None else 1, completed=share
        )
