"""Many tracks in one timeline, each of which learns from its own actuals alone.

A short track's replay costs far more in numpy's calls than in its rows. Side by side, the calls are
shared, and each track gets to the last bit what it would get alone.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Self

import numpy as np

from ..array_types import Array, Floats, Ints
from .feedback import Timeline

_TRACK_SECONDS = 2**40  # 34,000 years


class Membership:
    """Where the rows of each of some tracks lie. Both the rows and the `ids` are in order of id."""

    def __init__(self, track: Ints, ids: Sequence[int]) -> None:
        self.starts = track.searchsorted(ids)
        self.sizes = np.diff(self.starts, append=len(track))
        self.member = np.arange(len(ids)).repeat(self.sizes)  # per row, its place among the ids

    def sums(self, values: Array) -> Floats:
        sums, has_rows = np.zeros(len(self.sizes)), self.sizes > 0
        sums[has_rows] = np.add.reduceat(values, self.starts[has_rows], dtype=float)
        return sums


@dataclass(frozen=True)
class SideBySide(Timeline):
    """Rows and versions are in order of their tracks, and every track has a next issue."""

    track: Ints  # per row, from 0
    tracks: int

    @staticmethod
    def split(timeline: Timeline, track: Ints) -> "SideBySide":
        """From the timeline that the tracks' rows have together."""
        order = np.argsort(track[timeline.row], kind="stable")
        versions = timeline.row[order], timeline.known_at[order], timeline.actual[order]
        tracks = int(track[-1]) + 1
        return SideBySide(timeline.target_time, timeline.issued_at, *versions, track, tracks)

    def take(self, rows: Ints, versions: Ints) -> Self:
        return replace(super().take(rows, versions), track=self.track[rows])

    @cached_property
    def spans(self) -> Ints:
        return np.searchsorted(self.track[self.row], np.arange(self.tracks + 1))

    def scan(self, running: Callable[..., Array], *values: Array) -> Array:
        lines, place = self._lines
        result = running(*(each.take(lines, axis=-1) for each in values))
        return result.reshape(*result.shape[:-2], -1).take(place, axis=-1)

    def per_row(self, of_tracks: Array) -> Array:
        return np.asarray(of_tracks[self.track])

    def first_rows(self) -> Ints:
        return np.searchsorted(self.track, np.arange(self.tracks)).clip(max=len(self.track) - 1)

    @cached_property
    def known(self) -> Ints:
        """Earlier tracks' versions count too, but 0 stands for none of the issue's own track."""
        track = np.append(np.zeros_like(self._arrived), np.arange(self.tracks))
        track[self.issue] = self.track
        known = np.append(self._arrived, self.spans[1:])
        return np.where(known > self.spans[track], known, 0)

    @property
    def _issue_clock(self) -> tuple[Ints, Ints]:
        start = self.track * _TRACK_SECONDS
        return start + self.issued_at, start[self.row] + self.known_at

    @cached_property
    def _lines(self) -> tuple[Ints, Ints]:
        """A line of versions per track, and each version's place. Padding is never read."""
        starts, sizes = self.spans[:-1], np.diff(self.spans)
        lines = starts[:, None] + np.arange(sizes.max())
        return lines.clip(max=len(self.row) - 1), np.flatnonzero(lines < self.spans[1:, None])


def consecutive_slices(sizes: Iterable[int]) -> Iterator[slice]:
    """Where each part lies once parts of these sizes are joined."""
    return starmap(slice, pairwise(accumulate(sizes, initial=0)))
