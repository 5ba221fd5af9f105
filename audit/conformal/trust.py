"""Trust: the share of a correction to serve, from its past pinball loss against the raw band's.

Estimation error can make a correction worse than none, most where actuals are few or late. So a
guarded method's bounds are shrunk towards the raw ones until its gain is beyond noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..array_types import Floats, Ints
from ..stats.scores import pinball
from .bands import Bands
from .feedback import Timeline
from .smoothing import ABSURD, ratio, usual_size
from .version_blocks import VersionBlock

# Half-lives in periods, each with the gain, in standard errors, at which trust begins and at which
# it is full. The short one is for a sudden break, and asks for more since it looks more often.
LASTING = 180
MEMORIES = ((7, 1.5, 3.0), (LASTING, 0.0, 2.0))
MISS_MEMORIES = ((14, 1.0, 2.0), (LASTING, 1.5, 2.5))  # the same for the raw misses
# A variance estimated from n leads' worth of time is taken as 1 + (this / n)² times as large.
FEW_LEADS = 12
# The score is flat around the best share, so this much more costs little and restores coverage.
SHARE_INFLATION = 1.5


class _Memory(NamedTuple):
    carry: Floats  # per version, the share of a fading sum that is left from the one before
    weight: Floats  # the fading sum of ones


@dataclass(frozen=True)
class TrackRecord:
    """Bounds set against the actuals as they arrived. What it gives is per row, as known at that
    row's issue, and last for the next issue."""

    timeline: Timeline
    raw: Bands
    step: int
    period: int
    size: Floats | None = None  # per row, what its losses are divided by in a pool

    def trust(self, lower: Floats, upper: Floats) -> Floats:
        """The share of the way from the raw bounds to these that has been earned."""
        shares = np.concatenate([block.trust(lower, upper) for block in self._blocks()])
        return self.timeline.at_issues(shares, 0.0 if self.size is None else 1.0)

    def advantage(self, bounds: tuple[Floats, Floats], rival: tuple[Floats, Floats]) -> Floats:
        """By how much the bounds have scored lower than their rival's, in the long memory."""
        gains = np.concatenate([block.advantage(bounds, rival) for block in self._blocks()])
        return self.timeline.at_issues(gains, 0.0)

    def _blocks(self) -> Iterator["_RecordBlock"]:
        """The first keeps what it has worked out for the next bounds. Later ones are let go."""
        block = self._first
        yield block
        for versions in block.versions.later():
            yield replace(block, versions=versions, memories={})

    @cached_property
    def _first(self) -> "_RecordBlock":
        return _RecordBlock(
            VersionBlock(self.timeline), self.raw, self.step, self.period, self.size
        )


