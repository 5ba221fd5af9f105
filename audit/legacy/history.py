"""Going back: undoing a load, and the catalog as it stood at a sequence number."""

import json
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from .. import times
from ..actors import Actor
from ..columns import Columns
from ..errors import InputError
from ..store import events, schema
from ..store.catalog import QUANTILE, SERIES_TABLE, Catalog, Track
from ..store.spans import Spans
from . import bulk, in_place, loads, rollups, rows, schedule
from .loads import Load


def undo(connection: sa.Connection, load_id: int, *, reason: str, actor: Actor, now: int) -> Load:
    """Void a load. Its rows are kept aside, so that earlier reports can still be rebuilt."""
    load, known = loads.get(connection, load_id), loads.read(connection)
    if load.undone_seq is not None:
        raise InputError(f"Load {load_id} is already undone. To restore it, load its source again.")
    synced = next((s for s in in_place.sources.read(connection) if load_id in s.loads), None)
    if synced and load_id != synced.loads[0]:
        raise InputError(
            f"Load {load_id} is a sync of {synced.name!r}, which is audited in place, so its "
            "earlier rows were never kept. Mend the rows there and sync again. To remove the "
            f"whole source from the store, undo its first load, {synced.loads[0]}."
        )
    facts = {"id": load_id, "source": load.source, "reason": reason}
    seq = events.append(connection, "load.undone", facts, actor=actor, now=now)
    table = schema.loads
    undone = table.c.id.in_(
        sa.bindparam(
            "ids", synced.loads if synced else [load_id], expanding=True, literal_execute=True
        )
    )
    connection.execute(table.update().where(undone).values(undone_seq=seq))
    if synced:
        in_place.remove(connection, synced.name, seq)
        return load

    catalog = Catalog.read(connection)
    track_ids = _withdraw(connection, schema.forecasts, schema.undone_forecasts, load_id, seq)
    series_ids = _withdraw(connection, schema.actuals, schema.undone_actuals, load_id, seq)
    series_ids |= {int(series) for series in load.replaced.get("series", ())}
    track_ids |= {int(track) for track in load.replaced.get("tracks", ())}
    affected = [
        track
        for track in catalog.tracks.values()
        if track.live and (track.id in track_ids or track.series_id in series_ids)
    ]
    if _undo_reverts(load, known, seq):
        _apply(catalog, load, "replaced")
    recompute(connection, catalog, affected, seq)
    _retire_empty(connection, catalog, series_ids | {track.series_id for track in affected})
    catalog.save(connection)
    return load


def recompute(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track], seq: int
) -> None:
    """Derive the tracks' schedules and roll-ups afresh from their rows."""
    spans = _with_margin(Spans.of(catalog, tracks))
    rollups.clear(connection, spans, seq)
    _reobserve(connection, catalog, spans, None)
    left = [track for track in (catalog.tracks[old.id] for old in tracks) if track.rows]
    rollups.rebuild(connection, catalog, Spans.of(catalog, left), seq)


def catalog_at(connection: sa.Connection, seq: int) -> Catalog:
    """The catalog as it stood, for reading with `Viewpoint(seq=seq)`. Never save it."""
    catalog = Catalog.read(connection)
    # Each load or undo since then is reversed, newest first.
    known = loads.read(connection)
    steps = [(load.seq, load, "replaced") for load in known]
    steps += [(load.undone_seq, load, "set") for _, load, _ in steps if load.undone_seq]
    since = sorted((step for step in steps if step[0] > seq), key=lambda step: -step[0])
    if not since:
        return catalog
    for step_seq, load, side in since:
        if side == "replaced" or _undo_reverts(load, known, step_seq):
            _apply(catalog, load, side)
    changed = rollups.changed_since(connection, seq)
    suspects = [track for track in catalog.tracks.values() if track.id in changed or not track.live]
    suspects += [t for t in catalog.tracks.values() if t.kind == QUANTILE and t.live]
    # No report holds a track that is audited in place, and its earlier rows cannot be had.
    spans = Spans.of(catalog, [track for track in suspects if not catalog.owner(track).source])
    for synced in in_place.sources.read(connection):
        in_place.forget(catalog, synced.name)
    if any(side == "set" for _, _, side in since):  # undone rows may lie outside today's range
        spans = spans.of_all_days()
    _reobserve(connection, catalog, _with_margin(spans), seq)
    series = list(catalog.series.values())
    tracks = [track._replace(live=track.rows > 0) for track in catalog.tracks.values()]
    standing = {track.series_id for track in tracks if track.live}
    series = [item._replace(live=item.id in standing) for item in series]
    return Catalog(series, tracks, list(catalog.groups.items()))


