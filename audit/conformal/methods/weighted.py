"""Weighted conformal prediction (Tibshirani et al. 2019; Barber et al. 2023)."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf, nan

import numpy as np

from ...array_types import Floats, Ints
from ...errors import Option, OptionError
from ..aci import Margins, steer
from ..calibration_window import NewWindow, RefittedWindow
from ..feature_terms import amount
from ..feedback import Feedback
from ..likelihood_ratios import LikelihoodRatios, refits
from ..rank import FLOAT_SLACK, fewest_scores
from ..replay import Replay, ReplayInput
from ..rule import weight_classes, weights_of
from .base import BandMethod

HALF_LIFE_PERIODS = 28


class Weighted(BandMethod):
    name = "weighted"
    does = "Like cqr, with recent errors, or those with a large weight, counting for more."
    guarantees = "Coverage of at least the level, less a term that grows with the weighted drift."
    assumes = "Errors drift slowly, or the weights are the true likelihood ratios."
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
        if log.recipe.estimate_weights:
            return _margins_by_ratios(log, feedback, alpha)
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

    def replay(self, log: ReplayInput) -> Replay:
        if log.recipe.estimate_weights and not log.bands.features:
            raise OptionError(
                "Weights are estimated from the forecasts' features, and a track has none.",
                "Load its forecasts with {}.",
                Option("feature", value="COLUMN"),
            )
        result = super().replay(log)
        if not (log.recipe.estimate_weights and result.rule):
            return result
        *_, (known, _) = refits(log)
        log_weight = LikelihoodRatios.estimate(log, known).log_weight
        return replace(result, rule=replace(result.rule, log_weight=log_weight))


def _margins_by_ratios(log: ReplayInput, feedback: Feedback, alpha: float) -> Margins:
    """Each row's margin under the likelihood ratios that had been estimated by its issue."""
    timeline, half_life = log.timeline, (log.recipe.half_life or inf) * log.period
    known_then = timeline.known[timeline.issue]
    margin, capped = np.full(len(known_then) + 1, nan), np.zeros(len(known_then) + 1, bool)
    by_class: dict[str, float] = {}
    log.window_size(alpha)  # refuses a window that is too small
    for known, until in refits(log):
        ratios = LikelihoodRatios.estimate(log, known)
        scores = feedback.score[ratios.versions]
        if len(usable := np.flatnonzero(~np.isnan(scores))) < fewest_scores(alpha):
            continue
        times = timeline.target_time[timeline.row[ratios.versions]]
        weights = ratios.weights * _age_weights(times, half_life)
        quantiles = weighted_quantile(
            scores[usable], weights[usable], alpha, np.exp2(ratios.classes)
        )
        largest = inf if log.recipe.uncapped else scores[usable].max()
        by_class = dict(
            zip(map(str, ratios.classes), quantiles.clip(max=largest).tolist(), strict=True)
        )
        rows = np.flatnonzero((known_then >= known) & (known_then < until))
        new_weights = np.exp2(amount(ratios.log_weight, log.bands.take(rows)))
        for power, members in weight_classes(new_weights).members():
            margin[rows[members]] = by_class[power]
            capped[rows[members]] = quantiles[ratios.classes.index(int(power))] > largest
        margin[-1] = largest
    unpooled = np.zeros(len(margin), bool)
    return Margins(margin, np.full(len(margin), alpha), capped, unpooled, nan, by_class)


@dataclass
class WeightedWindow(RefittedWindow):
    """Scores weighted by their row, and by an age whose weight halves every `half_life` seconds."""

    half_life: float
    row_weights: Floats | None = None
    new_weight: float = 1

    def fit(self, scores: Floats, rows: Ints, alpha: float) -> float:
        weights = _age_weights(self.timeline.target_time[rows], self.half_life)
        if self.row_weights is not None:
            weights *= self.row_weights[rows]
        return float(weighted_quantile(scores, weights, alpha, self.new_weight))


def _age_weights(target_time: Ints, half_life: float) -> Floats:
    return np.asarray(np.exp2((target_time - target_time.max()) / half_life))


def weighted_quantile(
    scores: Floats, weights: Floats, alpha: float, new_weight: Floats | float
) -> Floats:
    """The smallest score with a share 1 − α of the weight at or under it, where the new row's
    weight sits at infinity."""
    wanted = (weights.sum() + new_weight) * (1 - alpha - 1e3 * FLOAT_SLACK)
    # The answer is nearly always among the top scores, so the others need only be weighed.
    place = int(len(scores) * np.clip(1 - 2 * alpha, 0, 0.99))
    is_low = scores < np.partition(scores, place)[place]
    if (low_weight := (weights * is_low).sum()) >= np.min(wanted):
        is_low[:], low_weight = False, 0
    top = np.flatnonzero(~is_low)
    order = top[np.argsort(scores[top])]
    at = np.searchsorted(low_weight + np.cumsum(weights[order]), wanted)
    return np.where(at == len(order), inf, scores[order.take(at, mode="clip")])


METHOD = Weighted()
