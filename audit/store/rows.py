"""The tables of forecasts and actuals."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from .. import frames
from ..periods import Calendars
from . import bulk, loads
from .catalog import Catalog
from .spans import Spans

FORECAST_KEY = ("track", "target_time", "issued_at", "case")
ACTUAL_KEY = ("series", "target_time", "case")

_STORED_AS = {
    "track": "track_id",
    "series": "series_id",
    "case": "case_key",
    "group": "group_id",
    "load": "load_id",
}
_OFTEN_BLANK = {
    "issued_at",
    "known_at",
    "group",
    "version",
    "point",
    "scale",
    "correction",
    "label",
    "features",
}


def stored_names(rows: pd.DataFrame, table: sa.TableClause) -> pd.DataFrame:
    """The columns that the table has, under its names for them."""
    names = zip(table.c.keys(), frame_names(table), strict=True)
    columns = {stored: rows[name] for stored, name in names if name in rows}
    return pd.DataFrame(columns, rows.index, copy=False)


def frame_names(table: sa.TableClause) -> list[str]:
    names = {stored: name for name, stored in _STORED_AS.items()}
    return [names.get(column.name, column.name) for column in table.c]


def forecast_extents(connection: sa.Connection) -> dict[int, tuple[int, int, int]]:
    """For each track: how many forecasts it has, and its first and last target."""
    query = (
        "SELECT track_id, count(*), min(target_time), max(target_time) FROM forecasts GROUP BY 1"
    )
    return {row[0]: (row[1], row[2], row[3]) for row in connection.exec_driver_sql(query)}


def targets(connection: sa.Connection, catalog: Catalog, spans: Spans) -> pd.DataFrame:
    """The `track` and `target_time` of the forecasts in spans of tracks.

    A span's targets travel as one text, which takes a third of the time of a row for each.
    """
    is_sqlite = connection.dialect.name == "sqlite"
    joined = "group_concat(target_time)" if is_sqlite else "string_agg(target_time::text, ',')"
    ranges = spans.owner, *spans.instants(catalog.track_calendars(spans.owner))
    texts = connection.exec_driver_sql(
        f"SELECT column1, (SELECT {joined} FROM forecasts WHERE track_id = column1 AND "
        f"target_time BETWEEN column2 AND column3) FROM {bulk.listed(connection, ranges)}"
    )
    tracks, joined_targets = zip(*texts, strict=True)
    lists = pc.split_pattern(pa.array(joined_targets, pa.large_string()), ",")
    columns = {
        "track": pa.array(tracks, pa.int64()).take(pc.list_parent_indices(lists)),
        "target_time": pc.list_flatten(lists).cast(pa.int64()),
    }
    rows: pd.DataFrame = pa.table(columns).to_pandas()
    return rows


def last_actuals(connection: sa.Connection, series_ids: Sequence[int]) -> dict[int, int | None]:
    """Each series' newest target that has an actual which was not taken back."""
    newest = (
        "SELECT a.target_time FROM actuals a WHERE a.series_id = s.id AND (a.actual IS NOT NULL OR "
        "a.label <> '') AND NOT EXISTS (SELECT 1 FROM actuals b WHERE b.series_id = a.series_id "
        "AND b.target_time = a.target_time AND b.case_key = a.case_key AND b.version > a.version) "
        "ORDER BY a.target_time DESC LIMIT 1"
    )
    query = f"SELECT id, ({newest}) FROM series s WHERE id IN ({','.join(map(str, series_ids))})"
    return {row[0]: row[1] for row in connection.exec_driver_sql(query)} if series_ids else {}


@dataclass(frozen=True)
class StoredRows:
    """The store as a `RowSource`. With `seq`, the rows that stood at that sequence number."""

    seq: int | None = None

    def forecasts(
        self, connection: sa.Connection, catalog: Catalog, spans: Spans, columns: Sequence[str]
    ) -> pd.DataFrame:
        calendars = catalog.track_calendars(spans.owner)
        return self._read(connection, "forecasts", FORECAST_KEY, spans, calendars, columns)

    def actuals(
        self, connection: sa.Connection, catalog: Catalog, spans: Spans, columns: Sequence[str]
    ) -> pd.DataFrame:
        key, calendars = (*ACTUAL_KEY, "version"), catalog.calendars(spans.owner)
        return self._read(connection, "actuals", key, spans, calendars, columns)

    def _read(
        self,
        connection: sa.Connection,
        table: str,
        key: Sequence[str],
        spans: Spans,
        calendars: Calendars,
        columns: Sequence[str],
    ) -> pd.DataFrame:
        seek = (_STORED_AS[key[0]], "target_time"), (spans.owner, *spans.instants(calendars))
        standing = bulk.within(connection, table, *seek)
        if self.seq is None:
            return fetch(connection, standing, columns)
        newest = loads.newest_at(connection, self.seq)
        loaded = f" AND r.load_id <= {newest} AND r.since_seq <= {self.seq:d}"
        undone = bulk.within(connection, f"undone_{table}", *seek, f"r.undone_seq > {self.seq:d}")
        # An undone row that a later load also supplied is in both tables. The copy with the earlier
        # load is the one that stood at the time.
        rows = frames.concat(
            [
                fetch(connection, undone + loaded, columns, " ORDER BY r.load_id"),
                fetch(connection, standing + loaded, columns),
            ]
        )
        return frames.keep(rows, ~frames.only(rows, *key).duplicated())


def fetch(
    connection: sa.Connection,
    source: str,
    columns: Sequence[str],
    order: str = "",
    *,
    optional: Collection[str] = _OFTEN_BLANK,
) -> pd.DataFrame:
    """`columns` start with the track or series and the target time.

    Each value that reaches Python costs time, so those two travel as one, on `time_line`, and
    blank columns are not fetched.
    """
    blank = _blank_columns(connection, source, [name for name in columns if name in optional])
    owner, _, *rest = (name for name in columns if name not in blank)
    line = f"{_column(owner)} * {2**frames.TIME_BITS} + r.target_time + {frames.TIME_ZERO}"
    query = f"SELECT {', '.join([line, *map(_column, rest)])} FROM {source}{order}"
    dtypes = {name: frames.COLUMNS[name].dtype for name in (owner, *rest)}
    rows = bulk.fetch_columns(connection, query, dtypes)
    rows[owner], rows["target_time"] = frames.split_time_line(rows[owner])
    return pd.DataFrame(rows, copy=False)


def _blank_columns(connection: sa.Connection, source: str, names: list[str]) -> list[str]:
    while names:
        blanks = {_column(name): frames.COLUMNS[name].blank for name in names}
        filled = [f"{c} IS NOT NULL" if pd.isna(b) else f"{c} <> {b!r}" for c, b in blanks.items()]
        probe = f"SELECT {', '.join(filled)} FROM {source} AND ({' OR '.join(filled)}) LIMIT 1"
        if (row := connection.exec_driver_sql(probe).first()) is None:
            break
        names = [name for name, is_filled in zip(names, row, strict=True) if not is_filled]
    return names


def _column(name: str) -> str:
    return f'r."{_STORED_AS.get(name, name)}"'
