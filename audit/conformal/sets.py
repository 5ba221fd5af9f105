"""Prediction sets from logged class probabilities, through the same loop as bands."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import compress
from math import inf, nan
from typing import Any

import numpy as np
import pandas as pd

from ..array_types import Array, Bools, Floats, Ints
from ..errors import InputError
from .aci import Margins, mondrian, steer
from .calibration_window import SlidingWindow
from .feedback import Categories, Feedback, Timeline
from .methods import SET_METHODS, set_method
from .rank import fewest_scores
from .recipe import BY_CLASS as BY_CLASS
from .recipe import Recipe
from .rule import finite_or_none, or_infinite

DECIMALS = 12  # so that equal probabilities tie, in whatever order they are added
_UNNAMED_SCORE = 1e9  # the score of a label that the forecast did not name
# Class-by-row tables are dense. This is far above any set that an operator reads.
LARGEST_SET_TABLE = 30_000_000


@dataclass(frozen=True)
class Sets:
    """Raw forecasts, one column per class in order of name. NaN is a probability not logged."""

    classes: Sequence[str]
    members: Bools
    probabilities: Floats
    level: float
    keys: Mapping[str, Categories] = field(default_factory=dict)

    @staticmethod
    def parse(
        set_texts: Array, probability_texts: Array, labels: Iterable[str], level: float
    ) -> "Sets":
        """From a log's JSON. The classes are all that it names, and the `labels` of its actuals."""

        def decoded(column: Array) -> tuple[Array, list[Any]]:
            codes, texts = pd.factorize(column)
            return codes, [json.loads(text) for text in texts]

        (set_of, sets), (table_of, tables) = decoded(set_texts), decoded(probability_texts)
        named = {*labels, *(name for names in (*sets, *tables) for name in names)}
        classes = sorted(named - {None})
        if len(set_of) * len(classes) > LARGEST_SET_TABLE:
            raise InputError(
                f"{len(set_of):,} sets over {len(classes):,} classes are too many to replay. "
                "Split the log into series, or merge rare classes."
            )
        column_of = {name: column for column, name in enumerate(classes)}
        # One spare row at the end serves the rows that have none, whose code is -1.
        members = np.zeros((len(sets) + 1, max(len(classes), 1)), bool)
        probabilities = np.full((len(tables) + 1, members.shape[1]), np.nan)
        for row, names in enumerate(sets):
            members[row, [column_of[name] for name in names]] = True
        for row, table in enumerate(tables):
            probabilities[row, [column_of[name] for name in table]] = list(table.values())
        return Sets(classes, members[set_of], probabilities[table_of], level)

    def codes(self, labels: Array) -> Floats:
        """Each label's position among the classes, or NaN."""
        codes = pd.Index(list(self.classes), dtype=object).get_indexer(pd.Index(labels))
        return np.where(codes < 0, nan, codes)

    def true_scores(self, labels: Array, recipe: Recipe) -> Floats:
        """The score of each case's label, or NaN without probabilities."""
        scores, _ = class_scores(self.probabilities, recipe)
        true_class = Categories.of(self.codes(labels), self.classes).codes
        return np.where(self.correctable, scores[np.arange(len(scores)), true_class], nan)

    @property
    def correctable(self) -> Bools:
        return np.asarray(~np.isnan(self.probabilities).all(axis=1))

    def texts(self, members: Bools) -> Array:
        """Each row of `members` as the JSON list that a log holds."""
        distinct, which = np.unique(members, axis=0, return_inverse=True)
        names = (list(compress(self.classes, row)) for row in distinct)
        return np.array([json.dumps(each, ensure_ascii=False) for each in names], object)[which]

    def take(self, rows: Ints | Bools | slice) -> "Sets":
        keys = {name: key.take(rows) for name, key in self.keys.items()}
        return Sets(self.classes, self.members[rows], self.probabilities[rows], self.level, keys)


def class_scores(probabilities: Floats, recipe: Recipe) -> tuple[Floats, Bools]:
    """Per case and class: the method's score, and whether it is kept whatever the threshold.

    A class without a probability scores infinite, and is never kept.
    """
    unnamed = np.isnan(probabilities)
    scores, always_kept = set_method(recipe.method).scores(probabilities, recipe)
    return np.where(unnamed, inf, scores.round(DECIMALS)), always_kept & ~unnamed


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
    only: list[str] = field(default_factory=list)  # if any, other values of the key are served raw

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def key(self) -> str | None:
        """The key whose value picks a row's threshold."""
        return None if self.threshold_by == BY_CLASS else self.threshold_by

    def score_thresholds(self) -> list[float]:
        """The first few thresholds, to mark among a replay's scores."""
        return [q for q in [self.threshold, *self.thresholds.values()][:6] if q is not None]

    def apply(self, sets: Sets) -> Bools:
        """Per case and class, whether the corrected set holds it."""
        key = sets.keys[self.key] if self.key else None
        names = key.names if key else sets.classes
        # The last place, for the code -1, is for the rows that have no value of the key.
        listed = [*(self.thresholds.get(name, self.threshold) for name in names), self.threshold]
        table = np.array([or_infinite(threshold) for threshold in listed])
        by_class = table[:-1] if self.threshold_by else table[-1:]
        thresholds = table[key.codes, None] if key else by_class
        recipe = Recipe(
            method=self.score, rank_penalty=self.rank_penalty, free_ranks=self.free_ranks
        )
        scored = class_scores(sets.probabilities, recipe)
        chosen = key.among(self.only) if key and self.only else True
        return _members(sets, *scored, thresholds, sets.correctable & chosen)


