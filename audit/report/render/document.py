"""The blocks of a document, which the HTML and the PDF both lay out. All their text is plain."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

# Both are JSON, for report.html.j2 and report.typ to read.
Block = dict[str, Any]
Document = dict[str, Any]

Row = TypeVar("Row")

PAGE_WIDTH = 660  # in a chart's pixels
MOST_ROWS = 60
_LONGEST_CELL = 700  # a table's row must fit on one page


def heading(text: str, *, level: int = 1, new_page: bool = False) -> Block:
    return {"kind": "heading", "text": text, "level": level, "new_page": new_page}


def paragraph(text: str, *, lead: str = "") -> Block:
    """`lead` is a few words in bold before it."""
    return {"kind": "paragraph", "text": text, "lead": lead}


def note(text: str) -> Block:
    return {"kind": "note", "text": text}


def finding(verdict: str, title: str, text: str) -> Block:
    """A box in the verdict's colour."""
    return {"kind": "finding", "tone": verdict, "title": title, "text": text}


def facts(pairs: Iterable[tuple[str, str]], *, across: int = 1) -> Block:
    return {"kind": "facts", "pairs": [list(pair) for pair in pairs], "across": across}


def charts(captioned: Iterable[tuple[str, str]], *, width: int) -> Block:
    """Captions with their SVG, side by side."""
    drawn = [{"caption": caption, "svg": svg, "width": width} for caption, svg in captioned]
    return {"kind": "charts", "charts": drawn}


def table(
    header: Sequence[str],
    rows: Sequence[Row],
    cells: Callable[[Row], Sequence[str]],
    *,
    most: int = MOST_ROWS,
    rest_in: str = "results.json",
) -> list[Block]:
    """A heading that starts with > is for numbers, and one with * for text that may be long.

    A long table is cut, and says where the rest is. `cells` gives the texts of a row.
    """
    if not rows:
        return []
    styles = {">": "number", "*": "prose"}
    block = {
        "kind": "table",
        "header": [name.lstrip(">*") for name in header],
        "styles": [styles.get(name[:1], "word") for name in header],
        "rows": [[shortened(cell, _LONGEST_CELL) for cell in cells(row)] for row in rows[:most]],
    }
    if (rest := len(rows) - most) <= 0:
        return [block]
    return [block, note(f"{rest:,} more {'is' if rest == 1 else 'are'} in {rest_in}.")]


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"
