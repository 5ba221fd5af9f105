"""The default method: learn where the errors sit and how far they spread, then steer each tail.

A steady margin stands in wherever that has done better, and of either only as much is served as
its record against the raw band has earned. So nothing has to be set for the lead or the length.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...array_types import Bools, Ints
from ...times import DAY
from ..aci import DEFAULT_STEP
from ..bands import Bands, Shape, widen
from ..calibration_window import NewWindow, SlidingWindow
from ..feature_learner import FeatureLearner, Learned
from ..feedback import Timeline
from ..rank import fewest_scores
from ..replay import PER_ROW, Replay, ReplayInput
from ..shape_learner import learn_shape
from ..side_by_side import SideBySide
from ..smoothing import ABSURD, FadingMeans, usual_size
from .base import BandMethod

WARM_UP_PERIODS, WINDOW_PERIODS, LARGEST_WINDOW = 7, 730, 20_000
YOUNG_PERIODS, YOUNG_ROWS = 21, 100
NEVER = np.iinfo(np.int64).min


class _Guarded(BandMethod):
    guarded = True
    steers_in_warm_up = False

    def window_size(self, log: ReplayInput, alpha: float) -> int:
        """A long one, since ACI and the learned shape follow the drift."""
        long = 0 if log.recipe.window else min(WINDOW_PERIODS * log.rows_per_period, LARGEST_WINDOW)
        return max(log.window_size(alpha), long)


class _Steady(_Guarded):
    """One margin on the raw band, whose level follows the misses as in plain ACI."""

    step = DEFAULT_STEP


class _Pooled(_Guarded):
    """For many short series: each bound moves by a share of its own band's size."""

    score_title = "Distance outside the raw band, in half-widths"
    separate_tails = True
    step = 0.005
    full_step_from = 0.05


class Adaptive(_Guarded):
    name = "adaptive"
    does = (
        "Learns the band's bias and spread by hour and from the newest errors, steers each tail "
        "with ACI, and serves only as much of that as has scored better than the raw band. "
        "Features that have foretold its errors move it in advance."
    )
    guarantees = (
        "Once fully trusted, ACI's long-run miss rate, except while the margin is capped. "
        "Until then the band lies between the raw one and that."
    )
    assumes = "What has helped on this track so far goes on helping."
    score_title = "Error, in multiples of its expected size"
    treats_apart = "hour"
    base = "mid"
    separate_tails = True
    step = 0.005
    full_step_from = 0.05  # one tail of a 90% band

    def shape(self, log: ReplayInput) -> Shape:
        timeline = _plausible(log.timeline, log.bands)
        if isinstance(log.feature_shift, np.ndarray):  # it learns what the features leave
            timeline = replace(timeline, actual=timeline.actual - log.feature_shift[timeline.row])
        return learn_shape(timeline, log.bands, log.step)

    def window(self, log: ReplayInput, alpha: float) -> NewWindow:
        size, fewest = self.window_size(log, alpha), fewest_scores(alpha)
        warm_up = min(max(fewest, WARM_UP_PERIODS * min(log.rows_per_period, 24)), size)
        # Only the window over the whole timeline waits out the warm-up, not a group's.
        return lambda timeline, scores: SlidingWindow(
            timeline, scores, size=size, fewest=warm_up if timeline is log.timeline else fewest
        )

    def runs_side_by_side(self, actuals: int, *, features: bool) -> bool:
        """A young track without features has only the steady margin."""
        return actuals < YOUNG_ROWS and not features

    def replay(self, log: ReplayInput) -> Replay:
        if isinstance(log.timeline, SideBySide):
            return _Steady().replay(log)
        if log.recipe.pooled:
            return _Pooled().replay(log)
        if not log.bands.features:
            return self._learned_or_steady(log)
        learner = FeatureLearner(_plausible(log.timeline, log.bands), log.bands, log.step)
        result = self._learned_or_steady(log, learner.shift())
        bounds = result.lower, result.upper
        by, (below, above) = learner.allowances(*bounds)
        widened = widen(log.bands, bounds, by, log.limits, log.row_decimals)
        lower, upper = np.where(result.corrected, widened, bounds)
        rule = result.rule and replace(result.rule, allowance_below=below, allowance_above=above)
        return replace(result, lower=lower, upper=upper, rule=rule)

    def _learned_or_steady(self, log: ReplayInput, shift: Learned | None = None) -> Replay:
        """The steady margin stands in while the log is too young to show patterns, while it has the
        better record, and wherever the newest errors are older than usual, as when the meter feed
        is down or the rule is not refreshed."""
        steady, until = _Steady().replay(log), _fresh_until(log.timeline, log.step)
        if until[-1] == NEVER:
            return steady
        learned = super().replay(log)
        if shift and (shift.amounts.any() or any(shift.terms)):
            # With quick feedback the newest errors may tell all that the features do.
            shifted = super().replay(replace(log, feature_shift=shift.amounts[0]))
            rule = shifted.rule and replace(shifted.rule, feature_shift=shift.terms[0])
            learned = _where_ahead(log, replace(shifted, rule=rule), learned)
        rule = learned.rule and replace(learned.rule, until=int(until[-1]), then=steady.rule)
        fresh = log.timeline.target_time <= until[:-1]
        return _where_ahead(log, replace(learned, rule=rule), steady, fresh)


def _where_ahead(
    log: ReplayInput, rival: Replay, default: Replay, allowed: Bools | bool = True
) -> Replay:
    """The rival's rows and rule while it has had the better record, and else the default's."""
    ahead = log.record.advantage((rival.lower, rival.upper), (default.lower, default.upper)) > 0
    taken = rival.corrected & ahead[:-1] & allowed
    columns: dict[str, Any] = {
        name: np.where(taken, getattr(rival, name), getattr(default, name)) for name in PER_ROW
    }
    return replace(rival if rival.rule and ahead[-1] else default, **columns)


def _plausible(timeline: Timeline, bands: Bands) -> Timeline:
    """Without the versions whose width or error is absurd beside the recent ones.
    One placeholder such as 999999 would otherwise distort the usual width for months."""
    mid, half_width = (bands.terms[name][timeline.row] for name in ("mid", "half_width"))
    size = np.maximum(half_width, np.abs(timeline.actual - mid))
    return timeline.keep_versions(size <= ABSURD * usual_size(size))


def _fresh_until(timeline: Timeline, step: int) -> Ints:
    """Per row, and last for the next issue: the latest target that the known errors still speak
    for. That is twice as far past the newest actual as this track's forecasts usually lie, or NEVER
    while the log is young."""
    known = timeline.known_to_rows
    newest = np.maximum.accumulate(timeline.target_time[timeline.row])[np.maximum(known - 1, 0)]
    span = newest - timeline.target_time[timeline.row[0]]
    young = (span < YOUNG_PERIODS * max(step, DAY)) | (known < YOUNG_ROWS)
    if young[-1]:
        return np.full(len(known), NEVER)
    gap = ((timeline.target_time - newest[:-1]).clip(min=0) * (known[:-1] > 0))[timeline.row]
    overall = FadingMeans(timeline, known, np.zeros_like(known), slots=1, neighbours={0: 1})
    usual = overall.mean(gap.astype(float), 28 * max(step, DAY))
    return np.where(young, NEVER, newest + (np.round(2 * usual / step).astype(np.int64) + 1) * step)


METHOD = Adaptive()
