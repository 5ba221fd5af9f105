"""Tables and progress for people at a terminal."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SHARES = ("picp", "share", "worst_hour_picp", "coverage", "chance", "independent")


def printable(text: str) -> str:
    """A name from a file must not be able to move the cursor or recolour the screen."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def as_text(table: "pd.DataFrame") -> str:
    """Aligned columns that are never cut short: numbers to the right, text to the left."""
    import pandas as pd
    from rich.cells import cell_len

    from ..explain.tables import plain_values

    columns = []
    for name in map(str, table.columns):
        cells = [printable(name), *(_cell(name, value) for value in plain_values(table[name]))]
        width = max(map(cell_len, cells))
        padding = [" " * (width - cell_len(cell)) for cell in cells]
        right = pd.api.types.is_numeric_dtype(table[name])
        columns.append([p + c if right else c + p for c, p in zip(cells, padding, strict=True)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return printable(str(value)).replace("\n", " ")
    if name == "level":
        return f"{value * 100:.6g}%"
    if name.startswith(_SHARES) or name.endswith(_SHARES):
        return f"{value:.1%}"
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
