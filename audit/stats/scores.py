"""Width, pinball loss, the interval score and the parts of the weighted interval score."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..array_types import Array, Floats
from .outcomes import NUMPY, Operations, Values


def width(lower: Values, upper: Values, ops: Operations = NUMPY) -> Values:
    """Upper minus lower; crossed bounds have width 0."""
    with np.errstate(invalid="ignore"):
        return ops.maximum(upper - lower, 0)


def distance_outside(
    lower: Values, upper: Values, actual: Values, ops: Operations = NUMPY
) -> Values:
    """max(l − y, y − u): how far the actual lies outside its band, negative where it is inside."""
    return ops.maximum(lower - actual, actual - upper)


def pinball(bound: Values, actual: Values, quantile: Values, ops: Operations = NUMPY) -> Values:
    """Quantile loss: τ·(y − q) above the bound, (1 − τ)·(q − y) below it."""
    error = actual - bound
    return ops.maximum(quantile * error, (quantile - 1) * error)


def interval_score(
    lower: Values,
    upper: Values,
    actual: Values,
    lower_quantile: Values,
    upper_quantile: Values,
    ops: Operations = NUMPY,
) -> Values:
    """Winkler's score, (u − l) + (l − y)₊/τ_l + (y − u)₊/(1 − τ_u).

    A one-sided row (τ_l = 0 or τ_u = 1) gets the pinball loss of its one bound instead.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        score = (
            (upper - lower)
            + ops.maximum(lower - actual, 0) / lower_quantile
            + ops.maximum(actual - upper, 0) / (1 - upper_quantile)
        )
        for open_side, bound, quantile in (
            (lower_quantile == 0, upper, upper_quantile),
            (upper_quantile == 1, lower, lower_quantile),
        ):
            if ops.any(open_side):
                score = ops.where(open_side, pinball(bound, actual, quantile, ops), score)
    return score


def quantile_losses(
    lower: Array, upper: Array, actual: Array, lower_quantile: Array, upper_quantile: Array
) -> tuple[Floats, Floats, Floats]:
    """Twice the pinball loss of a band's bounds, split into width, over- and underprediction.

    Width is what the band would cost had the actual been at its nearest point inside, which for a
    central band is 2τ(u − l). The rest is overprediction if the band lay above the actual, else
    underprediction. A side at quantile 0 or 1 is open and costs nothing.
    """
    lower = np.where(lower_quantile > 0, lower, upper)
    upper = np.where(upper_quantile < 1, upper, lower)

    def loss(outcome: Array) -> Floats:
        below = np.where(lower_quantile > 0, pinball(lower, outcome, lower_quantile), 0)
        above = np.where(upper_quantile < 1, pinball(upper, outcome, upper_quantile), 0)
        return np.asarray(2 * (below + above))

    with np.errstate(invalid="ignore"):
        nearest = np.clip(actual, np.minimum(lower, upper), np.maximum(lower, upper))
        width = loss(nearest)
        outside = loss(actual) - width
    return width, np.where(actual < nearest, outside, 0), np.where(actual > nearest, outside, 0)


def finite_values(formula: Callable[[Any, Operations], Values] | None, row: Any) -> Floats:
    """A formula on arrays, with 0 where it is not finite. Without one, a 0 for each `actual`."""
    if formula is None:
        return np.zeros(len(row.actual))
    with np.errstate(invalid="ignore"):
        values = np.asarray(formula(row, NUMPY), float)
    is_finite = np.isfinite(values)
    return values if is_finite.all() else np.where(is_finite, values, 0)
