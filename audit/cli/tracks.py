"""The `tracks` commands."""

from typing import Annotated

from .declaring import Group, option
from .options import AuthorOption, OpenAudit, Text, WhereOption, command
from .output import OutputFormat, Table, say, show

app = Group(help="List tracks, and retire those that have ended.")

ReasonOption = Annotated[str, option("--reason TEXT", "Why. Reports show it.")]
_BRIEF = ["series", "model", "horizon", "level", "first_day", "last_day", "retired_on"]


def _show(tracks: Table, output: OutputFormat) -> None:
    show(tracks[_BRIEF] if output is OutputFormat.TABLE else tracks, output)


@command(app, "list")
def list_tracks(audit: OpenAudit, output: OutputFormat, where: WhereOption = None) -> None:
    """List the tracks, retired ones too."""
    _show(audit.tracks(where=where), output)
    for advice in audit.track_suggestions()["advice"][:20]:
        say(advice)


@command(app, author=AuthorOption)
def retire(
    audit: OpenAudit,
    output: OutputFormat,
    where: WhereOption = None,
    on: Annotated[
        Text, option("--on DAY", "The last day that is due. Default: that of the last forecast.")
    ] = None,
    reason: ReasonOption = "",
) -> None:
    """Declare that tracks have ended. Their alerts and corrections end, and their history stays."""
    _show(audit.retire(where=where, on=on, reason=reason), output)


@command(app, author=AuthorOption)
def reinstate(
    audit: OpenAudit,
    output: OutputFormat,
    where: WhereOption = None,
    on: Annotated[
        Text, option("--on DAY", "The first day that is due again. Default: every day is.")
    ] = None,
    reason: ReasonOption = "",
) -> None:
    """Make retired tracks due again. The next check monitors them."""
    _show(audit.reinstate(where=where, on=on, reason=reason), output)
