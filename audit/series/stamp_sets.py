"""Sets of whole numbers, such as a series' stamps, that stay small however long a log grows."""

from typing import NamedTuple

import numpy as np

from .. import frames
from ..array_types import Ints


class StampSet(NamedTuple):
    """Runs of evenly spaced stamps. Each goes from its `first`, by its `step`, to the next run.

    The last run is the last stamp alone, with a step of 0. Equal sets have equal runs.
    """

    first: Ints
    step: Ints

    @staticmethod
    def from_list(packed: list[int]) -> "StampSet":
        return StampSet(*np.array(packed, np.int64).reshape(2, -1))

    def to_list(self) -> list[int]:
        return [*self.first.tolist(), *self.step.tolist()]

    @property
    def gaps(self) -> Ints:
        """How many steps each run but the last takes."""
        return np.diff(self.first) // self.step[:-1]

    @property
    def size(self) -> int:
        return int(self.gaps.sum()) + 1 if len(self.first) else 0

    def stamps(self) -> Ints:
        run, place = frames.expand_ranges(np.zeros_like(self.gaps), self.gaps - 1)
        return np.append(self.first[run] + place * self.step[run], self.first[-1:])

    def add(self, stamps: Ints) -> "StampSet":
        """With more stamps, which are sorted and distinct. The runs are never expanded."""
        if len(self.first):
            before, after = self._around(stamps)
            stamps = np.unique(np.concatenate([self.first, stamps, before, after]))
            following = self._around(stamps[:-1])[1]
            following = np.where(following > stamps[:-1], following, stamps[1:])
            step = np.minimum(following, stamps[1:]) - stamps[:-1]
        else:
            step = np.diff(stamps)
        step = np.append(step, 0)
        starts_run = np.append(True, step[1:] != step[:-1])
        return StampSet(stamps[starts_run], step[starts_run])

    def without(self, first: int, last: int) -> "StampSet":
        """Less the stamps in a range."""
        stamps = self.stamps()
        kept = stamps[(stamps < first) | (stamps > last)]
        return NO_STAMPS.add(kept) if len(kept) else NO_STAMPS

    def _around(self, stamps: Ints) -> tuple[Ints, Ints]:
        """The members at or before each stamp, and after it. Beyond an end, that end."""
        run = (self.first.searchsorted(stamps, "right") - 1).clip(min=0)
        first, step = self.first[run], self.step[run]
        before = first + (stamps - first).clip(min=0) // step.clip(min=1) * step
        return before, np.where(stamps < first, first, before + step)


NO_STAMPS = StampSet.from_list([])
