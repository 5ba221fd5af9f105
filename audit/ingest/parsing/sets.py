"""Prediction sets and their probabilities, as people save them. A bad cell raises ValueError."""

import ast
import json
import re

from ..readers.batches import cell_text
from .cells import identifier
from .numbers import BLANKS

_PYTHON_DICT = re.compile(r"\{['\d]")  # as pandas writes one to a CSV file
# A class as Python and numpy print one: in single quotes, or a number.
_PRINTED_CLASS = re.compile(r"(?<![^\s,])(?:'([^'\\]*)'|(-?\d+(?:\.\d+)?)\.?)(?![^\s,])")


def read_set(text: str) -> str:
    """A sorted JSON list. A blank is the empty set, as a|b|c spells it: dropping it flatters."""
    if text in ("set()", "{}"):
        return "[]"
    if text.startswith(("[", "{")):
        members = _list_members(text)
    elif "|" not in text and re.search("[,;]", text):  # one class, or several?
        raise ValueError(text)
    else:
        members = [*text.split("|")]
    return _to_json(sorted({identifier(cell_text(member)) for member in members} - {""}))


def _list_members(text: str) -> list[object]:
    """Of a JSON list, or of a list, set or array as pandas writes one to a CSV file."""
    try:
        members = json.loads(text)
    except ValueError:
        inner = text[1:-1]
        if text[0] + text[-1] not in ("[]", "{}") or _PRINTED_CLASS.sub("", inner).strip(", \n"):
            raise
        return [quoted or number for quoted, number in _PRINTED_CLASS.findall(inner)]
    if not isinstance(members, list) or any(isinstance(item, list | dict) for item in members):
        raise ValueError(text)
    return members


def read_probabilities(text: str) -> str:
    """A JSON object of probabilities by class, or "" for a blank."""
    if text.lower() in BLANKS:
        return ""
    try:
        given = dict((ast.literal_eval if _PYTHON_DICT.match(text) else json.loads)(text))
        by_class = {identifier(cell_text(k)): float(p) for k, p in given.items() if p is not None}
    except (TypeError, OverflowError, SyntaxError, MemoryError):
        raise ValueError(text) from None
    if not by_class or not all(0 <= probability <= 1 for probability in by_class.values()):
        raise ValueError(text)
    return _to_json(by_class)


def _to_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return text.encode().decode()  # refuses the lone surrogates that JSON escapes allow
