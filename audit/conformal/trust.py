"""How much of a correction to serve: as much as its own record against the raw band has earned.

Learning costs something, and most where actuals are few or late. So a guarded method runs in the
shadow of the raw band, and the bounds go only part of the way from the one to the other.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..array_types import Floats, Ints
from ..stats.scores import pinball
from .bands import Bands
from .feedback import Timeline
from .smoothing import ABSURD, fading_sums, ratio, usual_size

# Half-lives in periods, each with the gain, in standard errors, at which trust begins and at which
# it is full. The short one is for a sudden break, and asks for more since it looks more often.
LASTING = 180
MEMORIES = np.array([(7, 1.5, 3.0), (LASTING, 0.0, 2.0)])
MISS_MEMORIES = np.array([(14, 1.0, 2.0), (LASTING, 1.5, 2.5)])  # the same for the raw misses
# A variance estimated from n leads' worth of time is taken as 1 + (this / n)² times as large.
FEW_LEADS = 12
# The score is flat around the best share, so this much more costs little and restores coverage.
GENEROSITY = 1.5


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
        moves = self._moves(lower, upper)
        raw, half, whole = (self._loss(share * moves) for share in (0, 0.5, 1))
        gains = np.array([self.timeline.net(raw - loss) for loss in (half, whole)])
        # A narrower band gains on every row until its first miss, so the variance is at least
        # what it would be if the raw band were right.
        least = (self._quantiles * (1 - self._quantiles) * (moves / 2) ** 2).sum(axis=0)
        (gain, whole_gain), z = self._evidence(gains, least, MEMORIES)
        # The top of the parabola through the gains at no share, at half and at the whole.
        slope, bend = 4 * gain - whole_gain, 8 * gain - 4 * whole_gain
        best = np.where(bend > 0, GENEROSITY * ratio(slope, bend), 1.0).clip(0, 1)
        trust = np.maximum((best * _ramp(z, MEMORIES)).max(axis=0), self._call_for_change)
        if self.size is None:
            return self.timeline.at_issues(trust, 0.0)
        # A pool learns from many rows at once, so it starts trusted, until it is seen to lose.
        return self.timeline.at_issues(np.maximum(trust, (z[-1] + 1).clip(0, 1)), 1.0)

    def advantage(self, bounds: tuple[Floats, Floats], rival: tuple[Floats, Floats]) -> Floats:
        """By how much the bounds have scored lower than their rival's, in the long memory."""
        own, other = (self._loss(self._moves(*pair)) for pair in (bounds, rival))
        carry = np.exp2(-self._elapsed / (LASTING * self.period))
        return self.timeline.at_issues(self._fading(carry, self.timeline.net(other - own)), 0.0)

    @cached_property
    def _call_for_change(self) -> Floats:
        """The trust that the raw band's own misses warrant. They show sooner than a gain does."""
        alpha = self.raw.lower_quantile + 1 - self.raw.upper_quantile
        beyond = self._errors * np.array([[-1], [1]])[self._sides]
        excess = self.timeline.net((beyond > 0).any(axis=0) - alpha)[None]
        least = np.full(len(self._leads), alpha * (1 - alpha))
        _, z = self._evidence(excess, least, MISS_MEMORIES)
        return np.asarray(_ramp(z, MISS_MEMORIES).max(axis=0))

    def _evidence(self, values: Floats, least: Floats, memories: Floats) -> tuple[Floats, Floats]:
        """Per memory, the fading sum of each line of `values`, and the first one's z-score.

        Its variance counts the products of nearby values too, since forecasts within a lead share
        their errors. `least` is each value's variance if the raw band is right.
        """
        half_life = memories[:, :1] * self.period
        carry = np.exp2(-self._elapsed / half_life)
        lines = np.vstack([values, np.ones(len(least))])[:, None]
        *sums, count = self._fading(carry, lines.repeat(len(memories), axis=1))
        surprise = values[0] - sums[0] / count
        nearby = self._fading(carry * np.exp(-2 * self._elapsed / self._leads), surprise)
        # At long leads the log will have shown too few runs of misses to estimate their effect.
        runs = (self._leads - 2 * self.period) / (4 * self.step), self._leads / (2 * self.period)
        least = least * np.maximum(*runs).clip(min=1)
        squares = np.array(
            np.broadcast_arrays(surprise * (2 * nearby - surprise), surprise**2, least)
        )
        variance = self._fading(carry**2, squares).max(axis=0)
        seen = np.minimum(self._seen, 3 * half_life)
        variance *= 1 + (FEW_LEADS * self._leads / seen) ** 2
        return np.array(sums), ratio(sums[0], np.sqrt(variance))

    def _moves(self, lower: Floats, upper: Floats) -> Floats:
        """Per side that the band has and version, how far the bound lies from the raw one.

        It is limited, so that one absurd bound or an infinite one does not count for ever.
        """
        bounds = np.array([lower, upper])[self._sides][:, self.timeline.row]
        moves = (bounds - self._raw_bounds) * self._per_size
        return np.asarray(moves.clip(-self._largest_move, self._largest_move))

    def _loss(self, moves: Floats) -> Floats:
        """The pinball loss, less what no move within the limit could change."""
        errors = self._errors.clip(-self._largest_move, self._largest_move)
        return np.asarray(pinball(moves, errors, self._quantiles).sum(axis=0))

    def _fading(self, carry: Floats, values: Floats) -> Floats:
        return self.timeline.scan(fading_sums, carry, values)

    @cached_property
    def _sides(self) -> list[int]:
        return [side for side, has in enumerate(self.raw.sides) if has]

    @cached_property
    def _quantiles(self) -> Floats:
        return np.array([[self.raw.lower_quantile], [self.raw.upper_quantile]])[self._sides]

    @cached_property
    def _raw_bounds(self) -> Floats:
        return np.array([self.raw.lower, self.raw.upper])[self._sides][:, self.timeline.row]

    @cached_property
    def _per_size(self) -> Floats | float:
        size = self.size
        return 1.0 if size is None else ratio(np.ones(len(size)), size)[self.timeline.row]

    @cached_property
    def _errors(self) -> Floats:
        return (self.timeline.actual - self._raw_bounds) * self._per_size

    @cached_property
    def _largest_move(self) -> Floats:
        return ABSURD * self.timeline.scan(usual_size, np.abs(self._errors).max(axis=0))

    @cached_property
    def _leads(self) -> Ints:
        return self.timeline.leads(self.step)

    @cached_property
    def _elapsed(self) -> Ints:
        """Per version, how far the newest target with an actual has moved on."""
        return self.timeline.scan(_advances, self.timeline.target_time[self.timeline.row])

    @cached_property
    def _seen(self) -> Ints:
        return self.timeline.scan(partial(np.cumsum, axis=-1), self._elapsed) + self.step


def _advances(times: Ints) -> Ints:
    clock = np.maximum.accumulate(times, axis=-1)
    return np.diff(clock, prepend=clock[..., :1])


def _ramp(z: Floats, memories: Floats) -> Floats:
    """From 0 where each memory's trust begins, to 1 where it is full."""
    begins, full = memories[:, 1:2], memories[:, 2:]
    return np.asarray(((z - begins) / (full - begins)).clip(0, 1))
