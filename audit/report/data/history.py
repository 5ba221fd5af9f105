"""The days before the period. They tell how misses cluster, and so how wide an interval is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ... import times
from ...array_types import Ints
from .schema import json_row

# Given a key ("" for whole tracks) and tracks' places in the terms, it returns HISTORY_COLUMNS:
# each day's active `rows` and their `misses`, for each track and `value` of the key, oldest first.
ReadHistory = Callable[[str, Sequence[int]], pd.DataFrame]
HISTORY_COLUMNS = {"track": int, "value": str, "day": int, "rows": int, "misses": int}
# As a key: whole tracks, for a full year before the period however long that is.
PAST = ",past"
_COUNTS = ("gaps", "rows", "misses")


@json_row
class DailyHistory:
    """The history of a track, or of one `value` of its hours or groups, as results.json has it.

    The last three are numbers with spaces between. `gaps` are the days from each count to the next.
    """

    track: int
    key: str
    value: str
    first_day: str
    gaps: str
    rows: str
    misses: str


def as_entries(key: str, history: pd.DataFrame) -> list[DailyHistory]:
    """An entry for each track and value in HISTORY_COLUMNS."""
    day, rows, misses = (history[name].to_numpy() for name in ("day", "rows", "misses"))
    groups: Any = history.groupby(["track", "value"]).indices
    return [
        DailyHistory(
            track=track,
            key=key,
            value=value,
            first_day=str(times.day_text(day[places[0]])),
            gaps=_spaced(np.diff(day[places])),
            rows=_spaced(rows[places]),
            misses=_spaced(misses[places]),
        )
        for (track, value), places in groups.items()
    ]


def _spaced(numbers: Ints) -> str:
    return " ".join(map(str, numbers.tolist()))


def carried_history(entries: Iterable[DailyHistory], before: int) -> ReadHistory:
    """The history that a report carries, which must end before the period's first day."""
    by_track: dict[tuple[str, int], dict[str, DailyHistory]] = defaultdict(dict)
    for entry in entries:
        by_track[entry.key, entry.track][entry.value] = entry

    def read(key: str, tracks: Sequence[int]) -> pd.DataFrame:
        wanted = [entry for track in tracks for entry in by_track[key, track].values()]
        counts = [_daily_counts(entry, before) for entry in wanted]
        owners = pd.DataFrame([(e.track, e.value) for e in wanted], columns=["track", "value"])
        owners = owners.loc[owners.index.repeat([len(days) for days in counts])]
        day, rows, misses = np.concatenate([np.zeros((0, 3), np.int64), *counts]).T
        history = owners.reset_index(drop=True).assign(day=day, rows=rows, misses=misses)
        return history.astype(HISTORY_COLUMNS)

    return read


def _daily_counts(entry: DailyHistory, before: int) -> Ints:
    """A line for each day: the day, its rows and its misses."""
    gaps, rows, misses = (np.array(getattr(entry, name).split(), np.int64) for name in _COUNTS)
    days = times.day_number(entry.first_day) + np.append(0, gaps.cumsum())
    possible = len(days) == len(rows) == len(misses) and ((misses >= 0) & (misses <= rows)).all()
    if not possible or (gaps <= 0).any() or days.max() >= before:
        raise ValueError(f"the history of track {entry.track} is not possible")
    return np.column_stack([days, rows, misses])
