"""Replay a method on a track's bands, and state its current figures as a rule."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf, nan
from typing import TYPE_CHECKING

import numpy as np

from ..array_types import Bools, Floats, Ints
from ..errors import InputError
from ..times import DAY
from .aci import Margins
from .bands import Bands, Limits, Placed, Shape, correct
from .feedback import Feedback, Timeline
from .methods import INTERVAL_METHODS, band_method
from .recipe import Recipe
from .rule import BandRule, finite_or_none, shapes_to_json
from .side_by_side import SideBySide
from .trust import TrackRecord

if TYPE_CHECKING:
    from .methods.base import BandMethod

ZEROS_THAT_SHOW_A_FLOOR = 5
PER_ROW = ("lower", "upper", "corrected", "capped", "pooled", "alpha")


@dataclass(frozen=True)
class ReplayInput:
    """The correctable rows of a track, and the recipe to replay on them."""

    timeline: Timeline
    bands: Bands
    recipe: Recipe
    step: int  # seconds between targets
    limits: Limits  # per row
    next_limits: Limits  # for each track's next issue
    series: int = 1  # how many share the replay
    feature_shift: Floats | float = 0.0  # per row

    @property
    def period(self) -> int:
        """A day in seconds, or the step if that is longer."""
        return max(self.step, DAY)

    @property
    def rows_per_period(self) -> int:
        return self.period // self.step * self.series

    @property
    def size_term(self) -> str:
        """The term that says how large a row's errors should be. A one-sided band has no width,
        so its bound's distance from zero stands in, as for a value at risk."""
        return "half_width" if all(self.bands.sides) else "distance"

    @cached_property
    def decimals(self) -> Ints:
        """Per track: none for counts, else nine, or more if its first band is far under 1."""
        first = self.timeline.first_rows()
        if self.bands.counts:
            return np.zeros_like(first)
        bounds = np.abs([self.bands.lower[first], self.bands.upper[first]])
        size = np.where(np.isfinite(bounds), bounds, 0).max(axis=0)
        return np.asarray(9 - np.floor(np.log10(np.where(size, size, 1))).clip(-200, 0), np.int64)

    @cached_property
    def row_decimals(self) -> Ints:
        return self.timeline.per_row(self.decimals)

    @cached_property
    def record(self) -> TrackRecord:
        size = None
        if self.recipe.pooled:
            size = Shape({}, {self.size_term: 1.0}).place(self.bands, "band")[2]
        return TrackRecord(self.timeline, self.bands, self.step, self.period, size)

    def window_size(self, alpha: float) -> int:
        return self.recipe.window_size(self.period // self.step, alpha, self.series)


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
    score_title: str
    rule: BandRule | None = None  # None until there are enough scores
    margin_error: float = nan  # the standard error of the rule's margin, if the method has one
    # Side by side, `rule` is that of the last track that has one. These are each row's lower and
    # upper bound under its own track's rule, or NaN while that has none.
    under_rules: Floats | None = None

    def take(self, rows: slice) -> "Replay":
        return replace(self, **{name: getattr(self, name)[rows] for name in (*PER_ROW, "score")})


def replay(
    timeline: Timeline, bands: Bands, recipe: Recipe, *, step: int, series: int = 1
) -> Replay:
    """Correct each of `bands` by `recipe`, from the actuals that were known when it was issued.

    `step` is the spacing of the series' targets, in seconds. A pool's rows come from many `series`.
    """
    if recipe.for_sets:
        default = INTERVAL_METHODS[0]
        raise InputError(f"{recipe.method} corrects prediction sets. For bands, use {default}.")
    method, raw, correctable = band_method(recipe.method), bands, bands.correctable
    if not correctable[timeline.row].any():
        return _uncorrected(raw, method.score_title)
    limits = _natural_limits(timeline, recipe, correctable)
    if not correctable.all():
        rows, versions = np.flatnonzero(correctable), np.flatnonzero(correctable[timeline.row])
        timeline, bands = timeline.take(rows, versions), bands.take(rows)
    result = method.replay(ReplayInput(timeline, bands, recipe, step, *limits, series))
    uncorrected = _uncorrected(raw, method.score_title)
    columns = {name: getattr(uncorrected, name) for name in (*PER_ROW, "score")}
    for name, column in columns.items():
        column[correctable] = getattr(result, name)
    if result.under_rules is not None:
        columns["under_rules"] = np.array([raw.lower, raw.upper])
        columns["under_rules"][:, correctable] = result.under_rules
    result = replace(result, **columns)
    return _confined(result, raw, recipe) if recipe.only else result


def _uncorrected(raw: Bands, score_title: str) -> Replay:
    corrected, capped, pooled = np.zeros((3, len(raw.lower)), bool)
    alpha, score = np.full((2, len(raw.lower)), nan)
    bounds = raw.lower.copy(), raw.upper.copy()
    return Replay(*bounds, corrected, capped, pooled, alpha, score, score_title)


def _confined(result: Replay, raw: Bands, recipe: Recipe) -> Replay:
    """The same, with every row outside the recipe's `only` left raw."""
    key, only = recipe.slice_key or "", recipe.only or []
    chosen = raw.keys[key].among(only)
    return replace(
        result,
        lower=np.where(chosen, result.lower, raw.lower),
        upper=np.where(chosen, result.upper, raw.upper),
        **{name: getattr(result, name) & chosen for name in ("corrected", "capped", "pooled")},
        rule=result.rule and replace(result.rule, only_by=key, only=only),
    )


def _natural_limits(timeline: Timeline, recipe: Recipe, chosen: Bools) -> tuple[Limits, Limits]:
    """The limits for the `chosen` rows and for the next issue. Zero is a hard floor once actuals
    have piled up on it, and a soft one while none has been negative."""
    rows = np.flatnonzero(chosen)
    count, issues = partial(np.cumsum, axis=-1), np.r_[rows, 1 - len(timeline.spans) : 0]
    negatives, zeros = (
        timeline.at_issues(timeline.scan(count, which)[timeline.newest_known], 0)[issues]
        for which in (timeline.actual < 0, timeline.actual == 0)
    )
    keep_sign = negatives == 0
    minimum = np.where(keep_sign & (zeros >= ZEROS_THAT_SHOW_A_FLOOR), 0, -inf)
    if recipe.minimum is not None:
        minimum[:], keep_sign[:] = recipe.minimum, False
    maximum = inf if recipe.maximum is None else recipe.maximum
    return (
        Limits(minimum[: len(rows)], maximum, keep_sign[: len(rows)]),
        Limits(minimum[len(rows) :], maximum, keep_sign[len(rows) :]),
    )


def calibrate(log: ReplayInput, method: "BandMethod") -> Replay:
    """The steps that all methods share: place the band, score it, find margins and add them."""
    bands, recipe, n = log.bands, log.recipe, len(log.bands.lower)
    shape, decimals = method.shape(log), log.row_decimals
    placed = shape.at(slice(n)).place(bands, method.base, log.feature_shift)
    lower_tail, upper_tail = bands.lower_quantile, round(1 - bands.upper_quantile, 12)
    tails, score = _steer_tails(log, method, placed, (lower_tail, upper_tail))
    low, high = tails[0], tails[-1]
    margins = low.margin[:n], high.margin[:n]
    lower, upper, corrected = correct(bands, placed, margins, log.limits, decimals)
    trust = np.ones(len(low.margin))
    if method.guarded and not np.isnan(low.margin).all():
        trust = log.record.trust(lower, upper)
        del lower, upper
        lower, upper, _ = correct(bands, placed, margins, log.limits, decimals, trust[:n])
    has_rule = ~np.isnan(low.margin[n:]) & ~np.isnan(high.margin[n:])
    last = int(np.flatnonzero(has_rule).max(initial=0))  # the track whose rule is stated
    under_rules = None
    if isinstance(log.timeline, SideBySide):
        per_row, next_ = log.timeline.per_row, log.next_limits
        limits = Limits(
            per_row(np.asarray(next_.minimum)), next_.maximum, per_row(np.asarray(next_.keep_sign))
        )
        margins = per_row(low.margin[n:]), per_row(high.margin[n:])
        bounds = correct(bands, placed, margins, limits, decimals, per_row(trust[n:]))[:2]
        under_rules = np.where(per_row(has_rule), bounds, nan)

    def pair(below: float, above: float) -> list[float | None]:
        sides = (below, lower_tail), (above, upper_tail)
        return [finite_or_none(margin) if alpha else None for margin, alpha in sides]

    shapes, weekday_shifts = shapes_to_json(shape)
    rule = BandRule(
        lower_quantile=bands.lower_quantile,
        upper_quantile=bands.upper_quantile,
        base=method.base,
        shape_by=shape.slot_key,
        shapes=shapes,
        weekday_shifts=weekday_shifts,
        margin_by=recipe.weight or recipe.by,
        by_weight=recipe.by_weight,
        margin=pair(low.margin[n + last], high.margin[n + last]),
        margins={
            group: pair(*(tail.next_by_group.get(group, tail.margin[-1]) for tail in (low, high)))
            for group in low.next_by_group | high.next_by_group
        },
        minimum=finite_or_none(np.take(log.next_limits.minimum, last)),
        maximum=recipe.maximum,
        keep_sign=bool(np.take(log.next_limits.keep_sign, last)),
        decimals=int(log.decimals[last]),
        trust=float(trust[n + last]),
    )
    return Replay(
        lower,
        upper,
        corrected,
        capped=corrected & (low.capped | high.capped)[:n],
        pooled=corrected & (low.pooled | high.pooled)[:n],
        alpha=np.sum([tail.alpha[:n] for tail in tails], axis=0),
        score=log.timeline.newest(score),
        score_title=method.score_title,
        rule=rule if has_rule[last] else None,
        margin_error=max(tail.standard_error for tail in tails),
        under_rules=under_rules,
    )


def _steer_tails(
    log: ReplayInput, method: "BandMethod", placed: Placed, alphas: tuple[float, float]
) -> tuple[list[Margins], Floats]:
    """The margins of each tail that the band has, or of both as one, and the scores to show."""
    if alphas[0] == alphas[1] and not (method.separate_tails or log.recipe.separate_tails):
        both = _both_tails(*(_tail_feedback(log, placed, side) for side in (0, 1)))
        return [method.margins(log, both, sum(alphas))], both.score
    tails = []
    for side in (side for side, alpha in enumerate(alphas) if alpha > 0):
        feedback = _tail_feedback(log, placed, side)
        tails.append(method.margins(log, feedback, alphas[side]))
    return tails, feedback.score if alphas[1] else -feedback.score


def _tail_feedback(log: ReplayInput, placed: Placed, side: int) -> Feedback:
    """The lower (0) or upper (1) tail's scores, and the margin that each actual needs after limits
    and rounding."""
    bands, row, actual = log.bands, log.timeline.row, log.timeline.actual
    spread = np.where(placed[2] > 0, placed[2], nan)[row]
    least, most = log.limits.floor(bands)[row], log.limits.maximum
    if side:
        score, raw_miss = actual - placed[1][row], actual > bands.upper[row]
        never_hit, always_hit = actual > most, actual <= least
    else:
        score, raw_miss = placed[0][row] - actual, actual < bands.lower[row]
        never_hit, always_hit = actual < least, actual >= most
    score /= spread
    needed = score - np.broadcast_to(10.0**-log.row_decimals / 2, len(bands.lower))[row] / spread
    needed[always_hit], needed[never_hit] = -inf, inf
    return Feedback(score, needed, raw_miss)


def _both_tails(below: Feedback, above: Feedback) -> Feedback:
    needed = np.maximum(below.needed, above.needed)
    # A collapsed band still holds its own midpoint.
    needed[(below.score == above.score) & (needed < inf)] = -inf
    return Feedback(np.maximum(below.score, above.score), needed, below.raw_miss | above.raw_miss)
