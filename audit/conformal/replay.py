"""Replay an interval method on a track's log, and state its current figures as a rule."""

from dataclasses import dataclass, replace
from math import floor, inf, log10, nan

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..errors import InputError
from ..times import DAY
from .adaptive import cycle, learn_shape
from .bands import Bands, Limits, Shape, correct
from .loop import Feedback, Margins, mondrian, walk
from .memory import Bootstrap, Memory, Weighted, Window
from .methods import METHODS, Recipe
from .rank import fewest_scores
from .rule import BandRule, shapes_to_json, to_json, weight_classes, weights_of
from .timeline import Timeline

HALF_LIFE_PERIODS = 28
ADAPTIVE_WARM_UP_PERIODS, ADAPTIVE_WINDOW_PERIODS = 7, 730
ZEROS_THAT_SHOW_A_FLOOR = 5


@dataclass(frozen=True)
class Replay:
    """What a method would have issued, per row, and the rule that it would apply next."""

    lower: Floats
    upper: Floats
    corrected: Bools  # False during warm-up and for rows that are left alone
    capped: Bools
    pooled: Bools
    alpha: Floats
    score: Floats  # of the newest actual; per tail, negative below and positive above
    rule: BandRule | None  # None until there are enough scores
    margin_error: float = nan  # the bootstrap's standard error


def replay(timeline: Timeline, bands: Bands, recipe: Recipe, *, step: int) -> Replay:
    """`step` is the spacing of the series' targets, in seconds."""
    rows = np.flatnonzero(bands.correctable)
    versions = np.flatnonzero(bands.correctable[timeline.row])

    def spread_out(values: Array, default: Array | float) -> Array:
        every = np.array(np.broadcast_to(default, len(bands.lower)))
        every[rows] = values
        return every

    if len(versions):
        whole = len(rows) == len(bands.lower)
        part = (timeline, bands) if whole else (timeline.part(rows, versions), bands.part(rows))
        found = _Run(*part, recipe, step).replay(_limits(timeline, recipe, rows))
    else:
        none, blank = np.zeros(len(rows), bool), np.full(len(rows), nan)
        found = Replay(bands.lower[rows], bands.upper[rows], none, none, none, blank, blank, None)
    return replace(
        found,
        lower=spread_out(found.lower, bands.lower),
        upper=spread_out(found.upper, bands.upper),
        corrected=spread_out(found.corrected, False),
        capped=spread_out(found.capped, False),
        pooled=spread_out(found.pooled, False),
        alpha=spread_out(found.alpha, nan),
        score=spread_out(found.score, nan),
    )


def _limits(timeline: Timeline, recipe: Recipe, rows: Ints) -> tuple[Limits, Limits]:
    """The limits for `rows` and for the next issue. Zero is a hard floor once actuals have piled
    up on it, and a soft one while none has been negative."""
    known = timeline.known[np.append(timeline.issue[rows], -1)]
    negative = np.flatnonzero(timeline.actual < 0)
    unsigned = known <= (negative[0] if len(negative) else inf)
    zeros = np.flatnonzero(timeline.actual == 0)[ZEROS_THAT_SHOW_A_FLOOR - 1 :]
    minimum = np.where(unsigned & (known > (zeros[0] if len(zeros) else inf)), 0, -inf)
    if recipe.minimum is not None:
        minimum[:], unsigned[:] = recipe.minimum, False
    maximum = inf if recipe.maximum is None else recipe.maximum
    return (
        Limits(minimum[:-1], maximum, unsigned[:-1]),
        Limits(float(minimum[-1]), maximum, bool(unsigned[-1])),
    )


