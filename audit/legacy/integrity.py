"""Checking what is derived against the rows that it is derived from."""

import numpy as np
import sqlalchemy as sa

from ..arrays import find
from ..columns import Columns
from ..stats import outcomes
from ..store.catalog import QUANTILE, Catalog, Track
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from . import bulk, history, in_place, remote, rollups, scoring


def faulty_tracks(connection: sa.Connection, catalog: Catalog) -> list[Track]:
    """The tracks whose extent or roll-ups differ from what their rows give."""
    extents = _extents(connection)
    tracks = _with_rows(catalog)
    faulty = {
        track.id
        for track in tracks
        if extents.get(track.id) != (track.rows, track.first_target, track.last_target)
    }
    sound = [track for track in tracks if track.id not in faulty and track.kind != QUANTILE]
    spans = Spans.of(catalog, sound)
    for batch in spans.in_batches(catalog):
        expected = scoring.scored_rows(connection, catalog, batch)
        # At a track's two ends the stored cells are read on, in case some lie beyond its rows.
        own = spans.take(np.searchsorted(spans.owner, batch.owner))
        first = np.where(batch.first == own.first, FIRST_DAY, batch.first)
        wide = Spans(batch.owner, first, np.where(batch.last == own.last, LAST_DAY, batch.last))
        for hourly in (True, False):
            expected = rollups.to_cells(expected, hourly=hourly)
            faulty |= _differing(expected, rollups.read_cells(connection, wide, hourly=hourly))
    faulty |= _faulty_in_place(connection, catalog)
    return [catalog.tracks[track] for track in sorted(faulty)]


def _faulty_in_place(connection: sa.Connection, catalog: Catalog) -> set[int]:
    """Their rows may have moved on since the last sync, so only what was copied is compared."""
    tracks = [track for track in catalog.audited_tracks() if catalog.owner(track).source]
    faulty: set[int] = set()
    for batch in Spans.of(catalog, tracks).in_batches(catalog, whole_series=True):
        wide = batch.of_all_days()
        daily, hourly = (rollups.read_cells(connection, wide, hourly=h) for h in (False, True))
        faulty |= _differing(rollups.to_cells(hourly, hourly=False), daily)
        logged = daily["count"] * (daily["outcome"] < outcomes.MISSING)
        rows = np.bincount(daily["track"], logged, len(catalog.tracks) + 1)
        faulty |= {t for t in batch.owner.tolist() if rows[t] != catalog.tracks[t].rows}
    return faulty


def rebuild(connection: sa.Connection, catalog: Catalog, seq: int) -> int:
    """Derive every schedule and roll-up afresh, and return how many tracks there are."""
    extents = _extents(connection)
    tracks = []
    for track in _with_rows(catalog):
        rows, first, last = extents.get(track.id, (0, track.first_target, track.last_target))
        tracks.append(catalog.update(track, rows=rows, first_target=first, last_target=last))
    history.recompute(connection, catalog, tracks, seq)
    for track in tracks:
        catalog.update(catalog.tracks[track.id], live=track.rows > 0)
    catalog.save(connection)
    for source in in_place.sources.read(connection):
        remote.named(connection, source.name).rescore(connection, (FIRST_DAY, LAST_DAY), seq)
    return len(Catalog.read(connection).audited_tracks())


def _with_rows(catalog: Catalog) -> list[Track]:
    return [
        track for track in catalog.tracks.values() if track.live and not catalog.owner(track).source
    ]


def _extents(connection: sa.Connection) -> dict[int, tuple[int, int, int]]:
    found = bulk.fetch(
        connection,
        "SELECT track_id, count(*), min(target_time), max(target_time) FROM forecasts GROUP BY 1",
        dict.fromkeys(("track", "rows", "first", "last"), np.int64),
    )
    track, *facts = (column.tolist() for column in found.values())
    return dict(zip(track, zip(*facts, strict=True), strict=True))


def _differing(expected: Columns, stored: Columns) -> set[int]:
    names = [name for name in expected if name not in rollups.SUMS]
    match = find(expected.key(*names), stored.key(*names))
    equal = match >= 0
    for name in rollups.SUMS:
        ours, theirs = expected[name][equal], stored[name][match[equal]]
        equal[equal] = np.isclose(ours, theirs, rtol=1e-12, atol=0)
    surplus = np.ones(stored.size, bool)
    surplus[match[equal]] = False
    return {*expected["track"][~equal].tolist(), *stored["track"][surplus].tolist()}
