"""Checking a report with no store and no network."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from pydantic import ValidationError

from .. import times, zones
from ..labels import Where
from ..paths import user_path
from .answers import Answer, Verification
from .data import format_1
from .data.compute import compute
from .data.history import carried_history
from .data.record import Manifest, ReportRecord
from .data.results import Results, later_metrics_in
from .data.rows import RowsError
from .data.terms import Terms
from .render.rendering import compose, extra_font, installed_software, render
from .seal import bundle, countersigning, signing
from .seal.bundle import COUNTERSIGNATURES, HTML, MANIFEST, PDF, RESULTS, ROWS, SEALED, SIGNATURE
from .seal.json_files import differences, read_json, read_results

Key = str | Path | bytes
Keys = Key | Sequence[Key] | None

_MOST_FAULTS = 5
_FORMAT_1 = (
    "The counts, intervals and scores follow from the {due:,} rows. The report is of format 1, so "
    "its verdicts, its tracks' pages, the HTML and the PDF rest on the signature alone."
)
# What content of the wrong shape raises, wherever in the computation or the layout it is met.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError)


def verify(
    report: str | Path | IO[bytes], *, public_key: Keys = None, font: str | Path | None = None
) -> Verification:
    """Check a report's files, signature and figures, and give a separate answer on each.

    Args:
        report: The zip, as a path or an open file.
        public_key: The issuer's public key, as a path or the file's bytes. Without it, nothing
            shows who issued the report. Of several, each must have signed or countersigned.
        font: The font file that the manifest names, if it is not the one installed here.

    Raises InputError for a file that is no report.
    """
    keys = [public_key] if isinstance(public_key, Key) else public_key or ()
    contents = (key if isinstance(key, bytes) else signing.read_key(Path(key)) for key in keys)
    trusted = [signing.as_hex(signing.public_key(content)) for content in contents]
    source = user_path(report) if isinstance(report, str | Path) else report
    name = str(source) if isinstance(source, Path) else "The file"
    font_file = None if font is None else user_path(font)
    with TemporaryDirectory(prefix="covaudit-") as scratch:
        folder = Path(scratch)
        names = bundle.unpack(source, name, folder)
        try:
            manifest = Manifest.model_validate(read_json(folder / MANIFEST))
        except _MALFORMED as error:
            raise bundle.refusal(name, f"its {MANIFEST} is malformed ({_cause(error)})") from None
        files = _check_files(folder, names, manifest)
        reviewers, countersigned = _check_countersignatures(folder, trusted)
        record, intact = manifest.record, bool(files.passed)
        signature = _check_signature(folder, record, trusted, reviewers, intact=intact)
        stated = _Stated(folder)
        figures = _check_figures(stated, manifest, font_file, vouched_for=bool(signature.passed))
        return Verification(files, signature, figures, _subject(stated, record), countersigned)


@dataclass
class _Stated:
    """The results.json in a folder. A fleet's is large, so each part is read and checked once."""

    folder: Path

    @cached_property
    def content(self) -> Any:
        return read_results(self.folder / RESULTS)

    @cached_property
    def terms(self) -> Terms:
        return Terms.model_validate(self.content["terms"])


def _subject(stated: _Stated, record: ReportRecord) -> str:
    issuer = ", ".join(filter(None, (record.preparer, record.organisation)))
    words = f"Report {record.number}, prepared by {issuer:.200}"
    with suppress(OSError, *_MALFORMED):  # the answers say what is missing or malformed
        words += f" on {times.instant_text(record.issued_at)[:10]}"
        terms = stated.terms
        selection = str(Where.parse(terms.where)) or "all tracks"
        words += f", covering {terms.since} to {terms.until} for {selection:.200}"
    return f"{words}."


def _answer(check: str, faults: Sequence[str], otherwise: str) -> Answer:
    more = " There is more." if len(faults) > 2 * _MOST_FAULTS else ""
    return Answer(check, not faults, " ".join(faults[: 2 * _MOST_FAULTS]) + more or otherwise)


def _check_files(folder: Path, names: Sequence[str], manifest: Manifest) -> Answer:
    expected = [*SEALED, MANIFEST, *([SIGNATURE] if manifest.record.public_key else [])]
    faults = [f"{name} is missing." for name in expected if name not in names]
    faults += [
        f"{name!r:.80} was added: it is no part of the report."
        for name in dict.fromkeys([*names, *manifest.files])
        if name not in (*expected, COUNTERSIGNATURES)
    ]
    faults += [
        f"{name} was changed: its SHA-256 is not the manifest's."
        for name in SEALED
        if name in names and bundle.sha256(folder / name) != manifest.files.get(name)
    ]
    return _answer("files", faults, "Every file matches the manifest, and there is no other.")


def _check_countersignatures(
    folder: Path, trusted: Sequence[str]
) -> tuple[set[str], Answer | None]:
    """The keys that have countersigned, and an answer if the report says that any has."""
    answer, digest = partial(Answer, "countersignatures"), bundle.sha256(folder / MANIFEST)
    try:
        if not (signed := countersigning.read(folder / COUNTERSIGNATURES)):
            return set(), None
    except _MALFORMED as error:
        return set(), answer(False, f"{COUNTERSIGNATURES} is malformed: {_cause(error)}.")
    if not all(signature.fits(digest) for signature in signed):
        return set(), answer(False, "One does not fit this report, or what it says was changed.")
    keys = {signature.public_key for signature in signed}
    known = [f"By {signature}" for signature in signed if signature.public_key in trusted]
    claimed = [
        f"It claims {signature}" for signature in signed if signature.public_key not in trusted
    ]
    advice = ["Give a reviewer's public key too, to check that it is theirs."] if claimed else []
    return keys, answer(bool(known) or None, " ".join([*known, *claimed[:_MOST_FAULTS], *advice]))


