"""Runs of local days, each for one track or series: the unit of reading and recomputing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .. import times
from ..arrays import Array, Bools, Ints, batches, combine, number, ranges, run_starts
from .catalog import Catalog, Track

# Wide enough for any stamp that can be loaded.
FIRST_DAY, LAST_DAY = -70_000, 90_000
BATCH_ROWS = 400_000


@dataclass(frozen=True)
class Spans:
    """Sorted by owner and day, both ends included, and not overlapping."""

    owner: Ints
    first: Ints
    last: Ints

    def __len__(self) -> int:
        return len(self.owner)

    def take(self, which: Array | slice) -> "Spans":
        return Spans(self.owner[which], self.first[which], self.last[which])

    @staticmethod
    def merged(owner: Array, first: Array, last: Array, *, gap: int = 0) -> "Spans":
        """Join ranges that overlap or lie within `gap` days of each other."""
        order = np.argsort(day_line(owner, first), kind="stable")
        owner, first = owner[order], first[order]
        reach = np.maximum.accumulate(day_line(owner, last[order]))
        starts = np.ones(len(owner), bool)
        starts[1:] = day_line(owner, first)[1:] > reach[:-1] + gap + 1
        ends = np.roll(starts, -1)
        return Spans(owner[starts], first[starts], reach[ends] - day_line(owner[ends], 0))

    @staticmethod
    def union(*parts: "Spans") -> "Spans":
        columns = zip(*((part.owner, part.first, part.last) for part in parts), strict=True)
        return Spans.merged(*map(np.concatenate, columns))

    @staticmethod
    def around(owner: Array, days: Array) -> "Spans":
        """The days that rows touch. Short gaps are bridged, since one seek beats several."""
        _, rows = number(combine([owner, days]))
        return Spans.merged(owner[rows], days[rows], days[rows], gap=31)

    @staticmethod
    def of(
        catalog: Catalog, tracks: Sequence[Track], first: int | None = None, last: int | None = None
    ) -> "Spans":
        """The tracks' own days, cut to a range."""
        ids = np.array(sorted(track.id for track in tracks), np.int64)
        spread = catalog.of_tracks(ids)
        own_first = spread.wall(spread(lambda track: track.first_target)) // times.DAY
        own_last = spread.wall(spread(lambda track: track.last_target)) // times.DAY
        first, last = FIRST_DAY if first is None else first, LAST_DAY if last is None else last
        return Spans(ids, own_first, own_last).within(first, last)

    def within(self, first: int, last: int) -> "Spans":
        cut = Spans(self.owner, self.first.clip(min=first), self.last.clip(max=last))
        return cut.take(cut.first <= cut.last)

    def of_all_days(self) -> "Spans":
        return Spans(self.owner, *(np.full(len(self), day) for day in (FIRST_DAY, LAST_DAY)))

    def holds(self, owner: Array, days: Array) -> Bools:
        return self._holder(owner, days) >= 0

    def hold_whole(self, others: "Spans") -> Bools:
        """Which of the others lie within a single one of these spans."""
        first = self._holder(others.owner, others.first)
        return np.asarray((first >= 0) & (first == self._holder(others.owner, others.last)))

    def _holder(self, owner: Array, days: Array) -> Ints:
        """The span that holds each day, or -1."""
        if not len(self):
            return np.full(len(owner), -1)
        position = day_line(owner, days)
        span = np.searchsorted(day_line(self.owner, self.first), position, side="right") - 1
        return np.where(position <= day_line(self.owner, self.last)[span], span, -1)

    def by_series(self, catalog: Catalog) -> "Spans":
        series = catalog.of_tracks(self.owner)(lambda track: track.series_id)
        return Spans.merged(series, self.first, self.last)

    def by_track(self, tracks: Sequence[Track]) -> "Spans":
        """Spans of series, repeated for each of the given tracks of those series."""
        series = np.array([track.series_id for track in tracks], np.int64)
        start, stop = (np.searchsorted(self.owner, series, side=side) for side in ("left", "right"))
        track, span = ranges(start, stop - start)
        ids = np.array([track.id for track in tracks], np.int64)
        return Spans.merged(ids[track], self.first[span], self.last[span])

    def sizes(self, catalog: Catalog) -> Array:
        """About how many forecasts each span of a track holds."""
        tracks = catalog.of_tracks(self.owner)
        days = tracks(lambda track: (track.last_target - track.first_target) // times.DAY + 1)
        share = np.minimum(1, (self.last - self.first + 1) / days)
        return np.asarray(np.ceil(tracks(lambda track: track.rows) * share))

    def in_batches(
        self, catalog: Catalog, *, rows: int = BATCH_ROWS, whole_series: bool = False
    ) -> Iterator["Spans"]:
        """Spans of tracks in parts of about `rows` forecasts. A series' tracks stay together."""
        series = catalog.of_tracks(self.owner)(lambda track: track.series_id)
        sizes = self.sizes(catalog) + 1
        order = np.argsort(series, kind="stable")
        edges = np.append(np.flatnonzero(run_starts(series[order])), len(order))
        totals = np.add.reduceat(sizes[order], edges[:-1]) if len(order) else sizes
        for batch in batches(totals, rows):
            part = self.take(np.sort(order[edges[batch.start] : edges[batch.stop]]))
            pieces = 1 if whole_series else max(1, int(totals[batch].sum() // rows))
            cuts = np.linspace(part.first.min(), part.last.max() + 1, pieces + 1).astype(np.int64)
            for start, stop in pairwise(cuts):
                piece = Spans(part.owner, part.first.clip(min=start), part.last.clip(max=stop - 1))
                if (kept := piece.first <= piece.last).any():
                    yield piece.take(kept)


def day_line(owner: Array, days: Array | int) -> Ints:
    """One number line for all owners, far enough apart that their ranges never touch."""
    return np.asarray(owner.astype(np.int64) * 2**20 + days)
