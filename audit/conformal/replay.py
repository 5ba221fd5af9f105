"""Replay an interval method on a track's log, and state its current figures as a rule."""

from dataclasses import dataclass, replace
from math import floor, inf, log10, nan
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import InputError
from .aci import Feedback
from .adaptive import NEVER, cycle, fresh_until, learn_shape
from .bands import Bands, Limits, Shape, correct
from .feedback import Timeline
from .margins import MarginFinder
from .methods import METHODS, Recipe
from .rule import BandRule, shapes_to_json, to_json

ZEROS_THAT_SHOW_A_FLOOR = 5
_PER_ROW = ("lower", "upper", "corrected", "capped", "pooled", "alpha")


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
    if recipe.for_sets:
        raise InputError(f"{recipe.method} corrects prediction sets. For bands, use adaptive.")
    inside = bands.correctable
    rows, versions = np.flatnonzero(inside), np.flatnonzero(inside[timeline.row])
    if not len(versions):
        return _untouched(bands)
    limits = _limits(timeline, recipe, rows)

    def run(timeline: Timeline, bands: Bands) -> Replay:
        if recipe.method == "adaptive":
            return _adaptive(timeline, bands, recipe, step, limits)
        return _Run(timeline, bands, recipe, step).replay(limits)

    if inside.all():
        return run(timeline, bands)
    result, found = _untouched(bands), run(timeline.part(rows, versions), bands.part(rows))
    for name in (*_PER_ROW, "score"):
        getattr(result, name)[rows] = getattr(found, name)
    return replace(result, rule=found.rule, margin_error=found.margin_error)


def _untouched(bands: Bands) -> Replay:
    lower, upper = bands.lower.copy(), bands.upper.copy()
    flags, blanks = np.zeros((3, len(lower)), bool), np.full((2, len(lower)), nan)
    return Replay(lower, upper, flags[0], flags[1], flags[2], blanks[0], blanks[1], None)


def _adaptive(
    timeline: Timeline, bands: Bands, recipe: Recipe, step: int, limits: tuple[Limits, Limits]
) -> Replay:
    """Plain ACI stands in while the log is too young to show patterns, and wherever the newest
    errors are older than usual, as when the meter feed is down or the rule is not refreshed."""
    plain = _Run(timeline, bands, replace(recipe, method="aci"), step).replay(limits)
    until = fresh_until(timeline, step)
    if until[-1] == NEVER:
        return plain
    learned = _Run(timeline, bands, recipe, step).replay(limits)
    fresh = learned.corrected & (timeline.target_time <= until[:-1])
    chosen: dict[str, Any] = {
        name: np.where(fresh, getattr(learned, name), getattr(plain, name)) for name in _PER_ROW
    }
    if learned.rule is None:
        return Replay(**chosen, score=plain.score, rule=plain.rule)
    rule = replace(learned.rule, until=int(until[-1]), then=plain.rule)
    return Replay(**chosen, score=learned.score, rule=rule)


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
        assert base
        self.timeline, self.bands, self.recipe, self.base = timeline, bands, recipe, base
        self.finder = MarginFinder(timeline, bands, recipe, step)
        self.adaptive = recipe.method == "adaptive"
        self.shape_by, slots = cycle(step) if self.adaptive else (None, 1)
        unit = "scale" if recipe.method == "normalized" else "constant"
        self.shape = learn_shape(timeline, bands, step) if self.adaptive else Shape({}, {unit: 1.0})
        self.shapes, self.weekday_shifts = shapes_to_json(self.shape, slots)
        self.placed = self.shape.at(slice(len(bands.lower))).place(bands, base)
        first = max(abs(bound[0]) for bound in (bands.lower, bands.upper) if np.isfinite(bound[0]))
        self.decimals = 9 - min(floor(log10(first or 1)), 0)

    def replay(self, limits: tuple[Limits, Limits]) -> Replay:
        bands, (now, upcoming) = self.bands, limits
        below, above = self._feedback(now)
        tails = (bands.lower_quantile, round(1 - bands.upper_quantile, 12))
        if tails[0] == tails[1] and not self.adaptive:
            both = self._both(below, above)
            runs = [self.finder.find(both, tails[0] + tails[1])]
            score = both.score
        else:
            sides = zip((below, above), tails, strict=True)
            runs = [self.finder.find(feedback, alpha) for feedback, alpha in sides if alpha > 0]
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
            max((memory.standard_error for memory in self.finder.bootstraps), default=nan),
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
