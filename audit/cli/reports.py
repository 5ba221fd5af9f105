"""keygen, report, verify and reports."""

from typing import Annotated

import typer

from ..paths import user_path
from .common import (
    ConfigOption,
    Format,
    FormatOption,
    SinceOption,
    StoreOption,
    UntilOption,
    WhereOption,
    open_audit,
    say,
    show,
    text_option,
)
from .terminal import printable

app = typer.Typer()
issued = typer.Typer(name="reports", help="The reports that were issued.", no_args_is_help=True)

OutOption = Annotated[str, text_option("--out", metavar="FILE.zip", help="Where to write it.")]

_BRIEF = ("id", "since", "until", "selection", "status", "met", "not_met", "inconclusive")


@app.command()
def keygen(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to write the private key.")],
) -> None:
    """Make a key pair for signing reports: FILE and FILE.pub."""
    from ..report.seal.signing import generate

    fingerprint = generate(user_path(file))
    say(f"Keep {file} secret. Give {file}.pub to whoever verifies your reports.")
    print(f"Fingerprint: {fingerprint}")


@app.command()
def report(
    out: OutOption,
    key: Annotated[
        str | None,
        text_option(metavar="FILE", help="Sign with this key. Default: the settings' key_file."),
    ] = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    preparer: Annotated[
        str | None, text_option(metavar="NAME", help="Default: your user name.")
    ] = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Issue a sealed coverage report that can be verified offline."""
    with open_audit(store, config, name=preparer) as audit:
        table = audit.report(out, where=where, since=since, until=until, key=key)
    signer = table["signer"].iloc[0]
    say(
        f"Wrote {out}, "
        + (f"signed with the key {signer}." if signer else "unsigned. --key signs it.")
    )
    show(table, output, brief=(*_BRIEF, "supersedes"))


@app.command()
def verify(
    file: Annotated[str, typer.Argument(metavar="FILE.zip", help="The report.")],
    public_key: Annotated[
        str | None, text_option(metavar="FILE", help="The issuer's public key.")
    ] = None,
    output: FormatOption = Format.TABLE,
    store: Annotated[str | None, typer.Option("--store", hidden=True)] = None,
    config: Annotated[str | None, typer.Option("--config", hidden=True)] = None,
) -> None:
    """Check a report's files, signature and figures. Needs no store and no network."""
    from ..report import verification

    verified = verification.verify(file, public_key=public_key)
    if output is Format.TABLE:
        for answer in verified.answers:
            print(printable(f"{answer.question}: {answer.word}. {answer.detail}"))
    else:
        show(verified.table(), output)
    say(verified.conclusion)
    if verified.failed:
        raise typer.Exit(1)


@issued.command("list")
def list_reports(
    output: FormatOption = Format.TABLE, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the issued reports, newest first."""
    with open_audit(store, config) as audit:
        show(audit.reports(), output, brief=(*_BRIEF, "issued_at", "preparer", "superseded_by"))


@issued.command()
def rebuild(
    number: Annotated[int, typer.Argument(metavar="ID", help="The report to rebuild.")],
    out: OutOption,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write an issued report again, from the store as it stood then."""
    with open_audit(store, config) as audit:
        audit.rebuild_report(number, out)
    say(f"Wrote {out}. It is report {number} as issued, and its results still follow.")


app.add_typer(issued)
