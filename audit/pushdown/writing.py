"""Replacing a source's days in the store: roll-ups, schedules and skipped targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..metrics import rollups
from ..series import schedule
from ..series.in_place import forget, retire_empty
from ..store import in_place
from ..store import rollups as stored
from ..store.catalog import QUANTILE, Catalog
from ..store.in_place import ALL_DAYS, Days
from ..store.spans import Spans

_TARGETS_AT_ONCE = 500_000


@dataclass
class DayWriter:
    """Call `write` for each range of days, and then `finish`."""

    connection: sa.Connection
    catalog: Catalog
    source: str
    seq: int

    def __post_init__(self) -> None:
        catalog = self.catalog
        tracks = [track for track in in_place.tracks_of(catalog, self.source) if track.rows]
        self._old_spans = Spans.of(catalog, tracks)
        # Schedules are added to as targets come. If a target goes, they are derived afresh.
        self._lost_targets = False

    def write(self, days: Days, cells: pd.DataFrame, hours: pd.DataFrame) -> None:
        """`cells` and `hours` are all that these days now hold, from `CellResolver.resolve`."""
        old_hours = in_place.read_targets(self.connection, self.source, days)
        in_place.save_targets(self.connection, self.source, days, hours)
        added = targets = _targets(hours)
        if len(old_hours):
            old, new = _last_actuals(old_hours), _last_actuals(hours)
            lost_actual = any(series not in new or new[series] < old[series] for series in old)
            old_targets = _targets(old_hours)
            lost = old_targets.merge(targets, "left_anti")
            self._lost_targets |= lost_actual or len(lost) > 0
            added = targets.merge(old_targets, "left_anti")
        self._observe(hours, added, replacing=old_hours)
        touched = frames.concat([hours, old_hours]).query("track > 0")
        extents = touched.groupby("track")["day"].agg(["min", "max"]).reset_index()
        spans = Spans.merged(extents["track"], extents["min"], extents["max"])
        rollups.replace(self.connection, self.catalog, spans, cells, self.seq)

    def finish(self, ranges: Sequence[Days]) -> None:
        """Skipped targets in the `ranges` are counted again, even where there are no rows."""
        catalog, old = self.catalog, self._old_spans
        before = dict(catalog.tracks)
        if self._lost_targets:
            forget(catalog, self.source)
            for _, hours in self._stored_hours(ALL_DAYS):
                self._observe(hours, _targets(hours), replacing=hours[:0])
            for track in in_place.tracks_of(catalog, self.source):
                if track.rows:  # its roll-ups rest on this one, which `derive` compares with
                    catalog.update(track, schedule=before[track.id].schedule)
                    catalog.unscheduled.add(track.id)
        emptied = old.of_tracks(catalog, lambda track: not track.rows)
        stored.clear(self.connection, emptied, self.seq)
        retire_empty(catalog, self.source)
        rescheduled = schedule.derive(self.connection, catalog)
        for spans in Spans.union(rescheduled, self._may_have_other_gaps(ranges)).in_days(catalog):
            rollups.replace_skipped(self.connection, catalog, spans, self.seq)
        catalog.save(self.connection)

    def _stored_hours(self, days: Days) -> Iterator[tuple[Days, pd.DataFrame]]:
        return in_place.scan_targets(self.connection, self.source, days, _TARGETS_AT_ONCE)

    def _observe(
        self, hours: pd.DataFrame, targets: pd.DataFrame, *, replacing: pd.DataFrame
    ) -> None:
        """Update the tracks' schedules and numbers of rows, and the series' last actuals.

        `targets` are those of the hours that are new.
        """
        catalog = self.catalog
        new, old = (part.groupby("track")["count"].sum() for part in (hours, replacing))
        added: dict[Any, float] = new.sub(old, fill_value=0).drop(0, errors="ignore").to_dict()
        rows = {track: catalog.tracks[track].rows + int(n) for track, n in added.items()}
        schedule.observe(catalog, targets)
        for track, count in rows.items():  # that counted targets, which may have several forecasts
            catalog.update(catalog.tracks[track], rows=count)
        for series_id, target in _last_actuals(hours).items():
            series = catalog.series[series_id]
            if series.last_actual is None or series.last_actual < target:
                catalog.update(series, last_actual=target)

    def _may_have_other_gaps(self, written: Sequence[Days]) -> Spans:
        """The days just written, and those that a track's ends moved over."""
        catalog = self.catalog
        tracks = [t for t in in_place.tracks_of(catalog, self.source) if t.kind != QUANTILE]
        new = Spans.of(catalog, tracks)
        ends = new.to_frame().merge(self._old_spans.to_frame(), on="owner", suffixes=("", "_old"))
        parts = [new.take(~pd.Index(new.owner).isin(ends["owner"]))]
        for end in ("first", "last"):
            moved = ends[ends[end] != ends[f"{end}_old"]]
            now, before = moved[end], moved[f"{end}_old"]
            earlier, later = now.clip(upper=before), now.clip(lower=before)
            parts.append(Spans.merged(moved["owner"], earlier, later))
        old = Spans.merged(ends["owner"], ends["first_old"], ends["last_old"])
        parts += [spans.within(*days) for days in written for spans in (new, old)]
        return Spans.union(*parts)


def _targets(hours: pd.DataFrame) -> pd.DataFrame:
    return frames.sort_by(in_place.each_target(hours, "track"), ["track", "target_time"])


def _last_actuals(hours: pd.DataFrame) -> dict[Any, int]:
    return hours[hours["series"] > 0].groupby("series")["start"].max().to_dict()