@dataclass(frozen=True)
class _RecordBlock:
    """The same for a block of versions. What it gives is per reading."""

    versions: VersionBlock
    raw: Bands
    step: int
    period: int
    size: Floats | None
    memories: dict[int, _Memory] = field(default_factory=dict)  # by half-life

    def trust(self, lower: Floats, upper: Floats) -> Floats:
        moves = self._moves(lower, upper)
        half, whole = (
            self.versions.net(name, self._raw_loss - self._loss(share * moves))
            for name, share in (("half", 0.5), ("whole", 1))
        )
        # A narrower band gains on every row until its first miss, so the variance is at least
        # what it would be if the raw band were right.
        least = (self._quantiles * (1 - self._quantiles) / 4 * moves**2).sum(axis=0)
        trust = self._trust_from_misses
        for half_life, begins, full in MEMORIES:
            gain, z = self._evidence("half", half, least, half_life)
            whole_gain = self._total("whole", whole, half_life)
            # The top of the parabola through the gains at no share, at half and at the whole.
            slope, curvature = 4 * gain - whole_gain, 8 * gain - 4 * whole_gain
            best = np.where(curvature > 0, SHARE_INFLATION * ratio(slope, curvature), 1.0).clip(
                0, 1
            )
            trust = np.maximum(trust, best * _ramp(z, begins, full))
        # A pool learns from many rows at once, so it is trusted until the last and longest memory
        # shows that it loses.
        return trust if self.size is None else np.maximum(trust, _ramp(z, -1, 0))

    def advantage(self, bounds: tuple[Floats, Floats], rival: tuple[Floats, Floats]) -> Floats:
        loss, rivals_loss = (self._loss(self._moves(*pair)) for pair in (bounds, rival))
        return self._total("advantage", self.versions.net("advantage", rivals_loss - loss), LASTING)

    @cached_property
    def _trust_from_misses(self) -> Floats:
        """The trust that the raw band's own misses warrant. They show sooner than a gain does."""
        alpha = self.raw.lower_quantile + 1 - self.raw.upper_quantile
        beyond = self._errors * np.array([[-1], [1]])[self._sides]
        excess = self.versions.net("misses", (beyond > 0).any(axis=0) - alpha)
        ramps = (
            _ramp(self._evidence("misses", excess, alpha * (1 - alpha), half_life)[1], begins, full)
            for half_life, begins, full in MISS_MEMORIES
        )
        return np.asarray(np.maximum(*ramps))

    def _total(self, name: str, values: Floats, half_life: int) -> Floats:
        """The fading sum of `values`, as the issues read it."""
        carry = self._memory(half_life).carry
        return self.versions.read(self.versions.fading((name, half_life), carry, values))

    def _evidence(
        self, name: str, values: Floats, least: Floats | float, half_life: int
    ) -> tuple[Floats, Floats]:
        """The `_total` and its z-score.

        Its variance counts the products of nearby values too, since forecasts within a lead share
        their errors. `least` is each value's variance if the raw band is right.
        """
        fading, read = self.versions.fading, self.versions.read
        carry, weight = self._memory(half_life)
        total = fading((name, half_life), carry, values)
        residual = values - total / weight
        nearby = fading((name, half_life, "nearby"), carry * self._within_lead, residual)
        squares = residual * (2 * nearby - residual), residual**2, least * self._runs
        twice_faded = carry**2
        sums = (fading((name, half_life, n), twice_faded, each) for n, each in enumerate(squares))
        variance = np.max([*map(read, sums)], axis=0)
        seen = np.minimum(self._seen, 3 * half_life * self.period)
        variance *= 1 + (FEW_LEADS * read(self._leads) / seen) ** 2
        total = read(total)
        return total, ratio(total, np.sqrt(variance))

    def _memory(self, half_life: int) -> _Memory:
        if half_life not in self.memories:
            carry = np.exp2(self.versions.advances / (-half_life * self.period))
            weight = self.versions.fading(("ones", half_life), carry, np.ones(len(carry)))
            self.memories[half_life] = _Memory(carry, weight)
        return self.memories[half_life]

    def _moves(self, lower: Floats, upper: Floats) -> Floats:
        """Per side that the band has and version, how far the bound lies from the raw one."""
        return self._limited((self._per_version(lower, upper) - self._raw_bounds) * self._per_size)

    def _limited(self, moves: Floats) -> Floats:
        """So that one absurd bound or an infinite one does not count for ever."""
        return np.asarray(np.minimum(np.maximum(moves, -self._largest_move), self._largest_move))

    def _loss(self, moves: Floats | float) -> Floats:
        """The pinball loss, less what no move within the limit could change."""
        return np.asarray(pinball(moves, self._limited_errors, self._quantiles).sum(axis=0))

    def _per_version(self, *bounds: Floats) -> Floats:
        return np.array([bounds[side][self.versions.row] for side in self._sides])

    @cached_property
    def _raw_loss(self) -> Floats:
        return self._loss(0)

    @cached_property
    def _limited_errors(self) -> Floats:
        return self._limited(self._errors)

    @cached_property
    def _within_lead(self) -> Floats:
        """The carry of a sum over the versions that share their errors."""
        return np.asarray(np.exp(-2 * self.versions.advances / self._leads))

    @cached_property
    def _runs(self) -> Floats:
        """At long leads the log will have shown too few runs of misses to estimate their effect."""
        runs = (self._leads - 2 * self.period) / (4 * self.step), self._leads / (2 * self.period)
        return np.asarray(np.maximum(*runs).clip(min=1))

    @cached_property
    def _sides(self) -> list[int]:
        return [side for side, has in enumerate(self.raw.sides) if has]

    @cached_property
    def _quantiles(self) -> Floats:
        return np.array([[self.raw.lower_quantile], [self.raw.upper_quantile]])[self._sides]

    @cached_property
    def _raw_bounds(self) -> Floats:
        return self._per_version(self.raw.lower, self.raw.upper)

    @cached_property
    def _per_size(self) -> Floats | float:
        row = self.versions.row
        return 1.0 if self.size is None else ratio(np.ones(len(row)), self.size[row])

    @cached_property
    def _errors(self) -> Floats:
        return (self.versions.actual - self._raw_bounds) * self._per_size

    @cached_property
    def _largest_move(self) -> Floats:
        sizes = np.abs(self._errors).max(axis=0)
        return ABSURD * usual_size(sizes, partial(self.versions.fading, "sizes"))

    @cached_property
    def _leads(self) -> Ints:
        return self.versions.timeline.leads(self.step, self.versions.part)

    @cached_property
    def _seen(self) -> Floats:
        """Per reading, for how long actuals have been coming."""
        unfaded = np.ones(len(self.versions.advances))
        seconds = self.versions.fading("seconds", unfaded, self.versions.advances.astype(float))
        return self.versions.read(seconds) + self.step


def _ramp(z: Floats, begins: float, full: float) -> Floats:
    return np.asarray(((z - begins) / (full - begins)).clip(0, 1))