def _with_margin(spans: Spans) -> Spans:
    """A day more on each side, which a change of zone can move rows into."""
    return Spans(spans.owner, spans.first - 1, spans.last + 1)


def _reobserve(connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int | None) -> None:
    parts = list(spans.in_batches(catalog))
    for track in spans.owner.tolist():
        schedule.forget(catalog, catalog.tracks[track])
    for part in parts:
        schedule.observe(catalog, rows.read_forecasts(connection, catalog, part, seq=seq))


def _withdraw(
    connection: sa.Connection, table: sa.TableClause, aside: sa.TableClause, load_id: int, seq: int
) -> set[int]:
    """Remove a load's rows, except those that a later load supplied too. Returns their owners."""
    owner, own = table.c[0], table.c.load_id == load_id
    extents = bulk.fetch(
        connection,
        f"SELECT {owner.name}, min(target_time), max(target_time) FROM {table.name} "
        f"WHERE load_id = {int(load_id)} GROUP BY 1 ORDER BY 1",
        dict.fromkeys(("owner", "first", "last"), np.int64),
    )
    spans = Spans(extents["owner"], extents["first"] // times.DAY, extents["last"] // times.DAY)
    copies = sa.select(*table.c, sa.literal(seq)).where(own)
    connection.execute(aside.insert().from_select(aside.c.keys(), copies))
    for heir, repeated in loads.repeats(connection, table.name, after=load_id):
        keys = rows.stored_names(repeated, table)
        keys = keys.take(spans.holds(keys[owner.name], keys["target_time"] // times.DAY))
        _hand_over(connection, table, keys, load_id, heir)
    connection.execute(table.delete().where(own))
    return set(spans.owner.tolist())


def _hand_over(
    connection: sa.Connection, table: sa.TableClause, keys: Columns, load_id: int, heir: int
) -> None:
    if not keys.size:
        return
    keys.setdefault("case_key", np.full(keys.size, "", object))
    names = ["group_id", *(name for name in keys if name != "group_id")]
    mark = bulk.placeholder(connection)
    connection.exec_driver_sql(
        f"UPDATE {table.name} SET load_id = {int(heir)}, group_id = {mark} "
        f"WHERE load_id = {int(load_id)} AND " + " AND ".join(f"{n} = {mark}" for n in names[1:]),
        list(zip(*(keys[name].tolist() for name in names), strict=True)),
    )


def _undo_reverts(load: Load, known: Sequence[Load], seq: int) -> bool:
    """An undo restores zones and periods only if no later load, which may rely on them, stands."""
    return not any(load.seq < other.seq < seq < (other.undone_seq or seq + 1) for other in known)


def _apply(catalog: Catalog, load: Load, side: str) -> None:
    """Give series and tracks the values that a load "replaced", or those that it "set"."""
    for kind, items in load.replaced.items():
        for item, sides in items.items():
            catalog.update(getattr(catalog, kind)[int(item)], **sides[side])


def _retire_empty(connection: sa.Connection, catalog: Catalog, series_ids: set[int]) -> None:
    """Forget what has no rows left, so that a wrong zone or horizon scheme goes with its load."""
    models: dict[int, set[str]] = {series: set() for series in series_ids}
    for track in list(catalog.tracks.values()):
        if track.live and track.series_id in series_ids:
            if track.rows:
                models[track.series_id].add(track.model)
            else:
                catalog.update(track, live=False)
    actuals = schema.actuals
    newest = sa.select(sa.func.max(actuals.c.target_time)).where(
        actuals.c.series_id == SERIES_TABLE.c.id
    )
    last_actuals = connection.execute(sa.select(SERIES_TABLE.c.id, newest.scalar_subquery()))
    for series_id, last_actual in last_actuals:
        series = catalog.series[series_id]
        if series_id in series_ids and series.live:
            schemes = json.loads(series.horizon_schemes).items()
            catalog.update(
                series,
                last_actual=last_actual,
                live=bool(models[series_id]) or last_actual is not None,
                horizon_schemes=json.dumps({m: s for m, s in schemes if m in models[series_id]}),
            )
