"""The commands `keygen`, `report`, `verify` and `reports`."""

from typing import Annotated

import typer

from ..paths import user_path
from .options import FormatOption, OpenAudit, SelectionOptions, Text, argument, command, option
from .output import OutputFormat, printable, say, show

app = typer.Typer()
issued = typer.Typer(help="The reports that were issued.")
app.add_typer(issued, name="reports", no_args_is_help=True)

OutOption = Annotated[str, option("--out FILE.zip", "Where to write it.")]
KeyOption = Annotated[
    Text, option("--key FILE", "Sign with this key. Default: the settings' key_file.")
]

_BRIEF = ("id", "since", "until", "selection", "status", "met", "not_met", "inconclusive")


@app.command()
def keygen(file: Annotated[str, argument("FILE", "Where to write the private key.")]) -> None:
    """Make a key pair for signing reports: FILE and FILE.pub."""
    from ..report.seal.signing import generate

    fingerprint = generate(user_path(file))
    say(f"Keep {file} secret. Give {file}.pub to whoever verifies your reports.")
    print(f"Fingerprint: {fingerprint}")


@command(app, author=Annotated[Text, option("--preparer NAME", "Default: your user name.")])
def report(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    out: OutOption,
    key: KeyOption = None,
    selection: SelectionOptions,
) -> None:
    """Issue a sealed coverage report that can be verified offline."""
    table = audit.report(out, **selection, key=key)
    signer = table["signer"].iloc[0]
    signed = f"signed with the key {signer}." if signer else "unsigned. --key signs it."
    say(f"Wrote {out}, {signed}")
    show(table, output, brief=(*_BRIEF, "supersedes"))


@app.command()
def verify(
    file: Annotated[str, argument("FILE.zip", "The report.")],
    public_key: Annotated[Text, option("--public-key FILE", "The issuer's public key.")] = None,
    output: FormatOption = OutputFormat.TABLE,
    store: Annotated[Text, typer.Option("--store", hidden=True)] = None,
    config: Annotated[Text, typer.Option("--config", hidden=True)] = None,
) -> None:
    """Check a report's files, signature and figures. Needs no store and no network."""
    from ..report import verification

    verified = verification.verify(file, public_key=public_key)
    say(verified.subject)
    if output is OutputFormat.TABLE:
        for answer in verified.answers:
            print(printable(f"{answer.question}: {answer.word}. {answer.detail}"))
    else:
        show(verified.table(), output)
    say(verified.conclusion)
    raise typer.Exit(1 if verified.failed else 0)


@command(issued, "list")
def list_reports(audit: OpenAudit, output: OutputFormat) -> None:
    """List the issued reports, newest first."""
    show(audit.reports(), output, brief=(*_BRIEF, "issued_at", "preparer", "superseded_by"))


@command(issued)
def rebuild(
    audit: OpenAudit,
    number: Annotated[int, argument("ID", "The report to rebuild.")],
    out: OutOption,
) -> None:
    """Write an issued report again, from the store as it stood then."""
    audit.rebuild_report(number, out)
    say(f"Wrote {out}. It is report {number} as issued, and its results still follow.")
