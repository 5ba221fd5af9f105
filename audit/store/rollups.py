"""The table of roll-ups: cells that count rows by track, local day, hour, groups and outcome.

Reading rows from a database costs far more than the arithmetic, so each track's cells are packed
32 days to a row, once by hour and once by whole days. Each such block names the sums that it
holds, and those that it leaves out for being 0 throughout, as half of them mostly are. A sum that
it does not name reads as NaN until the roll-ups are rebuilt.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, repeat

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Bools, Ints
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
_CACHED_BYTES = 2**19  # cells are packed and unpacked in parts that fit the processor's cache


def read(
    connection: sa.Connection, spans: Spans, sums: Sequence[str], *, hourly: bool
) -> pd.DataFrame:
    """The cells in spans of tracks, sorted by track and day, with these sums."""
    stored = _Blocks(connection, _blocks(spans), hourly)
    size, zeros = len(stored.track), stored.zeros(sums)
    types = _FIELDS | {"day": "<i8", "hour": "<i8"} | dict.fromkeys(sums, "<f8")
    names = [name for name in types if hourly or name != "hour"]
    cells = {name: np.zeros(size, types[name]) for name in names if name not in zeros}
    stored.unpack(cells)
    cells["track"] = stored.track
    if not (is_wanted := _are_within(spans, stored.track, cells["day"])).all():
        cells = {name: column[is_wanted] for name, column in cells.items()}
    zero = np.broadcast_to(0.0, len(cells["day"]))  # which takes no memory
    return pd.DataFrame({name: cells.get(name, zero) for name in ("track", *names)}, copy=False)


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
    stored = _Blocks(connection, blocks, hourly)
    stored.unpack({"day": (day := np.zeros(len(stored.track), np.int64))})
    stays = np.flatnonzero(~_are_within(spans, stored.track, day))
    zeros = stored.zeros(sums) if len(stays) else sums
    layout = ",".join(n + _ZERO if n in zeros and not columns[n].any() else n for n in sums)
    packed, line = _packed(columns, layout), day_line(columns["track"], columns["day"])
    if len(stays):
        earlier_line = day_line(stored.track, day)[stays]
        places = earlier_line.searchsorted(line)
        packed = np.insert(stored.packed_as(layout)[stays], places, packed)
        line = np.insert(earlier_line, places, line)
    span, numbers = frames.expand_ranges(blocks.first, blocks.last)
    owners, content = blocks.owner[span], packed.view(np.uint8).data
    starts = line.searchsorted(day_line(owners, numbers * BLOCK_DAYS)) * packed.itemsize
    parts = (content[start:stop] for start, stop in pairwise([*starts.tolist(), len(content)]))
    rows = zip(repeat(int(hourly)), owners.tolist(), numbers.tolist(), parts, repeat(layout))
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


def _are_within(spans: Spans, track: Ints, day: Ints) -> Bools:
    """`Spans.holds` for sorted cells, with a search for each span and not for each cell."""
    ends = day_line(spans.owner[:, None], np.column_stack([spans.first, spans.last + 1]))
    runs = np.diff(day_line(track, day).searchsorted(ends.ravel()), prepend=0, append=len(day))
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


@cache
def _cell_type(layout: str) -> np.dtype[np.void]:
    sums = [name for name in layout.split(",") if not name.endswith(_ZERO)]
    return np.dtype([*((name, "<f8") for name in sums), *_FIELDS.items()])


def _packed(columns: dict[str, Array], layout: str) -> Array:
    """Each cell as plain bytes, which numpy moves faster than records."""
    packed = np.zeros(len(columns["day"]), cell := _cell_type(layout))
    held, step = columns.keys() & (cell.names or ()), _CACHED_BYTES // cell.itemsize
    for start in range(0, len(packed), step):
        for name in held:
            packed[name][start : start + step] = columns[name][start : start + step]
    return packed.view(f"V{cell.itemsize}")


class _Blocks:
    """Stored blocks in the order of track and day. A block's layout is its list of sums."""

    def __init__(self, connection: sa.Connection, blocks: Spans, hourly: bool) -> None:
        ranges, only = (blocks.owner, blocks.first, blocks.last), f"r.hourly = {int(hourly)}"
        source = bulk.within(connection, "rollups", ("track_id", "block"), ranges, only)
        query = f"SELECT r.track_id, r.block, r.sums, r.cells FROM {source}"
        types = {"track": np.int64, "block": np.int64, "layout": object, "content": object}
        rows = bulk.fetch_columns(connection, query, types)
        order = day_line(rows["track"], rows["block"]).argsort(kind="stable")
        self._contents = rows["content"][order]
        self._layout, self._layouts = pd.factorize(rows["layout"][order])
        self._bytes = np.fromiter(map(len, self._contents), np.int64)
        cell_bytes = np.array([_cell_type(layout).itemsize for layout in self._layouts], np.int64)
        self._sizes = self._bytes // cell_bytes[self._layout]
        self.track = np.repeat(rows["track"][order], self._sizes)  # of each cell

    def zeros(self, sums: Sequence[str]) -> set[str]:
        """Those that every block leaves out."""
        layouts = [layout.split(",") for layout in self._layouts]
        return {name for name in sums if all(name + _ZERO in names for names in layouts)}

    def unpack(self, columns: dict[str, Array]) -> None:
        """Fill columns of zeros with the fields and sums of their names."""
        starts = np.append(0, self._sizes.cumsum())
        for part in frames.batch_slices(self._bytes, _CACHED_BYTES):
            cells, codes = slice(starts[part.start], starts[part.stop]), self._layout[part]
            for code in {*codes.tolist()}:
                layout, alike = self._layouts[code], codes == code
                packed = np.frombuffer(b"".join(self._contents[part][alike]), _cell_type(layout))
                places = slice(None) if alike.all() else np.repeat(alike, self._sizes[part])
                held, named = packed.dtype.names or (), layout.split(",")
                for name, column in columns.items():
                    if name + _ZERO not in named:
                        column[cells][places] = packed[name] if name in held else np.nan

    def packed_as(self, layout: str) -> Array:
        cell = _cell_type(layout)
        if [*self._layouts] == [layout]:
            return np.frombuffer(b"".join(self._contents), f"V{cell.itemsize}")
        packed = np.zeros(len(self.track), cell)
        self.unpack({name: packed[name] for name in cell.names or ()})
        return packed.view(f"V{cell.itemsize}")
