"""A row's chance of a miss: a ridge logistic regression on weak spots and bends in features."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..array_types import Bools, Floats
from .weak_spots import Features, Term, meets

_SPOT_PENALTY, _HINGE_PENALTY = 2, 10
_TAIL = 0.001  # beyond this quantile a feature's effect grows no more, so an outlier moves one row
_LONGEST_STEP, _MOST_STEPS = 2, 30


class PastKnot(NamedTuple):
    """How far a feature lies past a knot, up to a limit on the same side."""

    feature: str
    knot: float
    limit: float
    scale: float

    def of(self, features: Features) -> Floats | float:
        if self.feature not in features:
            return 0
        low, high = sorted((self.knot, self.limit))
        past = np.abs(features[self.feature].clip(low, high) - self.knot)
        return np.where(np.isnan(past), 0, past / self.scale)


class MissModel(NamedTuple):
    hinges: Sequence[PastKnot]
    weights: Sequence[float]  # the intercept, then each spot's, then each hinge's

    def rates(self, spots: Sequence[Sequence[Term]], features: Features, rows: int) -> Floats:
        return _logistic(_design(spots, self.hinges, features, rows) @ self.weights)


def inside(terms: Sequence[Term], features: Features, rows: int) -> Bools:
    """As `meets`, for rows that may lack a feature."""
    is_known = all(term.feature in features for term in terms)
    return meets(terms, features) if is_known else np.zeros(rows, bool)


def fit_misses(
    spots: Sequence[Sequence[Term]], features: Features, cycles: Collection[str], missed: Bools
) -> MissModel:
    """Each numeric feature may bend at its median, and at each spot's threshold."""
    hinges = []
    for name in (name for name in features if name not in cycles):
        low, median, high = np.nanquantile(features[name], [_TAIL, 0.5, 1 - _TAIL]).tolist()
        scale = float(np.nanstd(features[name].clip(low, high)))
        ends = [(median, low), (median, high)] + [
            (term.values[0], high if term.relation == ">" else low)
            for terms in spots
            for term in terms
            if term.feature == name
        ]
        hinges += [PastKnot(name, knot, limit, scale) for knot, limit in ends if scale > 0]
    penalties = np.repeat([0, _SPOT_PENALTY, _HINGE_PENALTY], [1, len(spots), len(hinges)])
    design, weights = _design(spots, hinges, features, len(missed)), np.zeros(len(penalties))
    weights[0] = np.log(missed.sum() / (~missed).sum())
    for _ in range(_MOST_STEPS):  # Newton's; importing scikit-learn would outlast a daily check
        rates = _logistic(design @ weights)
        curvature = (design.T * (rates * (1 - rates))) @ design + np.diag(penalties)
        step = np.linalg.solve(curvature, design.T @ (missed - rates) - penalties * weights)
        weights += step / max(1, (size := np.abs(step).max()) / _LONGEST_STEP)
        if size < 1e-3:
            break
    return MissModel(hinges, weights.tolist())


def _design(
    spots: Sequence[Sequence[Term]], hinges: Sequence[PastKnot], features: Features, rows: int
) -> Floats:
    columns = [inside(terms, features, rows) for terms in spots], [h.of(features) for h in hinges]
    return np.column_stack(np.broadcast_arrays(np.ones(rows), *columns[0], *columns[1]))


def _logistic(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
