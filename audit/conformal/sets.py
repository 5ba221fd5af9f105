"""Prediction sets from logged class probabilities, through the same loop as bands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from math import inf, nan
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import InputError
from .aci import Feedback, Margins, Steering, mondrian, walk
from .calibration_window import Window
from .feedback import Labels, Timeline
from .methods import Recipe
from .rank import fewest_scores
from .rule import from_json, to_json

BY_CLASS = "class"
DECIMALS = 12  # so that equal probabilities tie, in whatever order they are added
_BEYOND = 1e9  # the score of a label that the forecast did not name


@dataclass(frozen=True)
class Sets:
    """Raw forecasts, one column per class in order of name. NaN is a probability not logged."""

    classes: Sequence[str]
    members: Bools
    probabilities: Floats
    level: float
    keys: Mapping[str, Labels] = field(default_factory=dict)

    @property
    def correctable(self) -> Bools:
        return np.asarray(~np.isnan(self.probabilities).all(axis=1))

    def part(self, rows: Ints | slice) -> "Sets":
        keys = {name: key.part(rows) for name, key in self.keys.items()}
        return Sets(self.classes, self.members[rows], self.probabilities[rows], self.level, keys)


def class_scores(
    probabilities: Floats, method: str, rank_penalty: float, free_ranks: int
) -> tuple[Floats, Bools]:
    """Each class's score, and the class that is kept whatever the threshold.

    lac: 1 − p. aps: the probabilities summed from the likeliest down to the class, ties in order
    of name. raps: that plus `rank_penalty` for each rank past `free_ranks`. Without their first
    class, aps and raps would give the surest cases an empty set.
    """
    unnamed = np.isnan(probabilities)
    if method == "lac":
        scores, first = 1 - probabilities, np.zeros(probabilities.shape, bool)
    else:
        order = np.argsort(-probabilities, axis=1, kind="stable")
        rank = np.argsort(order, axis=1)
        summed = np.cumsum(np.take_along_axis(probabilities, order, axis=1), axis=1)
        scores, first = np.take_along_axis(summed, rank, axis=1), (rank == 0) & ~unnamed
        if method == "raps":
            scores += rank_penalty * np.maximum(rank + 1 - free_ranks, 0)
    return np.where(unnamed, inf, scores.round(DECIMALS)), first


@dataclass(frozen=True, kw_only=True)
class SetRule:
    """Keep each class whose score is at most its threshold. None keeps it whatever its score."""

    kind: str = "set"
    score: str
    rank_penalty: float
    free_ranks: int
    threshold_by: str | None = None
    threshold: float | None
    thresholds: dict[str, float | None] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def apply(self, sets: Sets) -> Bools:
        def lookup(names: Sequence[str]) -> Floats:
            found = [self.thresholds.get(name, self.threshold) for name in names]
            return np.array([from_json(value) for value in (*found, self.threshold)])

        if self.threshold_by == BY_CLASS:
            thresholds = lookup(sets.classes)[None, :-1]
        elif self.threshold_by:
            key = sets.keys[self.threshold_by]
            thresholds = lookup(key.names)[key.codes, None]
        else:
            thresholds = lookup([])[:, None]
        scored = class_scores(sets.probabilities, self.score, self.rank_penalty, self.free_ranks)
        return _members(sets, *scored, thresholds, sets.correctable)


def _members(sets: Sets, scores: Floats, first: Bools, thresholds: Floats, ready: Bools) -> Bools:
    kept = first | ((scores <= thresholds) & (scores < inf))
    return np.where(ready[:, None], kept, sets.members)


@dataclass(frozen=True)
class SetReplay:
    members: Bools
    corrected: Bools
    capped: Bools
    pooled: Bools
    alpha: Floats
    score: Floats
    rule: SetRule | None


def replay_sets(timeline: Timeline, sets: Sets, recipe: Recipe) -> SetReplay:
    """A version's `actual` is its label's position among the classes."""
    if not recipe.for_sets:
        raise InputError(
            f"{recipe.method} corrects bands. For prediction sets, use lac, aps or raps."
        )
    correctable = sets.correctable
    timeline = timeline.keep_versions(correctable[timeline.row])
    alpha = round(1 - sets.level, DECIMALS)
    fewest = fewest_scores(alpha)
    size, steering = recipe.window_size(1, fewest), recipe.steering(alpha)
    scores, first = class_scores(
        sets.probabilities, recipe.method, recipe.rank_penalty, recipe.free_ranks
    )
    truth = timeline.row, timeline.actual.astype(int)
    # A label that the forecast did not name is missed by every set, even the full one.
    needed = np.where(first[truth], -inf, np.where(scores[truth] < inf, scores[truth], nan))
    feedback = Feedback(scores[truth].clip(max=_BEYOND), needed, ~sets.members[truth])
    groups = sets.keys[recipe.by] if recipe.by and recipe.by != BY_CLASS else None

    def new_memory(part: Timeline, scores: Floats, _pooled: bool = False) -> Window:
        return Window(part, scores, size=size, fewest=fewest)

    found, upcoming = mondrian(timeline, feedback, groups, new_memory, steering)
    corrected = correctable & ~np.isnan(found.margin[:-1])
    thresholds, default = found.margin[:-1, None], float(found.margin[-1])
    capped, alphas = found.capped[:-1], found.alpha[:-1]
    if recipe.by == BY_CLASS:
        walks = [
            _walk_class(timeline, feedback, sets, label, new_memory, steering, found.margin)
            for label in range(len(sets.classes))
        ]
        # The pooled threshold is what fails a rare class, so one with too few cases is always kept.
        margins = np.nan_to_num([own.margin for own in walks], nan=inf, posinf=inf).T
        thresholds, default = margins[:-1], inf
        upcoming = dict(zip(sets.classes, margins[-1].tolist(), strict=True))
        capped = np.any([own.capped[:-1] for own in walks], axis=0)
        alphas = np.mean([own.alpha[:-1] for own in walks], axis=0)
    rule = SetRule(
        score=recipe.method,
        rank_penalty=recipe.rank_penalty,
        free_ranks=recipe.free_ranks,
        threshold_by=recipe.by,
        threshold=_threshold_to_json(default),
        thresholds={name: _threshold_to_json(value) for name, value in upcoming.items()},
    )
    return SetReplay(
        _members(sets, scores, first, thresholds, corrected),
        corrected,
        corrected & capped,
        corrected & found.pooled[:-1],
        alphas,
        timeline.newest(np.where(feedback.score < _BEYOND, feedback.score, nan)),
        None if np.isnan(found.margin[-1]) else rule,
    )


def _threshold_to_json(value: float) -> float | None:
    return to_json(value) if value < _BEYOND else None


def _walk_class(
    timeline: Timeline,
    feedback: Feedback,
    sets: Sets,
    label: int,
    new_memory: Callable[[Timeline, Floats], Window],
    steering: Steering,
    pooled: Floats,
) -> Margins:
    """One class's threshold for every row, learned from the cases that turned out to be of it."""
    own = timeline.actual == label
    # A revision to another label must withdraw the score, so it is walked too.
    versions = np.flatnonzero(own | (own[timeline.previous] & (timeline.previous >= 0)))
    part, told = timeline.keep_versions(versions), feedback.part(versions)
    told = replace(told, score=np.where(own[versions], told.score, nan))
    return walk(
        part,
        told,
        new_memory(part, told.score),
        steering,
        fallback=np.where(np.isnan(pooled), nan, inf),
        share=np.nan_to_num(sets.probabilities[:, label]),
    )
