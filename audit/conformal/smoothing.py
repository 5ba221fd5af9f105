"""Fading means and regressions over the actuals known at each issue, for all issues at once.

Each result is built from a prefix of the versions alone, so a later actual cannot change an
earlier answer, not even in the last bit.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..array_types import Array, Floats, Ints
from .feedback import Timeline

ABSURD = 100  # times the usual size of a width or an error
# The decay between versions, that of late versions, and each neighbour's up to each query.
_Fades = tuple[Floats, Floats, list[Floats]]


def ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where the bottom is not positive."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def fading_sums(carry: Floats, values: Floats) -> Floats:
    """s_k = carry_k·s_(k−1) + value_k along the last axis, by solving for every second k first."""
    sums = values.copy()
    if (size := carry.shape[-1]) > 1:
        odd = carry[..., 1::2]
        pairs = fading_sums(odd * carry[..., :-1:2], odd * values[..., :-1:2] + values[..., 1::2])
        sums[..., 1::2] = pairs
        sums[..., 2::2] += carry[..., 2::2] * pairs[..., : (size - 1) // 2]
    return sums


def usual_size(sizes: Floats) -> Floats:
    """Per version, the geometric mean of the last hundred or so that are not zero."""
    logs = np.log(sizes, out=np.zeros(sizes.shape), where=sizes > 0)
    total, count = fading_sums(np.full(sizes.shape[-1], 0.99), np.array([logs, sizes > 0]))
    return np.asarray(np.exp(ratio(total, count)))


class FadingMeans:
    """Means that fade with the age of the target, within a slot of the day or week.

    A mean is wanted for each query: a number of `known` versions, and a `slot`. The first queries
    are the rows'. `neighbours` gives the weight of each slot by its offset from the query's.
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
        # The rows of one issue and slot make the same query, which is computed once.
        distinct = np.flatnonzero(np.diff(known * slots + slot, prepend=-1))
        self._repeats = np.diff(distinct, append=len(known))
        version_slot = slot[timeline.row]
        known, slot = known[distinct], slot[distinct]
        order = np.argsort(version_slot.astype(np.int8), kind="stable")
        counts = np.bincount(version_slot, minlength=slots)
        starts, width = np.cumsum(counts) - counts, counts.max()
        # A line of versions per slot, so that the order of its additions owes nothing to the
        # other slots. What pads a short line is never read.
        self._lines = order.take(starts[counts > 0, None] + np.arange(width), mode="clip")
        line_starts = (np.cumsum(counts > 0) - 1) * width
        times = timeline.target_time[timeline.row]
        # One clock for all slots: the newest target that has an actual.
        clock = np.maximum.accumulate(times)
        self._overdue = (clock - times)[self._lines]
        self._clock = clock[self._lines]
        self._now = clock[np.maximum(known - 1, 0)]
        keys = version_slot[order] * (len(times) + 1) + order
        # For each neighbour, per query: its newest known version's place in the lines, and weight.
        self._neighbours = []
        for offset, weight in neighbours.items():
            wanted = (slot + offset) % slots
            seen = np.searchsorted(keys, wanted * (len(times) + 1) + known) - starts[wanted]
            self._neighbours.append(
                ((line_starts[wanted] + seen - 1) * (seen > 0), weight * (seen > 0))
            )
        self._fades: dict[float, tuple[_Fades, Floats]] = {}

    def mean(
        self,
        values: Floats,
        half_life: float,
        *,
        prior: Array | float = 0,
        prior_weight: float = 1e-6,
    ) -> Floats:
        """The mean of a value per version, shrunk towards `prior` by `prior_weight` versions."""
        if half_life not in self._fades:
            self._fades[half_life] = self._fade(half_life)
        fades, count = self._fades[half_life]
        total = self._sum(values, *fades)
        return np.asarray((total + prior_weight * prior) / (count + prior_weight))

    def _fade(self, half_life: float) -> tuple[_Fades, Floats]:
        """The decays, and the total weight for each query."""

        def fade(age: Ints) -> Floats:
            return np.exp2(np.clip(age / -half_life, -100, 0))

        weights = [
            weight * fade(self._now - self._clock.take(last)) for last, weight in self._neighbours
        ]
        fades = fade(np.diff(self._clock, prepend=0)), fade(self._overdue), weights
        return fades, self._sum(np.ones(len(self._timeline.row)), *fades)

    def _sum(self, values: Floats, carry: Floats, late: Floats, weights: list[Floats]) -> Floats:
        sums = fading_sums(carry, self._timeline.net(values)[self._lines] * late).ravel()
        total = np.zeros(len(self._now))
        for (last, _), weight in zip(self._neighbours, weights, strict=True):
            total += sums[last] * weight
        return total.repeat(self._repeats)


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
        """Per feature and query, the slope on the versions known, shrunk towards `prior`."""
        count, blocks = len(features), len(target) // self.block
        columns = np.empty((len(target), count + 1))
        columns[:, :-1], columns[:, -1] = features.T[timeline.row], target
        # A row far from all others must not decide the fit.
        distance = np.einsum("ij,ij->i", columns[:, :-1], columns[:, :-1])
        columns *= np.sqrt(weight / np.maximum(1, distance / 16))[:, None]

        def products(values: Floats) -> Floats:
            blocked = values[: blocks * self.block].reshape(blocks, self.block, count + 1)
            return np.asarray(blocked.transpose(0, 2, 1) @ blocked)

        added = products(columns)
        if (revises := timeline.previous >= 0).any():
            # The old version has faded since it came in; only what is left of it is taken out.
            age = np.arange(len(target)) // self.block - timeline.previous // self.block
            left = revises * np.exp2(-age / self.half_life / 2)
            added -= products(columns[timeline.previous] * left[:, None])
        sums = np.zeros((blocks + 1, count + 1, count + 1))
        for done in range(blocks):
            sums[done + 1] = sums[done] * 2 ** (-1 / self.half_life) + added[done]
        pull = 0 if prior is None else self.penalty * prior[:, None]
        slopes = np.linalg.solve(
            sums[:, :count, :count] + self.penalty * np.eye(count), sums[:, :count, count:] + pull
        )
        return np.asarray(slopes[:, :, 0].T.take(known // self.block, axis=1))