class _Run:
    """One replay over correctable rows."""

    def __init__(self, timeline: Timeline, bands: Bands, recipe: Recipe, step: int) -> None:
        base = METHODS[recipe.method].base
        if base is None:
            raise InputError(f"{recipe.method} corrects prediction sets. For bands, use adaptive.")
        self.timeline, self.bands, self.recipe, self.base = timeline, bands, recipe, base
        self.period = max(step, DAY)
        self.per_period = self.period // step
        self.adaptive = recipe.method == "adaptive"
        self.shape_by, slots = cycle(step) if self.adaptive else (None, 1)
        unit = "scale" if recipe.method == "normalized" else "constant"
        self.shape = learn_shape(timeline, bands, step) if self.adaptive else Shape({}, {unit: 1.0})
        self.shapes, self.weekday_shifts = shapes_to_json(self.shape, slots)
        self.placed = self.shape.at(slice(len(bands.lower))).place(bands, base)
        first = max(abs(bound[0]) for bound in (bands.lower, bands.upper) if np.isfinite(bound[0]))
        self.decimals = 9 - min(floor(log10(first or 1)), 0)
        self.bootstraps: list[Bootstrap] = []

    def replay(self, limits: tuple[Limits, Limits]) -> Replay:
        bands, (now, upcoming) = self.bands, limits
        below, above = self._feedback(now)
        tails = (bands.lower_quantile, round(1 - bands.upper_quantile, 12))
        if tails[0] == tails[1] and not self.adaptive:
            both = self._both(below, above)
            runs = [self._margins(both, tails[0] + tails[1])]
            score = both.score
        else:
            sides = zip((below, above), tails, strict=True)
            runs = [self._margins(feedback, alpha) for feedback, alpha in sides if alpha > 0]
            score = above.score if tails[1] else -below.score
        (low, low_groups), (high, high_groups) = runs[0], runs[-1]
        margins = low.margin[:-1], high.margin[:-1]
        lower, upper, corrected = correct(bands, self.placed, margins, now, self.decimals)

        def pair(below: float, above: float) -> list[float | None]:
            return [to_json(below) if tails[0] else None, to_json(above) if tails[1] else None]

        rule = BandRule(
            lower_quantile=bands.lower_quantile,
            upper_quantile=bands.upper_quantile,
            base=self.base,
            shape_by=self.shape_by,
            shapes=self.shapes,
            weekday_shifts=self.weekday_shifts,
            margin_by=self.recipe.weight or self.recipe.by,
            by_weight=self.recipe.weight is not None,
            margin=pair(low.margin[-1], high.margin[-1]),
            margins={
                name: pair(
                    low_groups.get(name, low.margin[-1]), high_groups.get(name, high.margin[-1])
                )
                for name in low_groups | high_groups
            },
            minimum=to_json(float(upcoming.minimum)),
            maximum=self.recipe.maximum,
            keep_sign=bool(upcoming.keep_sign),
            decimals=self.decimals,
        )
        return Replay(
            lower,
            upper,
            corrected,
            corrected & (low.capped | high.capped)[:-1],
            corrected & (low.pooled | high.pooled)[:-1],
            np.sum([found.alpha[:-1] for found, _ in runs], axis=0),
            self.timeline.newest(score),
            None if np.isnan([low.margin[-1], high.margin[-1]]).any() else rule,
            max((memory.standard_error for memory in self.bootstraps), default=nan),
        )

    def _feedback(self, limits: Limits) -> tuple[Feedback, Feedback]:
        """Each tail's scores, and the margin that each actual needs after limits and rounding."""
        row, actual = self.timeline.row, self.timeline.actual
        lower, upper, spread = (values[row] for values in self.placed)
        spread = np.where(spread > 0, spread, nan)
        rounding = 10.0**-self.decimals / 2 / spread
        least, most = limits.floor(self.bands)[row], limits.maximum

        def tail(excess: Floats, never: Bools, always: Bools, raw_miss: Bools) -> Feedback:
            score = excess / spread
            needed = score - rounding
            needed[always], needed[never] = -inf, inf
            return Feedback(score, needed, raw_miss)

        return (
            tail(lower - actual, actual < least, actual >= most, actual < self.bands.lower[row]),
            tail(actual - upper, actual > most, actual <= least, actual > self.bands.upper[row]),
        )

    @staticmethod
    def _both(below: Feedback, above: Feedback) -> Feedback:
        needed = np.maximum(below.needed, above.needed)
        # A collapsed band still holds its own midpoint.
        needed[(below.score == above.score) & (needed < inf)] = -inf
        return Feedback(
            np.maximum(below.score, above.score), needed, below.raw_miss | above.raw_miss
        )

    def _margins(self, feedback: Feedback, alpha: float) -> tuple[Margins, dict[str, float]]:
        recipe, fewest = self.recipe, fewest_scores(alpha)
        size = recipe.window_size(self.per_period, fewest)
        if recipe.weight is not None:
            return self._weighted_by_column(feedback, alpha, size)
        if self.adaptive:  # its scores are already adjusted for drift, so old ones stay useful
            size = recipe.window or max(
                size, min(ADAPTIVE_WINDOW_PERIODS * self.per_period, 20_000)
            )
            fewest = min(max(fewest, ADAPTIVE_WARM_UP_PERIODS * min(self.per_period, 24)), size)

        def new_memory(timeline: Timeline, pooled: bool) -> Memory:
            decays = recipe.method == "weighted" and (recipe.half_life or not recipe.window)
            if not decays and recipe.method != "bootstrap":
                return Window(size, fewest if pooled else fewest_scores(alpha))
            times = timeline.target_time[timeline.row[timeline.previous < 0]]
            if decays:
                # With sparse rows, a short half-life would leave too little weight for a margin.
                periods = recipe.half_life or max(HALF_LIFE_PERIODS, 3 * fewest / self.per_period)
                return Weighted(
                    times,
                    np.ones(len(times)),
                    size=recipe.window or 4 * size,
                    fewest=fewest,
                    half_life=periods * self.period,
                    own_weight=1,
                )
            memory = Bootstrap(times // self.period, size=size, fewest=fewest)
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
        first = timeline.row[timeline.previous < 0]
        times, weights = timeline.target_time[first], weights_of(column)[first]
        half_life = (recipe.half_life or inf) * self.period

        def margins(own_weight: float) -> Margins:
            memory = Weighted(
                times,
                weights,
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
