"""Where each track's widths divide into fifths. Equal widths always share a bin."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..array_types import Bools, Floats, Ints
from .rounding import merge_rounded_widths

WIDTH_BINS = 5


class WidthEdges(NamedTuple):
    tracks: Ints  # in order
    least: Floats  # a line for each bin but the first: its least width in each track, or NaN

    @staticmethod
    def of(batches: Iterable[tuple[Ints, Floats]]) -> "WidthEdges":
        """From rows' tracks and widths. Only the widths are held, and only those above zero."""
        by_track = _by_track(batches)
        tracks = np.array(sorted(by_track), np.int64)
        sizes = np.array([sum(map(len, by_track[track])) for track in tracks], np.int64)
        width = np.concatenate([[], *(part for track in tracks for part in by_track.pop(track))])
        stops = sizes.cumsum()
        starts = stops - sizes
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            width[start:stop].sort()
        starts_track: Bools = np.zeros(len(width), bool)
        starts_track[starts] = True
        merge_rounded_widths(width, starts_track)
        rises = np.flatnonzero(np.append(starts_track[1:] | (width[1:] > width[:-1]), True)) + 1
        ranks = starts - (-np.arange(1, WIDTH_BINS)[:, None] * sizes // WIDTH_BINS)
        firsts = rises[rises.searchsorted(ranks)]
        return WidthEdges(tracks, np.where(firsts < stops, width.take(firsts, mode="clip"), np.nan))

    def bins(self, track: Ints, width: Floats) -> Ints:
        """From 1 (narrowest) to WIDTH_BINS, and 0 for zero width."""
        if not len(self.tracks):
            return np.zeros_like(track)
        place = self.tracks.searchsorted(track)
        passed = sum(width >= least.take(place, mode="clip") for least in self.least)
        return np.where(width > 0, 1 + passed, 0)


def _by_track(batches: Iterable[tuple[Ints, Floats]]) -> dict[int, list[Floats]]:
    by_track = defaultdict(list)
    for track, width in batches:
        rows = np.flatnonzero(width > 0)
        rows = rows[track[rows].argsort(kind="stable")]
        ids, starts = np.unique(track[rows], return_index=True)
        for id_, part in zip(ids.tolist(), np.split(width[rows], starts)[1:], strict=True):
            by_track[id_].append(part)
    return by_track
