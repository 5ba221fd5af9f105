"""The `series` commands."""

from typing import Annotated

from .declaring import Group, argument, option
from .options import AuthorOption, OpenAudit, Text, Texts, WhereOption, command
from .output import OutputFormat, say, show

app = Group(help="Show and declare the facts of series, or rename one.")


@command(app, "list")
def list_series(audit: OpenAudit, output: OutputFormat, where: WhereOption = None) -> None:
    """List each series' facts, and which of them were declared."""
    table = audit.series(where=where)
    given = [name for name in table.columns if table[name].fillna("").astype(bool).any()]
    show(table, output, brief=given)


@command(app, "set", author=AuthorOption)
def set_series(
    audit: OpenAudit,
    output: OutputFormat,
    names: Annotated[list[str], argument("NAME...", "The series.")],
    timezone: Annotated[
        Text, option("--timezone ZONE", "Stamps without an offset are read again in it.")
    ] = None,
    period: Annotated[
        Text, option("--period P", "The spacing of targets: 15m, 1h, 1d, 1w, 1mo, dekad.")
    ] = None,
    period_from: Annotated[Text, option("--from DAY", "The period holds from this day on.")] = None,
    unit: Annotated[Text, option("--unit U", "Such as MW. No value is converted.")] = None,
    stamps: Annotated[
        Text, option("--stamps start|end", "Which end of its period a stamp labels.")
    ] = None,
    forecast_stamps: Annotated[
        Text, option("--forecast-stamps start|end", "The same, for sources with forecasts.")
    ] = None,
    actual_stamps: Annotated[
        Text, option("--actual-stamps start|end", "The same, for sources of actuals alone.")
    ] = None,
    utc: Annotated[
        bool | None, option("--utc/--local", "What stamps without an offset are.")
    ] = None,
    calendar: Annotated[
        Text, option("--calendar NAME|FILE", "Its holidays: BE, NYSE, or a file of dates.")
    ] = None,
    resample: Annotated[
        Text, option("--resample mean|sum", "How finer actuals add up to the period.")
    ] = None,
    gate: Annotated[
        Text, option("--gate TIME", 'Score the last vintage issued by then: "D-1 12:00".')
    ] = None,
    missing: Annotated[
        Texts, option("--missing CODE", "A code for no value, such as -9999.")
    ] = None,
    horizons: Annotated[
        Text, option("--horizons days|periods", "What leads are counted in.")
    ] = None,
    reason: Annotated[str, option("--reason TEXT", "Why, for the event log.")] = "",
    dry_run: Annotated[bool, option("--dry-run", "Only say what would change.")] = False,
) -> None:
    """Declare facts, for stored rows and later ones. The value `infer` takes one back."""
    facts = {
        name: value for name, value in locals().items() if name not in ("audit", "output", "names")
    }
    changes = audit.set_series(names, **facts)
    if len(changes) or output is not OutputFormat.TABLE:
        show(changes, output)
    verdict = "Dry run: nothing was written." if dry_run else "Declared."
    say(verdict if len(changes) else f"{verdict} No fact or figure changes.")


@command(app, author=AuthorOption)
def rename(
    audit: OpenAudit,
    old: Annotated[str, argument("OLD", "The present name.")],
    new: Annotated[str, argument("NEW", "The new one.")],
    model: Annotated[bool, option("--model", "Rename a model, on every series.")] = False,
) -> None:
    """Rename a series or a model. History, alerts and corrections follow, and so do later rows."""
    say(audit.rename(old, new, model=model).words)
