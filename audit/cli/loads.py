"""The commands `ingest` and `loads`."""

from typing import Annotated, Any

from ..pairs import pairs
from ..settings.load_options import Interface, LoadOptions
from .declaring import Group, OptionGroup, argument, option, parameter
from .options import OpenAudit, Text, Texts, command
from .output import OutputFormat, progress_bar, say, show

app = Group()
loads_app = Group(help="Show loads and their rejected rows, or take one back.")


def load_options(interface: Interface) -> OptionGroup:
    """The fields of `LoadOptions` as options of a command."""
    fields, options = LoadOptions.offered(interface), []
    for field in fields:
        kind = Texts if field.is_repeatable else Text if field.metavar else field.annotation
        declared = Annotated[kind, option(f"{field.flag} {field.metavar}", field.help)]  # type: ignore[valid-type]
        options.append(
            parameter(field.name, declared, None if field.is_repeatable else field.default)
        )

    def collect(given: dict[str, Any]) -> LoadOptions:
        mappings = {f.name: pairs(given[f.name], f.flag) for f in fields if f.is_mapping}
        return LoadOptions.parse(**given | mappings)

    return OptionGroup(options, collect)


@command(app)
def ingest(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    sources: Annotated[
        list[str], argument("PATH...|URL", "Files, folders, - for stdin, or a database.")
    ],
    table: Annotated[Text, option("--table NAME", "The table to read at URL.")] = None,
    query: Annotated[Text, option("--query SQL", "The query to run at URL.")] = None,
    options: Annotated[LoadOptions, load_options(Interface.INGEST)],
    dry_run: Annotated[
        bool, option("--dry-run", "Write nothing; look for likely mistakes.")
    ] = False,
) -> None:
    """Load forecasts, actuals or both from files, folders or a SQL database."""
    from ..actions.loads import load_table
    from ..ingest.sources import open_sources
    from ..text import loads as words

    with progress_bar() as progress:
        opened = open_sources(sources, options, table=table, query=query)
        results = audit.load(opened, options, dry_run=dry_run, progress=progress)
    say(*words.summary(results))
    for result in results:
        say(*words.rejections(result, kept=not dry_run))
    say(*words.findings(results[-1]))
    counts = load_table(results, dry_run=dry_run)
    show(counts, output, brief=counts.columns.drop("findings"))
    if dry_run:
        verdict = "" if results[-1].findings else "no likely mistake was found, and "
        say(f"Dry run: {verdict}nothing was written.")


@command(loads_app, "list")
def list_loads(
    audit: OpenAudit,
    output: OutputFormat,
    load: Annotated[int | None, argument("[ID]", "Show this load's rejected rows.")] = None,
) -> None:
    """List the loads, or one load's rejected rows."""
    if load is None:
        table = audit.loads()
        show(table, output, brief=table.columns.drop("checksum"))
    else:
        show(audit.rejected_rows(load), output)


@command(loads_app)
def undo(
    audit: OpenAudit,
    load: Annotated[int, argument("ID", "The load to void.")],
    reason: Annotated[str, option("--reason TEXT", "Why, for the event log.")] = "",
) -> None:
    """Void a load. Rows that another load supplied too stay, and so does a trace."""
    audit.undo(load, reason=reason)
    say(f"Load {load} is undone.")


app.add_command(loads_app, "loads")
