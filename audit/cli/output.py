"""Messages, tables and progress at the terminal."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

    from ..text.listings import Listing

Table: TypeAlias = "pd.DataFrame"

TRACK = ("series", "model", "horizon", "level")
WORST = 20  # how many states or incidents a person is shown
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class OutputFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def printable(text: str) -> str:
    """A name from a file must not be able to move the cursor or recolour the screen."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(*lines: str) -> None:
    """Messages go to stderr, so that stdout holds the table alone."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def show(table: Table, output: OutputFormat, *, brief: Iterable[str] | None = None) -> None:
    """Print a table. `brief` names the columns that the human-readable form keeps."""
    if output is OutputFormat.TABLE and brief is not None:
        table = table[[name for name in brief if name in table]]
    show_pieces([table], output)


def show_listing(
    listing: "Listing[Any]", output: OutputFormat, *, brief: Iterable[str] | None = None
) -> None:
    """`show` of the listing's frame, which only CSV waits for."""
    from ..text.export import records
    from .aligned import listing_pieces

    if output is OutputFormat.TABLE:
        _write_table(listing_pieces(listing, brief))
    elif output is OutputFormat.JSON:
        write([json.dumps(records(listing)), "\n"])
    else:
        show(listing.frame(), output)


def show_pieces(
    pieces: Iterable[Table],
    output: OutputFormat,
    shown: Callable[[Table], Iterable[str]] | None = None,
) -> None:
    """Print a table of any length. `shown` is as for `text_pieces`."""
    from ..text.export import csv_pieces, json_pieces
    from .aligned import text_pieces

    if output is OutputFormat.TABLE:
        texts = text_pieces(pieces, shown)
    else:
        texts = json_pieces(pieces) if output is OutputFormat.JSON else csv_pieces(pieces)
    _write_table(texts)


def _write_table(texts: Iterator[str]) -> None:
    if (first := next(texts, None)) is None:
        say("Nothing to show.")
        return
    write(chain([first], texts))


def write(texts: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(texts)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. The exit code stays the command's own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
