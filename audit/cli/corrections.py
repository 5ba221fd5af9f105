"""The `corrections` commands."""

import json
from typing import Annotated

from ..settings.load_options import Interface, LoadOptions
from .checks import say_failures
from .declaring import Group, argument, option
from .loads import load_options
from .options import AuthorOption, OpenAudit, OpenStanding, Text, WhereOption, command
from .output import TRACK, OutputFormat, Table, say, show
from .recalibration import ProposalOptions, effect_columns

app = Group(help="Propose, approve, revoke and apply corrections.")

Id = Annotated[int, argument("ID", "The correction.")]
Note = Annotated[Text, option("--note --reason TEXT", "Why, for the event log.")]
Revision = Annotated[int | None, option("--revision N", "Default: the newest.")]
Shown = Annotated[int | None, option("--revision N", "Act on this revision, or not at all.")]
TryOut = Annotated[int | None, option("--id ID", "Apply this correction as if it were approved.")]
Status = Annotated[
    Text,
    option(
        "--status S", "proposed, approved, superseded, declined, withdrawn, revoked or expired."
    ),
]

_LISTED = ("id", *TRACK, "status", "method", "revision", "origin", "recommended")
_MOST_TOLD = 20


def _show(table: Table, output: OutputFormat) -> None:
    """The table, and under it what the standing corrections do, which no column could hold."""
    show(table, output, brief=[*_LISTED, *(["tracks"] if table["pool"].notna().any() else [])])
    if output is OutputFormat.TABLE:
        standing = table[table["status"].isin(["proposed", "approved"])]
        for row in standing.head(_MOST_TOLD).itertuples():
            say("", f"Correction {row.id}, revision {row.revision}: {row.suggestion}")
        if len(standing) > _MOST_TOLD:
            say("", f"{len(standing) - _MOST_TOLD:,} more: use --where, or --format json.")


@command(app, "list")
def list_corrections(
    audit: OpenAudit, output: OutputFormat, status: Status = None, where: WhereOption = None
) -> None:
    """List corrections, ended ones too."""
    _show(audit.corrections(where=where, status=status), output)


@command(app, "show")
def show_correction(audit: OpenAudit, correction: Id, revision: Revision = None) -> None:
    """Print one correction with its rule, as JSON."""
    print(json.dumps(audit.correction(correction, revision=revision)))


@command(app)
def current(audit: OpenStanding, where: WhereOption = None) -> None:
    """Print the approved corrections with their rules, as JSON."""
    print(json.dumps(audit.current_corrections(where=where)))


@command(app, author=AuthorOption)
def propose(
    audit: OpenAudit,
    output: OutputFormat,
    options: ProposalOptions,
    where: WhereOption = None,
    note: Note = None,
) -> None:
    """Propose a correction for each chosen track; of more than 20, for those that earn one."""
    table = audit.propose(where=where, note=note, **options)
    _show(table, output)
    for row in table[~table["recommended"].astype(bool)].itertuples():
        say(f"Correction {row.id} is not recommended. {row.reason}")
    say_failures(audit)


@command(app, author=AuthorOption)
def approve(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    correction: Id,
    revision: Shown = None,
    lasts: Annotated[Text, option("--lasts 30d", "Let it expire after this.")] = None,
    note: Note = None,
) -> None:
    """Put a proposal in force as it is listed, in place of its tracks' earlier correction."""
    _show(audit.approve(correction, revision=revision, note=note, lasts=lasts), output)
    say_failures(audit)


@command(app, author=AuthorOption)
def decline(
    audit: OpenAudit,
    output: OutputFormat,
    correction: Id,
    revision: Shown = None,
    note: Note = None,
) -> None:
    """Turn a proposal down, unless it has been approved meanwhile."""
    _show(audit.decline(correction, revision=revision, note=note), output)
    say_failures(audit)


@command(app, author=AuthorOption)
def revoke(audit: OpenAudit, output: OutputFormat, correction: Id, note: Note = None) -> None:
    """End an approved correction, or decline a proposal."""
    _show(audit.revoke(correction, note=note), output)
    say_failures(audit)


@command(app)
def timeline(
    audit: OpenAudit,
    output: OutputFormat,
    correction: Annotated[int | None, argument("[ID]", "Default: all.")] = None,
    where: WhereOption = None,
) -> None:
    """Show who proposed, approved and ended corrections, when, and with what note."""
    show(audit.correction_timeline(correction, where=where), output)


@command(app)
def pending(
    audit: OpenAudit,
    output: OutputFormat,
    where: WhereOption = None,
    correction: TryOut = None,
    revision: Revision = None,
) -> None:
    """Show the bounds that the logged forecasts past the newest actual would be served with."""
    show(audit.pending_bounds(where=where, correction=correction, revision=revision), output)


@command(app, output=OutputFormat.CSV)
def apply(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    path: Annotated[str, argument("PATH", "New forecasts, or - for stdin.")],
    out: Annotated[Text, option("--out FILE", "Write a CSV, and print nothing.")] = None,
    correction: TryOut = None,
    revision: Revision = None,
    options: Annotated[LoadOptions, load_options(Interface.APPLY)],
) -> None:
    """Add the bounds to serve to a file of new forecasts. The result is ready for ingest.

    Give it all the levels of each forecast together, so that they stay nested.
    """
    from ..actions.row_files import row_file

    table = audit.apply_corrections(path, correction=correction, revision=revision, **vars(options))
    if out is None:
        show(table, output)
    else:
        with row_file(out, spare=[path, audit.store.path]) as file:
            file.write(table)
    corrected = int(table["correction"].notna().sum())
    rest = " The rest are served raw: their tracks have none in force."
    counts = f"{corrected:,} of {len(table):,} forecasts took a correction."
    say(counts + rest if corrected < len(table) else counts)


@command(app)
def receipt(
    audit: OpenAudit,
    output: OutputFormat,
    correction: Annotated[int | None, argument("[ID]", "Default: all that were approved.")] = None,
    where: WhereOption = None,
) -> None:
    """Show whether a correction helped: raw (before) against served (after) since its approval."""
    table = audit.receipts(correction, where=where)
    show(table, output, brief=["id", *TRACK, "method", "basis", "n", *effect_columns(table)])
    if output is OutputFormat.TABLE:
        from ..text.reviews import misses_change

        scored = (row for row in table.to_dict("records") if row["n"])
        say(*(f"Correction {row['id']}: {text}" for row in scored if (text := misses_change(row))))
