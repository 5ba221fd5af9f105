"""The `covaudit` command."""

import atexit
import gc
import io
import os
import sys

import click

from ..errors import CovauditError
from .commands import CommandGroup
from .declaring import parameter
from .options import ConfigOption, StoreOption, leading
from .output import say

app = CommandGroup(
    name="covaudit",
    help="Audit whether forecast intervals cover what they promise.",
    params=[parameter("store", StoreOption), parameter("config", ConfigOption)],
    callback=leading.update,
)
click.version_option(
    package_name="covaudit", message="covaudit %(version)s", help="Print the version."
)(app)


def main(arguments: list[str] | None = None) -> None:
    # The arithmetic is on small matrices, where waking a pool of threads costs more than it gains.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and bulk rows make millions of objects and few cycles; looking for those, also once
    # more at exit, would take a fifth of a short command.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale, as under cron
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="covaudit")
    except CovauditError as error:
        say(str(error))
        sys.exit(error.exit_code)
