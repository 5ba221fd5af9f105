"""The facts of series and tracks as they stood at an earlier sequence number."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from ..store import facts, rollups, schema
from ..store.catalog import DATING_FACTS, QUANTILE, Catalog, Series, Track
from ..store.in_place import sources
from ..store.row_source import read_forecasts, read_targets
from ..store.spans import Spans
from . import in_place, schedule

# Changing one of these changes how stored rows are scored.
_SCORING = {"zone", "period", "period_changes", *DATING_FACTS, "holidays", "resample", "gate"}
_KEPT = {
    "series": (*sorted(_SCORING), "actual_periods", "unit", "horizon_schemes"),
    "tracks": ("nowcasts",),
}

Replaced = Mapping[str, Mapping[Any, Mapping[str, Any]]]  # by "series" or "tracks", id and field


def replaced_facts(before: Catalog, after: Catalog) -> Replaced:
    """The earlier values of the facts that differ."""

    def differing(
        old: Series | Track, new: Series | Track, names: tuple[str, ...]
    ) -> dict[str, Any]:
        return {n: getattr(old, n) for n in names if getattr(old, n) != getattr(new, n)}

    return {
        kind: {
            id_: fields
            for id_, old in getattr(before, kind).items()
            if (new := getattr(after, kind)[id_]) is not old
            and (fields := differing(old, new, names))
        }
        for kind, names in _KEPT.items()
    }


def rescored_tracks(catalog: Catalog, replaced: Replaced) -> set[int]:
    """The tracks whose rows score differently now that those facts have changed."""
    series = {
        id_
        for id_, fields in replaced["series"].items()
        if _SCORING & fields.keys() or ("actual_periods" in fields and catalog.series[id_].resample)
    }
    return {*replaced["tracks"], *(t.id for t in catalog.tracks.values() if t.series_id in series)}


def catalog_at(connection: sa.Connection, seq: int) -> Catalog:
    """The catalog as it stood, for reading with `Viewpoint(seq=seq)`. Never save it."""
    catalog, replaced, loads = (
        Catalog.read(connection),
        facts.replaced_since(connection, seq),
        schema.loads,
    )
    undone = schema.undone_forecasts
    lost_rows = connection.execute(sa.select(1).where(undone.c.undone_seq > seq).limit(1)).first()
    loaded = sa.select(1).where((loads.c.seq > seq) | (loads.c.undone_seq > seq)).limit(1)
    if not (replaced or lost_rows or connection.execute(loaded).first()):
        return catalog
    for change in replaced:
        for kind, items in change.items():
            for id_, fields in items.items():
                catalog.update(getattr(catalog, kind)[int(id_)], **fields)
    changed = rollups.changed_since(connection, seq)
    suspects = [
        track
        for track in catalog.tracks.values()
        if track.id in changed or not track.live or track.kind == QUANTILE
    ]
    # No report holds a track that is audited in place, and its earlier rows cannot be had.
    spans = Spans.of(catalog, [track for track in suspects if not catalog.owner(track).source])
    for source in sources.read(connection):
        in_place.forget(catalog, source.name)
    if lost_rows:  # which may lie outside today's range
        spans = spans.of_all_days()
    observe_again(connection, catalog, spans.with_margin(), seq)
    tracks = [track._replace(live=track.rows > 0) for track in catalog.tracks.values()]
    with_tracks = {track.series_id for track in tracks if track.live}
    series = [item._replace(live=item.id in with_tracks) for item in catalog.series.values()]
    return Catalog(series, tracks, list(catalog.groups.items()))


def observe_again(
    connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int | None = None
) -> None:
    """Derive the schedules of the spans' tracks afresh from their forecasts."""
    batches = list(spans.in_batches(catalog))
    for track in catalog.tracks_in(spans.owner):
        schedule.forget(catalog, track)
    for batch in batches:
        if seq is None:
            schedule.observe(catalog, read_targets(connection, catalog, batch))
        else:
            schedule.observe(catalog, read_forecasts(connection, catalog, batch, seq=seq))
