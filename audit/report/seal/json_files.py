"""Writing, reading and comparing a report's JSON, which for a large fleet is over 100 MB."""

import json
import marshal
import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from sys import intern
from typing import Any

from .bundle import RESULTS, ROWS

# A report's JSON has about 20 bytes for each value. Denser text would swell thirtyfold in memory.
_FEWEST_BYTES_PER_VALUE, _SMALL = 8, 2**20
_CHANGE = {"track", "figure", "before", "after"}  # a restatement may have a million


def packed(content: Any) -> bytes:
    """A third of the memory, in one piece. Each of the results' `tracks` is held so."""
    return marshal.dumps(content, 2)  # later versions depend on what else refers to a value


def unpacked(content: Any) -> Any:
    """JSON has no bytes, so any that are met were made by `packed`."""
    return marshal.loads(content) if type(content) is bytes else content


def write_json(path: Path, content: Any) -> None:
    """What `json.dump(indent=1)` writes, several times faster."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_pieces(content, "\n"))
        file.write("\n")


def _pieces(content: Any, margin: str) -> Iterator[str]:
    """The C encoder cannot indent, but it can put a margin between the plain values of a run."""
    content, inner = unpacked(content), f"{margin} "
    encode = _encoder(f",{inner}")
    if isinstance(content, list) and content:
        for place, item in enumerate(content):
            yield f"{',' if place else '['}{inner}"
            yield from _pieces(item, inner)
        yield f"{margin}]"
    elif isinstance(content, dict) and content:
        before = "{"
        for nested, items in groupby(content.items(), _is_nested):
            for key, value in items if nested else ():
                yield f"{before}{inner}{encode(key)}: "
                yield from _pieces(value, inner)
                before = ","
            if not nested:
                yield f"{before}{inner}{encode(dict(items))[1:-1]}"
                before = ","
        yield f"{margin}}}"
    else:
        yield encode(content)


def _is_nested(item: tuple[str, Any]) -> bool:
    return type(item[1]) in (dict, list) and bool(item[1])


@cache
def _encoder(separator: str) -> Callable[[Any], str]:
    return json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(separator, ": ")
    ).encode


def read_json(path: Path) -> Any:
    return parse_json(path.read_text(encoding="utf-8"))


def parse_json(text: str) -> Any:
    """Strictly, since two readers of a repeated key could each see another value.

    The parts that a fleet has many of are made smaller as they are read.
    """

    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any] | bytes:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        if "verdict" in found and "backtests" in found:
            return packed(found)
        if found.keys() == _CHANGE:
            found["track"], found["figure"] = intern(found["track"]), intern(found["figure"])
        return found

    if sum(map(text.count, ",[{")) * _FEWEST_BYTES_PER_VALUE > max(len(text), _SMALL):
        raise ValueError("it holds more values than any report of its size")
    return json.loads(text, object_pairs_hook=once)


def differences(stated: Any, found: Any, path: str = "") -> Iterator[str]:
    """Where the stated results depart from those that the rows give, in words."""
    stated, found = unpacked(stated), unpacked(found)
    if isinstance(stated, dict) and isinstance(found, dict):
        for key in found | stated:
            inner = f"{path}.{key}".lstrip(".")
            if key in stated and key in found:
                yield from differences(stated[key], found[key], inner)
            else:
                yield f"{RESULTS} {'lacks' if key in found else 'should not have'} {inner:.80}."
    elif isinstance(stated, list) and isinstance(found, list):
        if len(stated) != len(found):
            yield f"{RESULTS} has {len(stated)} entries in {path}, but the rows give {len(found)}."
        else:
            for place, pair in enumerate(zip(stated, found, strict=True)):
                if packed(pair[0]) != packed(pair[1]):  # unlike ==, it tells true from 1
                    yield from differences(*pair, f"{path}[{place}]")
    elif path == "rows_sha256" and stated != found:
        yield f"{ROWS} is not the file that {RESULTS} was computed from."
    elif not same_figure(stated, found):
        yield f"{RESULTS} states {path} = {stated!r:.40}, but the rows give {found!r:.40}."


def same_figure(one: object, other: object) -> bool:
    """Two machines may round the last digits of a sum differently."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-300)
    return one == other and isinstance(one, bool) == isinstance(other, bool)
