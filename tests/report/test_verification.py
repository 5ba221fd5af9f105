import hashlib
import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from bundles import Bundle, daily_log
from pypdf import PdfWriter

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.report import verification
from covaudit.report.data.record import ReportRecord
from covaudit.report.data.results import Results
from covaudit.report.render import rendering
from covaudit.report.seal import bundle, signing
from covaudit.report.verification import verify

LOG = daily_log(90, misses=[3, 4, 5, 40, 70, 71])
KEPT = Path(__file__).parent / "issued"
PERIOD = {"since": "2024-03-01", "until": "2024-03-30"}


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("issued")
    for name in ("key", "other"):
        signing.generate(folder / name)
    with Audit(folder / "store.db") as audit:
        audit.ingest(LOG)
        audit.report(folder / "plain.zip", **PERIOD)
        audit.report(folder / "signed.zip", key=folder / "key", **PERIOD)
    (folder / "store.db").unlink()
    return folder


@pytest.fixture
def plain(issued):
    return Bundle(issued / "plain.zip")


@pytest.fixture
def signed(issued):
    return Bundle(issued / "signed.zip")


def answers(found):
    return [answer.passed for answer in found.answers]


def test_a_signed_report_gets_three_answers_without_a_store(issued, signed, cli):
    assert list(signed.files) == [
        *("report.pdf", "report.html", "results.json", "rows.csv", "manifest.json", "manifest.sig")
    ]
    ran = cli("verify", issued / "signed.zip", "--public-key", issued / "key.pub")
    assert ran.code == 0
    assert [line.split(".")[0] for line in ran.out.splitlines()] == [
        *("Files intact: yes", "Signed by the key given: yes", "Figures recomputed: yes")
    ]
    assert "is authentic" in ran.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["plain.zip", "signed.zip"])
def test_without_a_key_nothing_is_called_authentic(issued, cli, name):
    ran = cli("verify", issued / name, "--format", "json")
    assert [answer["passed"] for answer in json.loads(ran.out)] == [True, None, True]
    assert (ran.code, "authentic" in ran.out + ran.err) == (1, False)
    assert cli("verify", issued / name, "--figures-only").code == 0


@pytest.mark.parametrize(
    ("name", "key", "says"),
    [("plain.zip", "key", "unsigned"), ("signed.zip", "other", "another key")],
)
def test_a_key_that_did_not_sign_it_fails(issued, cli, name, key, says):
    ran = cli("verify", issued / name, "--public-key", issued / f"{key}.pub")
    assert ran.code == 1
    assert says in ran.out


def test_a_changed_value_fails_all_three(issued, signed):
    path = signed.replace("rows.csv", b"90,110,120", b"90,110,100").save()
    found = verify(path, public_key=issued / "key.pub")
    assert answers(found) == [False] * 3
    assert "rows.csv was changed" in found.files.detail
    assert "Row 12 of rows.csv says 'above', but its values make it 'hit'" in found.figures.detail


def drop_a_row(made):
    lines = made.files["rows.csv"].splitlines(keepends=True)
    made.files["rows.csv"] = b"".join(lines[:11] + lines[12:])


def drop_a_page(made):
    writer, content = PdfWriter(io.BytesIO(made.files["report.pdf"])), io.BytesIO()
    writer.remove_page(0)
    writer.write(content)
    made.files["report.pdf"] = content.getvalue()


def edit_the_headline(made):
    made.replace("report.html", b"Delivered: covered 93.3%", b"Delivered: covered 99.3%")


def shorten_the_history(made):
    history = {"gaps": "1", "rows": "1 1", "misses": "0 0"}
    made.edit("results.json", lambda results: results["history"][0].update(history))


FORGERIES = {
    "totals.due = 30, but the rows give 29": drop_a_row,
    "report.html is not the document": edit_the_headline,
    "report.pdf is not the document": drop_a_page,
    "tracks[0].picp_low = ": shorten_the_history,
    "tracks[0].picp = 0.99": lambda m: m.edit(
        "results.json", lambda r: r["tracks"][0].update(picp=0.99)
    ),
    "verdict = 'met'": lambda m: m.edit(
        "results.json", lambda r: r["tracks"][0].update(verdict="met")
    ),
    "should not have note": lambda m: m.edit("results.json", lambda r: r.update(note="approved")),
    "rows.csv is not the file": lambda m: m.replace("rows.csv", b"90,110,100", b"90,110,101"),
    "belongs to no track": lambda m: m.replace("rows.csv", b'"north"', b'"south"'),
    "rows.csv cannot be read": lambda m: m.replace("rows.csv", b"90,110", b"ninety,110"),
    "should have the columns": lambda m: m.replace(
        "rows.csv", b'"lower","upper"', b'"upper","lower"'
    ),
    "is out of order": lambda m: m.replace(
        "rows.csv", b"2024-03-02 00:00:00Z", b"2024-03-09 00:00:00Z"
    ),
    "a key is repeated": lambda m: m.replace("results.json", b'"met": 0', b'"met": 1, "met": 0'),
    "is not a time zone": lambda m: m.replace("results.json", b'"UTC"', b'"Nowhere"'),
    "The report is malformed": lambda m: m.files.update({"results.json": b"[" * 100_000}),
    "report.html is not the doc": lambda m: m.edit(
        "manifest.json", lambda r: r["record"].update(preparer="x")
    ),
}


@pytest.mark.parametrize("says", FORGERIES)
def test_a_forgery_with_a_regenerated_manifest_is_named(plain, says):
    FORGERIES[says](plain)
    found = verify(plain.reseal().save())
    assert answers(found) == [True, None, False]
    assert says in found.figures.detail


