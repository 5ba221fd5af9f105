"""What a track's features say about its errors, learned from what was known at each issue.

They can give a shift, and an allowance: more room for a bound where a feature is unusually high or
low. Both are refitted on the whole history, since last summer is all that tells of this one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log, sqrt
from typing import NamedTuple

import numpy as np

from ..array_types import Floats, Ints
from ..stats.scores import pinball
from ..times import DAY
from .bands import Bands, Terms
from .feature_terms import FeatureTerms, Hinge, amount, without_extremes
from .feedback import Timeline
from .shape_learner import HALF_WIDTH_IN_ERRORS, OWN_WIDTH
from .smoothing import ratio

FIRST_PERIODS, FIRST_ROWS = 3, 30
GROWTH = 0.08  # of the history, between refits
BLOCK_PERIODS = 3  # errors come in runs, so evidence is counted in blocks of this or the lead
FREE_BLOCKS = 20  # up to this many, the length of the history does not raise the critical z
GONE_PERIODS = 7  # a feature that has been blank for this long is dropped, or no rule could serve
LARGEST_ERROR = 6.0  # once normalized


class HingeShape(NamedTuple):
    """A hinge on each side of a feature's usual value, in its standard deviations."""

    start: float
    length: float
    power: int


SLOPES = [HingeShape(0, 5, 1), HingeShape(1, 4, 1)]
# A step, and a curve that goes on rising past all that the log has seen.
TAILS = [HingeShape(1, 0.5, 2), HingeShape(1, 4, 2)]
# The z-score that a lone feature needs. A wrong shift costs on every row, an allowance on few.
SHIFT_EVIDENCE, ALLOWANCE_EVIDENCE = 3.0, 1.25
BOUND_IN_ERRORS = 2.0  # a bound lies about this many mean absolute errors out
MULTIPLES = np.linspace(0, 4, 17)
# The score rises slowly past its best allowance, and the next extreme is often past the last.
ALLOWANCE_INFLATION = 1.8
LARGEST_ALLOWANCE = 1.5  # times the largest miss on record, however far out a feature is
_OUTWARD = np.array([[-1], [1]])


@dataclass(frozen=True)
class RefitRows:
    """The rows that had an actual at a refit, with the version known then."""

    bands: Bands
    rows: Ints
    actual: Floats
    block: Ints  # where each starts among the rows
    rows_per_period: int

    @cached_property
    def normalizer(self) -> Terms:
        """Mostly the row's own half-width, unless the band has none or is far too narrow."""
        usual_half = np.median(self.bands.terms["half_width"])
        usual_error = np.median(np.abs(self.actual - self.bands.terms["mid"]))
        floor = max(usual_half, HALF_WIDTH_IN_ERRORS * usual_error) - OWN_WIDTH * usual_half
        return {"constant": float(floor), "half_width": OWN_WIDTH}

    def normalized(self, values: Floats) -> Floats:
        return ratio(values, self.bands.total(self.normalizer)).clip(-LARGEST_ERROR, LARGEST_ERROR)

    def hinges(self, feature: str, shapes: Sequence[HingeShape]) -> list[Hinge]:
        return [
            Hinge(feature, (usual + side * start * sd).tolist(), side * length * sd, power)
            for usual, sd in self._moments[feature]
            for start, length, power in shapes
            for side in (1, -1)
        ]

    def significant_hinges(
        self, shapes: Sequence[HingeShape], targets: Floats, evidence: float
    ) -> tuple[list[Hinge], Floats, Floats]:
        """The hinges of the features that correlate with a target beyond noise, their centred
        values, and a confidence from 0 to 1. The critical z-score rises with the number of
        features and of refits, as each is another test."""
        targets = targets - targets.mean(axis=1, keepdims=True)
        looks = max(len(self.block) / FREE_BLOCKS, 1)
        critical_z = sqrt(evidence**2 + 2 * log(max(len(self._moments), 1)) + log(looks))
        hinges, columns, confidence = [], [], []
        for feature in self._moments:
            of_feature = self.hinges(feature, shapes)
            values = np.array([hinge.of(self.bands) for hinge in of_feature])
            values -= values.mean(axis=1, keepdims=True)
            if (z := max(self._z_scores(values, target).max() for target in targets)) > critical_z:
                hinges += of_feature
                columns += [*values]
                confidence += [min(z - critical_z, 1)] * len(of_feature)
        return hinges, np.array(columns), np.array(confidence)

    def _z_scores(self, values: Floats, target: Floats) -> Floats:
        sums = np.add.reduceat(values * target, self.block, axis=1)
        independent = np.einsum("ij,ij->i", values, values) * target.var()
        return ratio(sums.sum(axis=1), np.sqrt(np.maximum((sums**2).sum(axis=1), independent)))

    def gram_matrix(self, hinges: Sequence[Hinge], values: Floats) -> Floats:
        """With a ridge penalty worth a period's rows at one standard deviation past the start."""
        at_one_sd = np.array(
            [min(self._moments[h.feature][0][1] / abs(h.length), 1) ** h.power for h in hinges]
        )
        return np.asarray(values @ values.T + np.diag(max(self.rows_per_period, 4) * at_one_sd**2))

    @cached_property
    def _moments(self) -> dict[str, list[tuple[Floats, float]]]:
        """By feature, its mean and standard deviation: overall, then beside its hour's mean, since
        25 °C is a hot night. One that the newest rows lack is left out."""
        usual = {}
        for name, column in self.bands.features.items():
            given = np.isfinite(column)
            if not given[-GONE_PERIODS * self.rows_per_period :].any():
                continue
            values = without_extremes(column)
            if np.ptp(values) == 0:
                continue
            usual[name] = [(values.mean(keepdims=True), float(values.std()))]
            if self.rows_per_period > 1:
                hour = self.bands.keys["hour"].codes[given]
                # One more value at the overall mean serves an hour that has none.
                means = (np.bincount(hour, values, 24) + values.mean()) / (
                    np.bincount(hour, minlength=24) + 1
                )
                if np.ptp(means) > values.std() / 2:
                    usual[name].append((means, float((values - means[hour]).std())))
        return usual


