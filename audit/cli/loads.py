"""ingest and loads."""

from enum import StrEnum
from typing import Annotated

import typer

from ..pairs import pairs
from .common import (
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    Text,
    Texts,
    open_audit,
    say,
    show,
    text_option,
)

app = typer.Typer()
loads_app = typer.Typer(help="Show loads and their rejected rows, or take one back.")
app.add_typer(loads_app, name="loads", no_args_is_help=True)


class Stamps(StrEnum):
    START = "start"
    END = "end"


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


@app.command()
def ingest(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="PATH...|URL", help="Files, folders, - for stdin, or a database."),
    ],
    table: Annotated[Text, text_option(metavar="NAME", help="The table to read at URL.")] = None,
    query: Annotated[Text, text_option(metavar="SQL", help="The query to run at URL.")] = None,
    mapping: Annotated[
        Texts, text_option("--map", metavar="ROLE=COLUMN", help="Take a column for a role.")
    ] = None,
    constants: Annotated[
        Texts, text_option("--set", metavar="ROLE=VALUE", help="Give every row this value.")
    ] = None,
    group: Annotated[Texts, text_option(metavar="COLUMN", help="Keep a column as a group.")] = None,
    timezone: Annotated[Text, text_option(metavar="ZONE", help="The series' zone.")] = None,
    utc: Annotated[
        bool, typer.Option("--utc", help="Stamps without an offset are UTC, not local time.")
    ] = False,
    unit: Annotated[Text, text_option(metavar="U", help="The series' unit, such as MW.")] = None,
    period: Annotated[
        Text, text_option(metavar="P", help="The spacing of targets: 15m, 1h, 1d, 1w, 1mo.")
    ] = None,
    stamps: Annotated[
        Stamps | None, typer.Option(help="Which end of its period a stamp labels.")
    ] = None,
    forecast_stamps: Annotated[
        Stamps | None, typer.Option(help="The same, for sources with forecasts.")
    ] = None,
    actual_stamps: Annotated[
        Stamps | None, typer.Option(help="The same, for sources of actuals alone.")
    ] = None,
    nowcasts: Annotated[
        bool, typer.Option("--nowcasts", help="Score forecasts issued after their period ended.")
    ] = False,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="Whether the day or the month comes first.")
    ] = None,
    decimal: Annotated[Text, text_option(metavar=".|,", help="The decimal mark.")] = None,
    sheet: Annotated[Text, text_option(metavar="NAME", help="The workbook's sheet.")] = None,
    encoding: Annotated[
        Text, text_option(metavar="NAME", help="The text's encoding, if not UTF-8.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write nothing; look for likely mistakes.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse the source if any row is rejected.")
    ] = False,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Load forecasts, actuals or both from files, folders or a SQL database."""
    from ..actions.loads import load_table, open_sources, parse_options
    from ..text import loads as words
    from .terminal import progress_bar

    options = parse_options(
        map=pairs(mapping, "--map"),
        set=pairs(constants, "--set"),
        group=group or (),
        timezone=timezone,
        utc=utc,
        unit=unit,
        period=period,
        stamps=stamps,
        forecast_stamps=forecast_stamps,
        actual_stamps=actual_stamps,
        nowcasts=nowcasts,
        date_order=date_order,
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
        strict=strict,
    )
    with open_audit(store, config) as audit, progress_bar() as progress:
        opened = open_sources(sources, options, table=table, query=query)
        outcomes = audit.load(opened, options, dry_run=dry_run, progress=progress)
    say(*words.summary(outcomes))
    for outcome in outcomes:
        say(*words.rejections(outcome, kept=not dry_run))
    say(*words.findings(outcomes[-1]))
    counts = load_table(outcomes, dry_run=dry_run)
    show(counts, output, brief=list(counts.columns.drop("findings")))
    if dry_run:
        found = "" if outcomes[-1].findings else "no likely mistake was found, and "
        say(f"Dry run: {found}nothing was written.")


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
