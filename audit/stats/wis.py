"""The parts of the weighted interval score."""

import numpy as np

from ..arrays import Array, Floats
from .outcomes import pinball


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
