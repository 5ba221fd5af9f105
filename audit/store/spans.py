"""Runs of local days, each for one track or series: the unit of reading and recomputing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from .. import frames, times
from ..array_types import Array, Bools, Ints, Vector
from ..deferred import np, pd
from ..periods import Calendars
from .catalog import Catalog, Track

# Wide enough for any stamp that can be loaded.
FIRST_DAY, LAST_DAY = -70_000, 90_000
BATCH_ROWS = 400_000


@dataclass(frozen=True)
class Spans:
    """Each `owner` is a track's id or a series' id. Sorted by owner and day, both ends included,
    and not overlapping."""

    owner: Ints
    first: Ints
    last: Ints

    def __len__(self) -> int:
        return len(self.owner)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(vars(self))

    def take(self, which: Array | slice) -> Spans:
        return Spans(self.owner[which], self.first[which], self.last[which])

    def only(self, owners: Iterable[int]) -> Spans:
        return self.take(np.isin(self.owner, [*owners]))

    def without(self, owners: Iterable[int]) -> Spans:
        return self.take(np.isin(self.owner, [*owners], invert=True))

    def of_tracks(self, catalog: Catalog, test: Callable[[Track], object]) -> Spans:
        """The spans whose track passes the test."""
        return self.take(catalog.per_track(self.owner, lambda track: bool(test(track)), bool))

    def by_source(self, catalog: Catalog, *, of_series: bool = False) -> dict[str | None, Spans]:
        """The spans by the name of the source that holds their rows, or None for the store."""
        series_ids = self.owner if of_series else catalog.series_ids(self.owner)
        sources = catalog.per_series(series_ids, attrgetter("source"), object)
        return {name: self.take(sources == name) for name in dict.fromkeys(sources)}

    def extent(self) -> tuple[int, int]:
        """The first and the last day of them all."""
        return int(self.first.min()), int(self.last.max())

    @staticmethod
    def listed(ranges: Iterable[tuple[int, int, int]]) -> Spans:
        """`merged`, of tuples of an owner, a first day and a last day."""
        return Spans.merged(*np.array([*ranges], np.int64).reshape(-1, 3).T)

    @staticmethod
    def merged(owner: Vector, first: Vector, last: Vector, *, gap: int = 0) -> Spans:
        """Join ranges that overlap or lie within `gap` days of each other."""
        owner, first, last = map(np.asarray, (owner, first, last))
        order = np.argsort(day_line(owner, first), kind="stable")
        owner, first = owner[order], first[order]
        last_so_far = np.maximum.accumulate(day_line(owner, last[order]))
        starts = np.ones(len(owner), bool)
        starts[1:] = day_line(owner, first)[1:] > last_so_far[:-1] + gap + 1
        ends = np.roll(starts, -1)
        return Spans(owner[starts], first[starts], last_so_far[ends] - day_line(owner[ends], 0))

    @staticmethod
    def union(*parts: Spans) -> Spans:
        columns = zip(*((part.owner, part.first, part.last) for part in parts), strict=True)
        return Spans.merged(*map(np.concatenate, columns))

    @staticmethod
    def around(owner: Vector, days: Vector) -> Spans:
        """The days that rows touch. Short gaps are bridged, since one seek beats several."""
        rows = np.unique(day_line(owner, days), return_index=True)[1]
        owner, days = np.asarray(owner)[rows], np.asarray(days)[rows]
        return Spans.merged(owner, days, days, gap=31)

    @staticmethod
    def of(
        catalog: Catalog, tracks: Sequence[Track], first: int | None = None, last: int | None = None
    ) -> Spans:
        """From each track's first target to its last, cut to a range of days."""
        ids = np.array(sorted(track.id for track in tracks), np.int64)
        calendars = catalog.track_calendars(ids)
        targets = catalog.per_track(ids, attrgetter("first_target", "last_target")).reshape(-1, 2)
        first_days, last_days = map(calendars.local_day, targets.T)
        first, last = FIRST_DAY if first is None else first, LAST_DAY if last is None else last
        return Spans(ids, first_days, last_days).within(first, last)

    def within(self, first: int, last: int) -> Spans:
        cut = Spans(self.owner, self.first.clip(min=first), self.last.clip(max=last))
        return cut.take(cut.first <= cut.last)

    def logged(self, catalog: Catalog) -> Spans:
        """Spans of tracks, cut to the days from each track's first target to its last."""
        return self.inside(Spans.of(catalog, catalog.tracks_in(self.owner)))

    def inside(self, whole: Spans) -> Spans:
        """Cut to `whole`, which has one span for each owner."""
        whole = whole.take(whole.owner.searchsorted(self.owner))
        first, last = self.first.clip(min=whole.first), self.last.clip(max=whole.last)
        return Spans(self.owner, first, last).take(first <= last)

    def instants(self, calendars: Calendars) -> tuple[Ints, Ints]:
        """The first and last second of each span, given its owner's calendar."""
        return calendars.day_start(self.first), calendars.day_start(self.last + 1) - 1

    def with_margin(self) -> Spans:
        """A day more on each side, which a change of zone can move rows into."""
        return Spans(self.owner, self.first - 1, self.last + 1)

    def of_all_days(self) -> Spans:
        return Spans(self.owner, *(np.full(len(self), day) for day in (FIRST_DAY, LAST_DAY)))

    def holds(self, owner: Vector | int, days: Vector) -> Bools:
        """Which rows lie in a span of their owner."""
        position = day_line(owner, days)
        span = day_line(self.owner, self.first).searchsorted(position, side="right")
        ends = np.append(-(2**62), day_line(self.owner, self.last))  # the first is before any span
        return np.asarray(position <= ends[span])

    def holds_sorted(self, owner: Ints, days: Ints) -> Bools:
        """`holds` for rows sorted by owner and day, by one search for each span."""
        ends = day_line(self.owner[:, None], np.column_stack([self.first, self.last + 1])).ravel()
        runs = np.diff(day_line(owner, days).searchsorted(ends), prepend=0, append=len(days))
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs)

    def by_series(self, catalog: Catalog) -> Spans:
        return Spans.merged(catalog.series_ids(self.owner), self.first, self.last)

    def by_track(self, tracks: Sequence[Track]) -> Spans:
        """Spans of series, repeated for each of the given tracks of those series."""
        ids, series = np.array([(t.id, t.series_id) for t in tracks], np.int64).reshape(-1, 2).T
        starts, ends = (self.owner.searchsorted(series, side) for side in ("left", "right"))
        track, span = frames.expand_ranges(starts, ends - 1)
        return Spans.merged(ids[track], self.first[span], self.last[span])

    def hulls(self) -> Spans:
        """One span for each owner, from its first day to its last."""
        return Spans.merged(self.owner, self.first, self.last, gap=LAST_DAY - FIRST_DAY)

    def sizes(self, catalog: Catalog) -> Array:
        """About how many forecasts each span of a track holds."""
        seconds = catalog.per_track(self.owner, lambda t: t.last_target - t.first_target)
        share = np.minimum(1, (self.last - self.first + 1) / (seconds // times.DAY + 1))
        return np.asarray(np.ceil(catalog.per_track(self.owner, lambda track: track.rows) * share))

    def in_batches(
        self, catalog: Catalog, *, rows: int = BATCH_ROWS, whole_series: bool = False
    ) -> Iterator[Spans]:
        """Spans of tracks in parts of about `rows` forecasts. A series' tracks stay together."""
        series = np.unique(catalog.series_ids(self.owner), return_inverse=True)[1]
        totals = np.bincount(series, self.sizes(catalog) + 1)
        for batch in frames.batch_slices(totals, rows):
            part = self.take((series >= batch.start) & (series < batch.stop))
            pieces = 1 if whole_series else max(1, int(totals[batch].sum() // rows))
            yield from part._cut(pieces)

    def in_whole_tracks(self, catalog: Catalog) -> Iterator[Spans]:
        """`in_batches` that keep each track whole, though a long series' tracks may come apart."""
        for batch in self.in_batches(catalog, whole_series=True):
            yield from batch.in_owners(batch.sizes(catalog), 2 * BATCH_ROWS)

    def in_owners(self, sizes: Vector, limit: int) -> Iterator[Spans]:
        """Batches of whole owners, in each of which the spans' `sizes` add up to about `limit`."""
        owners = pd.Series(sizes).groupby(self.owner).sum()
        for batch in frames.batch_slices(owners, limit):
            first, last = owners.index[batch][[0, -1]]
            yield self.take(slice(*self.owner.searchsorted([first, last + 1])))

    def in_days(self, catalog: Catalog) -> Iterator[Spans]:
        """Spans of tracks in parts of about BATCH_ROWS forecasts, each a range of days."""
        return self._cut(1 + int(self.sizes(catalog).sum() // BATCH_ROWS))

    def _cut(self, pieces: int) -> Iterator[Spans]:
        if len(self):
            cuts = np.linspace(self.first.min(), self.last.max() + 1, pieces + 1).astype(np.int64)
            yield from filter(len, (self.within(start, stop - 1) for start, stop in pairwise(cuts)))


NO_SPANS = Spans(*np.empty((3, 0), np.int64))


def day_line(owner: Vector | int, days: Vector | int) -> Ints:
    """One number for an owner and a day, which sorts as the pair does. Owners never adjoin."""
    return np.asarray(np.asarray(owner, np.int64) * 2**20 + days)
