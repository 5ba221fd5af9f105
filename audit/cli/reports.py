"""The commands `keygen`, `report`, `verify` and `reports`."""

import sys
from typing import Annotated

from ..paths import user_path
from .declaring import Group, argument, option, plain_command
from .options import FormatOption, OpenAudit, SelectionOptions, Text, Texts, command
from .output import OutputFormat, printable, say, show

app = Group()
issued = Group(help="The reports that were issued.")

OutOption = Annotated[str, option("--out FILE.zip", "Where to write it.")]
KeyOption = Annotated[
    Text, option("--key FILE", "Sign with this key. Default: the settings' key_file.")
]

_BRIEF = ("id", "since", "until", "selection", "status", "delivered", "fell_short")


@plain_command(app)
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
    against: Annotated[
        Text, option("--against MODEL", "The baseline. Default: the oldest.")
    ] = None,
    selection: SelectionOptions,
) -> None:
    """Issue a sealed coverage report that can be verified offline."""
    table = audit.report(out, **selection, key=key, against=against)
    signer = table["signer"].iloc[0]
    signed = f"signed with the key {signer}." if signer else "unsigned. --key signs it."
    say(f"Wrote {out}, {signed}")
    show(table, output, brief=(*_BRIEF, "met", "not_met", "inconclusive", "supersedes"))


@plain_command(app)
def verify(
    file: Annotated[str, argument("FILE.zip", "The report.")],
    public_key: Annotated[
        Texts, option("--public-key FILE", "A key that must have signed it. Repeatable.")
    ] = None,
    figures_only: Annotated[
        bool, option("--figures-only", "Ask only for intact files and figures that follow.")
    ] = False,
    font: Annotated[Text, option("--font FILE", "The font that it names, if any.")] = None,
    output: FormatOption = OutputFormat.TABLE,
    store: Annotated[Text, option("--store", "", hidden=True)] = None,
    config: Annotated[Text, option("--config", "", hidden=True)] = None,
) -> None:
    """Check a report's files, signature and figures, offline. Exits 0 if it is authentic."""
    from ..report import verification

    verified = verification.verify(file, public_key=public_key, font=font)
    say(verified.subject)
    if output is OutputFormat.TABLE:
        for answer in verified.answers:
            print(printable(f"{answer.question}: {answer.word}. {answer.detail}"))
    else:
        show(verified.table(), output)
    if figures_only and verified.sound:
        say("The files are intact and the figures follow. Who issued it was not asked.")
        return
    say(verified.conclusion)
    if verified.sound and not verified.refuted and not verified.authentic:
        say("Give the issuer's key with --public-key, or ask for less with --figures-only.")
    sys.exit(0 if verified.authentic else 1)


@command(issued, "list")
def list_reports(audit: OpenAudit, output: OutputFormat) -> None:
    """List the issued reports, newest first."""
    show(audit.reports(), output, brief=(*_BRIEF, "issued_at", "preparer", "countersigned_by"))


@command(issued)
def rebuild(
    audit: OpenAudit,
    number: Annotated[int, argument("ID", "The report to rebuild.")],
    out: OutOption,
) -> None:
    """Write an issued report again, from the store as it stood then."""
    audit.rebuild_report(number, out)
    say(f"Wrote {out}. It is report {number} as issued, and its rows are still the store's.")


@command(
    issued, author=Annotated[Text, option("--reviewer --author NAME", "Default: your user name.")]
)
def countersign(
    audit: OpenAudit,
    output: OutputFormat,
    number: Annotated[int, argument("ID", "The report that you have reviewed.")],
    key: Annotated[str, option("--key FILE", "The reviewer's own private key.")],
    note: Annotated[str, option("--note TEXT", "A remark, which the signature covers.")] = "",
    out: Annotated[Text, option("--out FILE.zip", "Write the countersigned zip.")] = None,
) -> None:
    """Verify a report, and add a reviewer's signature to it."""
    table = audit.countersign(number, key=key, note=note, out=out)
    where = f"{out} holds" if out else f"`covaudit reports rebuild {number}` writes its zip with"
    say(f"Report {number} is countersigned. {where} the signature.")
    show(table, output, brief=(*_BRIEF, "preparer", "countersigned_by"))


app.add_command(issued, "reports")
