"""Additive roll-ups: rows counted by track, local day, hour, group values and outcome.

Reading rows from a database costs far more than the arithmetic, so each track's cells are packed
32 days to a row, once by hour and once by whole days.
"""

from collections.abc import Callable, Iterator

import numpy as np
import sqlalchemy as sa

from ..arrays import Ints, combine, number, order_by, ranges, run_starts
from ..columns import Columns
from ..store import schema
from ..store.catalog import QUANTILE, Catalog
from ..store.spans import Spans, day_line
from . import bulk, remote, scoring

BLOCK_DAYS = 32
# Part of the store's format: changing it needs a migration.
CELL = np.dtype(
    [
        ("width", "<f8"),
        ("score", "<f8"),
        ("day", "<i4"),
        ("group", "<i4"),
        ("actual_group", "<i4"),
        ("count", "<i4"),
        ("hour", "u1"),
        ("outcome", "u1"),
    ]
)
_CELL_KEY = ("track", "day", "hour", "group", "actual_group", "outcome")
SUMS = ("count", "width", "score")
_BATCH_ROWS = 500_000


def cell_keys(rows: Columns, *, hourly: bool) -> tuple[Ints, Columns]:
    """Each row's cell, and the cells' keys in order."""
    key = Columns({name: rows.optional(name) for name in _CELL_KEY if hourly or name != "hour"})
    cell, firsts = number(combine(list(key.values())))
    return cell, key.take(firsts)


def to_cells(rows: Columns, *, hourly: bool) -> Columns:
    """Add up scored rows, or finer cells."""
    cell, cells = cell_keys(rows, hourly=hourly)
    return Columns(cells, **{name: np.bincount(cell, rows.get(name), cells.size) for name in SUMS})


def read_cells(connection: sa.Connection, spans: Spans, *, hourly: bool = False) -> Columns:
    """The cells in spans of tracks, sorted by track and day."""
    cells = _read_blocks(connection, _blocks(spans), hourly)
    if run_starts(spans.owner).all():  # one span a track: no search is needed
        counts = np.diff(np.searchsorted(cells["track"], spans.owner), append=cells.size)
        day = cells["day"]
        kept = (day >= np.repeat(spans.first, counts)) & (day <= np.repeat(spans.last, counts))
        return cells.take(kept)
    return cells.take(spans.holds(cells["track"], cells["day"]))


def scan_cells(
    connection: sa.Connection, catalog: Catalog, spans: Spans, *, hourly: bool = False
) -> Iterator[Columns]:
    """`read_cells` in batches of bounded size, each holding whole series."""
    for batch in spans.in_batches(catalog, rows=_BATCH_ROWS, whole_series=True):
        yield read_cells(connection, batch, hourly=hourly)


def replace(
    connection: sa.Connection, catalog: Catalog, spans: Spans, rows: Columns, seq: int
) -> None:
    """Make the spans' cells those of `rows`, which are all their scored rows or hourly cells."""
    replacement(catalog, spans, rows, seq)(connection)


def replacement(
    catalog: Catalog, spans: Spans, rows: Columns, seq: int
) -> Callable[[sa.Connection], None]:
    """`replace` in two steps: the arithmetic now, and what needs the store later."""
    audited = catalog.of_tracks(spans.owner)(lambda track: track.kind != QUANTILE, bool)
    if not audited.all():
        spans = spans.take(audited)
        rows = rows.take(np.isin(rows["track"], spans.owner))
    blocks, by_hour = _blocks(spans), to_cells(rows, hourly=True)
    fresh = {True: by_hour, False: to_cells(by_hour, hourly=False)}
    alone = {hourly: _pack(blocks, cells, hourly) for hourly, cells in fresh.items()}

    def write(connection: sa.Connection) -> None:
        names = schema.rollups.c.keys()[:-1]
        for hourly, packed in alone.items():
            stored = _read_blocks(connection, blocks, hourly)
            kept = stored.take(~spans.holds(stored["track"], stored["day"]))
            if kept.size:
                packed = _pack(blocks, Columns.concat([fresh[hourly], kept]), hourly)
            bulk.upsert(connection, schema.rollups, names[:-1], packed, names)
        _note_changes(connection, spans.take(run_starts(spans.owner)), seq)

    return write


