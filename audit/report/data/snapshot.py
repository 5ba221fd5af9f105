"""The store as it stood at a sequence number, read for a report's terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import sqlalchemy as sa

from ...arrays import batches, order_by
from ...columns import Columns
from ...legacy import figures, rollups, scoring
from ...legacy.keys import Selection
from ...legacy.questions import spans_with_history
from ...stats import outcomes
from ...store.catalog import Catalog, Track
from ...store.spans import Spans
from ...times import DAY
from .history import NO_DAYS, Cell
from .slices import labelled
from .terms import Terms, TrackKey, key_of

_BATCH_ROWS = 100_000

Days = tuple[int, int]  # the first and the last


@dataclass
class Snapshot:
    """`catalog` is that of `seq`, which is None for the present."""

    connection: sa.Connection
    catalog: Catalog
    terms: Terms
    seq: int | None = None
    # What `all_rows` saw: the tracks with rows, and how many rows the conditions left out.
    tracks_with_rows: set[TrackKey] = field(default_factory=set)
    filtered_out: int = 0

    @cached_property
    def tracks(self) -> list[Track]:
        """The store's tracks, in the order of the terms."""
        named = {key_of(self.catalog, track): track for track in self.catalog.audited_tracks()}
        return [named[track.key] for track in self.terms.tracks]

    @cached_property
    def selection(self) -> Selection:
        return Selection.parse(self.terms.where, self.terms.since, self.terms.until)

    def in_batches(self, tracks: Sequence[Track]) -> Iterator[tuple[Sequence[Track], Days]]:
        """In their order: several tracks over the whole period, or a long one over some days."""
        first, last = period = self.terms.first, self.terms.last
        owed = self._owed(tracks)
        owed = owed.take(np.searchsorted(owed.owner, [track.id for track in tracks]))
        per_day = np.array([t.rows / ((t.last_target - t.first_target) // DAY + 1) for t in tracks])
        sizes = np.ceil(per_day * (owed.last - owed.first + 1).clip(min=0)).astype(np.int64)
        for part in batches(sizes, _BATCH_ROWS):
            final = part.stop - 1  # a track that is longer than a batch ends its batch
            if sizes[final] <= _BATCH_ROWS:
                yield tracks[part], period
                continue
            if part.start < final:
                yield tracks[part.start : final], period
            step = max(1, int(_BATCH_ROWS / per_day[final]))
            cuts = range(owed.first[final] + step, owed.last[final] + 1, step)
            for start, stop in pairwise([first, *cuts, last + 1]):
                yield [tracks[final]], (start, stop - 1)

    def all_rows(self) -> Iterator[Columns]:
        for tracks, days in self.in_batches(self.tracks):
            due = self._due(tracks, days)
            rows = self._selected(due)
            self.filtered_out += due.size - rows.size
            seen = self.catalog.of_tracks(rows["track"]).items
            self.tracks_with_rows.update(key_of(self.catalog, track) for track in seen)
            yield rows

    def without_idle_tracks(self) -> "Snapshot":
        if len(self.tracks_with_rows) == len(self.terms.tracks):
            return self
        tracks = [track for track in self.terms.tracks if track.key in self.tracks_with_rows]
        facts = {name: getattr(self.terms, name) for name in Terms.model_fields}
        return replace(self, terms=Terms.model_validate(facts | {"tracks": tracks}))

    def rows(self, tracks: Sequence[Track], days: Days) -> Columns:
        return self._selected(self._due(tracks, days))

    def recall(self, key: str, cells: Sequence[Cell]) -> Columns:
        """The daily counts before the period that `coverage` would use for the same cells."""
        place = {(self.tracks[track].id, value): i for i, (track, value) in enumerate(cells)}
        tracks = [self.tracks[track] for track in {track for track, _ in cells}]
        spans = spans_with_history(self.catalog, tracks, self.selection)
        spans = Spans(spans.owner, spans.first, spans.last.clip(max=self.terms.first - 1))
        parts = [NO_DAYS]
        for rows in self._earlier(spans.take(spans.first <= spans.last), key):
            rows = self._selected(rows)
            cell, found = labelled(self.catalog, rows, key)
            cell = np.array([place.get(one, -1) for one in found], np.int64)[cell]
            parts.append(figures.daily_evidence(cell[cell >= 0], rows.take(cell >= 0)))
        daily = Columns.concat(parts)
        daily = daily.take(daily["rows"] > 0)
        return daily.take(order_by(daily.key("cell", "day")))

    def _earlier(self, spans: Spans, key: str) -> Iterator[Columns]:
        """From the roll-ups, except for tracks whose earlier days have changed since `seq`."""
        changed = np.isin(spans.owner, self._changed_earlier)
        if not changed.all():
            hourly = "hour" in (key, *self.terms.where)
            yield from rollups.scan_cells(
                self.connection, self.catalog, spans.take(~changed), hourly=hourly
            )
        if changed.any():
            yield from scoring.scan(
                self.connection, self.catalog, spans.take(changed), scoring.Viewpoint(seq=self.seq)
            )

    @cached_property
    def _changed_earlier(self) -> list[int]:
        changes = {} if self.seq is None else rollups.changed_since(self.connection, self.seq)
        return [track for track, day in changes.items() if day < self.terms.first]

    def _owed(self, tracks: Sequence[Track]) -> Spans:
        """A track that stops early still owes its targets, as far as the terms' `due_until`."""
        own, terms = Spans.of(self.catalog, tracks), self.terms
        reach = terms.last if terms.due_until is None else terms.due_until // DAY + 1
        last = own.last.clip(min=reach).clip(max=terms.last)
        return Spans(own.owner, own.first.clip(min=terms.first), last)

    def _due(self, tracks: Sequence[Track], days: Days) -> Columns:
        rows = scoring.scored_rows(
            self.connection,
            self.catalog,
            self._owed(tracks).within(*days),
            scoring.Viewpoint(seq=self.seq),
            open_ended=True,
        )
        if self.terms.due_until is None:
            return rows
        logged_until = self.catalog.of_tracks(rows["track"])(lambda track: track.last_target)
        return rows.take(rows["target_time"] <= np.maximum(logged_until, self.terms.due_until))

    def _selected(self, rows: Columns) -> Columns:
        if self.terms.where.keys() & {*self.terms.groups}:  # a skipped target has no groups
            rows = rows.take(rows["outcome"] & outcomes.MISSING == 0)
        return self.selection.filter(self.catalog, rows)
