"""Whatever is done to a bundle or a key, `verify` answers or refuses, and no change passes."""

import csv
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from bundles import Bundle, daily_log, noisy_log
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import EXTREMES, json_values, mutants

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.report.render import charts
from covaudit.report.seal import bundle, signing
from covaudit.report.seal.json_files import differences
from covaudit.report.verification import verify

FUZZ = settings(deadline=None, derandomize=True, max_examples=settings.default.max_examples // 10)
VALUES = json_values() | st.just("\ud800")
CELLS = st.sampled_from(
    [
        *map(str, EXTREMES),
        *("hit", "missing", "-inf", '["a"]', "[1]", "[[]]", '"a"', "null", "[" * 5000),
        *("0001-01-01 00:00:00Z", "9999-12-31 23:59:59Z", "1969-12-31 23:59:59Z"),
    ]
) | st.text(max_size=5)


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    """A restated report that has every optional column and part."""
    folder = tmp_path_factory.mktemp("issued")
    signing.generate(folder / "key")
    bands = noisy_log(4, spread=2).assign(served_lower=0.0, served_upper=140.0, model="gbm")
    bands["issued_at"] = bands["target_time"] - pd.Timedelta(days=1)
    sets = daily_log(4, series="kind").drop(columns=["lower", "upper"])
    period = {"since": "2024-01-03", "until": "2024-01-04"}
    with pytest.MonkeyPatch.context() as patch, Audit(folder / "store.db") as audit:
        patch.setattr(charts, "_svg", lambda *_: '<svg xmlns="http://www.w3.org/2000/svg"/>')
        audit.ingest(bands.drop(index=60), group="weather", timezone="Europe/Brussels")
        audit.ingest(sets.assign(prediction_set="a|b", actual=list("abca"), case="x"))
        audit.report(folder / "plain.zip", **period)
        audit.exclude(since="2024-01-03T05:00", until="2024-01-03T07:00", reason="outage")
        audit.ingest(bands[["series", "target_time"]][70:71].assign(actual=0))
        audit.check()
        audit.report(folder / "plain.zip", **period)
        audit.report(folder / "signed.zip", key=folder / "key", **period)
        assert verify(folder / "signed.zip", public_key=folder / "key.pub").authentic
        yield folder


def passes(report, key=None):
    try:
        return not verify(report, public_key=key).failed
    except InputError as refusal:
        message = str(refusal)
    assert message.count(". ") >= 1, "a cause, then a cure"
    assert len(message) < 1000
    return False


def check(made, original):
    """Unsigned, it may pass if only such terms or records differ as no figure or word rests on."""
    if passes(made.save()):
        for name in ("rows.csv", "report.html", "report.pdf"):
            assert made.files[name] == original.files[name]
        figures = (one.results | {"terms": None} for one in (made, original))
        assert not list(differences(*figures))


def spoilt(content):
    """Some bytes replaced, added or cut out, often near the end, where a zip has its directory."""
    at = st.integers(0, len(content)) | st.integers(max(0, len(content) - 400), len(content))
    patch = st.binary(max_size=4) | st.sampled_from([b"\xff" * 4, b"\0" * 4])
    return st.builds(
        lambda at, patch, cut: content[:at] + patch + content[at + (cut or len(patch)) :],
        *(at, patch, st.sampled_from([0, 0, 0, 1, 100, len(content)])),
    )


@pytest.mark.slow
@FUZZ
@given(st.data())
def test_the_zip(issued, data):
    content = data.draw(spoilt((issued / "signed.zip").read_bytes()))
    Path("altered.zip").write_bytes(content)
    digest = bundle.manifest_digest(Path("altered.zip"))
    if passes("altered.zip", issued / "key.pub"):
        assert Bundle("altered.zip").files == Bundle(issued / "signed.zip").files
        assert digest == bundle.manifest_digest(issued / "signed.zip")
    else:
        assert not passes(io.BytesIO(content), issued / "key.pub")


@pytest.mark.slow
@FUZZ
@given(
    st.sampled_from([*bundle.SEALED, bundle.MANIFEST, bundle.SIGNATURE]), st.booleans(), st.data()
)
def test_any_byte_of_a_signed_report(issued, name, resealed, data):
    made = Bundle(issued / "signed.zip")
    original = dict(made.files)
    made.files[name] = data.draw(spoilt(original[name]))
    if resealed and name != "manifest.json":
        made.reseal()
    assert passes(made.save(), issued / "key.pub") == (made.files == original)


@pytest.mark.slow
@FUZZ
@given(st.data())
def test_the_manifest(issued, data):
    made = Bundle(issued / "plain.zip")
    manifest = data.draw(mutants(json.loads(made.files["manifest.json"]), VALUES))
    made.files["manifest.json"] = json.dumps(manifest).encode()
    check(made, Bundle(issued / "plain.zip"))


@pytest.mark.slow
@FUZZ
@given(st.sampled_from(["terms", "history", None]), st.data())
def test_the_results(issued, part, data):
    made = Bundle(issued / "plain.zip")
    chosen = {part: made.results[part]} if part else made.results
    results = made.results | data.draw(mutants(chosen, VALUES))
    made.files["results.json"] = json.dumps(results).encode()
    check(made.reseal(), Bundle(issued / "plain.zip"))


@FUZZ
@given(CELLS, st.data())
def test_the_rows(issued, cell, data):
    made = Bundle(issued / "plain.zip")
    rows = list(csv.reader(io.StringIO(made.files["rows.csv"].decode())))
    row = data.draw(st.sampled_from([*rows[:4], *rows[-2:]]))
    row[data.draw(st.integers(0, len(row) - 1))] = cell
    text = io.StringIO()
    csv.writer(text).writerows(rows + data.draw(st.sampled_from([[], [row], [row[1:]]])))
    made.files["rows.csv"] = text.getvalue().encode()
    assert not passes(made.reseal().save())


@pytest.mark.slow
@FUZZ
@given(st.sampled_from(["report.html", "report.pdf"]), st.booleans(), st.data())
def test_documents_of_other_software(issued, name, signed, data):
    """Only the issuer's own signature can get a changed document through."""
    made, original = (Bundle(issued / "signed.zip") for _ in range(2))
    made.files[name] = data.draw(spoilt(made.files[name]))
    made.edit("manifest.json", lambda m: m["record"]["software"].update(typst="99")).reseal()
    made.sign(issued / "key")
    passed = passes(made.save(), issued / "key.pub" if signed else None)
    assert signed or passed == (made.files[name] == original.files[name])


@FUZZ
@given(st.data())
def test_keys(issued, data):
    public = (issued / "key.pub").read_bytes()
    key = data.draw(spoilt(public))
    if passes(issued / "signed.zip", key):
        assert signing.public_key(key) == signing.public_key(public)
    Path("key").write_bytes(data.draw(spoilt((issued / "key").read_bytes())))
    try:
        signing.private_key(Path("key"))
    except InputError as refusal:
        message = str(refusal)
    else:
        return
    assert "covaudit keygen" in message
