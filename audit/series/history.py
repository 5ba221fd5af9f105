"""The facts of series and tracks as they stood at an earlier sequence number."""

from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa

from ..store import loads, rollups
from ..store.catalog import QUANTILE, Catalog
from ..store.in_place import sources
from ..store.loads import Load
from ..store.row_source import read_forecasts
from ..store.spans import Spans
from . import in_place, schedule

Side = Literal["replaced", "set"]


def catalog_at(connection: sa.Connection, seq: int) -> Catalog:
    """The catalog as it stood, for reading with `Viewpoint(seq=seq)`. Never save it."""
    catalog, all_loads = Catalog.read(connection), loads.read(connection)
    steps: list[tuple[int, Load, Side]] = [(load.seq, load, "replaced") for load in all_loads]
    steps += [(load.undone_seq, load, "set") for load in all_loads if load.undone_seq]
    since = sorted((step for step in steps if step[0] > seq), key=lambda step: -step[0])
    if not since:
        return catalog
    # Each load or undo since then is reversed, newest first.
    for step_seq, load, side in since:
        if side == "replaced" or undo_restores_facts(load, all_loads, step_seq):
            apply_facts(catalog, load, side)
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
    if any(side == "set" for _, _, side in since):  # undone rows may lie outside today's range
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
        schedule.observe(catalog, read_forecasts(connection, catalog, batch, seq=seq))


def undo_restores_facts(load: Load, all_loads: Sequence[Load], undo_seq: int) -> bool:
    """An undo restores zones and periods only if no later load, which may rely on them, stands."""
    return not any(
        load.seq < other.seq < undo_seq < (other.undone_seq or undo_seq + 1) for other in all_loads
    )


def apply_facts(catalog: Catalog, load: Load, side: Side) -> None:
    """Give series and tracks the values that a load replaced, or those that it set."""
    for kind, items in load.replaced.items():
        for item, sides in items.items():
            catalog.update(getattr(catalog, kind)[int(item)], **sides[side])
