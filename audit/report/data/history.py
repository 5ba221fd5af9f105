"""The days before the period. They tell how misses cluster, and so how wide an interval is."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from ... import times
from ...arrays import Array, run_starts
from ...columns import Columns
from .schema import json_row

# A track's place in the terms, and its value of a key; "" for the whole track.
Cell = tuple[int, str]
# For a key ("" for whole tracks) and its cells: `cell`, `day`, active `rows` and their `misses`.
Recall = Callable[[str, Sequence[Cell]], Columns]

NO_DAYS = Columns({name: np.zeros(0, np.int64) for name in ("cell", "day", "rows", "misses")})


@json_row
class DailyHistory:
    """One cell's daily counts as numbers with spaces between. `gaps` are in days."""

    track: int
    key: str
    value: str
    first_day: str
    gaps: str
    rows: str
    misses: str


def counts_of(key: str, cells: Sequence[Cell], daily: Columns) -> list[DailyHistory]:
    """`daily` is sorted by cell and day."""
    starts = np.flatnonzero(run_starts(daily["cell"])).tolist()
    first_days, gaps = times.day_text(daily["day"][starts]).tolist(), np.diff(daily["day"])
    found = []
    for (start, stop), first_day in zip(pairwise([*starts, daily.size]), first_days, strict=True):
        track, value = cells[daily["cell"][start]]
        found.append(
            DailyHistory(
                track=track,
                key=key,
                value=value,
                first_day=first_day,
                gaps=_spelled(gaps[start : stop - 1]),
                rows=_spelled(daily["rows"][start:stop]),
                misses=_spelled(daily["misses"][start:stop]),
            )
        )
    return found


def recall_from(carried: Iterable[DailyHistory], before: int) -> Recall:
    """The history that a bundle carries, which must end before the period's first day."""
    by_cell = {(one.key, one.track, one.value): one for one in carried}

    def recall(key: str, cells: Sequence[Cell]) -> Columns:
        found = (by_cell.get((key, *cell)) for cell in cells)
        parts = (_daily(cell, one, before) for cell, one in enumerate(found) if one)
        return Columns.concat([NO_DAYS, *parts])

    return recall


def _daily(cell: int, counts: DailyHistory, before: int) -> Columns:
    gaps, rows, misses = (
        np.array(text.split(), np.int64) for text in (counts.gaps, counts.rows, counts.misses)
    )
    day = times.day_number(counts.first_day) + np.append(0, gaps.cumsum())
    possible = len(day) == len(rows) == len(misses) and ((misses >= 0) & (misses <= rows)).all()
    if not possible or (gaps <= 0).any() or day.max() >= before:
        raise ValueError(f"the history of track {counts.track} is not possible")
    return Columns(cell=np.full(len(day), cell), day=day, rows=rows, misses=misses)


def _spelled(numbers: Array) -> str:
    return " ".join(map(str, numbers.astype(np.int64).tolist()))
