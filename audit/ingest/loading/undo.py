"""Undoing a load: its rows go, and all that was derived from them is derived again."""

import json

import sqlalchemy as sa

from ...actors import Actor
from ...errors import InputError
from ...metrics import rollups
from ...series import history, in_place
from ...store import events, loads, undo
from ...store.catalog import Catalog
from ...store.in_place import sources
from ...store.rows import last_actuals


def undo_load(
    connection: sa.Connection, load_id: int, *, reason: str, actor: Actor, now: int
) -> None:
    """Void a load. Rows that another standing load supplied too stay."""
    load, all_loads = loads.get(connection, load_id), loads.read(connection)
    if load.undone_seq is not None:
        raise InputError(f"Load {load_id} is already undone. To restore it, load its source again.")
    source = next((source for source in sources.read(connection) if load_id in source.loads), None)
    if source and load_id != source.loads[0]:
        raise InputError(
            f"Load {load_id} is a sync of {source.name!r}, which is audited in place, so its "
            "earlier rows were never kept. Mend the rows there and sync again. To remove the "
            f"whole source from the store, undo its first load, {source.loads[0]}."
        )
    facts = {"id": load_id, "source": load.source, "reason": reason}
    seq = events.append(connection, "load.undone", facts, actor=actor, now=now)
    undo.mark_undone(connection, source.loads if source else [load_id], seq)
    if source:
        in_place.remove(connection, source.name, seq)
        return
    catalog = Catalog.read(connection)
    track_ids, series_ids = undo.withdraw_rows(connection, load_id, seq)
    series_ids |= {int(series) for series in load.replaced.get("series", ())}
    track_ids |= {int(track) for track in load.replaced.get("tracks", ())}
    affected = [
        track
        for track in catalog.tracks.values()
        if track.live and (track.id in track_ids or track.series_id in series_ids)
    ]
    if history.undo_restores_facts(load, all_loads, seq):
        history.apply_facts(catalog, load, "replaced")
    rollups.recompute_tracks(connection, catalog, affected, seq)
    _drop_empty(connection, catalog, series_ids | {track.series_id for track in affected})
    catalog.save(connection)


def _drop_empty(connection: sa.Connection, catalog: Catalog, series_ids: set[int]) -> None:
    """Forget what has no rows left, so that a wrong zone or horizon scheme goes with its load."""
    models: dict[int, set[str]] = {series: set() for series in series_ids}
    for track in list(catalog.tracks.values()):
        if track.live and track.series_id in series_ids:
            if track.rows:
                models[track.series_id].add(track.model)
            else:
                catalog.update(track, live=False)
    for series_id, last_actual in last_actuals(connection).items():
        series = catalog.series[series_id]
        if series_id in series_ids and series.live:
            schemes = json.loads(series.horizon_schemes).items()
            catalog.update(
                series,
                last_actual=last_actual,
                live=bool(models[series_id]) or last_actual is not None,
                horizon_schemes=json.dumps({m: s for m, s in schemes if m in models[series_id]}),
            )
