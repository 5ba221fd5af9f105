"""The tables of entries: every forecast and actual that a standing load supplied.

An entry that counts is a row of `forecasts` or `actuals`. One that does not, such as a second
forecast for the same key, waits in `unused_forecasts` or `unused_actuals`, since an undo or a new
fact may yet make it count. A row that stops counting is kept in an `undone_` table, so that reports
can be rebuilt.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from .. import frames
from ..array_types import Ints
from . import bulk, schema
from .rows import ACTUAL_KEY, FORECAST_KEY, fetch, frame_names, stored_names
from .spans import BATCH_ROWS

Ranges = tuple[Ints, Ints, Ints]  # a track or series, and a first and last target
Window = tuple[int, int]  # a first and a last target
ALWAYS: Window = -frames.TIME_ZERO, frames.TIME_ZERO
_UNUSED_KEY = ("series", "target_time", "entry")
_NEVER_BLANK = {"track", "series", "target_time", "load", "lower", "upper", "actual"}


@dataclass(frozen=True)
class EntryTables:
    used: sa.TableClause
    unused: sa.TableClause
    undone: sa.TableClause
    key: tuple[str, ...]  # of `used`, as frames name it

    @property
    def are_actuals(self) -> bool:
        return self.used is schema.actuals

    def read(self, connection: sa.Connection, ranges: Ranges, *, used: bool) -> pd.DataFrame:
        """The used or unused entries in ranges: of tracks for used forecasts, else of series."""
        if not len(ranges[0]):
            return frames.empty()
        table = self.used if used else self.unused
        source = bulk.within(connection, table.name, (table.c[0].name, "target_time"), ranges)
        if not connection.exec_driver_sql(f"SELECT 1 FROM {source} LIMIT 1").first():
            return frames.empty()
        columns = frame_names(table)
        rows = fetch(connection, source, columns, optional={*columns} - _NEVER_BLANK)
        return rows.assign(used=used)

    def whole(
        self, connection: sa.Connection, owners: Sequence[int], window: Window, *, used: bool
    ) -> list[Ranges]:
        """Ranges that hold all the rows of tracks or series in a window, in bounded parts."""
        table = self.used if used else self.unused
        wanted = pd.DataFrame({"id": sorted(owners), "first": window[0], "last": window[1]})
        ids, starts, ends = wanted.to_numpy("int64").T
        source = bulk.within(
            connection, table.name, (table.c[0].name, "target_time"), (ids, starts, ends)
        )
        owner, first, last, count = (
            bulk.fetch(
                connection,
                f"SELECT r.{table.c[0].name}, min(r.target_time), max(r.target_time), count(*) "
                f"FROM {source} GROUP BY 1 ORDER BY 1",
                dict.fromkeys(("owner", "first", "last", "count"), "int64"),
            )
            .to_numpy()
            .T
        )
        pieces = count // BATCH_ROWS + 1
        row, piece = frames.expand_ranges(0 * pieces, pieces - 1)
        length = ((last - first) // pieces + 1)[row]
        starts = first[row] + piece * length
        return [
            (owner[row][part], starts[part], (starts + length - 1)[part])
            for part in frames.batch_slices((count // pieces)[row], BATCH_ROWS)
        ]

    def insert(self, connection: sa.Connection, rows: pd.DataFrame, *, used: bool) -> None:
        table = self.used if used else self.unused
        bulk.insert(connection, table, stored_names(rows, table))

    def remove(self, connection: sa.Connection, rows: pd.DataFrame, seq: int) -> None:
        """Take out rows as `read` gave them."""
        if rows.empty:
            return
        used = frames.with_columns(frames.keep(rows, rows["used"]), *self.key)
        stood = frames.keep(used, frames.values(used, "since_seq") != seq)
        bulk.insert(
            connection, self.undone, stored_names(stood.assign(undone_seq=seq), self.undone)
        )
        mark = "?" if connection.dialect.name == "sqlite" else "%s"
        for table, key, part in (
            (self.used, self.key, used),
            (self.unused, _UNUSED_KEY, frames.keep(rows, ~rows["used"])),
        ):
            if len(part):
                keys = stored_names(frames.select(part, *key), table)
                same_key = " AND ".join(f"{name} = {mark}" for name in keys.columns)
                values = list(zip(*(column.tolist() for _, column in keys.items()), strict=True))
                connection.exec_driver_sql(f"DELETE FROM {table.name} WHERE {same_key}", values)

    def of_load(
        self, connection: sa.Connection, load_id: int, window: Window, *, used: bool
    ) -> Ranges:
        """The range of each track or series in which a load has rows."""
        table = self.used if used else self.unused
        owner, first, last = (
            bulk.fetch(
                connection,
                f"SELECT {table.c[0].name}, min(target_time), max(target_time) FROM {table.name} "
                f"WHERE {_of_load(table, load_id, window)} GROUP BY 1 ORDER BY 1",
                dict.fromkeys(("owner", "first", "last"), "int64"),
            )
            .to_numpy()
            .T
        )
        return owner, first, last

    def withdraw(
        self, connection: sa.Connection, load_id: int, window: Window, seq: int
    ) -> dict[int, int]:
        """Remove a load's entries, but hand over those that a later standing load repeated.

        Returns how many used rows each track or series lost.
        """
        of_load = _of_load(self.used, load_id, window)
        copies = sa.select(*self.used.c, sa.literal(seq)).where(of_load)
        connection.execute(self.undone.insert().from_select(self.undone.c.keys(), copies))
        for table in (self.used, self.unused):
            self._hand_over(connection, table, load_id, window, seq)
        counts = sa.select(self.used.c[0], sa.func.count()).where(of_load).group_by(self.used.c[0])
        lost = dict(connection.execute(counts).all())
        for table in (self.used, self.unused):
            connection.execute(table.delete().where(_of_load(table, load_id, window)))
        return lost

    def _hand_over(
        self,
        connection: sa.Connection,
        table: sa.TableClause,
        load_id: int,
        window: Window,
        seq: int,
    ) -> None:
        of_load, left = _of_load(table, load_id, window), None
        for later_load, repeated in _repeats(connection, self.used.name, after=load_id):
            if left is None:
                query = f"SELECT entry FROM {table.name} WHERE {of_load} AND entry > 0"
                left = bulk.fetch(connection, query, {"entry": "int64"})["entry"]
            if len(taken := left[left.isin(repeated)]):
                left = left.drop(taken.index)
                is_taken = sa.text(f"entry IN ({','.join(map(str, taken.tolist()))})")
                handed = table.update().values(load_id=later_load, since_seq=seq)
                connection.execute(handed.where(of_load, is_taken))
            if left.empty:
                break

    def add_repeats(self, connection: sa.Connection, load_id: int, entries: Ints) -> None:
        """Remember entries that this load supplied too, so that they outlive an undo."""
        if len(entries):
            table, numbers = schema.repeats, pd.Series(pd.unique(entries)).sort_values()
            steps = (numbers - numbers.shift(fill_value=0)).to_numpy("<i8")
            part = connection.scalar(sa.select(sa.func.count()).where(table.c.load_id == load_id))
            row = {"load_id": load_id, "part": part, "table_name": self.used.name}
            connection.execute(table.insert().values(**row, keys=zlib.compress(steps.tobytes())))


FORECASTS = EntryTables(
    schema.forecasts, schema.unused_forecasts, schema.undone_forecasts, FORECAST_KEY
)
ACTUALS = EntryTables(
    schema.actuals, schema.unused_actuals, schema.undone_actuals, (*ACTUAL_KEY, "version")
)


def _of_load(table: sa.TableClause, load_id: int, window: Window) -> sa.TextClause:
    """A condition that takes one seek for each track or series, in place of a scan."""
    owner = table.c[0].name
    return sa.text(
        f"{owner} IN (SELECT id FROM {'tracks' if owner == 'track_id' else 'series'}) AND "
        f"target_time BETWEEN {window[0]:d} AND {window[1]:d} AND load_id = {load_id:d}"
    )


def _repeats(connection: sa.Connection, table_name: str, after: int) -> Iterator[tuple[int, Ints]]:
    """What each standing load after the given one repeated, oldest load first."""
    table = schema.repeats
    standing = sa.select(schema.loads.c.id).where(schema.loads.c.undone_seq.is_(None))
    parts = sa.select(table.c.load_id, table.c["keys"]).where(
        table.c.table_name == table_name, table.c.load_id > after, table.c.load_id.in_(standing)
    )
    for load_id, packed in connection.execute(parts.order_by(table.c.load_id)).all():
        steps = pa.py_buffer(zlib.decompress(packed))
        yield (
            load_id,
            pa.Array.from_buffers(pa.int64(), len(steps) // 8, [None, steps]).to_numpy().cumsum(),
        )


def take_numbers(connection: sa.Connection, count: int) -> Ints:
    """Numbers for new entries. None is given twice, even after an undo."""
    counter = schema.entry_count
    given = connection.execute(sa.select(counter.c.entries)).scalar_one()
    connection.execute(counter.update().values(entries=given + count))
    return pd.RangeIndex(given + 1, given + count + 1).to_numpy()
