"""The `covaudit` command."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from ..errors import CovauditError
from .commands import CommandGroup
from .options import ConfigOption, StoreOption, leading
from .output import say

app = typer.Typer(
    name="covaudit",
    cls=CommandGroup,
    help="Audit whether forecast intervals cover what they promise.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"covaudit {version('covaudit')}")
        raise typer.Exit


_VERSION_OPTION = typer.Option(
    "--version", callback=_print_version, is_eager=True, help="Print the version."
)


@app.callback()
def _options(
    store: StoreOption = None,
    config: ConfigOption = None,
    version: Annotated[bool, _VERSION_OPTION] = False,
) -> None:
    leading.update(store=store, config=config)


def main(arguments: list[str] | None = None) -> None:
    # The arithmetic is on small matrices, where waking a pool of threads costs more than it gains.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and bulk rows make millions of objects and few cycles; looking for those, also once
    # more at exit, would take a fifth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale, as under cron
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="covaudit")
    except CovauditError as error:
        say(str(error))
        sys.exit(error.exit_code)
