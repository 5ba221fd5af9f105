"""The days before the period. They tell how misses cluster, and so how wide an interval is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from ... import times
from .schema import json_row

# Given a key ("" for whole tracks) and tracks' places in the terms, it returns HISTORY_COLUMNS:
# each day's active `rows` and their `misses`, for each track and `value` of the key, oldest first.
ReadHistory = Callable[[str, Sequence[int]], pd.DataFrame]
HISTORY_COLUMNS = {"track": int, "value": str, "day": int, "rows": int, "misses": int}
# As a key: whole tracks, for a full year before the period however long that is.
PAST = ",past"
_KEY = ["track", "value"]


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
    table = pa.Table.from_pandas(history[list(HISTORY_COLUMNS)], preserve_index=False)
    daily = [(name, "list") for name in ("day", "rows", "misses")]
    lists = (
        table.group_by(_KEY, use_threads=False)
        .aggregate(daily)
        .sort_by([(name, "ascending") for name in _KEY])
    )
    days = lists["day_list"].combine_chunks()
    gaps = pa.ListArray.from_arrays(days.offsets, pc.pairwise_diff(days.values))
    columns = {
        "track": lists["track"],
        "value": lists["value"],
        "first_day": pa.array(times.day_text(pc.list_element(days, 0).to_numpy())),
        "gaps": _spaced(pc.list_slice(gaps, 1)),
        "rows": _spaced(lists["rows_list"]),
        "misses": _spaced(lists["misses_list"]),
    }
    return [DailyHistory(key=key, **entry) for entry in pa.table(columns).to_pylist()]


def _spaced(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.list_(pa.string())), " ")


def carried_history(entries: Iterable[DailyHistory], before: int) -> ReadHistory:
    """The history that a report carries, which must end before the period's first day."""
    by_track: dict[tuple[str, int], dict[str, DailyHistory]] = defaultdict(dict)
    for entry in entries:
        by_track[entry.key, entry.track][entry.value] = entry

    def read(key: str, tracks: Sequence[int]) -> pd.DataFrame:
        wanted = [entry for track in tracks for entry in by_track[key, track].values()]
        return _daily_counts(wanted, before)

    return read


def _daily_counts(entries: Sequence[DailyHistory], before: int) -> pd.DataFrame:
    steps = _numbers([f"{times.day_number(e.first_day)} {e.gaps}".rstrip() for e in entries])
    rows, misses = _numbers([e.rows for e in entries]), _numbers([e.misses for e in entries])

    def refuse(places: pd.Index) -> None:
        if len(places):
            raise ValueError(f"the history of track {entries[places.min()].track} is not possible")

    lengths = pd.concat([own.index.value_counts() for own in (steps, rows, misses)], axis=1)
    refuse(lengths.index[lengths.min(axis=1) < lengths.max(axis=1)])
    days, is_gap = steps.groupby(level=0).cumsum(), steps.index.duplicated()
    refuse(days.index[~misses.between(0, rows) | (is_gap & (steps <= 0)) | (days >= before)])
    owners = pd.DataFrame([(entry.track, entry.value) for entry in entries], columns=_KEY)
    history = owners.loc[days.index].assign(day=days, rows=rows, misses=misses)
    return history.reset_index(drop=True).astype(HISTORY_COLUMNS)


def _numbers(texts: list[str]) -> pd.Series:
    """All the numbers in the texts, indexed by the place of their text."""
    lists = pc.split_pattern(pa.array(texts, pa.string()), " ")
    numbers, places = lists.flatten().cast(pa.int64()), pc.list_parent_indices(lists)
    return pd.Series(numbers.to_numpy(), places.to_numpy())
