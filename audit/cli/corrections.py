"""The `corrections` commands."""

import json
from typing import Annotated

import typer

from ..settings.load_options import Interface, LoadOptions
from .loads import load_options
from .options import AuthorOption, OpenAudit, Text, WhereOption, argument, command, option
from .output import TRACK, OutputFormat, say, show
from .recalibration import ProposalOptions, effect_columns

app = typer.Typer(help="Propose, approve, revoke and apply corrections.")

Id = Annotated[int, argument("ID", "The correction.")]
Note = Annotated[Text, option("--note --reason TEXT", "Why, for the event log.")]
Revision = Annotated[int | None, option("--revision N", "Default: the newest.")]
Status = Annotated[
    Text, option("--status S", "proposed, approved, superseded, revoked or expired.")
]

_LISTED = ("id", *TRACK, "status", "method", "revision", "origin", "recommended", "suggestion")


@command(app, "list")
def list_corrections(
    audit: OpenAudit, output: OutputFormat, status: Status = None, where: WhereOption = None
) -> None:
    """List corrections, ended ones too."""
    show(audit.corrections(where=where, status=status), output, brief=_LISTED)


@command(app, "show")
def show_correction(audit: OpenAudit, correction: Id, revision: Revision = None) -> None:
    """Print one correction with its rule, as JSON."""
    print(json.dumps(audit.correction(correction, revision=revision)))


@command(app)
def current(audit: OpenAudit, where: WhereOption = None) -> None:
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
    show(table, output, brief=_LISTED)
    for row in table[~table["recommended"].astype(bool)].itertuples():
        say(f"Correction {row.id} is not recommended. {row.reason}")


@command(app, author=AuthorOption)
def approve(
    audit: OpenAudit,
    output: OutputFormat,
    correction: Id,
    lasts: Annotated[Text, option("--lasts 30d", "Let it expire after this.")] = None,
    note: Note = None,
) -> None:
    """Put a proposal in force, in place of its track's earlier correction."""
    show(audit.approve(correction, note=note, lasts=lasts), output, brief=_LISTED)


@command(app, author=AuthorOption)
def revoke(audit: OpenAudit, output: OutputFormat, correction: Id, note: Note = None) -> None:
    """End an approved correction, or turn a proposal down."""
    show(audit.revoke(correction, note=note), output, brief=_LISTED)


@command(app, output=OutputFormat.CSV)
def apply(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    path: Annotated[str, argument("PATH", "New forecasts, or - for stdin.")],
    out: Annotated[Text, option("--out FILE", "Write a CSV, and print nothing.")] = None,
    correction: Annotated[
        int | None, option("--id ID", "Try out this correction, approved or not.")
    ] = None,
    revision: Revision = None,
    options: Annotated[LoadOptions, load_options(Interface.APPLY)],
) -> None:
    """Add the bounds to serve to a file of new forecasts. The result is ready for ingest.

    Give it the options that you give ingest for such a file, such as --utc.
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
