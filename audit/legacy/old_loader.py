"""One staged source written to the store: rows, roll-ups and the record of the load."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from ..actors import Actor
from ..arrays import Ints, constant, order_by, run_starts
from ..columns import Columns
from ..ingest.parsed import Finding, Options, Reading
from ..store import exclusions, schema
from ..store.catalog import QUANTILE, Catalog, Series, Track
from ..store.spans import Spans
from ..times import DAY
from . import history, loads, rollups, rows, schedule, scoring
from .loads import Load
from .old_deduplicate import sift_actuals, sift_forecasts
from .old_rejections import Ledger, refuse_if_unfit
from .old_resolve_keys import Placer
from .old_staging import Batch, Staged
from .old_threads import Backlog
from .versions import ordered_versions

_WAITING_WRITES = 6  # a batch makes five
# Changing one of these changes how stored rows are scored.
_SCORING_FACTS = {"series": ("zone", "period"), "tracks": ("nowcasts",)}
_REVERSIBLE = {
    "series": ("zone", "zone_stated", "had_bare_stamps", "period", "period_basis", "unit"),
    "tracks": ("nowcasts",),
}


@dataclass(frozen=True)
class Outcome:
    """What one load did."""

    load: Load
    reading: Reading
    skipped: int
    rejected: Columns  # line, reason, text
    regrouped: int
    series: list[Series]
    tracks: list[Track]
    forecasts: int  # new ones
    actuals: int
    first_day: int | None  # the local days that its rows lie in
    last_day: int | None
    findings: Sequence[Finding] = ()  # on the last of the loads made together, about them all


class Loader:
    def __init__(
        self, connection: sa.Connection, catalog: Catalog, staged: Staged, options: Options
    ) -> None:
        self._store, self._catalog = connection, catalog
        self._writes = Backlog(_WAITING_WRITES)
        self._staged, self._options = staged, options
        self._ledger = Ledger(catalog, staged.rejected)
        self._before: dict[str, Mapping[int, Any]] = {
            "series": dict(catalog.series),
            "tracks": dict(catalog.tracks),
        }
        self._exclusions = exclusions.standing(connection)
        self._series: set[int] = set()
        self._tracks: set[int] = set()
        self._rescheduled: set[int] = set()
        self._days: list[int] = []
        self._forecasts = self._actuals = 0

    def _connection(self) -> sa.Connection:
        """Rows are written while the next are prepared. Any other use waits its turn."""
        self._writes.wait()
        return self._store

    def run(self, *, actor: Actor, now: int, progress: Callable[[str, float], None]) -> Outcome:
        staged, catalog, ledger = self._staged, self._catalog, self._ledger
        load = loads.begin(self._connection(), staged.name, staged.checksum(), actor=actor, now=now)
        placer = Placer(catalog, staged.name, staged.names, staged.reading, self._options, ledger)
        load_times = loads.load_times(self._connection())
        with closing(self._writes):
            for batch, share in staged.batches():
                self._write(placer.place(batch), load, load_times)
                progress(f"Writing {staged.name}", share)
            self._writes.wait()
        rejected = ledger.rejected()
        refuse_if_unfit(
            staged.name, staged.rows, staged.reading, ledger, strict=self._options.strict
        )
        replaced = self._replaced()
        self._finish_tracks(replaced, load.seq)
        catalog.save(self._connection())
        loaded = ledger.loaded(rejected["line"])
        duplicate = staged.rows - loaded - rejected.size
        load = replace(
            load, loaded=loaded, duplicate=duplicate, rejected=rejected.size, replaced=replaced
        )
        loads.finish(self._connection(), load, rejected, actor=actor)
        tracks = (catalog.tracks[track] for track in sorted(self._tracks))
        return Outcome(
            load,
            staged.reading,
            staged.skipped,
            rejected,
            ledger.regrouped,
            [catalog.series[series] for series in sorted(self._series)],
            [track for track in tracks if track.kind != QUANTILE],
            self._forecasts,
            self._actuals,
            min(self._days, default=None),
            max(self._days, default=None),
        )

    def _write(self, batch: Batch, load: Load, load_times: Ints) -> None:
        catalog, later = self._catalog, self._writes.add
        track_spans = self._track_spans(batch.forecasts)
        actual_spans = Spans.around(batch.actuals["series"], self._local_days(batch.actuals))
        series_spans = Spans.union(track_spans.by_series(catalog), actual_spans)
        self._tracks.update(track_spans.owner.tolist())
        self._series.update(series_spans.owner.tolist())
        if len(series_spans):
            self._days += [int(series_spans.first.min()), int(series_spans.last.max())]

        stored, versions = self._stored(track_spans, series_spans)
        forecasts = sift_forecasts(batch.forecasts, stored, self._ledger)
        refused = forecasts.refused_lines
        changes = self._staged.reading.changes_only
        actuals = sift_actuals(
            batch.actuals, versions, self._ledger, without=refused, changes=changes
        )
        for table, sifted in ((schema.forecasts, forecasts), (schema.actuals, actuals)):
            self._ledger.accept(sifted.new)
            later(rows.insert, self._store, table, sifted.new, load.id)
            later(loads.add_repeats, self._store, load.id, table.name, sifted.repeated)
        self._forecasts += forecasts.new.size
        self._actuals += actuals.new.size
        all_new = forecasts.new.size == batch.forecasts.size
        added = track_spans if all_new else self._track_spans(forecasts.new)
        self._observe(forecasts.new, actuals.new)

        # Only days that gained something are recomputed, and so only they are checked again.
        audited = [track for track in catalog.audited_tracks() if track.rows]
        days = self._local_days(actuals.new)
        revised = Spans.around(actuals.new["series"], days).by_track(audited)
        # The rows just read and written give their own days' roll-ups without a second reading.
        at_hand = track_spans.hold_whole(revised)
        is_band = catalog.of_tracks(added.owner)(lambda track: track.kind != QUANTILE, bool)
        spans = Spans.union(added.take(is_band), revised.take(at_hand))
        if len(spans):
            new_actuals = Columns(actuals.new, load=constant(load.id, actuals.new.size))
            both = Columns.concat(
                [versions.only(*rows.ACTUAL_FACTS), new_actuals.only(*rows.ACTUAL_FACTS)]
            )
            versions = ordered_versions(catalog, both, load_times)
            self._roll_up(spans, stored, forecasts.new, versions, load.seq)
        if not at_hand.all():
            rollups.rebuild(self._connection(), catalog, revised.take(~at_hand), load.seq)

    def _stored(self, tracks: Spans, series: Spans) -> tuple[Columns, Columns]:
        """The forecasts and actuals that the store has there. What is new needs no asking."""
        catalog, forecasts, actuals = self._catalog, Columns(), Columns()
        tracks = tracks.take(catalog.of_tracks(tracks.owner)(lambda track: track.rows, bool))
        measured = catalog.of_series(series.owner)(lambda one: one.last_actual is not None, bool)
        if len(tracks):
            forecasts = rows.read_forecasts(self._connection(), catalog, tracks)
        if measured.any():
            actuals = scoring.actual_versions(self._connection(), catalog, series.take(measured))
        return forecasts, actuals

    def _roll_up(
        self, spans: Spans, stored: Columns, new: Columns, versions: Columns, seq: int
    ) -> None:
        if stored.size:
            days = self._catalog.of_tracks(stored["track"]).wall(stored["target_time"]) // DAY
            stored = stored.take(spans.holds(stored["track"], days))
        forecasts = Columns.concat([stored, new.only(*rows.FORECAST_FACTS)])
        tracks = self._catalog.of_tracks(forecasts["track"])
        forecasts = forecasts.take(tracks.each(np.isin([t.id for t in tracks.items], spans.owner)))
        forecasts = forecasts.take(order_by(forecasts.key(*rows.FORECAST_KEY)))
        skipped = schedule.skipped_targets(self._catalog, spans, forecasts)
        scored = scoring.score(self._catalog, forecasts, skipped, versions, self._exclusions)
        self._writes.add(rollups.replacement(self._catalog, spans, scored, seq), self._store)

    def _local_days(self, placed: Columns) -> Ints:
        return self._catalog.of_series(placed["series"]).wall(placed["target_time"]) // DAY

    def _track_spans(self, forecasts: Columns) -> Spans:
        """The days that forecasts touch, and any gap between them and their track's other days."""
        touched = Spans.around(forecasts["track"], self._local_days(forecasts))
        starts = np.flatnonzero(run_starts(touched.owner))
        owner, first = touched.owner[starts], touched.first[starts]
        last = touched.last[np.roll(run_starts(touched.owner), -1)]
        tracks = self._catalog.of_tracks(owner)
        held = tracks(lambda track: track.rows > 0, bool)
        own = Spans.of(self._catalog, tracks.items)
        before = Spans(owner, first, np.where(held, own.first, last))
        after = Spans(owner, np.where(held, own.last, first), last)
        return Spans.union(touched, *(gap.take(gap.first <= gap.last) for gap in (before, after)))

    def _observe(self, forecasts: Columns, actuals: Columns) -> None:
        catalog = self._catalog
        tracks = [track for track in catalog.of_tracks(forecasts["track"]).items if track.rows]
        schedule.observe(catalog, forecasts)
        self._rescheduled.update(
            track.id
            for track in tracks
            if schedule.schedule_of(catalog, track)
            != schedule.schedule_of(catalog, catalog.tracks[track.id])
        )
        newest = actuals.only("series", "target_time").take(
            np.roll(run_starts(actuals["series"]), -1)
        )
        for series_id, target in zip(*(column.tolist() for column in newest.values()), strict=True):
            series = catalog.series[series_id]
            earlier = target if series.last_actual is None else series.last_actual
            catalog.update(series, last_actual=max(target, earlier))

    def _replaced(self) -> dict[str, dict[str, dict[str, Any]]]:
        replaced: dict[str, dict[str, dict[str, Any]]] = {}
        for kind, touched in (("series", self._series), ("tracks", self._tracks)):
            for item in touched & self._before[kind].keys():
                old, new = self._before[kind][item], getattr(self._catalog, kind)[item]
                names = [n for n in _REVERSIBLE[kind] if getattr(old, n) != getattr(new, n)]
                if names:
                    replaced.setdefault(kind, {})[str(item)] = {
                        "replaced": {name: getattr(old, name) for name in names},
                        "set": {name: getattr(new, name) for name in names},
                    }
        return replaced

    def _finish_tracks(self, replaced: Mapping[str, Mapping[str, Any]], seq: int) -> None:
        """Recompute the tracks whose older rows now score differently."""
        rescored = {
            kind: {
                int(item)
                for item, sides in replaced.get(kind, {}).items()
                if sides["set"].keys() & set(facts)
            }
            for kind, facts in _SCORING_FACTS.items()
        }
        catalog = self._catalog
        for track in list(catalog.tracks.values())[len(self._before["tracks"]) :]:
            if not track.rows:  # each of its rows was rejected
                catalog.update(track, live=False)
        stale = [
            track
            for track in catalog.tracks.values()
            if track.live
            and (
                track.id in self._rescheduled
                or track.id in rescored["tracks"]
                or track.series_id in rescored["series"]
            )
        ]
        if stale:
            history.recompute(self._connection(), catalog, stale, seq)
