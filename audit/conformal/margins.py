"""Which memory each interval method walks, and over how many scores."""

from math import inf

from ..arrays import Floats
from ..times import DAY
from .aci import Feedback, Margins, mondrian, walk
from .bands import Bands
from .calibration_window import Bootstrap, Memory, Weighted, Window
from .feedback import Timeline
from .methods import Recipe
from .rank import fewest_scores
from .rule import weight_classes, weights_of

HALF_LIFE_PERIODS = 28
ADAPTIVE_WARM_UP_PERIODS, ADAPTIVE_WINDOW_PERIODS = 7, 730


class MarginFinder:
    """Gives each row's margin for one tail or both, and the groups' margins for the next issue."""

    def __init__(self, timeline: Timeline, bands: Bands, recipe: Recipe, step: int) -> None:
        self.timeline, self.bands, self.recipe = timeline, bands, recipe
        self.period = max(step, DAY)
        self.per_period = self.period // step
        self.bootstraps: list[Bootstrap] = []

    def find(self, feedback: Feedback, alpha: float) -> tuple[Margins, dict[str, float]]:
        recipe, fewest = self.recipe, fewest_scores(alpha)
        size = recipe.window_size(self.per_period, fewest)
        if recipe.weight is not None:
            return self._weighted_by_column(feedback, alpha, size)
        if recipe.method == "adaptive":
            # Its scores are already adjusted for drift, so old ones stay useful.
            size = recipe.window or max(
                size, min(ADAPTIVE_WINDOW_PERIODS * self.per_period, 20_000)
            )
            fewest = min(max(fewest, ADAPTIVE_WARM_UP_PERIODS * min(self.per_period, 24)), size)

        def new_memory(timeline: Timeline, scores: Floats, pooled: bool) -> Memory:
            decays = recipe.method == "weighted" and (recipe.half_life or not recipe.window)
            if not decays and recipe.method != "bootstrap":
                return Window(
                    timeline, scores, size=size, fewest=fewest if pooled else fewest_scores(alpha)
                )
            if decays:
                # With sparse rows, a short half-life would leave too little weight for a margin.
                periods = recipe.half_life or max(HALF_LIFE_PERIODS, 3 * fewest / self.per_period)
                return Weighted(
                    timeline,
                    scores,
                    size=recipe.window or 4 * size,
                    fewest=fewest,
                    half_life=periods * self.period,
                )
            memory = Bootstrap(timeline, scores, size=size, fewest=fewest, period=self.period)
            if pooled:
                self.bootstraps.append(memory)
            return memory

        groups = self.bands.keys[recipe.by] if recipe.by else None
        return mondrian(self.timeline, feedback, groups, new_memory, recipe.steering(alpha))

    def _weighted_by_column(
        self, feedback: Feedback, alpha: float, size: int
    ) -> tuple[Margins, dict[str, float]]:
        """One walk over all scores for each class of the new row's own weight."""
        timeline, recipe = self.timeline, self.recipe
        column = self.bands.keys[str(recipe.weight)]
        weights = weights_of(column)
        half_life = (recipe.half_life or inf) * self.period

        def margins(own_weight: float) -> Margins:
            memory = Weighted(
                timeline,
                feedback.score,
                weights=weights,
                size=size,
                half_life=half_life,
                own_weight=own_weight,
                fewest=fewest_scores(alpha),
            )
            return walk(timeline, feedback, memory, recipe.steering(alpha))

        result, upcoming = margins(inf), {}
        for name, rows in weight_classes(column).members():
            own = margins(2.0 ** int(name))
            result.margin[rows], result.capped[rows] = own.margin[rows], own.capped[rows]
            upcoming[name] = float(own.margin[-1])
        return result, upcoming
