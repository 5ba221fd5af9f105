"""store."""

from typing import Annotated

import typer

from .common import (
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    open_audit,
    say,
    show,
    text_option,
)

app = typer.Typer(name="store", help="Check or mend the store.", no_args_is_help=True)


@app.command()
def check(
    output: FormatOption = Format.TABLE, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Verify the event chain, and the roll-ups against the rows. Exits 1 on a fault."""
    with open_audit(store, config) as audit:
        table = audit.check_store()
    show(table, output)
    raise typer.Exit(0 if table["ok"].all() else 1)


@app.command()
def rebuild(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Recompute every roll-up from the rows."""
    with open_audit(store, config) as audit:
        say(f"Rebuilt the roll-ups of {audit.rebuild_store():,} tracks.")


@app.command()
def events(
    kinds: Annotated[
        list[str] | None,
        text_option(
            "--type", metavar="TYPE", help="Such as load.undone, or alert. for all alerts."
        ),
    ] = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print the event log: who did what, and when."""
    with open_audit(store, config) as audit:
        table = audit.events(kinds=kinds or ())
    show(table, output, brief=list(table.columns.drop("hash")))
