"""Write one source to the store: its rows, the roll-ups of their days, and the load's record."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ... import frames, threads
from ...actors import Actor
from ...metrics import rollups, scoring
from ...metrics.versions import ordered_versions
from ...series import schedule
from ...store import exclusions, loads, schema
from ...store import rows as stored_rows
from ...store.catalog import QUANTILE, Catalog, Series, Track
from ...store.spans import NO_SPANS, Spans
from .deduplicate import Deduplicated
from .rejections import LineTracker
from .resolve_keys import NO_ROWS, LogRows
from .result import LoadResult
from .staging import StagedSource

# What a load may change of existing series and tracks, and an undo changes back.
_SERIES_FACTS = ("zone", "zone_stated", "had_bare_stamps", "period", "period_basis", "unit")
_TRACK_FACTS = ("nowcasts",)
# Changing one of these changes how stored rows are scored.
_SCORING_FACTS = {"zone", "period", "nowcasts"}


@dataclass(frozen=True)
class StoredDays:
    """The days of each track that a batch touches, and the rows that the store has on them."""

    spans: Spans
    rows: LogRows


class LoadWriter:
    """Make it before the source changes the catalog, so that it can record what changed."""

    def __init__(
        self,
        connection: sa.Connection,
        catalog: Catalog,
        source: StagedSource,
        *,
        actor: Actor,
        now: int,
    ) -> None:
        self._connection, self._catalog = connection, catalog
        self._source, self._actor = source, actor
        self._series_before, self._tracks_before = dict(catalog.series), dict(catalog.tracks)
        self._load = loads.begin(connection, source.name, source.checksum(), actor=actor, now=now)
        self._load_times = loads.load_times(connection)
        self._exclusions = exclusions.standing(connection)
        self._series_ids: set[int] = set()
        self._track_ids: set[int] = set()
        self._rescheduled: set[int] = set()
        self._days: list[int] = []
        self._new_forecasts = self._new_actuals = 0

    def read_stored(self, incoming: LogRows) -> StoredDays:
        """What the store has on the days of a batch, which from now on count as touched."""
        connection, catalog = self._connection, self._catalog
        tracks = self._forecast_days(incoming.forecasts)
        series = Spans.union(tracks.by_series(catalog), self._days_of(incoming.actuals, "series"))
        self._track_ids.update(tracks.owner.tolist())
        self._series_ids.update(series.owner.tolist())
        if len(series):
            self._days += [int(series.first.min()), int(series.last.max())]

        stored = NO_ROWS
        has_forecasts = catalog.per_track(tracks.owner, lambda track: track.rows, bool)
        has_actuals = catalog.per_series(series.owner, lambda s: s.last_actual is not None, bool)
        if spans := tracks.take(has_forecasts):
            stored = replace(stored, forecasts=scoring.read_forecasts(connection, catalog, spans))
        if spans := series.take(has_actuals):
            stored = replace(stored, actuals=scoring.actual_versions(connection, catalog, spans))
        return StoredDays(tracks, stored)

    def earlier_loads(self) -> list[int]:
        """Those of the same source."""
        table = schema.loads
        query = sa.select(table.c.id).where(table.c.source == self._source.name)
        return list(self._connection.scalars(query))

    def write(self, rows: Deduplicated, stored: StoredDays) -> None:
        connection, catalog, new = self._connection, self._catalog, rows.new
        self._new_forecasts += len(new.forecasts)
        self._new_actuals += len(new.actuals)

        # Only days that gained something are recomputed, and so only they are checked again.
        with_forecasts = self._forecast_days(new.forecasts)
        self._update_catalog(new)
        audited = [track for track in catalog.audited_tracks() if track.rows]
        with_actuals = self._days_of(new.actuals, "series").by_track(audited)
        is_band = catalog.are_audited(with_forecasts.owner)
        in_memory = stored.spans.hold_whole(with_actuals)
        spans = Spans.union(with_forecasts.take(is_band), with_actuals.take(in_memory))
        # Only this thread uses the connection, so no write can outlive the transaction.
        rolled_up = threads.start(lambda: self._roll_up(spans, stored.rows, new)) if spans else None
        for table, added, repeated in (
            (schema.forecasts, new.forecasts, rows.repeated.forecasts),
            (schema.actuals, new.actuals, rows.repeated.actuals),
        ):
            stored_rows.insert(connection, table, added, self._load.id)
            loads.add_repeats(connection, self._load.id, table.name, repeated)
        if rolled_up:
            rolled_up().save(connection, catalog, self._load.seq)
        if not in_memory.all():
            rollups.rebuild(connection, catalog, with_actuals.take(~in_memory), self._load.seq)

    def finish(self, lines: LineTracker) -> LoadResult:
        """Save the catalog and record the load."""
        catalog, source = self._catalog, self._source
        of_series = _changes(self._series_before, catalog.series, self._series_ids, _SERIES_FACTS)
        of_tracks = _changes(self._tracks_before, catalog.tracks, self._track_ids, _TRACK_FACTS)
        replaced = {"series": of_series, "tracks": of_tracks}
        for track in list(catalog.tracks.values())[len(self._tracks_before) :]:
            if not track.rows:  # each of its rows was rejected
                catalog.update(track, live=False)
        self._rescore_older_rows(of_series, of_tracks)
        catalog.save(self._connection)

        rejected, loaded = lines.rejected(), lines.loaded()
        load = replace(
            self._load,
            loaded=loaded,
            duplicate=source.rows - loaded - len(rejected),
            rejected=len(rejected),
            replaced={kind: changes for kind, changes in replaced.items() if changes},
        )
        loads.finish(self._connection, load, rejected, actor=self._actor)
        tracks = (catalog.tracks[track_id] for track_id in sorted(self._track_ids))
        return LoadResult(
            load=load,
            reading=source.reading,
            skipped=source.skipped,
            rejected=rejected,
            regrouped=lines.regrouped,
            series=[catalog.series[series_id] for series_id in sorted(self._series_ids)],
            tracks=[track for track in tracks if track.kind != QUANTILE],
            forecasts=self._new_forecasts,
            actuals=self._new_actuals,
            first_day=min(self._days, default=None),
            last_day=max(self._days, default=None),
        )

    def _days_of(self, rows: pd.DataFrame, owner: str) -> Spans:
        if rows.empty:
            return NO_SPANS
        days = self._catalog.calendars(rows["series"]).local_day(rows["target_time"])
        return Spans.around(rows[owner], days)

    def _forecast_days(self, forecasts: pd.DataFrame) -> Spans:
        """The days that forecasts touch, and any gap between them and their track's stored days."""
        touched = self._days_of(forecasts, "track")
        hulls = touched.hulls()
        stored = Spans.of(self._catalog, self._catalog.tracks_in(touched.owner))
        has_rows = self._catalog.per_track(stored.owner, lambda track: track.rows, bool)
        before = Spans(stored.owner, hulls.first, np.where(has_rows, stored.first, hulls.last))
        after = Spans(stored.owner, np.where(has_rows, stored.last, hulls.first), hulls.last)
        return Spans.union(touched, *(gap.take(gap.first <= gap.last) for gap in (before, after)))

    def _update_catalog(self, new: LogRows) -> None:
        """Each track's schedule, and each series' last actual."""
        catalog = self._catalog
        with_rows = [track for track in catalog.tracks_in(new.forecasts["track"]) if track.rows]
        schedule.observe(catalog, new.forecasts)
        for track in with_rows:
            updated = catalog.tracks[track.id]
            if schedule.schedule_of(catalog, track) != schedule.schedule_of(catalog, updated):
                self._rescheduled.add(track.id)
        is_newest = ~np.roll(frames.repeats_previous(new.actuals, ["series"]), -1)
        newest = (new.actuals[name].to_numpy()[is_newest] for name in ("series", "target_time"))
        for series_id, target in zip(*(column.tolist() for column in newest), strict=True):
            series = catalog.series[series_id]
            if series.last_actual is None or target > series.last_actual:
                catalog.update(series, last_actual=target)

    def _roll_up(self, spans: Spans, stored: LogRows, new: LogRows) -> rollups.Rollups:
        """Recompute days from the rows just read and written, without reading them again."""
        catalog, old = self._catalog, stored.forecasts
        days = catalog.track_calendars(old["track"]).local_day(old["target_time"])
        old = frames.keep(old, spans.holds(old["track"], days))
        added = frames.keep(new.forecasts, np.isin(new.forecasts["track"], spans.owner))
        forecasts = frames.concat([old, frames.only(added, *scoring.FORECAST_COLUMNS)])
        if len(old):
            forecasts = frames.sort_by(forecasts, stored_rows.FORECAST_KEY)
        versions = stored.actuals
        if len(new.actuals):
            parts = (versions, new.actuals.assign(load=self._load.id))
            actuals = frames.concat(frames.only(part, *scoring.ACTUAL_COLUMNS) for part in parts)
            versions = ordered_versions(catalog, actuals, self._load_times)
        skipped = schedule.skipped_targets(catalog, spans, forecasts)
        scored = scoring.score(catalog, forecasts, versions, self._exclusions, skipped=skipped)
        return rollups.Rollups.of(catalog, spans, scored)

    def _rescore_older_rows(
        self, series_changes: Mapping[str, Any], track_changes: Mapping[str, Any]
    ) -> None:
        """Recompute whole tracks where this load changed a schedule or a scoring fact."""
        series_ids, track_ids = (
            {int(key) for key, change in changes.items() if _SCORING_FACTS & change["set"].keys()}
            for changes in (series_changes, track_changes)
        )
        track_ids |= self._rescheduled
        stale = [
            track
            for track in self._catalog.tracks.values()
            if track.live and (track.id in track_ids or track.series_id in series_ids)
        ]
        if stale:
            rollups.recompute_tracks(self._connection, self._catalog, stale, self._load.seq)


def _changes(
    before: Mapping[int, Series | Track],
    after: Mapping[int, Series | Track],
    ids: set[int],
    facts: Collection[str],
) -> dict[str, dict[str, Any]]:
    """The facts that changed, in the form of `Load.replaced`."""
    changes = {}
    for key in ids & before.keys():
        old, new = before[key], after[key]
        if names := [name for name in facts if getattr(old, name) != getattr(new, name)]:
            changes[str(key)] = {
                "replaced": {name: getattr(old, name) for name in names},
                "set": {name: getattr(new, name) for name in names},
            }
    return changes
