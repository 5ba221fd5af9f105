"""Resetting or removing the series and tracks of a source that is audited in place."""

import sqlalchemy as sa

from .. import frames
from ..store import rollups
from ..store.catalog import Catalog, Series
from ..store.in_place import ALL_DAYS, save_targets, series_of, sources, tracks_of
from ..store.spans import Spans
from . import schedule


def forget(catalog: Catalog, source: str) -> None:
    """Drop the extents, schedules and last actuals that were derived from the source's rows."""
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
    """Mark as not `live` the source's tracks without rows, and its series with nothing left."""
    for track in tracks_of(catalog, source):
        catalog.update(track, live=track.rows > 0)
    with_tracks = {track.series_id for track in tracks_of(catalog, source)}
    for series in series_of(catalog, source):
        catalog.update(series, live=series.id in with_tracks or series.last_actual is not None)


def clear(connection: sa.Connection, catalog: Catalog, source: str, spans: Spans, seq: int) -> None:
    """Drop the source's roll-ups, which lie in `spans`, its targets, and its schedules."""
    rollups.clear(connection, spans, seq)
    save_targets(connection, source, ALL_DAYS, frames.empty())
    forget(catalog, source)


def remove(connection: sa.Connection, source: str, seq: int) -> None:
    """Take the whole source out of the store."""
    catalog = Catalog.read(connection)
    clear(connection, catalog, source, Spans.of(catalog, tracks_of(catalog, source)), seq)
    sources.delete(connection, [source])
    retire_empty(catalog, source)
    catalog.save(connection)
