"""Reading a report's documents for their words, where their bytes cannot be compared."""

import html
import io
import re
from collections.abc import Iterator

from pypdf import PdfReader

from ..render.document import Document
from .bundle import HTML


def absent_statement(
    name: str, content: bytes, document: Document, *, same_wording: bool
) -> str | None:
    """The first statement that a file lacks, or has out of order.

    Unless `same_wording`, only the headline and the table of verdicts are looked for.
    Those keep their wording in every release that writes this format.
    """
    text = _html_text(content) if name == HTML else _pdf_text(content, document)
    place = 0
    for statement in _statements(document) if same_wording else _lasting_statements(document):
        place = text.find(_bare(statement), place)
        if place < 0:
            return statement
        place += len(_bare(statement))
    return None


def _lasting_statements(document: Document) -> Iterator[str]:
    headline, *blocks = document["blocks"]
    yield headline["title"]
    for block in blocks:
        if "Verdict" in block.get("header", ()):
            yield from map(" ".join, block["rows"])


def _statements(document: Document) -> Iterator[str]:
    for block in document["blocks"]:
        yield from map(" ".join, [*block.get("rows", ()), *block.get("pairs", ())])
        yield " ".join(block.get(part, "") for part in ("title", "lead", "text"))


def _bare(text: str) -> str:
    """Without what depends on line breaks and fonts."""
    return re.sub(r"\[U\+\w+\]|[^!-~]", "", text)


def _html_text(content: bytes) -> str:
    return _bare(html.unescape(re.sub("<[^<>]*>", "", content.decode(errors="replace"))))


def _pdf_text(content: bytes, document: Document) -> str:
    """A page's footer is dropped, since it may fall in the middle of a paragraph."""
    footer = re.escape(_bare(document["title"] + document["subtitle"])) + r"\d+/\d+$"
    try:
        pages = PdfReader(io.BytesIO(content)).pages
        return "".join(re.sub(footer, "", _bare(page.extract_text())) for page in pages)
    except Exception:  # on a damaged file, pypdf raises many kinds besides its own
        return ""
