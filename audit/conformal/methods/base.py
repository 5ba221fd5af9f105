"""What a correction method defines. The defaults are split conformal prediction's."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from ...array_types import Bools, Floats
from ..aci import DEFAULT_STEP, Margins, Steering, mondrian
from ..bands import Base, Shape
from ..calibration_window import NewWindow, SlidingWindow
from ..feedback import Feedback
from ..rank import fewest_scores
from ..recipe import BY_CLASS, Recipe
from ..replay import Replay, ReplayInput, calibrate

EXCHANGEABLE = "New errors are like the recent ones, in any order (exchangeable)."
EXACT_COVERAGE = "Coverage of at least the level, and less than 1/(n+1) above it."
WEIGHT_OPTIONS = ("weight", "estimate_weights", "half_life")


class Method:
    """The wording, the options and the steering of a method."""

    name: str
    does: str
    guarantees: str = EXACT_COVERAGE
    assumes: str = EXCHANGEABLE
    score_title: str  # of a chart of its scores; `{unit}` stands for such as " (MW)"
    treats_apart: str | None = None  # a key whose worst value the verdict also looks at

    takes_weights = False  # the WEIGHT_OPTIONS
    steerable = True  # the options `aci` and `gamma`
    takes_aci_switch = False  # whether a page or a comparison offers it with ACI too

    step = 0.0  # ACI's default γ. With 0 the level is fixed, unless the recipe asks for ACI
    full_step_from = 0.1  # under this α the step shrinks, or one miss would cap a band for months
    steers_in_warm_up = True  # whether α moves while there are too few scores for a margin

    def options_in_comparison(self, given: dict[str, Any]) -> dict[str, Any]:
        """Side by side with the others, a method takes only the options that are its own."""
        others: tuple[str, ...] = () if self.takes_weights else WEIGHT_OPTIONS
        if not (self.step or self.takes_aci_switch):
            others = (*others, "gamma", "aci")
        return {name: value for name, value in given.items() if name not in others}

    def steering(self, recipe: Recipe, alpha: float) -> Steering:
        step = self.step or (DEFAULT_STEP if recipe.aci else 0)
        default_gamma = step * min(alpha / self.full_step_from, 1)
        return Steering(
            alpha,
            default_gamma if recipe.gamma is None else recipe.gamma,
            damp_late_feedback=recipe.gamma is None,
            cap=not recipe.uncapped,
            in_warm_up=self.steers_in_warm_up,
        )


class BandMethod(Method):
    """bound = base + shift ∓ margin·spread, so the score is (distance past base + shift)/spread."""

    base: Base = "band"
    score_title = "Distance outside the raw band{unit}"
    separate_tails = False  # a margin for each tail, even of a central band
    guarded = False  # whether only the share of it that has earned trust is served

    def shape(self, log: ReplayInput) -> Shape:
        """The shift and the spread. By default there is no shift, and the spread is 1, or in a
        pool the band's own size."""
        return Shape(shift={}, spread={log.size_term if log.recipe.pooled else "constant": 1.0})

    def window_size(self, log: ReplayInput, alpha: float) -> int:
        return log.window_size(alpha)

    def window(self, log: ReplayInput, alpha: float) -> NewWindow:
        """The calibration window, which turns scores into a margin."""
        return partial(
            SlidingWindow, size=self.window_size(log, alpha), fewest=fewest_scores(alpha)
        )

    def margins(self, log: ReplayInput, feedback: Feedback, alpha: float) -> Margins:
        """Each row's margin, for one tail or for both."""
        groups = log.bands.keys[log.recipe.by] if log.recipe.by else None
        steering = self.steering(log.recipe, alpha)
        return mondrian(log.timeline, feedback, self.window(log, alpha), steering, groups)

    def runs_side_by_side(self, actuals: int, *, features: bool) -> bool:
        """Whether a track with so many versions of actuals can share a `SideBySide` timeline. The
        steps above can, and a method that has a window or margins of its own is taken not to."""
        return all(
            getattr(type(self), step) is getattr(BandMethod, step)
            for step in ("window", "margins", "replay")
        )

    def replay(self, log: ReplayInput) -> Replay:
        return calibrate(log, self)


class SetMethod(Method, ABC):
    """A set holds each class whose score is at most a threshold."""

    treats_apart = BY_CLASS
    takes_aci_switch = True

    @abstractmethod
    def scores(self, probabilities: Floats, recipe: Recipe) -> tuple[Floats, Bools]:
        """Per case and class: its score, and whether it is kept whatever the threshold."""

    @abstractmethod
    def suggestion(self, threshold: float) -> str:
        """Which classes to keep, as a sentence without its full stop."""