def rebuild(connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int) -> None:
    """Recompute spans of tracks from their rows, wherever those are."""
    tracks = catalog.of_tracks(spans.owner)
    stored = tracks(lambda t: t.kind != QUANTILE and catalog.owner(t).source is None, bool)
    for batch in spans.take(stored).in_batches(catalog):
        replace(connection, catalog, batch, scoring.scored_rows(connection, catalog, batch), seq)
    for source, own in remote.by_source(connection, catalog, spans, tracks):
        source.rescore(connection, (int(own.first.min()), int(own.last.max())), seq)


def clear(connection: sa.Connection, spans: Spans, seq: int) -> None:
    """Drop every cell of the spans' tracks, noting a change from each span's first day."""
    tracks = ",".join(map(str, spans.owner.tolist())) or "0"
    connection.exec_driver_sql(
        f"DELETE FROM rollups WHERE hourly IN (0, 1) AND track_id IN ({tracks})"
    )
    _note_changes(connection, spans, seq)


def changed_since(connection: sa.Connection, seq: int) -> dict[int, int]:
    """For each track whose figures changed after `seq`, the earliest day that did."""
    table = schema.changes
    query = sa.select(table.c.track_id, sa.func.min(table.c.first_day)).where(table.c.seq > seq)
    return {track: day for track, day in connection.execute(query.group_by(table.c.track_id))}  # noqa: C416


def _note_changes(connection: sa.Connection, spans: Spans, seq: int) -> None:
    earlier = changed_since(connection, seq - 1)
    rows = [
        (seq, track, min(day, earlier.get(track, day)))
        for track, day in zip(spans.owner.tolist(), spans.first.tolist(), strict=True)
    ]
    bulk.upsert(connection, schema.changes, ("seq", "track_id"), rows, schema.changes.c.keys())


def _blocks(spans: Spans) -> Spans:
    return Spans.merged(spans.owner, spans.first // BLOCK_DAYS, spans.last // BLOCK_DAYS)


def _read_blocks(connection: sa.Connection, blocks: Spans, hourly: bool) -> Columns:
    wanted, only = (blocks.owner, blocks.first, blocks.last), f"r.hourly = {int(hourly)}"
    source = bulk.within(connection, "rollups", ("track_id", "block"), wanted, only)
    stored = bulk.fetch(
        connection,
        f"SELECT r.track_id, r.block, r.cells FROM {source}",
        {"track": np.int64, "block": np.int64, "cells": object},
    )
    stored = stored.take(order_by(stored.key("track", "block")))
    packed = np.frombuffer(b"".join(stored["cells"]), CELL)
    sizes = np.fromiter(map(len, stored["cells"]), np.int64, stored.size) // CELL.itemsize
    cells = Columns(track=np.repeat(stored["track"], sizes))
    for name in CELL.names or ():
        if hourly or name != "hour":
            cells[name] = packed[name].astype(np.int64 if name in ("day", "hour") else CELL[name])
    return cells


def _pack(blocks: Spans, cells: Columns, hourly: bool) -> list[tuple[int, int, int, bytes]]:
    """The table's rows for these blocks."""
    cells = cells.take(order_by(cells.key("track", "day")))
    packed = np.zeros(cells.size, CELL)
    for name in cells.keys() - {"track"}:
        packed[name] = cells[name]
    span, block = ranges(blocks.first, blocks.last - blocks.first + 1)
    track = blocks.owner[span]
    position = day_line(cells["track"], cells["day"] // BLOCK_DAYS)
    edges = np.append(np.searchsorted(position, day_line(track, block)), cells.size).tolist()
    return [
        (int(hourly), *key, packed[edges[place] : edges[place + 1]].tobytes())
        for place, key in enumerate(zip(track.tolist(), block.tolist(), strict=True))
    ]
