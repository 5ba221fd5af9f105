"""The table of roll-ups: cells that count rows by track, local day, hour, groups and outcome.

Reading rows from a database costs far more than the arithmetic, so each track's cells are packed
32 days to a row, once by hour and once by whole days. Each such block names the sums that it
holds, and those that it leaves out for being 0 throughout, as half of them mostly are. A sum that
it does not name reads as NaN until the roll-ups are rebuilt.
"""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array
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
_ZERO = "=0"  # after the name of a sum that is left out
_CACHED_BYTES = 2**18  # cells are packed and unpacked in parts that fit the processor's cache


def read(
    connection: sa.Connection, spans: Spans, sums: Sequence[str], *, hourly: bool
) -> pd.DataFrame:
    """The cells in spans of tracks, sorted by track and day, with these sums."""
    fields = [name for name in _FIELDS if hourly or name != "hour"]
    cells = _read_blocks(connection, _blocks(spans), [*fields, *sums], hourly)
    is_wanted = spans.holds(cells["track"], cells["day"])
    return frames.keep(pd.DataFrame(cells, copy=False), is_wanted)


def replace(
    connection: sa.Connection,
    spans: Spans,
    cells: pd.DataFrame,
    sums: Sequence[str],
    *,
    hourly: bool,
) -> None:
    """Make these, which are sorted by track and day, the only cells in the spans."""
    blocks, columns = _blocks(spans), frames.arrays(cells, "track", *_FIELDS, *sums)
    stored = _read_blocks(connection, blocks, [*columns][1:], hourly)
    if (is_neighbour := ~spans.holds(stored["track"], stored["day"])).any():
        columns = {n: np.append(new, stored[n][is_neighbour]) for n, new in columns.items()}
        order = np.argsort(day_line(columns["track"], columns["day"]), kind="stable")
        columns = {name: column[order] for name, column in columns.items()}
    span, numbers = frames.expand_ranges(blocks.first, blocks.last)
    owners, line = blocks.owner[span], day_line(columns["track"], columns["day"] // BLOCK_DAYS)
    names = ",".join(name if columns[name].any() else name + _ZERO for name in sums)
    parts = np.split(_packed(columns, names), line.searchsorted(day_line(owners, numbers)))[1:]
    rows = (
        (int(hourly), track, block, part.tobytes(), names)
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
    names = sa.func.replace(table.c.sums, _ZERO, "")
    query = sa.select(table.c.track_id).where(table.c.hourly == int(hourly))
    return set(connection.scalars(query.where(names != ",".join(sums)).distinct()))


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


@cache
def _cell_type(names: str) -> np.dtype[np.void]:
    sums = [name for name in names.split(",") if not name.endswith(_ZERO)]
    return np.dtype([*((name, "<f8") for name in sums), *_FIELDS.items()])


def _packed(columns: dict[str, Array], names: str) -> Array:
    packed = np.zeros(len(columns["day"]), cell := _cell_type(names))
    held, step = columns.keys() & (cell.names or ()), _CACHED_BYTES // cell.itemsize
    for start in range(0, len(packed), step):
        for name in held:
            packed[name][start : start + step] = columns[name][start : start + step]
    return packed


def _read_blocks(
    connection: sa.Connection, blocks: Spans, wanted: Sequence[str], hourly: bool
) -> dict[str, Array]:
    """The `track` of each cell in the blocks, and the wanted fields and sums."""
    ranges, only = (blocks.owner, blocks.first, blocks.last), f"r.hourly = {int(hourly)}"
    source = bulk.within(connection, "rollups", ("track_id", "block"), ranges, only)
    query = f"SELECT r.track_id, r.block, r.sums, r.cells FROM {source}"
    stored = sorted(map(tuple, connection.exec_driver_sql(query)))
    sizes = [len(content) // _cell_type(names).itemsize for _, _, names, content in stored]
    types = _FIELDS | {"day": "<i8", "hour": "<i8"}
    columns = {"track": np.repeat(np.array([block[0] for block in stored], np.int64), sizes)}
    columns |= {name: np.zeros(len(columns["track"]), types.get(name, float)) for name in wanted}
    parts = np.cumsum([len(block[3]) for block in stored]) // _CACHED_BYTES
    keyed, start = zip(parts.tolist(), stored, strict=True), 0
    for (_, names), alike in groupby(keyed, lambda pair: (pair[0], pair[1][2])):
        packed = np.frombuffer(b"".join(block[3] for _, block in alike), _cell_type(names))
        held, zeros, stop = packed.dtype.names or (), names.split(","), start + len(packed)
        for name in wanted:
            if name + _ZERO not in zeros:
                columns[name][start:stop] = packed[name] if name in held else np.nan
        start = stop
    return columns
