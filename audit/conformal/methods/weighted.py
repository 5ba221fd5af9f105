"""Weighted conformal prediction (Tibshirani et al. 2019; Barber et al. 2023)."""

from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from ...array_types import Floats, Ints
from ..aci import Margins, steer
from ..calibration_window import NewWindow, RefittedWindow
from ..feedback import Feedback
from ..rank import FLOAT_SLACK, fewest_scores
from ..replay import ReplayInput
from ..rule import weight_classes, weights_of
from .base import BandMethod

HALF_LIFE_PERIODS = 28


class Weighted(BandMethod):
    name = "weighted"
    does = "Like cqr, with recent errors, or those with a large weight, counting for more."
    guarantees = "Coverage of at least the level, less a term that grows with the weighted drift."
    assumes = "Errors drift slowly, or the weight column is the true likelihood ratio."
    takes_weights = True
    steerable = False

    def window(self, log: ReplayInput, alpha: float) -> NewWindow:
        recipe, fewest = log.recipe, fewest_scores(alpha)
        if recipe.window and not recipe.half_life:  # equal weights
            return super().window(log, alpha)
        # With sparse rows, a short half-life would leave too little weight for a margin.
        periods = recipe.half_life or max(HALF_LIFE_PERIODS, 3 * fewest / log.rows_per_period)
        size = log.window_size(alpha) * (1 if recipe.window else 4)
        return partial(WeightedWindow, size=size, fewest=fewest, half_life=periods * log.period)

    def margins(self, log: ReplayInput, feedback: Feedback, alpha: float) -> Margins:
        """With a weight column the margin depends on the new row's weight, so the log is replayed
        once for each class of weights."""
        if log.recipe.weight is None:
            return super().margins(log, feedback, alpha)
        size, fewest = log.window_size(alpha), fewest_scores(alpha)
        column, half_life = log.bands.keys[log.recipe.weight], log.recipe.half_life or inf
        window = partial(WeightedWindow, size=size, fewest=fewest, half_life=half_life * log.period)
        weights, steering = weights_of(column), self.steering(log.recipe, alpha)

        def margins_for(new_weight: float) -> Margins:
            weighted = partial(window, row_weights=weights, new_weight=new_weight)
            return steer(log.timeline, feedback, weighted, steering)

        result = margins_for(inf)
        for power, rows in weight_classes(weights).members():
            of_class = margins_for(2.0 ** int(power))
            result.margin[rows], result.capped[rows] = of_class.margin[rows], of_class.capped[rows]
            result.next_by_group[power] = float(of_class.margin[-1])
        return result


@dataclass
class WeightedWindow(RefittedWindow):
    """Scores weighted by their row, and by an age whose weight halves every `half_life` seconds."""

    half_life: float
    row_weights: Floats | None = None
    new_weight: float = 1

    def fit(self, scores: Floats, rows: Ints, alpha: float) -> float:
        times = self.timeline.target_time[rows]
        weights = np.exp2((times - times.max()) / self.half_life)
        if self.row_weights is not None:
            weights *= self.row_weights[rows]
        return weighted_quantile(scores, weights, alpha, self.new_weight)


def weighted_quantile(scores: Floats, weights: Floats, alpha: float, new_weight: float) -> float:
    """The smallest score with a share 1 − α of the weight at or under it, where the new row's
    weight sits at infinity."""
    order = np.argsort(scores)
    mass = np.cumsum(weights[order])
    at = int(np.searchsorted(mass, (mass[-1] + new_weight) * (1 - alpha - 1e3 * FLOAT_SLACK)))
    return inf if at == len(scores) else float(scores[order[at]])


METHOD = Weighted()
