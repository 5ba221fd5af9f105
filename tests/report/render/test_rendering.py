import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bundles import Bundle, daily_log, issue, noisy_log
from machine import unavailable
from pypdf import PdfReader

from covaudit.actions.audit import Audit
from covaudit.actors import Actor
from covaudit.errors import InputError
from covaudit.report.render import fonts, rendering
from covaudit.report.verification import verify

NAMES = ["=1+1", "<b>x</b>", "#set page()", "東京電力エリア需要", "'=quoted", 'a,"b" *c* $d$ --e']
NOTE = "@SUM(1) <script>x()</script> #panic() 点検のため停止"


@pytest.fixture(scope="module")
def cjk_font():
    return fonts.installed_font() or unavailable("No font for Japanese is installed")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, cjk_font):
    folder = tmp_path_factory.mktemp("awkward")
    log = pd.concat(daily_log(10, series=name, misses=[1]) for name in NAMES)
    with Audit(folder / "store.db", actor=Actor("<i>analyst</i>")) as audit:
        audit.ingest(log.assign(**{"=kind": ["-2+3", "+x"] * 30}), group="=kind", unit="<u>")
        audit.exclude(since="2024-01-03", until="2024-01-03", reason=NOTE)
        audit.report(folder / "report.zip")
    return folder / "report.zip"


def test_users_text_stays_text_in_the_html_and_the_pdf(awkward):
    made = Bundle(awkward)
    in_pdf = "".join("".join(made.pages).split())
    for text in (*NAMES, NOTE, "<i>analyst</i>", "=kind = -2+3"):
        assert text in made.text
        assert "".join(text.split()) in in_pdf
    assert not re.search(rb"<(b|i|u|script)>", made.files["report.html"])
    assert verify(awkward).sound


def test_no_cell_of_the_rows_is_a_formula_and_every_name_comes_back(awkward):
    rows = Bundle(awkward).rows
    cells = {cell for row in rows for pair in row.items() for cell in pair}
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert {row["series"].removeprefix("'") for row in rows} == set(NAMES)


def test_the_documents_stand_alone_and_have_every_section(awkward):
    made = Bundle(awkward)
    assert not re.search(rb"\b(src|href)=\"[^#]|url\((?!#)|@import", made.files["report.html"])
    assert (
        b"<pdfaid:part>2</pdfaid:part>"
        in PdfReader(io.BytesIO(made.files["report.pdf"])).xmp_metadata.stream.get_data()
    )
    for words in (made.text, " ".join(made.pages)):
        assert all(
            f"{n}. {title}" in words
            for n, title in enumerate(
                (
                    "Identity",
                    "Conclusions",
                    "Policy",
                    "Reconciliation",
                    "Trend",
                    "Classical backtests",
                    "Alerts",
                    "Restatement",
                    "Method and limits",
                ),
                start=1,
            )
        )
        assert "It claims compliance with no regulation" in words


def test_a_character_that_no_font_has_is_spelled_out(sqlite_audit):
    sqlite_audit.ingest(daily_log(5, series="north 🔌 \x07\u202e Łódź"))
    made = issue(sqlite_audit)
    assert "north [U+1F50C] [U+0007][U+202E] Łódź" in made.pages[0]
    assert "north 🔌 [U+0007][U+202E] Łódź" in made.text
    assert "names a font as font_file" in made.pages[0]
    assert verify("report.zip").sound


def test_a_font_from_the_settings_prints_names_and_a_verifier_is_told_of_it(cjk_font, monkeypatch):
    monkeypatch.setattr(rendering, "installed_font", lambda: None)
    Path("own.toml").write_text(f"[reports]\nfont_file = '{cjk_font}'")
    with Audit("store.db", config="own.toml") as audit:
        audit.ingest(daily_log(5, series="東京"))
        assert "東京" in issue(audit).pages[0]
    assert verify("report.zip", font=cjk_font).sound
    figures = verify("report.zip").figures
    assert (figures.passed, cjk_font.name in figures.detail) == (None, True)


@pytest.mark.parametrize("name", ["absent.ttf", "own.toml"])
def test_a_font_file_that_is_none_is_refused(name):
    Path("own.toml").write_text("text")
    with pytest.raises(InputError, match="cannot be read as a font"):
        rendering.extra_font({}, Path(name))


def test_long_words_are_spaced_out_only_where_there_are_very_many():
    few, many = ({"blocks": [{"text": "x" * 30, "svg": "y" * 30}] * n} for n in (5000, 5001))
    assert rendering._with_long_words_spaced(few) == few
    assert rendering._with_long_words_spaced(many)["blocks"][0] == {
        "text": "x" * 25 + " xxxxx",
        "svg": "y" * 30,
    }


@pytest.mark.slow
def test_a_busy_track_keeps_to_one_page(sqlite_audit):
    log = noisy_log(60, spread=1.5)
    log["site"] = np.arange(len(log)) % 70
    log[["served_lower", "served_upper"]] = log[["lower", "upper"]]
    log.loc[::50, ["served_lower", "served_upper"]] = 0
    sqlite_audit.ingest(log, group=["site", "weather"])
    sqlite_audit.exclude(since="2024-01-03", until="2024-01-03", reason="outage")
    pages = issue(sqlite_audit).pages
    assert pages[1].startswith("north, default, 90% Fell short")
    assert pages[2].startswith("3. Policy")


@pytest.mark.usefixtures("undrawn")
def test_floats_come_back_exactly(sqlite_audit):
    log = noisy_log(50, freq="D")
    log.loc[0, ["lower", "upper", "actual"]] = 5e-324, 0.3, 0.1 + 0.2
    log.loc[1, ["lower", "upper"]] = -np.inf, 1.7976931348623157e150
    sqlite_audit.ingest(log)
    rows = issue(sqlite_audit).rows
    for name in ("lower", "upper", "actual"):
        assert [float(row[name]) for row in rows] == log[name].tolist()
    assert rows[0]["outcome"] == "above"