def test_regenerating_a_signed_manifest_breaks_its_signature(signed):
    assert answers(verify(signed.reseal().save())) == [True, False, True]


def test_a_stripped_signature_is_missed(signed):
    del signed.files["manifest.sig"]
    assert answers(verify(signed.save())) == [False, False, True]


@pytest.mark.parametrize("resealed", [False, True])
def test_an_added_file_fails(plain, resealed):
    plain.files["approval.txt"] = b"approved"
    found = verify((plain.reseal() if resealed else plain).save())
    assert not found.sound
    assert "'approval.txt' was added" in found.files.detail


def test_a_removed_file_fails(plain):
    del plain.files["rows.csv"]
    assert verify(plain.save()).files.detail == "rows.csv is missing."


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("../outside", b"", "leads outside"),
        ("/outside", b"", "leads outside"),
        ("C:\\outside", b"", "leads outside"),
        ("a\\..\\..\\outside", b"", "leads outside"),
        ("manifest.json", b"{", "malformed"),
        ("manifest.json", b"[]", "malformed"),
        ("manifest.json", b"\xff", "malformed"),
        ("rows.csv", 20 * 2**20, "more than 300 times its size"),
    ],
)
def test_a_bundle_that_is_no_report_is_refused(plain, cli, name, content, says):
    plain.files[name] = bytes(content)
    ran = cli("verify", plain.save())
    assert (ran.code, ran.out) == (2, "")
    assert says in ran.err
    assert [path.name for path in Path().iterdir()] == ["altered.zip"]


def test_damaged_repeated_and_oversized_bundles_are_refused(issued, monkeypatch):
    whole = (issued / "plain.zip").read_bytes()
    for content in (b"", b"text", whole[:-200], whole[:500] + bytes(500) + whole[1000:]):
        with pytest.raises(InputError, match="not a zip file, or it is damaged"):
            verify(io.BytesIO(content))
    with pytest.raises(InputError, match="cannot be read"):
        verify("absent.zip")
    shutil.copy(issued / "plain.zip", "twice.zip")
    with zipfile.ZipFile("twice.zip", "a") as packed, pytest.warns(UserWarning, match="Duplicate"):
        packed.writestr("report.html", "another")
    with pytest.raises(InputError, match="twice"):
        verify("twice.zip")
    monkeypatch.setitem(bundle._LARGEST, "rows.csv", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        verify(issued / "plain.zip")


def test_the_manifest_and_signature_can_be_checked_without_covaudit(issued, signed):
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    key = load_pem_public_key((issued / "key.pub").read_bytes())
    key.verify(signed.files["manifest.sig"], signed.files["manifest.json"])
    assert (
        hashlib.sha256(signed.files["rows.csv"]).hexdigest().encode()
        in signed.files["manifest.json"]
    )


@pytest.mark.parametrize("upgraded", ["typst", "covaudit"])
def test_other_software_reads_the_documents_and_says_so(
    issued, plain, signed, monkeypatch, upgraded
):
    software = rendering.installed_software() | {upgraded: "99"}
    monkeypatch.setattr(verification, "installed_software", lambda _: software)
    assert answers(verify(plain.save())) == [True, None, True]

    monkeypatch.setattr(
        verification,
        "render",
        lambda *_: dict.fromkeys(
            plain.files.keys() & {"report.html", "report.pdf"}, b"other bytes"
        ),
    )
    found = verify(issued / "signed.zip", public_key=issued / "key.pub")
    assert answers(found) == [True, True, None]
    assert (found.sound, found.failed) == (False, False)
    assert "checked only in part" in found.conclusion
    edit_the_headline(signed)
    drop_a_page(signed)
    signed.reseal().sign(issued / "key")
    assert "report.pdf" not in verify(signed.save()).figures.detail
    detail = verify(signed.save(), public_key=issued / "key.pub").figures.detail
    assert "report.html does not say what the results give: 'Delivered: covered" in detail
    assert "report.pdf does not say" in detail


def test_an_endless_name_is_cut_before_it_is_laid_out(plain):
    record = ReportRecord.model_validate(plain.record | {"preparer": "x" * 10**7})
    results = Results.model_validate(plain.results)
    assert len(str(rendering.compose(results, record))) < 100_000


@pytest.mark.parametrize("claimed", ["typst", "covaudit", "platform"])
def test_naming_other_software_does_not_get_an_edited_document_through(plain, cli, claimed):
    plain.edit("manifest.json", lambda m: m["record"]["software"].update({claimed: "99"}))
    plain.replace("report.html", b"<main>", b"<main>Coverage was 99%.</main><main hidden>")
    ran = cli("verify", plain.reseal().save(), "--figures-only")
    assert "Figures recomputed: not established" in ran.out
    assert (ran.code, "Not verified" in ran.err) == (1, True)


@pytest.mark.parametrize("name", sorted(path.stem for path in KEPT.glob("*.zip")))
def test_a_report_of_any_release_verifies_against_its_key(name, cli):
    """Regulators keep reports for years."""
    assert cli("verify", KEPT / f"{name}.zip", "--public-key", KEPT / f"{name}.pub").code == 0


@pytest.mark.parametrize("name", ["0.1.0", "format-1"])
def test_a_report_of_format_1_does_not_pass_without_its_key(name, cli):
    assert cli("verify", KEPT / f"{name}.zip", "--figures-only").code == 1


@pytest.mark.parametrize("figure", ["covered", "picp_low", "mpiw"])
def test_the_figures_of_format_1_are_still_recomputed(figure):
    made = Bundle(KEPT / "0.1.0.zip")
    made.edit("results.json", lambda results: results["tracks"][0].update({figure: 0}))
    assert f"tracks[0].{figure} = 0" in verify(made.reseal().save()).figures.detail