class Learned(NamedTuple):
    amounts: Floats  # for each of the terms, per row, as they stood at the row's issue
    terms: list[FeatureTerms | None]  # for the next issue


@dataclass(frozen=True)
class FeatureLearner:
    timeline: Timeline
    bands: Bands
    step: int

    def shift(self) -> Learned:
        """The error to expect from the features alone."""
        return self.learn(_shift, 1)

    def allowances(self, lower: Floats, upper: Floats) -> Learned:
        """How much further out each of these corrected bounds must lie."""
        bounds = np.array([lower, upper])
        return self.learn(lambda past: _allowances(past, bounds[:, past.rows]), 2)

    def learn(self, fit: Callable[[RefitRows], list[FeatureTerms | None]], count: int) -> Learned:
        amounts = np.zeros((count, len(self.bands.lower)))
        terms: list[FeatureTerms | None] = [None] * count
        for past, issued in self.refits() if self.bands.features else ():
            terms = fit(past)
            if any(terms):
                bands = self.bands.take(issued)
                amounts[:, issued] = [amount(each, bands) for each in terms]
        return Learned(amounts, terms)

    def refits(self) -> Iterator[tuple[RefitRows, Ints]]:
        """Each history, with the rows that were issued on it. They go by the versions alone."""
        timeline, period = self.timeline, max(self.step, DAY)
        per_period, known = period // self.step, timeline.known[timeline.issue]
        leads, count = timeline.leads(self.step), max(FIRST_PERIODS * per_period, FIRST_ROWS)
        changes = self._feature_changes(GONE_PERIODS * per_period)
        while count <= len(timeline.row):
            versions = timeline.in_force(count)
            times = timeline.target_time[timeline.row[versions]]
            order = np.argsort(times, kind="stable")
            versions, times = versions[order], times[order]
            rows, span = timeline.row[versions], max(BLOCK_PERIODS * period, leads[:count].mean())
            block = np.flatnonzero(np.diff((times - times[0]) // span, prepend=-1))
            past = RefitRows(
                self.bands.take(rows), rows, timeline.actual[versions], block, per_period
            )
            until = count + max(ceil(GROWTH * count), per_period)
            until = int(changes[changes > count].min(initial=until))
            yield past, np.flatnonzero((known >= count) & (known < until))
            count = until

    def _feature_changes(self, blanks: int) -> Ints:
        """The numbers of versions at which a feature is dropped, after `blanks`, or returns."""
        given = np.isfinite([*self.bands.features.values()])[:, self.timeline.row].cumsum(axis=1)
        gone = given[:, blanks:] == given[:, :-blanks]
        return np.flatnonzero(np.diff(gone, axis=1).any(axis=0)) + blanks + 2


def _shift(past: RefitRows) -> list[FeatureTerms | None]:
    error = past.normalized(past.actual - past.bands.terms["mid"])
    hinges, values, confidence = past.significant_hinges(
        SLOPES, np.array([error, -error]), SHIFT_EVIDENCE
    )
    if not hinges:
        return [None]
    weights = np.linalg.solve(past.gram_matrix(hinges, values), values @ error)
    return [FeatureTerms.weighted(past.normalizer, hinges, weights * confidence)]


def _allowances(past: RefitRows, bounds: Floats) -> list[FeatureTerms | None]:
    """Misses are few, so an allowance takes its form from a regression of all errors, and only
    its size from the pinball loss. That makes it nothing where the bounds have been wide enough."""
    from scipy.optimize import nnls

    raw, sides = past.bands, np.array(past.bands.sides)
    middle = bounds.mean(axis=0) if np.isfinite(bounds).all() else raw.terms["mid"]
    error = past.normalized(past.actual - middle)
    error -= error.mean()
    hinges, values, confidence = past.significant_hinges(
        TAILS, np.abs(error)[None], ALLOWANCE_EVIDENCE
    )
    if not hinges:
        return [None, None]
    root = np.linalg.cholesky(past.gram_matrix(hinges, values))
    room = BOUND_IN_ERRORS * np.abs(error) + _OUTWARD * error
    weights = np.array([nnls(root.T, np.linalg.solve(root, values @ side))[0] for side in room])
    weights[~sides] = 0

    moves = weights[sides] @ (values - values.min(axis=1, keepdims=True))
    moved = moves.any(axis=0)
    beyond = past.normalized(_OUTWARD * (past.actual - bounds))[sides]
    most = LARGEST_ALLOWANCE * max(float(beyond.max()), 0)
    quantiles = np.array([[1 - raw.lower_quantile], [raw.upper_quantile]])[sides]
    moves, beyond, normalizer = moves[:, moved], beyond[:, moved], raw.total(past.normalizer)[moved]
    best = min(
        MULTIPLES, key=lambda by: (pinball(by * moves, beyond, quantiles) * normalizer).sum()
    )
    weights *= ALLOWANCE_INFLATION * best * confidence
    return [FeatureTerms.weighted(past.normalizer, hinges, side, most) for side in weights]
