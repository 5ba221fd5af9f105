"""The days before the period. They tell how misses cluster, and so how wide an interval is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from ... import frames, times
from .packed import PackedList
from .schema import from_json_rows, json_row

# As a key: whole tracks, for a full year before the period however long that is.
PAST = ",past"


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


class History(NamedTuple):
    """The same in two forms.

    `daily` has each `day`'s active `rows` and their `misses`, oldest first, for each `track` and
    `value` of a key. The values are a categorical.
    """

    daily: pd.DataFrame
    entries: list[DailyHistory]


# Takes a key ("" for whole tracks) and tracks' places in the terms.
ReadHistory = Callable[[str, Sequence[int]], History]


def with_entries(key: str, daily: pd.DataFrame) -> History:
    daily = frames.sort_by(daily.assign(code=daily["value"].cat.codes), ["track", "code"])
    firsts = daily[~frames.repeats_previous(daily, ["track", "code"])]
    offsets = pa.array([*firsts.index, len(daily)], pa.int32())

    def lists(numbers: pd.Series) -> pa.Array:
        return pa.ListArray.from_arrays(offsets, pa.array(numbers))

    columns = {
        "track": firsts["track"],
        "value": firsts["value"].astype("str"),
        "first_day": pa.array(times.day_text(firsts["day"])),
        "gaps": _spaced(pc.list_slice(lists(daily["day"] - daily["day"].shift(fill_value=0)), 1)),
        "rows": _spaced(lists(daily["rows"])),
        "misses": _spaced(lists(daily["misses"])),
    }
    entries = [DailyHistory(key=key, **entry) for entry in pa.table(columns).to_pylist()]
    return History(daily, entries)


def _spaced(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.list_(pa.string())), " ")


def carried_history(stated: PackedList, before: int) -> ReadHistory:
    """The history that a report carries, which must end before the period's first day."""
    checked = (from_json_rows(DailyHistory, [content])[0] for content in stated)
    index = pd.DataFrame([(entry.key, entry.track) for entry in checked], columns=["key", "track"])

    def read(key: str, tracks: Sequence[int]) -> History:
        places = index.index[(index["key"] == key) & index["track"].isin(tracks)]
        entries = from_json_rows(DailyHistory, (stated[place] for place in places))
        wanted = list({(entry.track, entry.value): entry for entry in entries}.values())
        return History(_daily_counts(wanted, before), wanted)

    return read


def _daily_counts(entries: Sequence[DailyHistory], before: int) -> pd.DataFrame:
    texts = (
        [f"{times.day_number(entry.first_day)} {entry.gaps}".rstrip() for entry in entries],
        [entry.rows for entry in entries],
        [entry.misses for entry in entries],
    )
    lists = [pc.split_pattern(pa.array(column, pa.string()), " ") for column in texts]
    steps, rows, misses = (column.flatten().cast(pa.int64()).to_pandas() for column in lists)

    def refuse(places: pd.Series | pd.Index) -> None:
        if len(places):
            raise ValueError(f"the history of track {entries[places.min()].track} is not possible")

    lengths = pd.concat([pc.list_value_length(column).to_pandas() for column in lists], axis=1)
    refuse(lengths.index[lengths.min(axis=1) < lengths.max(axis=1)])
    place = pc.list_parent_indices(lists[0]).to_pandas()
    days, is_gap = steps.groupby(place).cumsum(), place == place.shift(fill_value=-1)
    refuse(place[~misses.between(0, rows) | (is_gap & (steps <= 0)) | (days >= before)])
    keys = {
        "track": pd.array([entry.track for entry in entries], "int64").to_numpy().take(place),
        "value": pd.Categorical([entry.value for entry in entries]).take(place),
    }
    return pd.DataFrame(keys | {"day": days, "rows": rows, "misses": misses}, copy=False)
