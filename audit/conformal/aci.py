"""The one replay loop: walk the issues in order, learning only what was known by each."""

from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, nan
from typing import Any

import numpy as np

from ..arrays import Array, Bools, Floats, Ints, run_starts
from .calibration_window import Memory
from .feedback import Labels, Timeline
from .rank import fewest_scores

# Feedback that is more than this many issues behind gets a smaller step, or α would overshoot.
PROMPT_ISSUES = 2


@dataclass(frozen=True)
class Feedback:
    """Per version of an actual: what a memory learns, and how ACI judges the band as issued."""

    score: Floats
    needed: Floats  # the smallest margin with which the row is a hit
    raw_miss: Bools  # the judgement when the row went out uncorrected

    def part(self, versions: Ints) -> "Feedback":
        return Feedback(self.score[versions], self.needed[versions], self.raw_miss[versions])


@dataclass(frozen=True)
class Steering:
    """ACI's settings. A step of 0 holds the level fixed."""

    alpha: float
    step: float = 0
    suit_delay: bool = False
    cap: bool = True
    in_warm_up: bool = True


@dataclass(frozen=True)
class Margins:
    """Per row, and in the last place for the next issue. A NaN margin means: no correction yet."""

    margin: Floats
    alpha: Floats
    capped: Bools
    pooled: Bools  # a Mondrian group that was too small took the pooled margin


def walk(
    timeline: Timeline,
    feedback: Feedback,
    memory: Memory,
    steering: Steering,
    *,
    fallback: Floats | None = None,
    share: Floats | None = None,
) -> Margins:
    """Replay a memory under ACI (Gibbs and Candès 2021): α ← α + γ·(α* − err), once per issue.

    An issue's `err` is its miss rate, so each of its rows moves α by its part as its actual
    comes in. α is never clipped; only the margin is capped. `fallback` is, per row, the margin
    that went out while this memory had none, and `share` a row's part of its issue's size.
    """
    target, cap = steering.alpha, steering.cap
    step = _steps(timeline, feedback, steering, share)
    spare = nan if fallback is None else fallback[timeline.row]
    spare_miss = np.where(np.isnan(spare), feedback.raw_miss, feedback.needed > spare)
    needed, spare_needed, steps = map(_scalars, (feedback.needed, spare_miss, step))
    # Issues that know the same versions share one answer. The first answer knows none.
    asked = np.zeros(len(timeline.row) + 1, bool)
    asked[timeline.known] = asked[0] = True
    answer_of = (np.cumsum(asked) - 1)[timeline.known]
    runs = _runs(timeline, answer_of[timeline.issue[timeline.row]], step, asked)

    margin_at, largest = memory.margin, memory.largest
    margins, alphas, capped = array("d", [nan]), array("d", [target]), []
    alpha = target
    for start, stop, answer, gamma, revised, issue_follows in runs:
        needs, issued = needed, margins[answer]
        if issued != issued:  # no margin yet: a spare miss "needs" 1, and a spare hit 0
            needs, issued = spare_needed, 0
        if steering.step and (needs is needed or steering.in_warm_up):
            after_hit, after_miss = gamma * target, gamma * (target - 1)
            if revised >= 0:  # it takes back its predecessor's move
                undone = steps[revised] * (target if needs[revised] <= issued else target - 1)
                after_hit, after_miss = after_hit - undone, after_miss - undone
            for need in needs[start:stop]:
                alpha += after_hit if need <= issued else after_miss
        if issue_follows:
            margin = margin_at(stop, alpha)
            if margin == inf:
                top = largest(stop)
                if cap or top != top:
                    margin = top
                    capped.append(len(margins))
            margins.append(margin)
            alphas.append(alpha)
    at_cap = np.zeros(len(margins), bool)
    at_cap[capped] = True
    rows = answer_of[np.append(timeline.issue, -1)]
    found = np.asarray(margins)[rows]
    return Margins(
        found, np.asarray(alphas)[rows], at_cap[rows] & ~np.isnan(found), np.zeros(len(rows), bool)
    )


def _steps(
    timeline: Timeline, feedback: Feedback, steering: Steering, share: Floats | None
) -> Floats:
    """Each version's part of its issue's γ."""
    sizes = np.maximum(np.bincount(timeline.issue, share), 1)
    step: Floats = (steering.step / sizes)[timeline.issue[timeline.row]]
    if steering.suit_delay:
        step *= np.minimum(PROMPT_ISSUES / timeline.delay, 1)
    step[np.isnan(feedback.score)] = 0
    return step


def _runs(timeline: Timeline, answer: Ints, step: Floats, asked: Bools) -> Iterator[Any]:
    """Runs of versions that judge the same answer with the same step, and that no issue divides.

    Each is its start and stop, that answer and step, the version that it revises or -1, and whether
    an issue follows. A revision is a run of its own.
    """
    edges = asked.copy()
    edges[:-1] |= run_starts(answer, step)
    edges[timeline.revisions] = edges[timeline.revisions + 1] = True
    at = np.flatnonzero(edges)
    start, stop = at[:-1], at[1:]
    columns = start, stop, answer[start], step[start], timeline.previous[start], asked[stop]
    return zip(*map(_scalars, columns), strict=True)


def _scalars(values: Array) -> memoryview:
    """Yields Python numbers as fast as a list does, without holding millions of them."""
    return np.ascontiguousarray(values).data


def mondrian(
    timeline: Timeline,
    feedback: Feedback,
    groups: Labels | None,
    new_memory: Callable[[Timeline, Floats, bool], Memory],
    steering: Steering,
) -> tuple[Margins, dict[str, float]]:
    """Walk each group on its own, with the pooled margin where a group has too few scores.

    `new_memory` is told whether it is the pooled one. Returns the rows' margins, whose last place
    stays pooled, and the groups' next margins.
    """
    result = walk(timeline, feedback, new_memory(timeline, feedback.score, True), steering)
    upcoming: dict[str, float] = {}
    if groups is None:
        return result, upcoming
    result.pooled[:] = ~np.isnan(result.margin)
    versions_of = dict(groups.part(timeline.row).members())
    fewest = fewest_scores(steering.alpha)
    for name, rows in groups.members():
        if (versions := versions_of.get(name)) is None or len(versions) < fewest:
            continue
        part, told = timeline.part(rows, versions), feedback.part(versions)
        memory = new_memory(part, told.score, False)
        own = walk(part, told, memory, steering, fallback=result.margin[rows])
        ready = np.flatnonzero(~np.isnan(own.margin[:-1]))
        taken = rows[ready]
        result.margin[taken], result.alpha[taken] = own.margin[ready], own.alpha[ready]
        result.capped[taken], result.pooled[taken] = own.capped[ready], False
        if not np.isnan(own.margin[-1]):
            upcoming[name] = float(own.margin[-1])
    return result, upcoming
