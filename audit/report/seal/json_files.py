"""Writing, reading and comparing a report's JSON."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..data.schema import as_json
from .bundle import RESULTS, ROWS

# A report's JSON has about 20 bytes for each value. Denser text would swell thirtyfold in memory.
_FEWEST_BYTES_PER_VALUE, _HARMLESS_BYTES = 8, 2**20


def write_json(path: Path, content: Any) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        json.dump(content, file, indent=1, ensure_ascii=False, allow_nan=False, default=as_json)
        file.write("\n")


def read_json(path: Path) -> Any:
    """Strictly, since anyone may have written the file."""
    text = path.read_text(encoding="utf-8")
    if sum(map(text.count, ",[{")) * _FEWEST_BYTES_PER_VALUE > max(len(text), _HARMLESS_BYTES):
        raise ValueError("it holds more values than any report of its size")
    return json.loads(text, object_pairs_hook=_without_repeated_keys)


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Two readers of a repeated key could each see another value."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def differences(stated: Any, computed: Any, path: str = "") -> Iterator[str]:
    """Where the stated JSON departs from the results that the rows give, in words."""
    computed = as_json(computed)
    if isinstance(stated, dict) and isinstance(computed, dict):
        for key in computed | stated:
            inner = f"{path}.{key}".lstrip(".")
            if key not in stated or key not in computed:
                yield f"{RESULTS} {'should not have' if key in stated else 'lacks'} {inner:.80}."
            elif not same_figure(stated[key], computed[key]):
                yield from differences(stated[key], computed[key], inner)
    elif isinstance(stated, list) and isinstance(computed, list):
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
    plain = not isinstance(left, dict | list)
    return plain and left == right and isinstance(left, bool) == isinstance(right, bool)
