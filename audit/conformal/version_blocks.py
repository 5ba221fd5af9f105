"""Running sums over a timeline's versions, a block at a time, so that few are held in memory."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..array_types import Array, Floats, Ints
from .feedback import Timeline
from .smoothing import fading_sums

BLOCK_VERSIONS = 2**15


@dataclass(frozen=True)
class VersionBlock:
    """Each running figure has a name, by which the next block takes it up."""

    timeline: Timeline
    start: int = 0
    _carried: dict[Hashable, Floats] = field(default_factory=dict)  # the sums before `start`
    _reached: dict[Hashable, Floats] = field(default_factory=dict)  # and those at its end
    _values: dict[Hashable, Floats] = field(default_factory=dict)  # of all blocks, for revisions

    @cached_property
    def part(self) -> slice:
        """Tracks side by side are few enough for one block."""
        timeline = self.timeline
        stop = len(timeline.row) if len(timeline.spans) > 2 else self.start + BLOCK_VERSIONS
        return slice(self.start, min(stop, len(timeline.row)))

    @property
    def row(self) -> Array:
        return self.timeline.row[self.part]

    @property
    def actual(self) -> Floats:
        return self.timeline.actual[self.part]

    @property
    def advances(self) -> Ints:
        return self.timeline.advances[self.part]

    def later(self) -> Iterator["VersionBlock"]:
        """Each once its predecessor's sums have been taken."""
        block = self
        while (start := block.part.stop) < len(self.timeline.row):
            yield (block := replace(block, start=start, _carried=block._reached, _reached={}))

    def fading(self, name: Hashable, carry: Floats, values: Floats) -> Floats:
        """`fading_sums` from the timeline's first version."""
        if self.start:
            values = values.copy()
            values[..., 0] += carry[0] * self._carried[name]
        sums: Floats = self.timeline.scan(fading_sums, carry, values)
        self._reached[name] = sums[..., -1].copy()
        return sums

    def net(self, name: Hashable, values: Floats) -> Floats:
        """What each version adds to a running sum: a revision takes its predecessor's out."""
        if not len(self.timeline.revisions):
            return values
        if not self.start:  # with a 0 in the last place, for versions that revise none
            self._values[name] = np.zeros(len(self.timeline.row) + 1)
        self._values[name][self.part] = values
        return np.asarray(values - self._values[name][self.timeline.previous[self.part]])

    def read(self, running: Array) -> Array:
        """A running figure after each of the block's `newest_known`."""
        return running.take(self._readings)

    @cached_property
    def _readings(self) -> Array:
        return np.flatnonzero(self.timeline.issue_follows[1:][self.part])
