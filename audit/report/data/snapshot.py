"""The store as it stood at a sequence number, read for a report's terms."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import pandas as pd
import sqlalchemy as sa
from pandas.api.types import union_categoricals

from ... import frames
from ...metrics import aggregate, medians, rollups, scoring
from ...metrics.written_dates import BY_NEWEST_PERIOD
from ...schedules.due import open_ended
from ...series import declarations
from ...series.history import catalog_at
from ...stats import outcomes
from ...stats.design_effect import HISTORY_PERIODS
from ...store import renames, row_source
from ...store.catalog import Catalog, Track
from ...store.id_columns import map_ids
from ...store.in_place import Days
from ...store.schedules import FOREVER, as_text, schedule_of
from ...store.spans import FIRST_DAY, Spans
from ...times import DAY
from .figures import key_values
from .history import PAST, History, with_entries
from .terms import Terms, TrackKey, key_of

_BATCH_ROWS = 100_000


@dataclass
class Snapshot:
    """`catalog` is that of `seq`, which is None for the present."""

    connection: sa.Connection
    catalog: Catalog
    terms: Terms
    seq: int | None = None
    # Filled by `all_rows`:
    tracks_with_rows: set[TrackKey] = field(default_factory=set)
    filtered_out: int = 0  # rows that were due, and did not meet the conditions

    @staticmethod
    def at(connection: sa.Connection, terms: Terms, seq: int) -> "Snapshot":
        """For the terms of an earlier report, with the names and zone rules of that time."""
        catalog = catalog_at(connection, seq)
        for rename in reversed(renames.read(connection, after=seq)):
            renames.give_name(catalog, rename.key, rename.ids, rename.old)
        by_newest = {track.series for track in terms.tracks if track.is_dated_by_newest_period}
        for series in [*catalog.series.values()]:
            catalog.update(series, zone=terms.sealed_zone(series.zone))
            if series.name in by_newest:
                declarations.apply(catalog, json.dumps({BY_NEWEST_PERIOD: True}), [series.id])
        return Snapshot(connection, catalog, terms, seq)

    @cached_property
    def tracks(self) -> list[Track]:
        """The store's tracks, in the order of the terms."""
        by_key = {key_of(self.catalog, track): track for track in self.catalog.audited_tracks()}
        return [by_key[track.key] for track in self.terms.tracks]

    @cached_property
    def _owing(self) -> Catalog:
        """The catalog, with tracks that owe what the terms say, whatever was declared since."""
        catalog, until = self.catalog.copy(), self.terms.due_until
        for track, terms in zip(self.tracks, self.terms.tracks, strict=True):
            track = catalog.update(track, **terms.dues())
            if terms.schedule is None:
                grid = open_ended(schedule_of(catalog, track), FOREVER if until is None else until)
                catalog.update(track, schedule=as_text(grid))
            catalog.update(catalog.owner(track), holidays=terms.calendar)
        catalog.groups = self.catalog.groups  # scoring may add classes to them
        return catalog

    def in_batches(self, tracks: Sequence[Track]) -> Iterator[tuple[Sequence[Track], Days]]:
        """In their order: several tracks over the whole period, or a long one over some days."""
        first, last = period = FIRST_DAY, self.terms.last
        owed = self._owed(tracks).to_frame().set_index("owner").loc[[track.id for track in tracks]]
        per_day = [self._rows_per_day(track) for track in tracks]
        sizes = ((owed["last"] - owed["first"] + 1).clip(lower=0) * per_day).map(math.ceil)
        for batch in frames.batch_slices(sizes.to_numpy(), _BATCH_ROWS):
            final = batch.stop - 1  # a track that is longer than a batch ends its batch
            if sizes.iloc[final] <= _BATCH_ROWS:
                yield tracks[batch], period
                continue
            if batch.start < final:
                yield tracks[batch.start : final], period
            step = max(1, int(_BATCH_ROWS / per_day[final]))
            cuts = range(owed["first"].iloc[final] + step, owed["last"].iloc[final] + 1, step)
            for start, stop in pairwise([first, *cuts, last + 1]):
                yield [tracks[final]], (start, stop - 1)

    def _rows_per_day(self, track: Track) -> float:
        """Those logged, or the most that are due."""
        stretches = self.terms.tracks[self.terms.numbers[key_of(self.catalog, track)]].schedule
        logged = track.rows / ((track.last_target - track.first_target) // DAY + 1)
        return max([logged, *(DAY / stretch.step for stretch in stretches or ())])

    def all_rows(self) -> Iterator[pd.DataFrame]:
        for tracks, days in self.in_batches(self.tracks):
            due = self._due(tracks, days)
            rows = self._selected(due)
            self.filtered_out += len(due) - len(rows)
            seen = self.catalog.tracks_in(rows["track"])
            self.tracks_with_rows.update(key_of(self.catalog, track) for track in seen)
            yield rows

    def without_idle_tracks(self) -> "Snapshot":
        """Once `all_rows` has run, the same without the tracks that it found no row of."""
        if len(self.tracks_with_rows) == len(self.terms.tracks):
            return self
        tracks = [track for track in self.terms.tracks if track.key in self.tracks_with_rows]
        return replace(self, terms=self.terms.with_fields(tracks=tracks))

    def rows(self, tracks: Sequence[Track], days: Days) -> pd.DataFrame:
        return self._selected(self._due(tracks, days))

    def read_history(self, key: str, numbers: Sequence[int]) -> History:
        """A `ReadHistory` of the present: the days that `coverage` would use, or the PAST."""
        number_of = {self.tracks[n].id: n for n in numbers}
        spans = self.terms.selection.spans_with_history(
            self.catalog, [self.tracks[n] for n in numbers]
        )
        before = self.terms.selection.days(self.catalog, spans.owner)[0] - 1
        first, group = spans.first, key
        if key == PAST:
            period_of, group = self.catalog.period_of, ""
            days = self.catalog.per_track(spans.owner, lambda t: period_of(t).days)
            first = (before + 1 - HISTORY_PERIODS * days).clip(min=FIRST_DAY)
        spans = Spans(spans.owner, first, before).take(first <= before)
        hourly = key == "hour" or "hour" in self.terms.where
        parts = [frames.empty("track", "day", "rows", "misses").astype("int64")]
        labels = [pd.Categorical([], pd.Index([], dtype="str"))]
        for cells in rollups.scan_cells(self.connection, self.catalog, spans, hourly=hourly):
            cells = self._selected(cells)
            values = key_values(self.catalog, cells, group)
            daily = aggregate.daily_misses(cells.assign(code=values.codes), ["track", "code"])
            labels.append(pd.Categorical.from_codes(daily.pop("code"), values.categories))
            parts.append(daily.assign(track=map_ids(daily["track"], number_of.__getitem__)))
        return with_entries(key, frames.concat(parts).assign(value=union_categoricals(labels)))

    def _owed(self, tracks: Sequence[Track]) -> Spans:
        """A track that stops early still owes its targets, as far as the terms' `due_until`."""
        logged, terms = Spans.of(self.catalog, tracks), self.terms
        reach = terms.last if terms.due_until is None else terms.due_until // DAY + 1
        first, last = self.terms.selection.days(self.catalog, logged.owner)
        return Spans(
            logged.owner, logged.first.clip(min=first), logged.last.clip(min=reach).clip(max=last)
        )

    def _due(self, tracks: Sequence[Track], days: Days) -> pd.DataFrame:
        spans, viewpoint = self._owed(tracks).within(*days), scoring.Viewpoint(seq=self.seq)
        connection, catalog, terms = self.connection, self._owing, self.terms
        features = bool(terms.price_columns or terms.features)
        rows = scoring.scored_rows(connection, catalog, spans, viewpoint, features=features)
        if terms.medians:  # scoring reads them only in want of a point forecast
            of_medians = medians.median_spans(catalog, spans)
            logged = row_source.read_forecasts(connection, catalog, of_medians, seq=self.seq)
            rows = medians.with_medians(catalog, rows, logged)
        return rows

    def _selected(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.terms.where.keys() & {*self.terms.groups}:  # a skipped target has no groups
            rows = frames.keep(rows, rows["outcome"] < outcomes.MISSING)
        return self.terms.selection.filter(self.catalog, rows)
