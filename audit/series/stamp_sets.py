"""Sets of whole numbers, such as a series' stamps, that stay small however long a log grows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from .. import frames
from ..array_types import Bools, Ints
from ..key_codes import starts_run

_RUN_BYTES = 16


@dataclass(frozen=True)
class StampSet:
    """Runs of evenly spaced stamps. Each goes from its `first`, by its `step`, to the next run.

    The last run is the last stamp alone, with a step of 0. Equal sets have equal runs.
    """

    runs: bytes  # each first and its step, so that a set can be the key of a cache

    @staticmethod
    def of_runs(first: Ints, step: Ints) -> "StampSet":
        return StampSet(np.column_stack([first, step]).astype(np.int64, copy=False).tobytes())

    @staticmethod
    def from_list(packed: list[int]) -> "StampSet":
        return StampSet.of_runs(*np.array(packed, np.int64).reshape(2, -1))

    def to_list(self) -> list[int]:
        return [*self.first.tolist(), *self.step.tolist()]

    @property
    def first(self) -> Ints:
        return np.frombuffer(self.runs, np.int64)[::2]

    @property
    def step(self) -> Ints:
        return np.frombuffer(self.runs, np.int64)[1::2]

    @property
    def gaps(self) -> Ints:
        """How many steps each run but the last takes."""
        first = self.first
        return (first[1:] - first[:-1]) // self.step[:-1]

    @cached_property
    def size(self) -> int:
        return int(self.gaps.sum()) + 1 if len(self.first) else 0

    def stamps(self) -> Ints:
        run, place = frames.expand_ranges(np.zeros_like(self.gaps), self.gaps - 1)
        return np.append(self.first[run] + place * self.step[run], self.first[-1:])

    def between(self, start: int, end: int) -> "StampSet":
        """The stamps from one up to, but not including, the other."""
        if not self.size or (start <= self.first[0] and self.first[-1] < end):
            return self
        return self._where(lambda stamps: (start <= stamps) & (stamps < end))

    def add(self, stamps: Ints) -> "StampSet":
        """The union with sorted, distinct stamps. Its cost follows the runs, not their length."""
        if len(self.first):
            before, after = self._around(stamps)
            stamps = np.unique(np.concatenate([self.first, stamps, before, after]))
            following = self._around(stamps[:-1])[1]
            following = np.where(following > stamps[:-1], following, stamps[1:])
            step = np.minimum(following, stamps[1:]) - stamps[:-1]
        else:
            step = np.diff(stamps)
        step = np.append(step, 0)
        is_first = starts_run(step)
        return StampSet.of_runs(stamps[is_first], step[is_first])

    def without(self, first: int, last: int) -> "StampSet":
        """The set without the stamps from `first` to `last`."""
        return self._where(lambda stamps: (stamps < first) | (stamps > last))

    def _where(self, is_kept: Callable[[Ints], Bools]) -> "StampSet":
        stamps = self.stamps()
        kept = stamps[is_kept(stamps)]
        return NO_STAMPS.add(kept) if len(kept) else NO_STAMPS

    def _around(self, stamps: Ints) -> tuple[Ints, Ints]:
        """The nearest member at or before each stamp, and after it; outside the set, its end."""
        run = (self.first.searchsorted(stamps, "right") - 1).clip(min=0)
        first, step = self.first[run], self.step[run]
        before = first + (stamps - first).clip(min=0) // step.clip(min=1) * step
        return before, np.where(stamps < first, first, before + step)


NO_STAMPS = StampSet(b"")


def runs_by_owner(owner: Ints, stamps: Ints) -> Iterator[tuple[int, bytes]]:
    """Each owner, with the `runs` of the set of its stamps. The rows may come in any order."""
    line = frames.time_line(owner, stamps)
    if (line[1:] <= line[:-1]).any():
        line = line[starts_run(line)]
        if (line[1:] < line[:-1]).any():
            line.sort()
            line = line[starts_run(line)]
        owner, stamps = frames.split_time_line(line)
    lasts = np.append(np.flatnonzero(owner[1:] != owner[:-1]), len(owner) - 1)
    step = np.empty_like(line)
    np.subtract(line[1:], line[:-1], out=step[:-1])
    step[lasts] = 0
    is_first = starts_run(step)
    is_first[lasts] = True
    starts = np.flatnonzero(is_first)
    runs = StampSet.of_runs(stamps[starts], step[starts]).runs
    edges = pairwise([0, *(_RUN_BYTES * starts.searchsorted(lasts, "right")).tolist()])
    return zip(owner[lasts].tolist(), (runs[start:stop] for start, stop in edges), strict=True)
