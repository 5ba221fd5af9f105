"""The `exclusions` commands."""

from typing import Annotated

from .declaring import Group, argument, option
from .options import AuthorOption, OpenAudit, WhereOption, command
from .output import OutputFormat, say, show

app = Group(help="Declared outages, left out of every figure.")


@command(app, author=AuthorOption)
def add(
    audit: OpenAudit,
    output: OutputFormat,
    since: Annotated[str, option("--since DAY|TIME", "The first target to leave out.")],
    until: Annotated[str, option("--until DAY|TIME", "The last one.")],
    reason: Annotated[str, option("--reason TEXT", "Why. Reports show it.")],
    where: WhereOption = None,
) -> None:
    """Leave a stretch of time out, hits and misses alike."""
    added = audit.exclude(since=since, until=until, reason=reason, where=where)
    table = audit.exclusions()
    show(table := table[table["id"] == added], output)
    if not table["rows"].any():
        say(
            "It covers no rows so far. Unless they are still to come, check its days and revoke it."
        )


@command(app, "list")
def list_exclusions(audit: OpenAudit, output: OutputFormat) -> None:
    """List every exclusion, revoked ones too."""
    show(audit.exclusions(), output)


@command(app)
def revoke(
    audit: OpenAudit,
    exclusion: Annotated[int, argument("ID", "The exclusion to revoke.")],
    reason: Annotated[str, option("--reason TEXT", "Why, for the event log.")] = "",
) -> None:
    """Count an exclusion's rows again."""
    audit.revoke_exclusion(exclusion, reason=reason)
    say(f"Exclusion {exclusion} is revoked.")
