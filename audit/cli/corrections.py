"""The `corrections` commands."""

import json
from typing import Annotated, Any

import typer

from ..settings.load_options import Interface, LoadOptions
from . import recalibration
from .common import (
    AuthorOption,
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    Text,
    WhereOption,
    open_audit,
    say,
    show,
    text_option,
)
from .load_options import with_load_options
from .option_groups import with_options
from .recalibration import REPLAY_OPTIONS, TRACK, effect_columns

app = typer.Typer()
app.add_typer(recalibration.app)
lifecycle = typer.Typer(help="Propose, approve, revoke and apply corrections.")
app.add_typer(lifecycle, name="corrections", no_args_is_help=True)

Id = Annotated[int, typer.Argument(metavar="ID", help="The correction.")]
Note = Annotated[
    Text, text_option("--note", "--reason", metavar="TEXT", help="Why, for the event log.")
]
RevisionOption = Annotated[
    int | None, text_option("--revision", metavar="N", help="Default: the newest.")
]

_LISTED = ("id", *TRACK, "status", "method", "revision", "origin", "recommended", "suggestion")


@lifecycle.command("list")
def list_corrections(
    status: Annotated[
        Text, text_option(metavar="S", help="proposed, approved, superseded, revoked or expired.")
    ] = None,
    where: WhereOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List corrections, ended ones too."""
    with open_audit(store, config) as audit:
        show(audit.corrections(where=where, status=status), output, brief=_LISTED)


@lifecycle.command("show")
def show_correction(
    correction: Id,
    revision: RevisionOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print one correction with its rule, as JSON."""
    with open_audit(store, config) as audit:
        print(json.dumps(audit.correction(correction, revision=revision)))


@lifecycle.command()
def current(
    where: WhereOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Print the approved corrections with their rules, as JSON."""
    with open_audit(store, config) as audit:
        print(json.dumps(audit.current_corrections(where=where)))


@lifecycle.command()
@with_options([option for option in REPLAY_OPTIONS if option.name != "rows"])
def propose(
    options: dict[str, Any],
    where: WhereOption = None,
    note: Note = None,
    author: AuthorOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Propose a correction for each chosen track; of more than 20, for those that earn one."""
    with open_audit(store, config, name=author) as audit:
        table = audit.propose(where=where, note=note, **options)
    show(table, output, brief=_LISTED)
    for row in table[~table["recommended"].astype(bool)].itertuples():
        say(f"Correction {row.id} is not recommended. {row.reason}")


@lifecycle.command()
def approve(
    correction: Id,
    lasts: Annotated[Text, text_option(metavar="30d", help="Let it expire after this.")] = None,
    note: Note = None,
    author: AuthorOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Put a proposal in force, in place of its track's earlier correction."""
    with open_audit(store, config, name=author) as audit:
        show(audit.approve(correction, note=note, lasts=lasts), output, brief=_LISTED)


@lifecycle.command()
def revoke(
    correction: Id,
    note: Note = None,
    author: AuthorOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """End an approved correction, or turn a proposal down."""
    with open_audit(store, config, name=author) as audit:
        show(audit.revoke(correction, note=note), output, brief=_LISTED)


@lifecycle.command()
@with_load_options(Interface.APPLY)
def apply(
    path: Annotated[str, typer.Argument(metavar="PATH", help="New forecasts, or - for stdin.")],
    out: Annotated[
        Text, text_option(metavar="FILE", help="Write a CSV, and print nothing.")
    ] = None,
    correction: Annotated[
        int | None,
        text_option("--id", metavar="ID", help="Try out this correction, approved or not."),
    ] = None,
    revision: RevisionOption = None,
    *,
    options: LoadOptions,
    output: FormatOption = Format.CSV,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Add the bounds to serve to a file of new forecasts. The result is ready for ingest.

    Give it the options that you give ingest for such a file, such as --utc.
    """
    from ..actions.row_files import row_file

    with open_audit(store, config) as audit:
        table = audit.apply_corrections(
            path, correction=correction, revision=revision, **vars(options)
        )
    if out is None:
        show(table, output)
    else:
        with row_file(out, spare=[path, audit.store.path]) as file:
            file.write(table)
    corrected = int(table["correction"].notna().sum())
    raw = " The rest are served raw: their tracks have none in force." * (corrected < len(table))
    say(f"{corrected:,} of {len(table):,} forecasts took a correction.{raw}")


@lifecycle.command()
def receipt(
    correction: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="Default: all that were approved.")
    ] = None,
    where: WhereOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show whether a correction helped: raw (before) against served (after) since its approval."""
    with open_audit(store, config) as audit:
        table = audit.receipts(correction, where=where)
    show(table, output, brief=["id", *TRACK, "method", "basis", "n", *effect_columns(table)])
