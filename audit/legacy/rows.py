"""Reading and writing forecasts and actuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa

from ..arrays import combine, constant, number, order_by
from ..columns import Columns
from ..store import schema
from ..store.catalog import SET, Catalog, Spread
from ..store.spans import Spans
from ..times import NO_TIME
from . import bulk, remote

FORECAST_KEY = ("track", "target_time", "issued_at", "case")
ACTUAL_KEY = ("series", "target_time", "case")
# What scoring needs.
FORECAST_FACTS = (
    *FORECAST_KEY,
    *("group", "lower", "upper", "served_lower", "served_upper", "prediction_set"),
)
ACTUAL_FACTS = (*ACTUAL_KEY, "version", "known_at", "group", "load", "actual", "label")

_STORED_AS = {
    "track": "track_id",
    "series": "series_id",
    "case": "case_key",
    "group": "group_id",
    "load": "load_id",
}
_INT = np.int64
_TIME_BITS = 35  # from the year 1425 to 2514
# The columns that many logs leave as they are, and what they then hold.
_BLANKS = {"issued_at": NO_TIME, "known_at": NO_TIME, "group": 0, "version": 0} | dict.fromkeys(
    ("point", "scale", "correction", "label")
)


def stored_names(rows: Columns, table: sa.TableClause) -> Columns:
    renamed = {_STORED_AS.get(name, name): column for name, column in rows.items()}
    return Columns({name: column for name, column in renamed.items() if name in table.c})


def insert(connection: sa.Connection, table: sa.TableClause, rows: Columns, load: int) -> None:
    rows = Columns(rows, load=constant(load, rows.size, _INT))
    bulk.insert(connection, table, stored_names(rows, table))


def read_forecasts(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    *,
    seq: int | None = None,
    details: bool = False,
) -> Columns:
    """The forecasts in spans of tracks, in key order; with `seq`, those that stood then.

    `details` adds the columns that scoring does not need.
    """
    tracks = catalog.of_tracks(spans.owner)
    wanted: dict[str, Any] = dict.fromkeys(("track", "target_time", "issued_at", "group"), _INT)
    wanted |= {"lower": float, "upper": float}
    if any(catalog.owner(track).has_cases for track in tracks.items):
        wanted["case"] = object
    if any(track.has_served for track in tracks.items):
        wanted |= {"served_lower": float, "served_upper": float}
    if any(track.kind == SET for track in tracks.items):
        wanted |= {"prediction_set": object} | ({"probabilities": object} if details else {})
    if details:
        wanted |= {"point": float, "scale": float, "correction": object, "load": _INT}
    rows = _read(connection, catalog, "forecasts", "track_id", spans, tracks, wanted, seq)
    return rows.take(order_by(rows.key(*FORECAST_KEY)))


def read_actuals(
    connection: sa.Connection, catalog: Catalog, spans: Spans, *, seq: int | None = None
) -> Columns:
    """Every version of the actuals in spans of series, in no particular order."""
    series = catalog.of_series(spans.owner)
    names = ("series", "target_time", "version", "known_at", "group", "load")
    wanted: dict[str, Any] = dict.fromkeys(names, _INT) | {"actual": float, "label": object}
    if any(item.has_cases for item in series.items):
        wanted["case"] = object
    rows = _read(connection, catalog, "actuals", "series_id", spans, series, wanted, seq)
    if not np.isnan(rows["actual"]).any():
        del rows["label"]
    return rows


def _read(
    connection: sa.Connection,
    catalog: Catalog,
    table: str,
    owner: str,
    spans: Spans,
    spread: Spread[Any],
    wanted: Mapping[str, Any],
    seq: int | None,
) -> Columns:
    """From the store, and for a series that is audited in place from its source."""
    parts = [_read_stored(connection, table, owner, spans, spread, wanted, seq)]
    for source, own in remote.by_source(connection, catalog, spans, spread):
        if seq is not None:
            remote.refuse(catalog, spread.items, "a look at an earlier state")
        fetch = source.forecasts if table == "forecasts" else source.actuals
        rows = fetch(connection, catalog, own)
        if not isinstance(rows, Columns):
            rows = Columns(
                {
                    n: c.to_numpy(object, na_value=None) if c.dtype == "str" else c.to_numpy()
                    for n, c in rows.items()
                }
            )
        parts.append(Columns({n: np.array(rows.optional(n, t), t) for n, t in wanted.items()}))
    return Columns.concat(parts)


def _read_stored(
    connection: sa.Connection,
    table: str,
    owner: str,
    spans: Spans,
    spread: Spread[Any],
    wanted: Mapping[str, Any],
    seq: int | None,
) -> Columns:
    firsts, lasts = spread.day_start(spans.first), spread.day_start(spans.last + 1) - 1

    def within(source: str) -> str:
        return bulk.within(connection, source, (owner, "target_time"), (spans.owner, firsts, lasts))

    if seq is None:
        return _fetch(connection, within(table), wanted)
    stood = f" AND r.load_id <= {newest_load(connection, seq)}"
    # An undone row that a later load also supplied is in both tables. The copy with the earlier
    # load is the one that stood at the time.
    undone = f"{within(f'undone_{table}')}{stood} AND r.undone_seq > {int(seq)}"
    rows = Columns.concat(
        [
            _fetch(connection, undone, wanted, " ORDER BY r.load_id"),
            _fetch(connection, within(table) + stood, wanted),
        ]
    )
    key = FORECAST_KEY if table == "forecasts" else (*ACTUAL_KEY, "version")
    return rows.take(number(combine(rows.key(*key)))[1])


def _fetch(
    connection: sa.Connection, source: str, wanted: Mapping[str, Any], order: str = ""
) -> Columns:
    """Each cell that reaches Python is dear, so blank columns stay behind and two go as one.

    `wanted` starts with the owner and the target time.
    """
    blank = _blank_columns(connection, source, [name for name in wanted if name in _BLANKS])
    owner, _, *rest = (name for name in wanted if name not in blank)
    place = f"{_column(owner)} * {2**_TIME_BITS} + r.target_time + {2 ** (_TIME_BITS - 1)}"
    query = f"SELECT {', '.join([place, *map(_column, rest)])} FROM {source}{order}"
    rows = bulk.fetch(connection, query, {"place": _INT} | {name: wanted[name] for name in rest})
    rows[owner] = rows["place"] >> _TIME_BITS
    rows["target_time"] = (rows["place"] & (2**_TIME_BITS - 1)) - 2 ** (_TIME_BITS - 1)
    rows |= {name: constant(_BLANKS[name], rows.size, wanted[name]) for name in blank}
    return rows.only(*wanted)


def _blank_columns(connection: sa.Connection, source: str, names: list[str]) -> list[str]:
    while names:
        filled = [
            f"{_column(name)} "
            + ("IS NOT NULL" if _BLANKS[name] is None else f"<> {_BLANKS[name]}")
            for name in names
        ]
        probe = f"SELECT {', '.join(filled)} FROM {source} AND ({' OR '.join(filled)}) LIMIT 1"
        if (found := connection.exec_driver_sql(probe).first()) is None:
            break
        names = [name for name, is_filled in zip(names, found, strict=True) if not is_filled]
    return names


def _column(name: str) -> str:
    return f'r."{_STORED_AS.get(name, name)}"'


def newest_load(connection: sa.Connection, seq: int) -> int:
    newest = sa.select(sa.func.max(schema.loads.c.id)).where(schema.loads.c.seq <= seq)
    return int(connection.scalar(newest) or 0)
