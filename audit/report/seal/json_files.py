"""Writing, reading and comparing a report's JSON."""

import json
import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from ..data.packed import PackedList
from ..data.schema import as_json
from .bundle import RESULTS, ROWS
from .json_pieces import PIECE, parse_results, without_repeated_keys

# A report's JSON has about 20 bytes for each value. Denser text would swell thirtyfold in memory.
_FEWEST_BYTES_PER_VALUE, _HARMLESS_BYTES = 8, 2**20
_PLAIN = {str, int, float, bool, type(None)}
_LISTS = (list, PackedList)
_ABSENT = object()


def write_json(path: Path, content: Any) -> None:
    """What `json.dump(indent=1)` writes, in half its time. A fleet's file is over 100 MB."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_pieces(content, "\n"))
        file.write("\n")


def _pieces(content: Any, margin: str) -> Iterator[str]:
    """Python's quick encoder cannot indent, but it can put a margin between plain values."""
    content, inner = as_json(content), f"{margin} "
    encode = _encoder(f",{inner}")
    if isinstance(content, _LISTS):
        for place, item in enumerate(content):
            yield f"{',' if place else '['}{inner}"
            yield from _pieces(item, inner)
        yield f"{margin}]" if content else "[]"
    elif isinstance(content, dict) and content:
        # Consecutive plain values form one run, which has no key. A nested value is a run alone.
        runs = groupby(content, lambda key: None if type(content[key]) in _PLAIN else key)
        for place, (nested, keys) in enumerate(runs):
            yield f"{',' if place else '{'}{inner}"
            if nested is None:
                yield encode({key: content[key] for key in keys})[1:-1]
            else:
                yield f"{encode(nested)}: "
                yield from _pieces(content[nested], inner)
        yield f"{margin}}}"
    else:
        yield encode(content)


@cache
def _encoder(comma: str) -> Callable[[Any], str]:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(comma, ": ")).encode


def read_json(path: Path) -> Any:
    """Strictly, since anyone may have written the file."""
    _refuse_dense(path)
    return json.loads(path.read_text(encoding="utf-8"), object_pairs_hook=without_repeated_keys)


def read_results(path: Path) -> dict[str, Any]:
    """As strictly, but never holding the whole text."""
    _refuse_dense(path)
    with path.open(encoding="utf-8") as file:
        return parse_results(file)


def _refuse_dense(path: Path) -> None:
    values = length = 0
    with path.open(encoding="utf-8") as file:
        while piece := file.read(PIECE):
            values += sum(map(piece.count, ",[{"))
            length += len(piece)
    if values * _FEWEST_BYTES_PER_VALUE > max(length, _HARMLESS_BYTES):
        raise ValueError("it holds more values than any report of its size")


def differences(stated: Any, computed: Any, path: str = "") -> Iterator[str]:
    """Where the stated JSON departs from the results that the rows give, in words."""
    computed = as_json(computed)
    if isinstance(stated, dict) and isinstance(computed, dict):
        for key in computed | stated:
            left, right = stated.get(key, _ABSENT), computed.get(key, _ABSENT)
            if type(left) is type(right) and type(left) in _PLAIN and left == right:
                continue  # most of a fleet's millions of values
            inner = f"{path}.{key}".lstrip(".")
            if left is _ABSENT or right is _ABSENT:
                yield f"{RESULTS} {'should not have' if key in stated else 'lacks'} {inner:.80}."
            else:
                yield from differences(left, right, inner)
    elif isinstance(stated, _LISTS) and isinstance(computed, (*_LISTS, tuple)):
        if len(stated) != len(computed):
            counts = f"{len(stated)} entries in {path}, but the rows give {len(computed)}"
            yield f"{RESULTS} has {counts}."
        else:
            for place, pair in enumerate(zip(stated, computed, strict=True)):
                yield from differences(*pair, f"{path}[{place}]")
    elif path == "rows_sha256" and stated != computed:
        yield f"{ROWS} is not the file that {RESULTS} was computed from."
    elif not same_figure(stated, computed):
        yield f"{RESULTS} states {path} = {stated!r:.40}, but the rows give {computed!r:.40}."


def same_figure(left: object, right: object) -> bool:
    """Whether two plain values agree. Another order of summation may move the last digits."""
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-300)
    return left == right and isinstance(left, bool) == isinstance(right, bool)
