"""The HTML and the PDF, from the same blocks. The same input always gives the same bytes."""

import json
import platform
import re
import textwrap
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache, partial
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2
import typst

from ...charts import palette
from ...memory import release_memory
from ..data.record import ReportRecord
from ..data.results import Results
from ..data.verdicts import DELIVERED, FELL_SHORT, INCONCLUSIVE, MET, NOT_MET
from ..seal.bundle import HTML, PDF, sha256
from .content import ReportContent
from .document import PAGE_WIDTH, Document, note, shortened
from .fonts import fonts_with, installed_font
from .sections import SECTIONS

_TONES = {MET: palette.GREEN, NOT_MET: palette.VERMILION, INCONCLUSIVE: palette.AMBER}
_TONES |= {DELIVERED: palette.GREEN, FELL_SHORT: palette.VERMILION}
_TONES |= {"green": palette.GREEN, "yellow": palette.AMBER, "red": palette.VERMILION}
# Control characters, and those that would reorder the text around a name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SPELLED_OUT = (
    "Characters that no font here could draw are written as code points. report.html shows them. "
    "To print them, the issuer names a font as font_file under [reports] in the settings."
)
# These bound what a forged record can cost. To break a long word, report.typ puts each of its
# letters in a box, which takes about 3 kB.
_LONGEST_TEXT, _LONG_WORD, _MOST_BOXED = 10_000, 26, 150_000


def installed_software(font: Path | None = None) -> dict[str, str]:
    """What the manifest names, since it may shape a byte of the HTML or the PDF."""
    names = ("covaudit", "altair", "vl-convert-python", "typst")
    versions = {name: metadata.version(name) for name in names}
    if font:
        versions["font"] = f"{sha256(font):.8} {font.name}"
    return versions | {"platform": f"{platform.system()} {platform.machine()}"}


def compose(results: Results, record: ReportRecord) -> Document:
    """All that the HTML and the PDF show, as plain data."""
    release_memory()  # the charts' engine cannot reuse what computing the figures has freed
    report = ReportContent(results, record)
    status = "final" if record.final else "provisional"
    document = {
        "title": "Forecast coverage report",
        "organisation": record.organisation or "",
        "subtitle": f"{report.period} · Report {record.number} · {status.capitalize()}",
        "author": record.organisation or record.preparer,
        "page_width": PAGE_WIDTH,
        "issued_at": record.issued_at,
        "tones": _TONES,
        "blocks": [block for section in SECTIONS for block in section(report)],
    }
    document = _with_texts(document, partial(shortened, longest=_LONGEST_TEXT))
    return _spelled_out(document, _UNPRINTABLE)


def extra_font(document: Document, chosen: Path | None) -> Path | None:
    """The font file that the document needs beside Typst's own: the chosen, or the machine's."""
    if chosen:
        fonts_with(chosen)  # a wrong setting is refused before a name needs it
    return None if _can_draw(_characters(document), None) else chosen or installed_font()


def _lacking_characters(document: Document, font: Path | None) -> str:
    used = _characters(document)
    return "" if _can_draw(used, font) else "".join(c for c in used if not _can_draw(c, font))


def render(document: Document, font: Path | None) -> dict[str, bytes]:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    html = environment.from_string(_template("report.html.j2")).render(document)
    return {HTML: html.encode(), PDF: _pdf(document, font)}


def _with_texts(content: Any, change: Callable[[str], str]) -> Any:
    """A copy with every text changed, except the charts' SVG."""
    if isinstance(content, dict):
        return {k: v if k == "svg" else _with_texts(v, change) for k, v in content.items()}
    if isinstance(content, list):
        return [_with_texts(member, change) for member in content]
    return change(content) if isinstance(content, str) else content


def _spelled_out(document: Document, characters: re.Pattern[str]) -> Document:
    """Each of the characters as its code point, such as [U+1F600]."""
    spell = partial(characters.sub, lambda match: f"[U+{ord(match[0]):04X}]")
    return dict(_with_texts(document, spell))


def _with_long_words_spaced(document: Document) -> Document:
    """Where long words are very many they get spaces, which saves the layout's memory."""
    letters = 0

    def spaced(word: re.Match[str]) -> str:
        nonlocal letters
        letters += len(word[0])
        return " ".join(textwrap.wrap(word[0], _LONG_WORD - 1))

    broken = _with_texts(document, partial(re.compile(f"[!-~]{{{_LONG_WORD},}}").sub, spaced))
    return dict(broken) if letters > _MOST_BOXED else document


def _template(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _pdf(document: Document, font: Path | None) -> bytes:
    """PDF/A has no place for a character that no font can draw, so such a one is spelled out."""
    document = _with_long_words_spaced(document)
    if lacking := _lacking_characters(document, font):
        document = _spelled_out(document, re.compile(f"[{lacking}]"))
        document["blocks"].insert(1, note(_SPELLED_OUT))
    return _compile(_template("report.typ"), document, document["issued_at"], font)


def _characters(document: Document) -> str:
    """Those outside ASCII."""
    return "".join(sorted(c for c in {*json.dumps(document, ensure_ascii=False)} if c > "\x7f"))


@lru_cache(maxsize=4096)
def _can_draw(characters: str, font: Path | None) -> bool:
    try:
        _compile("#json(bytes(sys.inputs.document))", " ".join(characters), 0, font)
    except typst.TypstError:
        return False
    return True


def _compile(layout: str, document: object, issued_at: int, font: Path | None) -> bytes:
    """The document goes in as data, so that no name can be read as typst code."""
    pdf: bytes = typst.compile(
        layout.encode(),
        font_paths=fonts_with(font),
        ignore_system_fonts=True,
        sys_inputs={"document": json.dumps(document)},
        pdf_standards="a-2b",
        timestamp=datetime.fromtimestamp(issued_at, UTC),
    )
    return pdf
