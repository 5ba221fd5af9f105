"""Weights for weighted conformal prediction, estimated from the features.

A row's weight is how much likelier its features are among the newest rows than in the whole
calibration window. Its logarithm is linear in them, as it is exactly when a normal mean shifts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor, log

import numpy as np

from ..array_types import Floats, Ints
from .feature_terms import FeatureTerms, Hinge, amount, without_extremes
from .recipe import WINDOW_SCORES
from .replay import ReplayInput

WINDOW_PERIODS, LARGEST_WINDOW = 365, 20_000  # long, to hold conditions like any week's
NEWEST_PERIODS, FEWEST_NEWEST = 7, 20
REACH = 3.0  # standard deviations from the mean, past which a weight changes no more
RIDGE = 0.1  # for features that nearly repeat each other
# A shift of more standard deviations would leave under a third of the window's worth of scores.
LARGEST_SHIFT = 1.0
REFIT_ROWS = 24


@dataclass(frozen=True)
class LikelihoodRatios:
    """As estimated from a window of actuals among the first `known` versions."""

    versions: Ints
    weights: Floats  # of those versions
    log_weight: FeatureTerms | None  # log₂ of any row's

    @staticmethod
    def estimate(track: ReplayInput, known: int) -> "LikelihoodRatios":
        year = min(WINDOW_PERIODS * track.rows_per_period, LARGEST_WINDOW)
        size = track.recipe.window or max(year, WINDOW_SCORES)
        versions = track.timeline.in_force(known)[-size:]
        bands = track.bands.take(track.timeline.row[versions])
        newest = max(NEWEST_PERIODS * track.rows_per_period, FEWEST_NEWEST)
        hinges = []
        for name, column in bands.features.items():
            if np.isfinite(column[-newest:]).any() and np.ptp(values := without_extremes(column)):
                mean, reach = float(values.mean()), REACH * float(values.std())
                hinges += [Hinge(name, [mean], side * reach, 1) for side in (1, -1)]
        if not hinges:
            return LikelihoodRatios(versions, np.ones(len(versions)), None)
        sides = np.array([hinge.of(bands) for hinge in hinges])
        standard = REACH * (sides[::2] - sides[1::2])
        shift = standard[:, -newest:].mean(axis=1) - standard.mean(axis=1)
        slopes = np.linalg.solve(np.cov(standard) + RIDGE * np.eye(len(shift)), shift)
        slopes /= max(np.sqrt(slopes @ shift) / LARGEST_SHIFT, 1)
        weights = np.outer(slopes, [1, -1]).ravel() * REACH / log(2)
        terms = FeatureTerms.weighted({"constant": 1.0}, hinges, weights)
        return LikelihoodRatios(versions, np.exp2(amount(terms, bands)), terms)

    @property
    def classes(self) -> range:
        """Every ⌈log₂ weight⌉ that a row can have."""
        weights = np.array(self.log_weight.weights if self.log_weight else [0.0])
        return range(floor(weights.clip(max=0).sum()), ceil(weights.clip(min=0).sum()) + 1)


def refits(track: ReplayInput) -> Iterator[tuple[int, int]]:
    """How many versions each estimate knows, and how many the next one does."""
    known = 2
    while known <= len(track.timeline.row):
        until = known + min(known // 20 + 1, max(track.rows_per_period, REFIT_ROWS))
        yield known, until
        known = until
