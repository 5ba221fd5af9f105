"""The command `sync`."""

from typing import Annotated

import typer

from ..errors import InputError
from .common import ConfigOption, Format, FormatOption, StoreOption, open_audit, say, show

app = typer.Typer()


@app.command()
def sync(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these sources.")
    ] = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Pull what is new from the [[sources]] of the settings."""
    from ..actions.sources import pull_table
    from ..text import loads as words
    from .terminal import progress_bar

    with open_audit(store, config) as audit, progress_bar() as progress:
        pulls = audit.pull(*names or (), progress=progress)
    if not pulls:
        raise InputError(
            "The settings have no [[sources]]. Add one with a name, a url and a table to "
            "covaudit.toml, or give --config."
        )
    for pull in pulls:
        if pull.result:
            say(*words.summary([pull.result]), *words.rejections(pull.result))
            say(*words.findings(pull.result))
        elif pull.error:
            say(str(pull.named_error))
    table = pull_table(pulls)
    show(table, output, brief=list(table.columns.drop("error")))
    raise typer.Exit(max(pull.error.exit_code if pull.error else 0 for pull in pulls))