def _members(
    sets: Sets, scores: Floats, always_kept: Bools, thresholds: Floats, ready: Bools
) -> Bools:
    kept = always_kept | ((scores <= thresholds) & (scores < inf))
    return np.where(ready[:, None], kept, sets.members)


@dataclass(frozen=True)
class SetReplay:
    """As `Replay`, with the members of each set in place of the bounds."""

    members: Bools
    corrected: Bools
    capped: Bools
    pooled: Bools
    alpha: Floats
    score: Floats
    score_title: str
    rule: SetRule | None

    def holds(self, classes: Categories) -> Bools:
        """Whether each set holds its case's class."""
        return np.asarray(self.members[np.arange(len(self.members)), classes.codes])


def replay_sets(timeline: Timeline, sets: Sets, recipe: Recipe) -> SetReplay:
    """Correct each of `sets` by `recipe`, from the labels that were known when it was issued.

    A version's `actual` is its label's position among the classes.
    """
    if not recipe.for_sets:
        names = f"{', '.join(SET_METHODS[:-1])} or {SET_METHODS[-1]}"
        raise InputError(f"{recipe.method} corrects bands. For prediction sets, use {names}.")
    method, correctable = set_method(recipe.method), sets.correctable
    timeline = timeline.keep_versions(correctable[timeline.row])
    alpha = round(1 - sets.level, DECIMALS)
    size, steering = recipe.window_size(1, alpha), method.steering(recipe, alpha)
    scores, always_kept = class_scores(sets.probabilities, recipe)
    truth = timeline.row, timeline.actual.astype(int)
    # A label that the forecast did not name is missed by every set, even the full one.
    needed = np.where(always_kept[truth], -inf, np.where(scores[truth] < inf, scores[truth], nan))
    feedback = Feedback(scores[truth].clip(max=_UNNAMED_SCORE), needed, ~sets.members[truth])
    groups = sets.keys[recipe.by] if recipe.by and recipe.by != BY_CLASS else None
    window = partial(SlidingWindow, size=size, fewest=fewest_scores(alpha))
    margins = mondrian(timeline, feedback, window, steering, groups)

    def steer_class(label: int) -> Margins:
        """A class's threshold for every row, learned from the cases that turned out to be of it."""
        of_class = timeline.actual == label
        # A revision to another label must withdraw the score, so it is kept too.
        kept = np.flatnonzero(of_class | (of_class[timeline.previous] & (timeline.previous >= 0)))
        return steer(
            timeline.keep_versions(kept),
            replace(feedback, score=np.where(of_class, feedback.score, nan)).take(kept),
            window,
            steering,
            fallback=np.where(np.isnan(margins.margin), nan, inf),
            share=np.nan_to_num(sets.probabilities[:, label]),
        )

    next_thresholds = margins.next_by_group
    corrected = correctable & ~np.isnan(margins.margin[:-1])
    if groups and recipe.only:
        corrected &= groups.among(recipe.only)
    thresholds, default = margins.margin[:-1, None], float(margins.margin[-1])
    capped, alphas = margins.capped[:-1], margins.alpha[:-1]
    if recipe.by == BY_CLASS:
        classes = [steer_class(label) for label in range(len(sets.classes))]
        # The pooled threshold is what fails a rare class, so one with too few cases is always kept.
        by_class = np.nan_to_num([steered.margin for steered in classes], nan=inf, posinf=inf).T
        thresholds, default = by_class[:-1], inf
        next_thresholds = dict(zip(sets.classes, by_class[-1].tolist(), strict=True))
        capped = np.any([steered.capped[:-1] for steered in classes], axis=0)
        alphas = np.mean([steered.alpha[:-1] for steered in classes], axis=0)
    rule = SetRule(
        score=recipe.method,
        rank_penalty=recipe.rank_penalty,
        free_ranks=recipe.free_ranks,
        threshold_by=recipe.by,
        threshold=_threshold_to_json(default),
        thresholds={name: _threshold_to_json(value) for name, value in next_thresholds.items()},
        only=recipe.only or [],
    )
    return SetReplay(
        _members(sets, scores, always_kept, thresholds, corrected),
        corrected,
        corrected & capped,
        corrected & margins.pooled[:-1],
        alphas,
        timeline.newest(np.where(feedback.score < _UNNAMED_SCORE, feedback.score, nan)),
        method.score_title,
        None if np.isnan(margins.margin[-1]) else rule,
    )


def _threshold_to_json(value: float) -> float | None:
    return finite_or_none(value) if value < _UNNAMED_SCORE else None
