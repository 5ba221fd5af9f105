"""Calibration windows: each turns the scores known so far into a margin."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf, nan
from operator import neg

import numpy as np

from ..array_types import Floats, Ints
from .feedback import Timeline
from .rank import conformal_rank

FEWEST_BETWEEN_SORTS = 128  # versions; a small window is not worth sorting more often
MOST_INSERTIONS = 100  # more scores between two issues, as in a pool, are merged in at once


class CalibrationWindow(ABC):
    """Holds a score per version, of which only the first `known` count. `known` never falls.

    A revision's score replaces its predecessor's.
    """

    standard_error = nan  # of the newest margin, if the window estimates one

    @abstractmethod
    def margin(self, known: int, alpha: float) -> float:
        """The margin for a miss rate of `alpha`. Infinite if no known score is large enough."""

    @abstractmethod
    def largest(self, known: int) -> float:
        """The cap on the margin; NaN while there are too few scores for the promised level."""


# Makes a window over the scores of a timeline: a whole log's, or one Mondrian group's.
NewWindow = Callable[[Timeline, Floats], CalibrationWindow]


class SlidingWindow(CalibrationWindow):
    """The rank rule on the scores of the newest `size` rows. A NaN score takes no rank.

    Margins come from the top ranks, so only the scores above a floor are kept in order, which
    spares a long log most of its insertions. The floor is chosen anew after a while, or when a
    margin lies under it.
    """

    def __init__(self, timeline: Timeline, scores: Floats, *, size: int, fewest: int) -> None:
        self._size, self._fewest, self._firsts = size, fewest, timeline.firsts
        end, spans = len(scores), timeline.spans
        self._spans: list[int] = spans.tolist()
        # A score leaves when a row `size` places later arrives, or else when it is revised.
        self._leaves_at = np.append(self._firsts[size:], end).take(timeline.arrival, mode="clip")
        self._leaves_at[self._leaves_at >= spans[1:].repeat(np.diff(spans))] = end
        np.minimum.at(self._leaves_at, timeline.previous[timeline.revisions], timeline.revisions)
        # Per version, the score that enters the window with it and the one that leaves, or NaN.
        self._entering = np.where(self._leaves_at > np.arange(end), scores, nan)
        enters = ~np.isnan(self._entering)
        displaced = np.full(end + 1, nan)
        displaced[self._leaves_at[enters]] = scores[enters]
        self._leaving = displaced[:-1]
        gained = np.subtract(enters, ~np.isnan(self._leaving), dtype=np.int64)
        self._counts = np.append(0, timeline.scan(partial(np.cumsum, axis=-1), gained)).data
        self._top: list[float] = []
        # The scores that will enter and leave the top before the next sort, and when; last first.
        self._changes: tuple[list[float], list[int], list[float], list[int]] = [], [], [], []
        self._next_sort = self._next_change = -1

    def margin(self, known: int, alpha: float) -> float:
        n = self._counts[known]
        k = conformal_rank(n, alpha)
        if k > n or n < self._fewest:
            return inf
        rank = n - k + 1 if k > 0 else n
        if known > self._next_change or rank > len(self._top):
            self._update(known, rank)
        return self._top[-rank]

    def largest(self, known: int) -> float:
        if self._counts[known] < self._fewest:
            return nan
        self._update(known, 1)
        return self._top[-1]

    def _update(self, known: int, rank: int) -> None:
        """Make the top that of so many versions, with `rank` scores at least."""
        if known <= self._next_sort:
            top, (entering, enters_at, leaving, leaves_at) = self._top, self._changes
            if len(enters_at) > MOST_INSERTIONS and enters_at[-MOST_INSERTIONS] < known:
                due = len(enters_at) - bisect_right(enters_at, -known, key=neg)
                top += entering[-due:]
                top.sort()
                del enters_at[-due:], entering[-due:]
            while (enters := enters_at[-1]) < known:
                del enters_at[-1]
                insort(top, entering.pop())
            while (leaves := leaves_at[-1]) < known:
                del leaves_at[-1]
                del top[bisect_left(top, leaving.pop())]
            self._next_change = enters if enters < leaves else leaves
            if rank <= len(top):
                return
        self._sort(known, rank)

    def _sort(self, known: int, rank: int) -> None:
        """Keep somewhat more than `rank` of the window's scores, and list their coming changes."""
        arrived, n = int(self._firsts.searchsorted(known)), self._counts[known]
        track = bisect_left(self._spans, known)
        start, stop = self._spans[track - 1 : track + 1]
        recent = slice(max(self._firsts[max(arrived - self._size, 0)], start), known)
        in_window = self._entering[recent][self._leaves_at[recent] >= known]
        ordered = np.sort(in_window)[:n]  # NaN sorts last
        kept = rank + rank // 4 + n // 64 + 16
        floor = ordered[-kept] if kept < n else -inf
        self._top = ordered[ordered.searchsorted(floor) :].tolist()
        self._next_sort = until = min(known + max(2 * n, FEWEST_BETWEEN_SORTS), stop)

        def above_floor(scores: Floats) -> tuple[list[float], list[int]]:
            at = known + (scores[known:until] >= floor).nonzero()[0][::-1]
            return scores[at].tolist(), [until, *at.tolist()]

        self._changes = *above_floor(self._entering), *above_floor(self._leaving)
        self._next_change = known


@dataclass
class RefittedWindow(CalibrationWindow):
    """A window whose margin is too costly to compute at every issue.

    It refits when its scores have grown by a twentieth, and at least every `refit_every` scores.
    That goes by the scores alone, so the margins do not depend on when issues ask for them.
    """

    timeline: Timeline
    scores: Floats
    size: int
    fewest: int

    refit_every = 24

    def __post_init__(self) -> None:
        self._rows = self.timeline.row[self.timeline.firsts]  # in the order of their first actuals
        self._scores = np.full(len(self._rows), nan)
        self._arrived = np.maximum.accumulate(self.timeline.arrival) + 1  # rows, per version
        self._refits, self._known = [0], 0  # in versions
        for known, due in enumerate((self._arrived // 20).clip(max=self.refit_every).data, 1):
            if known - self._refits[-1] >= due:
                self._refits.append(known)
        self._fitted, self._fitted_rows = self._scores[:0], self._rows[:0]
        self._margins: dict[float, float] = {}

    @abstractmethod
    def fit(self, scores: Floats, rows: Ints, alpha: float) -> float:
        """The margin from the `scores` of the timeline's `rows`."""

    def margin(self, known: int, alpha: float) -> float:
        self._advance(known)
        if len(self._fitted) < self.fewest:
            return inf
        if alpha not in self._margins:
            self._margins[alpha] = self.fit(self._fitted, self._fitted_rows, alpha)
        return self._margins[alpha]

    def largest(self, known: int) -> float:
        self._advance(known)
        return float(self._fitted.max()) if len(self._fitted) >= self.fewest else nan

    def _advance(self, known: int) -> None:
        """To the last refit that so many versions have reached."""
        known = self._refits[bisect_right(self._refits, known) - 1]
        if known > self._known:
            new, arrived = slice(self._known, known), self._arrived[known - 1]
            self._scores[self.timeline.arrival[new]] = self.scores[new]  # the last version stands
            newest = slice(max(arrived - self.size, 0), arrived)
            self._fitted, self._fitted_rows = self._scores[newest], self._rows[newest]
            self._known, self._margins = known, {}
