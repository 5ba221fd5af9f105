"""The table of roll-ups: cells that count rows by track, local day, hour, groups and outcome.

Reading rows from a database costs far more than the arithmetic, so each track's cells are packed
32 days to a row, once by hour and once by whole days. Each such block names the sums that it
holds. A sum that it lacks reads as NaN until the roll-ups are rebuilt.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Ints
from . import bulk, schema
from .catalog import Catalog
from .rows import stored_names
from .spans import Spans, day_line

BLOCK_DAYS = 32
CELL_KEY = ("track", "day", "hour", "group", "actual_group", "outcome")
# A packed cell holds its sums as doubles, and then these. Part of the store's format.
_FIELDS = {
    "day": "<i4",
    "group": "<i4",
    "actual_group": "<i4",
    "count": "<i4",
    "hour": "u1",
    "outcome": "u1",
}


def read(
    connection: sa.Connection,
    spans: Spans,
    sums: Sequence[str],
    *,
    hourly: bool,
    only: Sequence[str] | None = None,
) -> pd.DataFrame:
    """The cells in spans of tracks, sorted by track and day, with all the `sums` or `only` some."""
    tracks, packed = _read_blocks(connection, _blocks(spans), sums, hourly)
    cells = {"track": tracks}
    for name in (*_FIELDS, *(sums if only is None else only)):
        if hourly or name != "hour":
            column = packed[name]
            cells[name] = column.astype(np.int64 if name in ("day", "hour") else column.dtype)
    return frames.keep(pd.DataFrame(cells, copy=False), spans.holds(tracks, cells["day"]))


def replace(
    connection: sa.Connection,
    spans: Spans,
    cells: pd.DataFrame,
    sums: Sequence[str],
    *,
    hourly: bool,
) -> None:
    """Make these, which are sorted by track and day, the only cells in the spans."""
    tracks, packed = cells["track"].to_numpy(), np.zeros(len(cells), _cell_type(sums))
    for name, column in cells.items():
        if name != "track":
            packed[str(name)] = column.to_numpy()
    blocks = _blocks(spans)
    stored_tracks, stored = _read_blocks(connection, blocks, sums, hourly)
    if (is_neighbour := ~spans.holds(stored_tracks, stored["day"])).any():
        tracks = np.append(tracks, stored_tracks[is_neighbour])
        packed = np.append(packed, stored[is_neighbour])
        order = np.argsort(day_line(tracks, packed["day"]), kind="stable")
        tracks, packed = tracks[order], packed[order]
    span, numbers = frames.expand_ranges(blocks.first, blocks.last)
    owners = blocks.owner[span]
    starts = day_line(tracks, packed["day"] // BLOCK_DAYS).searchsorted(day_line(owners, numbers))
    parts = np.split(packed, starts)[1:]
    rows = (
        (int(hourly), track, block, part.tobytes(), ",".join(sums))
        for track, block, part in zip(owners.tolist(), numbers.tolist(), parts, strict=True)
    )
    bulk.upsert(connection, schema.rollups, ("hourly", "track_id", "block"), rows)


def replace_outcomes(
    connection: sa.Connection, catalog: Catalog, spans: Spans, outcomes: pd.DataFrame
) -> None:
    """Keep for the view `forecast_log` the outcomes in the spans that it cannot work out."""
    table = schema.forecast_outcomes
    if len(spans) and connection.execute(sa.select(table).limit(1)).first():
        # By time and not by local day, which moves when a series changes its zone.
        starts, ends = spans.instants(catalog.track_calendars(spans.owner))
        ranges = zip(spans.owner.tolist(), starts.tolist(), ends.tolist(), strict=True)
        inside = table.c.target_time.between(sa.bindparam("start"), sa.bindparam("end"))
        connection.execute(
            table.delete().where(table.c.track_id == sa.bindparam("track"), inside),
            [{"track": track, "start": start, "end": end} for track, start, end in ranges],
        )
    if len(outcomes):
        keyed = frames.with_columns(outcomes, "issued_at", "case")
        bulk.insert(connection, table, stored_names(keyed, table))


def clear(connection: sa.Connection, spans: Spans, seq: int) -> None:
    """Drop all that was derived for the spans' tracks, noting a change from each span's start."""
    tracks = ",".join(map(str, spans.owner.tolist())) or "0"
    for table in ("rollups WHERE hourly IN (0, 1) AND", "forecast_outcomes WHERE"):
        connection.exec_driver_sql(f"DELETE FROM {table} track_id IN ({tracks})")
    note_changes(connection, spans, seq)


def with_other_sums(connection: sa.Connection, sums: Sequence[str], *, hourly: bool) -> set[int]:
    """The tracks that have a block written under another table of metrics."""
    table = schema.rollups
    query = sa.select(table.c.track_id).where(table.c.hourly == int(hourly))
    return set(connection.scalars(query.where(table.c.sums != ",".join(sums)).distinct()))


def changed_since(connection: sa.Connection, seq: int) -> dict[int, int]:
    """For each track whose figures changed after `seq`, the earliest day that did."""
    table = schema.changes
    query = sa.select(table.c.track_id, sa.func.min(table.c.first_day)).where(table.c.seq > seq)
    return {row[0]: row[1] for row in connection.execute(query.group_by(table.c.track_id))}


def note_changes(connection: sa.Connection, spans: Spans, seq: int) -> None:
    earlier = changed_since(connection, seq - 1)
    tracks, places = np.unique(spans.owner, return_index=True)
    firsts = zip(tracks.tolist(), spans.first[places].tolist(), strict=True)
    rows = ((seq, track, min(day, earlier.get(track, day))) for track, day in firsts)
    bulk.upsert(connection, schema.changes, ("seq", "track_id"), rows)


def _blocks(spans: Spans) -> Spans:
    return Spans.merged(spans.owner, spans.first // BLOCK_DAYS, spans.last // BLOCK_DAYS)


def _cell_type(sums: Sequence[str]) -> np.dtype[np.void]:
    return np.dtype([*((name, "<f8") for name in sums), *_FIELDS.items()])


def _read_blocks(
    connection: sa.Connection, blocks: Spans, sums: Sequence[str], hourly: bool
) -> tuple[Ints, Array]:
    """The track of each cell in the blocks, and the packed cells."""
    ranges, only = (blocks.owner, blocks.first, blocks.last), f"r.hourly = {int(hourly)}"
    source = bulk.within(connection, "rollups", ("track_id", "block"), ranges, only)
    query = f"SELECT r.track_id, r.block, r.sums, r.cells FROM {source}"
    stored = sorted(map(tuple, connection.exec_driver_sql(query)))
    cell, current = _cell_type(sums), ",".join(sums)
    contents = [
        content if names == current else _with_sums(content, names.split(","), sums)
        for _, _, names, content in stored
    ]
    packed = np.frombuffer(b"".join(contents), cell)
    sizes = [len(content) // cell.itemsize for content in contents]
    return np.repeat(np.array([block[0] for block in stored], np.int64), sizes), packed


def _with_sums(content: bytes, stored: Sequence[str], wanted: Sequence[str]) -> bytes:
    """A block that was written under another table of metrics, repacked for today's."""
    old = np.frombuffer(content, _cell_type(stored))
    new = np.zeros(len(old), _cell_type(wanted))
    for name in (*wanted, *_FIELDS):
        new[name] = old[name] if name in (*stored, *_FIELDS) else np.nan
    return new.tobytes()
