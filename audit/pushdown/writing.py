"""Replacing a source's days in the store: roll-ups, schedules and skipped targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..metrics import rollups, scoring
from ..series import schedule
from ..series.in_place import forget, retire_empty
from ..stats import outcomes
from ..store import in_place
from ..store import rollups as stored
from ..store.catalog import QUANTILE, Catalog, Track
from ..store.exclusions import Exclusion
from ..store.in_place import ALL_DAYS, Days
from ..store.spans import Spans
from ..times import DAY
from .minutes import each_target

_CELLS_AT_ONCE, _TARGETS_AT_ONCE = 200_000, 500_000


@dataclass
class DayWriter:
    """Call `write` for each range of days, and then `finish`."""

    connection: sa.Connection
    catalog: Catalog
    source: str
    exclusions: Sequence[Exclusion]
    seq: int

    def __post_init__(self) -> None:
        catalog = self.catalog
        tracks = [track for track in in_place.tracks_of(catalog, self.source) if track.rows]
        self._old_spans = Spans.of(catalog, tracks)
        self._old_schedules = {track.id: schedule.schedule_of(catalog, track) for track in tracks}
        # Schedules are added to as targets come. If a target goes, they are derived afresh.
        self._lost_targets = False

    def write(self, days: Days, cells: pd.DataFrame, hours: pd.DataFrame) -> None:
        """`cells` and `hours` are all that these days now hold, from `CellResolver.resolve`."""
        old_hours = in_place.read_targets(self.connection, self.source, days)
        in_place.save_targets(self.connection, self.source, days, hours)
        if len(old_hours):
            old, new = _last_actuals(old_hours), _last_actuals(hours)
            lost_actual = any(series not in new or new[series] < old[series] for series in old)
            lost = frames.anti_join(_targets(old_hours), _targets(hours))
            self._lost_targets |= lost_actual or len(lost) > 0
        self._observe(hours, replacing=old_hours)
        touched = frames.concat([hours, old_hours]).query("track > 0")
        extents = touched.groupby("track")["day"].agg(["min", "max"]).reset_index()
        self._replace(Spans.merged(extents["track"], extents["min"], extents["max"]), cells)

    def finish(self, ranges: Sequence[Days]) -> None:
        """Skipped targets in the `ranges` are counted again, even where there are no rows."""
        catalog, old = self.catalog, self._old_spans
        if self._lost_targets:
            forget(catalog, self.source)
            for _, hours in self._stored_hours(ALL_DAYS):
                self._observe(hours, replacing=hours[:0])
        emptied = old.take(catalog.per_track(old.owner, lambda track: not track.rows, bool))
        stored.clear(self.connection, emptied, self.seq)
        retire_empty(catalog, self.source)
        spans = self._may_have_other_gaps(ranges)
        if len(spans):
            for days, hours in self._stored_hours((int(spans.first.min()), int(spans.last.max()))):
                if len(part := spans.within(*days)):
                    self._count_skipped(part, _targets(hours))
        catalog.save(self.connection)

    def _stored_hours(self, days: Days) -> Iterator[tuple[Days, pd.DataFrame]]:
        return in_place.scan_targets(self.connection, self.source, days, _TARGETS_AT_ONCE)

    def _observe(self, hours: pd.DataFrame, *, replacing: pd.DataFrame) -> None:
        """Update the tracks' schedules and numbers of rows, and the series' last actuals."""
        catalog = self.catalog
        new, old = (part.groupby("track")["count"].sum() for part in (hours, replacing))
        added: dict[Any, float] = new.sub(old, fill_value=0).drop(0, errors="ignore").to_dict()
        rows = {track: catalog.tracks[track].rows + int(n) for track, n in added.items()}
        schedule.observe(catalog, _targets(hours))
        for track, count in rows.items():  # that counted targets, which may have several forecasts
            catalog.update(catalog.tracks[track], rows=count)
        for series_id, target in _last_actuals(hours).items():
            series = catalog.series[series_id]
            if series.last_actual is None or series.last_actual < target:
                catalog.update(series, last_actual=target)

    def _replace(self, spans: Spans, cells: pd.DataFrame) -> None:
        """In batches of tracks, since writing a day takes its whole block into memory."""
        lengths = pd.Series(spans.last - spans.first + 2 * stored.BLOCK_DAYS)
        sizes: pd.Series = lengths * self.catalog.per_track(spans.owner, _cells_per_day)
        sizes = sizes.groupby(spans.owner).sum()
        for batch in frames.batch_slices(sizes, _CELLS_AT_ONCE):
            first, last = sizes.index[batch][[0, -1]]
            part = spans.take((spans.owner >= first) & (spans.owner <= last))
            of_part = frames.keep(cells, cells["track"].between(first, last))
            rollups.replace(self.connection, self.catalog, part, of_part, self.seq)

    def _may_have_other_gaps(self, written: Sequence[Days]) -> Spans:
        """The days just written, those that a track's ends moved over, and new schedules whole."""
        catalog = self.catalog

        def is_rescheduled(track: Track) -> bool:
            return self._old_schedules.get(track.id) != schedule.schedule_of(catalog, track)

        tracks = [t for t in in_place.tracks_of(catalog, self.source) if t.kind != QUANTILE]
        new = Spans.of(catalog, tracks)
        ends = new.to_frame().merge(self._old_spans.to_frame(), on="owner", suffixes=("", "_old"))
        parts = [new.take(catalog.per_track(new.owner, is_rescheduled, bool))]
        for end in ("first", "last"):
            moved = ends[ends[end] != ends[f"{end}_old"]]
            now, before = moved[end], moved[f"{end}_old"]
            earlier, later = now.clip(upper=before), now.clip(lower=before)
            parts.append(Spans.merged(moved["owner"], earlier, later))
        old = Spans.merged(ends["owner"], ends["first_old"], ends["last_old"])
        parts += [spans.within(*days) for days in written for spans in (new, old)]
        return Spans.union(*parts)

    def _count_skipped(self, spans: Spans, targets: pd.DataFrame) -> None:
        """Replace the cells of skipped targets, for the tracks that had or have any."""
        connection, catalog = self.connection, self.catalog
        gaps = scoring.as_missing(schedule.skipped_targets(catalog, spans, targets))
        gaps = scoring.with_day_and_exclusions(catalog, gaps, self.exclusions)
        daily = rollups.read_cells(connection, spans)
        with_gaps = {*gaps["track"], *daily["track"][daily["outcome"] >= outcomes.MISSING]}
        spans = spans.take(catalog.per_track(spans.owner, lambda t: t.id in with_gaps, bool))
        cells = rollups.read_cells(connection, spans, hourly=True)
        logged = cells[cells["outcome"] < outcomes.MISSING]
        self._replace(spans, frames.concat([logged, rollups.to_cells(gaps, hourly=True)]))


def _cells_per_day(track: Track) -> int:
    """Roughly: an hour seldom has more than two kinds of outcome."""
    return min(48, 1 + track.rows // ((track.last_target - track.first_target) // DAY + 1))


def _targets(hours: pd.DataFrame) -> pd.DataFrame:
    return frames.sort_by(each_target(hours, "track"), ["track", "target_time"])


def _last_actuals(hours: pd.DataFrame) -> dict[Any, int]:
    return hours[hours["series"] > 0].groupby("series")["start"].max().to_dict()
