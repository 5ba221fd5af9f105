"""What the store keeps of a source that is audited in place, beside its roll-ups."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from .. import frames
from ..times import MINUTE
from . import bulk
from .catalog import Catalog, Series, Track
from .records import Records
from .spans import FIRST_DAY, LAST_DAY

Days = tuple[int, int]  # the first and the last local day
ALL_DAYS = (FIRST_DAY, LAST_DAY)

# The targets that a source's days hold, from which schedules and skipped targets follow. A row is
# either a `track`'s targets in one hour (see pushdown/minutes.py) with their `count` of forecasts,
# or a `series` with the `start` of the day's last actual. What it does not use is 0.
TARGET_COLUMNS = ("track", "start", "minutes", "count", "day", "series")
_DAYS = sa.table("in_place_days", *map(sa.column, ("source", "day", "forecasts", "targets")))


@dataclass(frozen=True)
class SyncState:
    """A source as the last sync saw it. The fields are the table's columns."""

    name: str
    definition: str = ""  # a digest of its settings: with other settings, everything is recomputed
    loads: list[int] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of each local day's rows
    shares: list[list[Any]] = field(default_factory=list)  # each spelling of a level and quantiles
    reach: list[int] = field(default_factory=list)  # its earliest and latest stamp of any kind
    edge: str | None = None  # of the watermark
    bounds: dict[str, str] = field(default_factory=dict)  # by day: see pushdown/rewrites.py


@dataclass(frozen=True)
class TrackSpellings:
    """The values by which the source names a track, so that its rows can be asked for."""

    track_id: int
    spellings: list[list[Any]]


sources = Records("in_place_sources", SyncState)
spellings = Records("in_place_spellings", TrackSpellings)


def last_sync(connection: sa.Connection, source: str) -> SyncState:
    return next(iter(sources.get(connection, [source])), SyncState(source))


def series_of(catalog: Catalog, source: str) -> list[Series]:
    return [item for item in catalog.series.values() if item.live and item.source == source]


def tracks_of(catalog: Catalog, source: str) -> list[Track]:
    return [t for t in catalog.tracks.values() if t.live and catalog.owner(t).source == source]


def read_spellings(connection: sa.Connection, tracks: Sequence[int]) -> dict[int, list[list[Any]]]:
    return {record.track_id: record.spellings for record in spellings.get(connection, tracks)}


def save_spellings(
    connection: sa.Connection, by_track: Mapping[int, list[list[Any]]], *, replace: bool
) -> None:
    """Add to the tracks' stored spellings, or `replace` them."""
    merged = {} if replace else read_spellings(connection, list(by_track))
    for track, of_track in by_track.items():
        old = merged.get(track, [])
        merged[track] = old + [spelling for spelling in of_track if spelling not in old]
    spellings.save(connection, (TrackSpellings(*item) for item in merged.items()))


def save_targets(connection: sa.Connection, source: str, days: Days, targets: pd.DataFrame) -> None:
    """Replace the days' targets by these, which have the TARGET_COLUMNS."""
    connection.execute(_DAYS.delete().where(_on_days(source, days)))
    if len(targets):
        # Days are many and small, so pandas meets Arrow once and not for each of them.
        table, by_day = pa.table(dict(targets.items())), targets.groupby("day")
        rows = (
            (source, day, count, _to_blob(table.take(by_day.indices[day])))
            for day, count in by_day["count"].sum().items()
        )
        bulk.upsert(connection, _DAYS, ("source", "day"), rows)


def read_targets(connection: sa.Connection, source: str, days: Days) -> pd.DataFrame:
    blobs = connection.scalars(sa.select(_DAYS.c.targets).where(_on_days(source, days)))
    no_rows = pa.schema(dict.fromkeys(TARGET_COLUMNS, pa.int64())).empty_table()
    tables = [pa.ipc.open_file(blob).read_all() for blob in blobs]
    targets: pd.DataFrame = pa.concat_tables([no_rows, *tables]).to_pandas()
    return targets


def scan_targets(
    connection: sa.Connection, source: str, days: Days, limit: int
) -> Iterator[tuple[Days, pd.DataFrame]]:
    """The days cut into ranges of about `limit` forecasts, each with its targets."""
    query = sa.select(_DAYS.c.day, _DAYS.c.forecasts).where(_on_days(source, days))
    stored = pd.read_sql(query.order_by(_DAYS.c.day), connection)
    batches = frames.batch_slices(stored["forecasts"], limit)
    cuts = [int(stored["day"][batch.start]) for batch in batches[1:]]
    for start, stop in pairwise([days[0], *cuts, days[1] + 1]):
        yield (start, stop - 1), read_targets(connection, source, (start, stop - 1))


def each_target(hours: pd.DataFrame, owner: str) -> pd.DataFrame:
    """One row for each target, with its `target_time` and its hour's `owner` column."""
    bits = pa.py_buffer(hours["minutes"].to_numpy().astype("<u8"))
    is_target = pa.Array.from_buffers(pa.bool_(), 64 * len(hours), [None, bits])
    row, minute = divmod(pc.indices_nonzero(is_target).cast(pa.int64()).to_numpy(), 64)
    target_time = hours["start"].to_numpy()[row] + minute * MINUTE
    return pd.DataFrame({owner: hours[owner].to_numpy()[row], "target_time": target_time})


def _on_days(source: str, days: Days) -> sa.ColumnElement[bool]:
    return sa.and_(_DAYS.c.source == source, _DAYS.c.day.between(*days))


def _to_blob(table: pa.Table) -> bytes:
    """An Arrow file. Part of the store's format."""
    content, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(content, table.schema, options=options) as file:
        file.write_table(table)
    return content.getvalue()
