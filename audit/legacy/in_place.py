"""What the store keeps of a source that is audited in place, beside its roll-ups."""

import numpy as np
import sqlalchemy as sa

from ..arrays import Ints, batches, order_by, run_starts
from ..columns import Columns
from ..store.catalog import Catalog, Series, Track
from ..store.in_place import Spelled as Spelled
from ..store.in_place import Synced as Synced
from ..store.records import Records
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from ..times import MINUTE
from . import bulk, rollups, schedule

_DAYS = sa.table("in_place_days", *map(sa.column, ("source", "day", "forecasts", "targets")))


sources = Records("in_place_sources", Synced)
spellings = Records("in_place_spellings", Spelled)


def last_sync(connection: sa.Connection, source: str) -> Synced:
    return next(iter(sources.get(connection, [source])), Synced(source))


def series_of(catalog: Catalog, source: str) -> list[Series]:
    return [item for item in catalog.series.values() if item.live and item.source == source]


def tracks_of(catalog: Catalog, source: str) -> list[Track]:
    return [t for t in catalog.tracks.values() if t.live and catalog.owner(t).source == source]


def each_minute(hours: Columns) -> tuple[Ints, Ints]:
    """Targets travel as a `start` and one bit for each of the sixty `minutes` from it on.

    Returns each target's row, and the targets.
    """
    octets = hours["minutes"].astype("<u8").view(np.uint8)
    bits = np.flatnonzero(np.unpackbits(octets, bitorder="little").view(bool))
    return bits >> 6, hours["start"][bits >> 6] + (bits & 63) * MINUTE


def save_targets(
    connection: sa.Connection, source: str, days: tuple[int, int], hours: Columns
) -> None:
    """Replace which targets the days hold, from which schedules and skipped targets follow.

    A row is a `track`'s targets in one hour with their `count` of forecasts, or else a `series`
    with the `start` of the day's last actual.
    """
    connection.execute(_DAYS.delete().where(_DAYS.c.source == source, _DAYS.c.day.between(*days)))
    if not hours.size:
        return
    hours = hours.take(order_by([hours["day"]]))
    starts = np.flatnonzero(run_starts(hours["day"])).tolist()
    rows = []
    for start, stop in zip(starts, [*starts[1:], hours.size], strict=True):
        own = hours.take(slice(start, stop))
        rows.append((source, int(own["day"][0]), int(own["count"].sum()), bulk.to_blob(own)))
    bulk.upsert(connection, _DAYS, ("source", "day"), rows, _DAYS.c.keys())


def read_targets(connection: sa.Connection, source: str, days: tuple[int, int]) -> Columns:
    query = sa.select(_DAYS.c.targets).where(_DAYS.c.source == source, _DAYS.c.day.between(*days))
    return Columns.concat(map(bulk.from_blob, connection.scalars(query)))


def runs_of_days(
    connection: sa.Connection, source: str, days: tuple[int, int], rows: int
) -> list[tuple[int, int]]:
    """The days cut into runs of about so many forecasts."""
    own = (_DAYS.c.source == source, _DAYS.c.day.between(*days))
    query = sa.select(_DAYS.c.day, _DAYS.c.forecasts).where(*own).order_by(_DAYS.c.day)
    day, sizes = np.array(connection.execute(query).all(), np.int64).reshape(-1, 2).T
    starts = [days[0], *(int(day[part.start]) for part in batches(sizes, rows)[1:])]
    return list(zip(starts, [*(start - 1 for start in starts[1:]), days[1]], strict=True))


def forget(catalog: Catalog, source: str) -> None:
    """Drop what the source's rows have shown."""
    for track in tracks_of(catalog, source):
        schedule.forget(catalog, track)
    for series in series_of(catalog, source):
        catalog.update(series, last_actual=None)


def forget_settings(catalog: Catalog, source: str) -> None:
    """Drop what followed from the source's earlier settings. Its tracks keep their numbers."""
    for track in tracks_of(catalog, source):
        catalog.update(track, nowcasts=False, has_served=False)
    for series in series_of(catalog, source):
        catalog.update(series, **Series(series.id, series.name, source=source)._asdict())


def retire_empty(catalog: Catalog, source: str) -> None:
    for track in tracks_of(catalog, source):
        catalog.update(track, live=track.rows > 0)
    forecast = {track.series_id for track in tracks_of(catalog, source)}
    for series in series_of(catalog, source):
        catalog.update(series, live=series.id in forecast or series.last_actual is not None)


def remove(connection: sa.Connection, source: str, seq: int) -> None:
    catalog = Catalog.read(connection)
    rollups.clear(connection, Spans.of(catalog, tracks_of(catalog, source)), seq)
    save_targets(connection, source, (FIRST_DAY, LAST_DAY), Columns())
    sources.delete(connection, [source])
    forget(catalog, source)
    retire_empty(catalog, source)
    catalog.save(connection)
