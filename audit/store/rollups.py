"""The table of roll-ups: cells that count rows by track, local day, hour, groups and outcome.

Reading rows from a database costs far more than the arithmetic, so each track's cells are packed
32 days to a row, once by hour and once by whole days. blocks.py has the format.
"""

from collections.abc import Sequence
from itertools import repeat

import pandas as pd
import sqlalchemy as sa

from .. import frames
from . import bulk, schema
from .blocks import FIELDS, Blocks, sums_in
from .catalog import Catalog
from .rows import stored_names
from .spans import Spans, day_line

BLOCK_DAYS = 32
CELL_KEY = ("track", "day", "hour", "group", "actual_group", "outcome")
_CELLS_AT_ONCE = 1_000_000


def read(
    connection: sa.Connection, spans: Spans, sums: Sequence[str], *, hourly: bool
) -> pd.DataFrame:
    """The cells in spans of tracks, sorted by track and day, with these sums."""
    dtypes = FIELDS | {"day": "i8", "hour": "i8"} | dict.fromkeys(sums, "f8")
    if not hourly:
        del dtypes["hour"]
    return _read_blocks(connection, _block_spans(spans), hourly).cells(spans, dtypes)


def replace(
    connection: sa.Connection,
    spans: Spans,
    cells: pd.DataFrame,
    sums: Sequence[str],
    *,
    hourly: bool,
) -> None:
    """Make these, which are sorted by track and day, the only cells in the spans."""
    columns = {name: frames.values(cells, name) for name in (*sums, *FIELDS)}
    track = cells["track"].to_numpy()
    # Writing one day takes its whole block into memory.
    days = (spans.last // BLOCK_DAYS - spans.first // BLOCK_DAYS + 1) * BLOCK_DAYS
    for batch in spans.in_owners(days * (24 if hourly else 3), _CELLS_AT_ONCE):
        rows = slice(*track.searchsorted([batch.owner[0], batch.owner[-1] + 1]))
        of_batch = {name: column[rows] for name, column in columns.items()}
        blocks = _block_spans(batch)
        span, numbers = frames.expand_ranges(blocks.first, blocks.last)
        owners = blocks.owner[span]
        layout, contents = _read_blocks(connection, blocks, hourly).replaced(
            batch, track[rows], of_batch, day_line(owners, numbers * BLOCK_DAYS)
        )
        new = zip(repeat(int(hourly)), owners.tolist(), numbers.tolist(), contents, repeat(layout))
        bulk.upsert(connection, schema.rollups, ("hourly", "track_id", "block"), new)


def replace_outcomes(
    connection: sa.Connection, catalog: Catalog, spans: Spans, outcomes: pd.DataFrame
) -> None:
    """Store the outcomes in the spans that the view `forecast_log` cannot work out in SQL."""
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
    query = sa.select(table.c.track_id, table.c.sums).where(table.c.hourly == int(hourly))
    layouts = connection.execute(query.distinct())
    return {track for track, layout in layouts if sums_in(layout) != [*sums]}


def changed_since(connection: sa.Connection, seq: int) -> dict[int, int]:
    """For each track whose figures changed after `seq`, the earliest day that did."""
    table = schema.changes
    query = sa.select(table.c.track_id, sa.func.min(table.c.first_day)).where(table.c.seq > seq)
    return {row[0]: row[1] for row in connection.execute(query.group_by(table.c.track_id))}


def note_changes(connection: sa.Connection, spans: Spans, seq: int) -> None:
    if not len(spans := spans.hulls()):
        return
    earlier = changed_since(connection, seq - 1)
    firsts = zip(spans.owner.tolist(), spans.first.tolist(), strict=True)
    rows = ((seq, track, min(day, earlier.get(track, day))) for track, day in firsts)
    bulk.upsert(connection, schema.changes, ("seq", "track_id"), rows)


def _block_spans(spans: Spans) -> Spans:
    """The numbers of the blocks that hold these days."""
    return Spans.merged(spans.owner, spans.first // BLOCK_DAYS, spans.last // BLOCK_DAYS)


def _read_blocks(connection: sa.Connection, blocks: Spans, hourly: bool) -> Blocks:
    """The stored blocks with these numbers, sorted by track and day."""
    ranges, only = (blocks.owner, blocks.first, blocks.last), f"r.hourly = {int(hourly)}"
    source = bulk.within(connection, "rollups", ("track_id", "block"), ranges, only)
    query = f"SELECT r.track_id, r.block, r.sums, r.cells FROM {source}"
    dtypes = {"track": "int64", "block": "int64", "layout": object, "content": object}
    rows = bulk.fetch_columns(connection, query, dtypes)
    order = day_line(rows["track"], rows["block"]).argsort(kind="stable")
    return Blocks(*(rows[name][order] for name in ("track", "layout", "content")))