def _check_signature(
    folder: Path, record: ReportRecord, trusted: Sequence[str], reviewers: set[str], *, intact: bool
) -> Answer:
    answer, issuer = partial(Answer, "signature"), record.public_key
    strangers = [key for key in trusted if key != issuer and key not in reviewers]
    if (folder / SIGNATURE).exists():
        signature, manifest = ((folder / name).read_bytes() for name in (SIGNATURE, MANIFEST))
        if not issuer or not signing.signed_by(issuer, signature, manifest):
            return answer(
                False, "The signature does not fit the manifest: one of them was changed."
            )
    elif issuer or strangers:
        return answer(False, "The report is unsigned, so it cannot be tied to any key.")
    signer = issuer and signing.fingerprint(issuer)
    if not trusted:
        advice = (
            f"Signed by the key {signer}. Give the issuer's public key to check that it is theirs."
        )
        return answer(
            None, advice if issuer else "The report is unsigned: anyone could have made it."
        )
    if strangers:
        given = signing.fingerprint(strangers[0])
        return answer(False, f"Signed by another key, {signer}, and not by the key given, {given}.")
    if not intact:
        return answer(False, "The key given signed the manifest, but not these files.")
    if issuer not in trusted:
        return answer(True, "It is a reviewer's, and not the issuer's.")
    return answer(True, f"Its fingerprint is {signer}.")


def _check_figures(
    stated: _Stated, manifest: Manifest, font: Path | None, *, vouched_for: bool
) -> Answer:
    folder = stated.folder
    if absent := [name for name in SEALED if not (folder / name).exists()]:
        return Answer("figures", False, f"They cannot be checked without {absent[0]}.")
    is_old = manifest.format == format_1.FORMAT
    try:
        if faults := _recomputation_faults(stated, is_old=is_old):
            return _answer("figures", faults, "")
        if is_old:
            detail = _FORMAT_1.format_map(stated.content["totals"])
            return Answer("figures", vouched_for or None, detail)
        # The stated figures are laid out, since their last digits decide the documents' bytes.
        results = Results.model_validate(stated.content | {"terms": stated.terms})
        del stated.content  # for a large fleet, hundreds of MB
        answer = _check_documents(folder, results, manifest.record, font, vouched_for=vouched_for)
        return replace(answer, detail=" ".join([answer.detail, *_other_rules(results.terms)]))
    except RowsError as error:
        return Answer("figures", False, str(error))
    except _MALFORMED as error:
        return Answer("figures", False, f"The report is malformed: {_cause(error)}.")


def _recomputation_faults(stated: _Stated, *, is_old: bool) -> list[str]:
    rows, content = stated.folder / ROWS, stated.content
    terms = format_1.with_offsets_of_rows(stated.terms, rows) if is_old else stated.terms
    history = carried_history(content["history"], terms.first)
    results, faults = compute(rows, terms, history, later_metrics_in(content))
    differing = (format_1.lasting_differences if is_old else differences)(content, results)
    return [*faults[:_MOST_FAULTS], *islice(differing, _MOST_FAULTS)]


def _other_rules(terms: Terms) -> Iterator[str]:
    """Sealed offsets are the issuer's word, so a reader is told where they are not today's."""
    sealed = sorted({track.zone for track in terms.tracks} & terms.offsets.keys())
    for name in sealed[:_MOST_FAULTS]:
        rules = zones.named(name)
        if not rules or terms.offsets[name] != times.offset_changes(rules, *terms.clock_days):
            yield f"It has its own offsets for {name:.60}, which differ from the rules here."


def _check_documents(
    folder: Path, results: Results, record: ReportRecord, font: Path | None, *, vouched_for: bool
) -> Answer:
    """The same software must give the very same bytes. Other software must give the same words."""
    document = compose(results, record)
    font = extra_font(document, font) if "font" in record.software else None
    installed = installed_software(font)
    follow = f"Every figure in {RESULTS} follows from the {results.totals.due:,} rows"
    stored = {name: (folder / name).read_bytes() for name in (HTML, PDF)}
    differing = [
        name for name, content in render(document, font).items() if content != stored[name]
    ]
    if not differing or record.software == installed:
        faults = [f"{name} is not the document that the results give." for name in differing]
        return _answer("figures", faults, f"{follow}, and the HTML and the PDF show just those.")

    from .seal.document_text import absent_statement

    same_wording = record.software["covaudit"] == installed["covaudit"]
    # A stranger's PDF is not opened: a small one can take any time and memory to read.
    read = [name for name in differing if vouched_for or name == HTML]
    faults = [
        f"{name} does not say what the results give: {statement!r:.200}."
        for name in read
        if (statement := absent_statement(name, stored[name], document, same_wording=same_wording))
    ]
    if faults:
        return _answer("figures", faults, "")
    named = [name for name in installed | {"font": ""} if name in record.software]
    made_with = ", ".join(f"{name} {record.software[name]:.50}" for name in named)
    checked = "every sentence and table" if same_wording else "the headline and the verdicts"
    outcome = (
        f"were only read, and found to hold {checked}. Changes elsewhere in them would go unseen"
        if read == differing
        else "could not be compared. Changes in them would go unseen"
    )
    return Answer(
        "figures",
        None,
        f"{follow}. The report names other software than is installed here, so its documents "
        f"{outcome}: rely on {RESULTS}, or verify again with {made_with}.",
    )


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ").rstrip(".")
        return f"{'.'.join(map(str, first['loc'])):.80}: {message:.120}".lstrip(": ")
    if isinstance(error, KeyError):
        return f"it lacks {error!s:.80}"
    return f"{error!s:.200}".rstrip(".")
