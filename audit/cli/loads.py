"""The commands `ingest` and `loads`."""

from typing import Annotated

import typer

from ..settings.load_options import Interface, LoadOptions
from .common import (
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    Text,
    open_audit,
    say,
    show,
    text_option,
)
from .load_options import with_load_options

app = typer.Typer()
loads_app = typer.Typer(help="Show loads and their rejected rows, or take one back.")
app.add_typer(loads_app, name="loads", no_args_is_help=True)


@app.command()
@with_load_options(Interface.INGEST)
def ingest(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="PATH...|URL", help="Files, folders, - for stdin, or a database."),
    ],
    table: Annotated[Text, text_option(metavar="NAME", help="The table to read at URL.")] = None,
    query: Annotated[Text, text_option(metavar="SQL", help="The query to run at URL.")] = None,
    *,
    options: LoadOptions,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write nothing; look for likely mistakes.")
    ] = False,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Load forecasts, actuals or both from files, folders or a SQL database."""
    from ..actions.loads import load_table
    from ..ingest.sources import open_sources
    from ..text import loads as words
    from .terminal import progress_bar

    with open_audit(store, config) as audit, progress_bar() as progress:
        opened = open_sources(sources, options, table=table, query=query)
        results = audit.load(opened, options, dry_run=dry_run, progress=progress)
    say(*words.summary(results))
    for result in results:
        say(*words.rejections(result, kept=not dry_run))
    say(*words.findings(results[-1]))
    counts = load_table(results, dry_run=dry_run)
    show(counts, output, brief=list(counts.columns.drop("findings")))
    if dry_run:
        verdict = "" if results[-1].findings else "no likely mistake was found, and "
        say(f"Dry run: {verdict}nothing was written.")


@loads_app.command("list")
def list_loads(
    load: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="Show this load's rejected rows.")
    ] = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the loads, or one load's rejected rows."""
    with open_audit(store, config) as audit:
        if load is None:
            table = audit.loads()
            show(table, output, brief=list(table.columns.drop("checksum")))
        else:
            show(audit.rejected_rows(load), output)


@loads_app.command()
def undo(
    load: Annotated[int, typer.Argument(metavar="ID", help="The load to void.")],
    reason: Annotated[str, text_option(metavar="TEXT", help="Why, for the event log.")] = "",
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Void a load. Rows that another load supplied too stay, and so does a trace."""
    with open_audit(store, config) as audit:
        audit.undo(load, reason=reason)
    say(f"Load {load} is undone.")
