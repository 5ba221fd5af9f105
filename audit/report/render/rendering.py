"""The HTML and the PDF, from the same blocks. The same input always gives the same bytes."""

import json
import re
import textwrap
from datetime import UTC, datetime
from functools import cache, partial
from importlib import resources
from typing import Any

import jinja2
import typst

from ...charts import palette
from ...memory import release_memory
from ..data.results import Results
from ..data.verdicts import INCONCLUSIVE, MET, NOT_MET
from ..seal.bundle import HTML, PDF
from ..seal.manifest import FONTS, Record
from . import closing, evidence, opening
from .document import PAGE_WIDTH, shortened, with_texts
from .wording import Material

_TONES = {MET: palette.GREEN, NOT_MET: palette.VERMILION, INCONCLUSIVE: palette.AMBER}
# Control characters, and those that would reorder the text around a name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# These bound what a forged record can cost. A boxed letter takes about 3 kB.
_LONGEST_TEXT, _LONG_WORD, _MOST_BOXED = 10_000, 26, 150_000


def compose(results: Results, record: Record) -> dict[str, Any]:
    release_memory()
    material = Material(results, record)
    status = "final" if record.final else "provisional"
    document = {
        "title": "Forecast coverage report",
        "organisation": record.organisation or "",
        "subtitle": f"{material.period} · Report {record.number} · {status.capitalize()}",
        "author": record.organisation or record.preparer,
        "page_width": PAGE_WIDTH,
        "issued_at": record.issued_at,
        "tones": _TONES,
        "blocks": [
            opening.headline(material),
            *opening.identity(material),
            *opening.conclusions(material),
            *opening.policy(material),
            *evidence.reconciliation(material),
            *evidence.slices(material),
            *evidence.backtests(material),
            *closing.oversight(material),
            *closing.restatement(material),
            *closing.method(),
        ],
    }
    return _spelled_out(
        with_texts(document, partial(shortened, longest=_LONGEST_TEXT)), _UNPRINTABLE
    )


def render(document: dict[str, Any]) -> dict[str, bytes]:
    return {HTML: _html(document), PDF: _pdf(document, document["issued_at"])}


def _spelled_out(document: dict[str, Any], characters: re.Pattern[str]) -> dict[str, Any]:
    """Each of the characters as its code point, such as [U+1F600]."""
    spell = partial(characters.sub, lambda found: f"[U+{ord(found[0]):04X}]")
    return dict(with_texts(document, spell))


def _affordable(document: dict[str, Any]) -> dict[str, Any]:
    """Where long words are very many they get spaces, since the layout boxes their letters."""
    letters = 0

    def spaced(word: re.Match[str]) -> str:
        nonlocal letters
        letters += len(word[0])
        return " ".join(textwrap.wrap(word[0], _LONG_WORD - 1))

    broken = with_texts(document, partial(re.compile(f"[!-~]{{{_LONG_WORD},}}").sub, spaced))
    return dict(broken) if letters > _MOST_BOXED else document


def _template(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _html(document: dict[str, Any]) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_template("report.html.j2")).render(document).encode()


def _pdf(document: dict[str, Any], issued_at: int) -> bytes:
    """PDF/A has no place for a character that no font can draw, so such a one is spelled out."""
    layout, document = _template("report.typ"), _affordable(document)
    try:
        return _compile(layout, document, issued_at)
    except typst.TypstError:
        used = sorted(set(json.dumps(document, ensure_ascii=False)))
        lacking = "".join(one for one in used if not one.isascii() and not _can_draw(one))
        if not lacking:
            raise
    return _compile(layout, _spelled_out(document, re.compile(f"[{lacking}]")), issued_at)


def _can_draw(character: str) -> bool:
    try:
        _compile("#json(bytes(sys.inputs.document))", character, 0)
    except typst.TypstError:
        return False
    return True


def _compile(layout: str, document: object, issued_at: int) -> bytes:
    """The document goes in as data, so that no name can be read as typst code."""
    pdf: bytes = typst.compile(
        layout.encode(),
        font_paths=_fonts(),
        ignore_system_fonts=True,
        sys_inputs={"document": json.dumps(document)},
        pdf_standards="a-2b",
        timestamp=datetime.fromtimestamp(issued_at, UTC),
    )
    return pdf


@cache
def _fonts() -> typst.Fonts:
    folder = str(resources.files(FONTS.replace("-", "_")))
    return typst.Fonts(include_system_fonts=False, font_paths=[folder])
