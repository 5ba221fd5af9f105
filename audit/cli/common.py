"""Options and output that the commands share."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from ..actors import Actor

if TYPE_CHECKING:
    import pandas as pd

    from ..actions.audit import Audit


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


Text = str | None
Texts = list[str] | None


def text_option(*names: str, metavar: str, help: str) -> "typer.models.OptionInfo":
    option: typer.models.OptionInfo = typer.Option(
        *names, metavar=metavar, help=help, show_default=False
    )
    return option


StoreOption = Annotated[
    str | None,
    text_option(
        "--store", metavar="PATH|URL", help="The store. Default: COVAUDIT_STORE, else covaudit.db."
    ),
]
ConfigOption = Annotated[
    str | None,
    text_option(
        "--config", metavar="FILE", help="Settings. Default: COVAUDIT_CONFIG, else covaudit.toml."
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the table.")]
WhereOption = Annotated[
    list[str] | None,
    text_option("--where", metavar="KEY=VALUE", help="Keep only what matches. Repeatable."),
]
SinceOption = Annotated[str | None, text_option("--since", metavar="DAY", help="First local day.")]
UntilOption = Annotated[str | None, text_option("--until", metavar="DAY", help="Last local day.")]
AuthorOption = Annotated[
    str | None, text_option("--author", metavar="NAME", help="Default: your user name.")
]

# --store and --config as given before the command's name.
leading: dict[str, str | None] = {}


def open_audit(store: str | None, config: str | None, *, name: str | None = None) -> "Audit":
    """`name` is a self-declared name for the event log."""
    from ..actions.audit import Audit

    return Audit(
        store or leading.get("store"),
        config=config or leading.get("config"),
        actor=Actor(name) if name else None,
    )


def say(*lines: str) -> None:
    """Messages go to stderr, so that stdout holds the table alone."""
    from .terminal import printable

    for line in lines:
        print(printable(line), file=sys.stderr)


def show(table: "pd.DataFrame", output: Format, *, brief: Sequence[str] | None = None) -> None:
    """Print a table. `brief` names the columns that the human-readable form keeps."""
    if output is Format.TABLE and brief is not None:
        table = table[[name for name in brief if name in table]]
    show_pieces([table], output)


def show_pieces(
    pieces: Iterable["pd.DataFrame"],
    output: Format,
    *,
    shown: Callable[["pd.DataFrame"], Iterable[str]] | None = None,
) -> None:
    """Print a table of any length. `shown` is as for `text_pieces`."""
    from ..text.export import csv_pieces, json_pieces
    from .aligned import text_pieces

    if output is Format.TABLE:
        texts = text_pieces(pieces, shown)
    else:
        texts = json_pieces(pieces) if output is Format.JSON else csv_pieces(pieces)
    if (first := next(texts, None)) is None:
        say("Nothing to show.")
        return
    try:
        sys.stdout.writelines(chain([first], texts))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. The exit code stays the command's own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
