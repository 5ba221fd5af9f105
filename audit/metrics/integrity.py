"""Checking the roll-ups against the rows that they are derived from, and rebuilding them."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..actors import Actor
from ..stats import outcomes
from ..stats.rounding import rows_agree
from ..store import events, in_place, zone_rules
from ..store.catalog import QUANTILE, Catalog, Track
from ..store.row_source import in_place_source
from ..store.rows import forecast_extents
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from . import rollups, scoring
from .day_marks import MARKS
from .definitions import SUMS


def faulty_tracks(connection: sa.Connection, catalog: Catalog) -> list[Track]:
    """The tracks whose extent or roll-ups differ from what their rows give."""
    faulty = _faulty_stored(connection, catalog, _stored_tracks(catalog))
    return [catalog.tracks[id_] for id_ in sorted(faulty | _faulty_in_place(connection, catalog))]


def follow_zone_rules(connection: sa.Connection, now: int) -> None:
    """Count the tracks again whose local days or hours an update of tzdata has moved."""
    if not (zones := zone_rules.outdated(connection)):
        return
    catalog = Catalog.read(connection)
    tracks = [track for track in _stored_tracks(catalog) if catalog.owner(track).zone in zones]
    if moved := [catalog.tracks[i] for i in sorted(_faulty_stored(connection, catalog, tracks))]:
        data = {"zones": sorted({catalog.owner(track).zone for track in moved})}
        seq = events.append(connection, "zones.updated", data, actor=Actor("covaudit"), now=now)
        rollups.recompute_tracks(connection, catalog, moved, seq)
        catalog.save(connection)


def _faulty_stored(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track]
) -> set[int]:
    extents = forecast_extents(connection)
    faulty = {
        track.id
        for track in tracks
        if extents.get(track.id) != (track.rows, track.first_target, track.last_target)
    }
    spans = Spans.of(catalog, [t for t in tracks if t.id not in faulty and t.kind != QUANTILE])
    for batch in spans.in_batches(catalog):
        expected = rollups.Rollups.of(
            catalog, batch, scoring.scored_rows(connection, catalog, batch)
        )
        # At a track's two ends the stored cells are read on, in case some lie beyond its rows.
        whole, wide = spans.take(spans.owner.searchsorted(batch.owner)), batch.to_frame()
        wide.loc[batch.first == whole.first, "first"] = FIRST_DAY
        wide.loc[batch.last == whole.last, "last"] = LAST_DAY
        read = partial(rollups.read_cells, connection, Spans(**frames.arrays(wide, *wide.columns)))
        faulty |= _differing(expected.by_hour, read(hourly=True))
        faulty |= _differing(expected.by_day, read(sums=[*SUMS, *MARKS]))
    return faulty


def _faulty_in_place(connection: sa.Connection, catalog: Catalog) -> set[int]:
    """Their rows may have moved on since the last sync, so only what was copied is compared."""
    tracks = [track for track in catalog.audited_tracks() if catalog.owner(track).source]
    faulty: set[int] = set()
    for batch in Spans.of(catalog, tracks).in_batches(catalog, whole_series=True):
        wide = batch.of_all_days()
        daily, hourly = (rollups.read_cells(connection, wide, hourly=h) for h in (False, True))
        faulty |= _differing(rollups.to_cells(hourly, hourly=False), daily)
        logged = daily[daily["outcome"] < outcomes.MISSING].groupby("track")["count"].sum()
        faulty |= {t.id for t in catalog.tracks_in(batch.owner) if logged.get(t.id, 0) != t.rows}
    return faulty


def rebuild_all(connection: sa.Connection, catalog: Catalog, seq: int) -> int:
    """Derive every schedule and roll-up afresh, and return how many tracks there are."""
    extents, tracks = forecast_extents(connection), []
    for track in _stored_tracks(catalog):
        rows, first, last = extents.get(track.id, (0, track.first_target, track.last_target))
        tracks.append(catalog.update(track, rows=rows, first_target=first, last_target=last))
    rollups.recompute_tracks(connection, catalog, tracks, seq)
    for track in tracks:
        catalog.update(catalog.tracks[track.id], live=track.rows > 0)
    catalog.save(connection)
    for source in in_place.sources.read(connection):
        in_place_source(connection, source.name).rescore(connection, (FIRST_DAY, LAST_DAY), seq)
    return len(Catalog.read(connection).audited_tracks())


def _stored_tracks(catalog: Catalog) -> list[Track]:
    return [t for t in catalog.tracks.values() if t.live and not catalog.owner(t).source]


def _differing(expected: pd.DataFrame, stored: pd.DataFrame) -> set[int]:
    """The tracks with a cell that one side lacks, has twice, or has with other sums."""
    values = [name for name in ("count", *SUMS, *MARKS) if name in expected]
    key = list(expected.columns.drop(values))
    both = expected.merge(stored, "outer", on=key, suffixes=("", "_stored"))
    stored_values = both[[f"{name}_stored" for name in values]]
    equal = rows_agree(both[values], stored_values, share=1e-12)
    return set(both["track"][both.duplicated(key).to_numpy() | ~equal])
