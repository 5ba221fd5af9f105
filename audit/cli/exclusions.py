"""exclusions."""

from typing import Annotated

import typer

from .common import (
    AuthorOption,
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    WhereOption,
    open_audit,
    say,
    show,
    text_option,
)

app = typer.Typer(
    name="exclusions", help="Declared outages, left out of every figure.", no_args_is_help=True
)


@app.command()
def add(
    since: Annotated[str, text_option(metavar="DAY|TIME", help="The first target to leave out.")],
    until: Annotated[str, text_option(metavar="DAY|TIME", help="The last one.")],
    reason: Annotated[str, text_option(metavar="TEXT", help="Why. Reports show it.")],
    where: WhereOption = None,
    author: AuthorOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Leave a stretch of time out, hits and misses alike."""
    with open_audit(store, config, name=author) as audit:
        added = audit.exclude(since=since, until=until, reason=reason, where=where)
        table = audit.exclusions()
    show(table[table["id"] == added], output)


@app.command("list")
def list_exclusions(
    output: FormatOption = Format.TABLE, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List every exclusion, revoked ones too."""
    with open_audit(store, config) as audit:
        show(audit.exclusions(), output)


@app.command()
def revoke(
    exclusion: Annotated[int, typer.Argument(metavar="ID", help="The exclusion to revoke.")],
    reason: Annotated[str, text_option(metavar="TEXT", help="Why, for the event log.")] = "",
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Count an exclusion's rows again."""
    with open_audit(store, config) as audit:
        audit.revoke_exclusion(exclusion, reason=reason)
    say(f"Exclusion {exclusion} is revoked.")
