"""Fading means and regressions over the actuals known at each issue, for all issues at once.

Each result is built from a prefix of the versions alone, so a later actual cannot change an
earlier answer, not even in the last bit.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats, Ints, run_starts
from .timeline import Timeline

_FORGOTTEN = 1e-4


def fading_sums(carry: Floats, values: Floats) -> Floats:
    """s_k = carry_k·s_(k−1) + value_k along the last axis, by doubling."""
    carry, sums = carry.copy(), values.copy()
    reach = 1
    while reach < len(carry) and carry.any():
        sums[..., reach:] += carry[reach:] * sums[..., :-reach]
        carry[reach:] = carry[reach:] * carry[:-reach]
        carry[carry < _FORGOTTEN] = 0
        reach *= 2
    return sums


class Recall:
    """Means that fade with the age of the target, within a slot of the day or week.

    A question is a number of known versions and a slot, and the first questions are the rows'.
    `neighbours` weights the slots around the question's own.
    """

    def __init__(
        self,
        timeline: Timeline,
        known: Ints,
        slot: Ints,
        *,
        slots: int,
        neighbours: Mapping[int, float],
    ) -> None:
        self._timeline = timeline
        version_slot = slot[timeline.row]
        self._order = np.argsort(version_slot, kind="stable")
        times = timeline.target_time[timeline.row]
        # One clock for all slots: the newest target that has an actual.
        clock = np.maximum.accumulate(times)
        self._overdue = (clock - times)[self._order]
        self._clock = clock[self._order]
        self._now = clock[np.maximum(known - 1, 0)]
        ordered = version_slot[self._order]
        self._first = run_starts(ordered)
        keys = ordered * (len(times) + 1) + self._order
        self._taps = []
        for offset, weight in neighbours.items():
            wanted = (slot + offset) % slots
            last = np.searchsorted(keys, wanted * (len(times) + 1) + known) - 1
            self._taps.append((last, weight * ((last >= 0) & (ordered[last] == wanted))))
        self._fades: dict[float, tuple[Floats, Floats, list[Floats], Floats]] = {}

    def mean(
        self, values: Floats, half_life: float, *, prior: Array | float = 0, trust: float = 1e-6
    ) -> Floats:
        """The mean of a value per version, shrunk towards `prior` as if by `trust` versions."""
        if half_life not in self._fades:
            self._fades[half_life] = self._fade(half_life)
        carry, late, taps, count = self._fades[half_life]
        return np.asarray((self._sum(values, carry, late, taps) + trust * prior) / (count + trust))

    def _fade(self, half_life: float) -> tuple[Floats, Floats, list[Floats], Floats]:
        def fade(age: Ints) -> Floats:
            return np.exp2(np.clip(age / -half_life, -100, 0))

        carry = np.where(self._first, 0, fade(np.diff(self._clock, prepend=0)))
        late = fade(self._overdue)
        taps = [weight * fade(self._now - self._clock[last]) for last, weight in self._taps]
        return carry, late, taps, self._sum(np.ones(len(carry)), carry, late, taps)

    def _sum(self, values: Floats, carry: Floats, late: Floats, taps: list[Floats]) -> Floats:
        sums = fading_sums(carry, self._timeline.net(values)[self._order] * late)
        total = np.zeros(len(self._now))
        for (last, _), weight in zip(self._taps, taps, strict=True):
            total += sums[last] * weight
        return total


@dataclass(frozen=True)
class Ridge:
    """A ridge regression that is refitted after every `block` versions and slowly forgets."""

    block: int
    half_life: float  # in blocks
    penalty: float

    def fit(
        self,
        timeline: Timeline,
        known: Ints,
        features: Floats,
        target: Floats,
        weight: Array,
        prior: Floats | None = None,
    ) -> Floats:
        """Per feature and question, the slope on the versions known, shrunk towards `prior`."""
        count, blocks = len(features), len(target) // self.block
        columns = np.vstack([features[:, timeline.row], target])
        # A row far from all others must not decide the fit.
        columns *= np.sqrt(weight / np.maximum(1, (columns[:-1] ** 2).sum(axis=0) / 16))

        def products(values: Floats) -> Floats:
            parts = values[:, : blocks * self.block].reshape(count + 1, blocks, self.block)
            parts = np.ascontiguousarray(parts.transpose(1, 0, 2))
            return np.asarray(parts @ parts.transpose(0, 2, 1))

        added = products(columns)
        if (revises := timeline.previous >= 0).any():
            # The old version has faded since it came in; only what is left of it is taken out.
            age = np.arange(len(target)) // self.block - timeline.previous // self.block
            left = revises * np.exp2(-age / self.half_life / 2)
            added -= products(columns[:, timeline.previous] * left)
        sums = np.zeros((blocks + 1, count + 1, count + 1))
        for done in range(blocks):
            sums[done + 1] = sums[done] * 2 ** (-1 / self.half_life) + added[done]
        pull = 0 if prior is None else self.penalty * prior[:, None]
        slopes = np.linalg.solve(
            sums[:, :count, :count] + self.penalty * np.eye(count), sums[:, :count, count:] + pull
        )
        return np.asarray(slopes[:, :, 0].T[:, known // self.block])
