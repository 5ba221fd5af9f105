"""Numbers as people write them, read exactly."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from ...array_types import Bools, Floats
from ...errors import Option, OptionError
from ..readers.batches import Column, cell_texts, distinct, is_text, matches

BLANKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "—", "–")

_SAMPLE = 2000
_AMBIGUOUS = r"^\W*[1-9]\d{0,2}[.,]\d{3}\W*$"  # 1.234 is a thousand times 1,234, or the reverse
_EVIDENCE_OF = {
    ".": r"^[^.]*\d\.\d+(e[-+]?\d+)?\W*$|\d,\d{3},\d{3}",
    ",": r"^[^,]*\d,\d+(e[-+]?\d+)?\W*$|\d\.\d{3}\.\d{3}",
}
_RESPELLINGS = (("−", "-"), ("∞", "inf"), (r"^\((.*)\)$", r"-\1"), (r"^(.*\d)-$", r"-\1"))


def read_numbers(cells: Column, decimal: str = ".") -> tuple[Floats, Bools | None]:
    """The values, NaN where blank or unreadable, and a mask of the unreadable or None."""
    if pa.types.is_dictionary(cells.type):
        codes, values = distinct(cells)
        numbers, unreadable = read_numbers(values, decimal)
        return numbers[codes], None if unreadable is None else unreadable[codes]
    if cells.type in (pa.float64(), pa.null()) or pa.types.is_integer(cells.type):
        return _floats(cells), None
    if pa.types.is_float32(cells.type) or pa.types.is_decimal(cells.type):
        # By their shortest spelling, so that a table and its CSV export hold the same numbers.
        return _floats(cells.cast(pa.string())), None
    if not is_text(cells):
        cells = pa.array(cell_texts(cells), pa.string())
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            _floats(cells[:100])  # a cast that fails on every row is slow
            return _floats(cells), None
    return _read_formatted(cells, decimal)


def _floats(cells: Column) -> Floats:
    values: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _read_formatted(cells: Column, decimal: str) -> tuple[Floats, Bools]:
    """Also reads thousands separators, (5) and 5- for -5, and the usual words for a blank."""
    plain = rf"^[-+]?((\d+[{decimal}]?\d*|[{decimal}]\d+)(e[-+]?\d{{1,3}})?|inf|infinity)$"
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    is_odd = pa.array(~matches(cells, plain))
    rest = pc.utf8_normalize(cells.filter(is_odd).fill_null(""), "NFKC")
    rest = pc.utf8_lower(pc.utf8_trim_whitespace(rest))
    for pattern, replacement in _RESPELLINGS:
        rest = pc.replace_substring_regex(rest, pattern, replacement)
    thousands = "[ '’,]" if decimal == "." else "[ '’.]"
    grouped = rf"^[-+]?[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}}([{decimal}]\d*)?$"
    fits = matches(rest, f"{plain}|{grouped}")
    digits = pc.if_else(fits, pc.replace_substring_regex(rest, thousands, ""), None)
    texts = pc.replace_substring(pc.replace_with_mask(cells, is_odd, digits), ",", ".")
    is_word = pc.and_not(~fits, pc.is_in(rest, pa.array(BLANKS, rest.type)))
    unreadable = pc.replace_with_mask(is_odd, is_odd, is_word)
    return _floats(texts), unreadable.to_numpy(zero_copy_only=False)


def decimal_mark(
    columns: Sequence[Column], whole_source: Callable[[], Iterable[Column]], *, semicolons: bool
) -> str | None:
    """The mark that these columns use, or None while they hold only whole numbers.

    If they hold only numbers such as 1,234, `whole_source` is searched for a telling one, and
    without any the user is asked.
    """
    texts = _text_columns(columns)
    if mark := _evident_mark([cells[:_SAMPLE] for cells in texts]):
        return mark
    marked = [cells.filter(matches(cells, "[.,]")) for cells in texts]
    if mark := _evident_mark(marked):
        return mark
    doubtful = [text for cells in marked for text in cells.filter(matches(cells, _AMBIGUOUS))[:1]]
    if not doubtful:
        return None
    # Semicolons are the mark of places where points group thousands.
    grouping = semicolons or any(map(_looks_grouped, texts, marked))
    if not grouping and not any("," in text.as_py() for text in doubtful):
        return "."
    for cells in whole_source():
        if mark := _evident_mark(_text_columns([cells])):
            return mark
    raise OptionError(
        f"has numbers such as {doubtful[0].as_py()!r}, whose mark may set off decimals or "
        "thousands.",
        "Name the decimal mark: {} or {}",
        *(Option("decimal", value=mark) for mark in ".,"),
    )


def _looks_grouped(cells: Column, marked: Column) -> bool:
    """Such as 987 among 1.204 and 1.129: three decimals would be written on all or vary."""
    return len(marked) >= 3 and bool(matches(cells, r"^\d{3}$").any())


def _text_columns(columns: Sequence[Column]) -> list[Column]:
    plain = (distinct(c)[1] if pa.types.is_dictionary(c.type) else c for c in columns)
    return [cells for cells in plain if is_text(cells)]


def _evident_mark(texts: Sequence[Column]) -> str | None:
    """The mark that most of the unambiguous numbers use."""
    votes = dict.fromkeys(_EVIDENCE_OF, 0)
    for cells in texts:
        unambiguous = ~matches(cells, _AMBIGUOUS)
        for mark, pattern in _EVIDENCE_OF.items():
            votes[mark] += int((matches(cells, pattern) & unambiguous).sum())
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None
