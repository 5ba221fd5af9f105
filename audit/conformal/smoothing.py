"""Fading means and regressions over the actuals known at each issue, for all issues at once.

Each result is built from a prefix of the versions alone, so a later actual cannot change an
earlier answer, not even in the last bit.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..array_types import Array, Floats, Ints
from .feedback import Timeline

ABSURD = 100  # times the usual size of a width or an error
NO_PRIOR = 1e-6  # the weight of a prior that only stands in where nothing is known
_Fades = tuple[Floats, Floats, Floats]


def ratio(top: Array, bottom: Array) -> Floats:
    """0 where the bottom is not positive."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def fading_sums(carry: Floats, values: Floats) -> Floats:
    """s_k = carry_k·s_(k−1) + value_k along the last axis. `values` may have more axes in front.

    The recurrence is a bidiagonal system of equations, which LAPACK solves in one pass.
    """
    from scipy.linalg.lapack import dtbtrs

    if not values.size:
        return values
    diagonals = np.empty((*carry.shape, 2))  # the main one is all ones, and is not read
    np.negative(carry, out=diagonals[..., 0])
    diagonals[..., 0, 0] = 0  # so that the lines can be solved end to end
    system, sides = diagonals.reshape(-1, 2).T, values.reshape(-1, carry.size).T
    sums: Floats = dtbtrs(system, sides, trans="T", diag="U")[0].T.reshape(values.shape)
    if carry.ndim > 1 and not np.isfinite(sums[..., -1]).all():  # an overflow reached later lines
        lines = zip(carry, np.moveaxis(values, -carry.ndim, 0), strict=True)
        return np.stack([fading_sums(*line) for line in lines], axis=-carry.ndim)
    return sums


def usual_size(sizes: Floats, fading: Callable[[Floats, Floats], Floats] = fading_sums) -> Floats:
    """Per version, the geometric mean of the last hundred or so that are not zero."""
    logs = np.log(sizes, out=np.zeros(sizes.shape), where=sizes > 0)
    total, count = fading(np.full(sizes.shape, 0.99), np.array([logs, sizes > 0]))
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
        # Per neighbour and query: its weight, and its newest known version's place in the lines.
        wanted = ((np.arange(slots) + np.array([*neighbours])[:, None]) % slots).take(slot, axis=1)
        seen = _seen_in_slot(version_slot, slots, known, wanted)
        self._weights = np.array([*neighbours.values()], float)[:, None] * (seen > 0)
        self._newest = (line_starts[wanted] + seen - 1) * (seen > 0)
        # One clock for all slots: the newest target that has an actual.
        times = timeline.target_time[timeline.row].astype(float)
        clock = np.maximum.accumulate(times)
        in_lines = clock[self._lines]
        self._ages = (
            np.diff(in_lines, prepend=0),  # from one version to the next
            in_lines - times[self._lines],  # of a version that came late
            clock[np.maximum(known - 1, 0)] - in_lines.take(self._newest),  # at each query
        )
        self._fades: dict[float, tuple[_Fades, Floats]] = {}

    def mean(
        self,
        values: Floats,
        half_life: float,
        *,
        prior: Array | float = 0,
        prior_weight: float = NO_PRIOR,
    ) -> Floats:
        """The mean of a value per version, shrunk towards `prior` by `prior_weight` versions."""
        fades, count = self._fade(half_life)
        total = self._sum(values, *fades).repeat(self._repeats)
        return np.asarray((total + prior_weight * prior) / (count + prior_weight))

    def count(self, half_life: float) -> Floats:
        """The total weight of the versions in each mean."""
        return self._fade(half_life)[1]

    def _fade(self, half_life: float) -> tuple[_Fades, Floats]:
        if half_life not in self._fades:
            carry, late, since = (np.exp2((age / -half_life).clip(-100, 0)) for age in self._ages)
            fades = carry, late, since * self._weights
            count = self._sum(np.ones(len(self._timeline.row)), *fades)
            self._fades[half_life] = fades, count.repeat(self._repeats)
        return self._fades[half_life]

    def _sum(self, values: Floats, carry: Floats, late: Floats, weights: Floats) -> Floats:
        sums = fading_sums(carry, self._timeline.net(values).take(self._lines) * late)
        return np.asarray((sums.take(self._newest) * weights).sum(axis=0))


def _seen_in_slot(version_slot: Ints, slots: int, known: Ints, slot: Ints) -> Ints:
    """How many of the first `known` versions are in `slot`."""
    is_asked = np.zeros(len(version_slot) + 1, bool)
    is_asked[known] = True
    line = np.cumsum(is_asked)  # of the table, which has one for each distinct `known`
    added = np.bincount(line[:-1] * slots + version_slot, minlength=(line[-1] + 1) * slots)
    seen: Ints = added.reshape(-1, slots).cumsum(axis=0)
    return np.asarray(seen.take((line[known] - 1) * slots + slot))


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
        columns = np.vstack([features.take(timeline.row, axis=1), target])
        # A row far from all others must not decide the fit.
        distance = np.einsum("ij,ij->j", columns[:-1], columns[:-1])
        columns *= np.sqrt(weight / np.maximum(1, distance / 16))

        def products(values: Floats) -> Floats:
            blocked = values[:, : blocks * self.block].reshape(count + 1, blocks, self.block)
            return np.asarray(blocked[:-1].transpose(1, 0, 2) @ blocked.transpose(1, 2, 0))

        sums = np.zeros((blocks + 1, count, count + 1))
        sums[1:] = products(columns)
        if (revises := timeline.previous >= 0).any():
            # The old version has faded since it came in; only what is left of it is taken out.
            age = np.arange(len(target)) // self.block - timeline.previous // self.block
            left = revises * np.exp2(-age / self.half_life / 2)
            sums[1:] -= products(columns.take(timeline.previous, axis=1) * left)
        sums = fading_sums(np.full(blocks + 1, 2 ** (-1 / self.half_life)), sums.T).T
        pull = 0 if prior is None else self.penalty * prior[:, None]
        slopes = np.linalg.solve(
            sums[..., :count] + self.penalty * np.eye(count), sums[..., count:] + pull
        )
        return np.asarray(slopes[:, :, 0].T.take(known // self.block, axis=1))
