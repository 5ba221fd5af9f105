"""Adaptive conformal inference (ACI), and the loop that replays every method under it."""

from array import array
from dataclasses import dataclass, field
from math import inf, isnan, nan
from typing import Any

import numpy as np

from ..array_types import Array, Bools, Floats, Ints
from .calibration_window import NewWindow
from .feedback import Categories, Feedback, Timeline
from .rank import fewest_scores

DEFAULT_STEP = 0.05  # γ for a 90% band with prompt feedback
# Feedback that is more than this many issues behind gets a smaller step, or α would overshoot.
PROMPT_ISSUES = 2


def aci_update(gamma: Floats, target: float, *, err: int) -> Floats:
    """The ACI update (Gibbs and Candès 2021): what is added to α in α ← α + γ·(α* − err).

    α* is the `target` miss rate, and `err` is 1 for a miss and 0 for a hit. A miss thus lowers α,
    which widens the next band. α is never clipped; only the margin is capped.
    """
    return gamma * (target - err)


@dataclass(frozen=True)
class Steering:
    """ACI's settings. A step of 0 holds the level fixed."""

    alpha: float  # the target miss rate α*
    step: float = 0  # γ per issue
    damp_late_feedback: bool = False
    cap: bool = True  # take the largest known score in place of an infinite margin
    in_warm_up: bool = True  # also update α for rows that went out without a margin


@dataclass(frozen=True)
class Margins:
    """Per row, and in the last place for the next issue. A NaN margin means: no correction yet."""

    margin: Floats
    alpha: Floats
    capped: Bools
    pooled: Bools  # a Mondrian group that was too small took the pooled margin
    standard_error: float  # of the next margin, where the window estimates one
    next_by_group: dict[str, float] = field(default_factory=dict)


def steer(
    timeline: Timeline,
    feedback: Feedback,
    new_window: NewWindow,
    steering: Steering,
    *,
    fallback: Floats | None = None,
    share: Floats | None = None,
) -> Margins:
    """Go through the actuals as they arrive: update α, and ask the window for each issue's margin.

    An issue's `err` is its miss rate, so each of its rows moves α by its part of γ. `fallback` is,
    per row, the margin that went out while this window had none, and `share` a row's part of its
    issue's size.
    """
    gamma = _step_sizes(timeline, feedback, steering, share)
    on_hit, on_miss = (aci_update(gamma, steering.alpha, err=err) for err in (0, 1))
    del gamma
    served = nan if fallback is None else fallback[timeline.row]
    fallback_miss = np.where(np.isnan(served), feedback.raw_miss, feedback.needed > served)
    # Issues that know the same versions share a margin. The first margin knows none.
    issue_follows, of_row = timeline.issue_follows, timeline.reading
    edges = _batch_edges(timeline, of_row[timeline.row], on_miss, issue_follows)
    starts, stops = edges[:-1], edges[1:]
    batches = map(_scalars, (starts, stops, of_row[timeline.row[starts]], issue_follows[stops]))

    hit_update, miss_update, previous = map(_scalars, (on_hit, on_miss, timeline.previous))
    needed, fallback_missed = _scalars(feedback.needed), _scalars(fallback_miss)
    alpha, window = steering.alpha, new_window(timeline, feedback.score)
    margins, alphas, capped = array("d", [nan]), array("d", [alpha]), []
    track_ends = set(timeline.spans.tolist())
    for start, stop, judged, then_issue in zip(*batches, strict=True):
        issued = margins[judged]
        warming_up = isnan(issued)  # the window had no margin, so the fallback went out
        if steering.step and (steering.in_warm_up or not warming_up):
            # A version is a hit if its value is within the limit.
            values, limit = (fallback_missed, 0) if warming_up else (needed, issued)
            after_hit, after_miss = hit_update[start], miss_update[start]
            if (revised := previous[start]) >= 0:  # a revision takes back its predecessor's update
                undone = hit_update[revised] if values[revised] <= limit else miss_update[revised]
                after_hit, after_miss = after_hit - undone, after_miss - undone
            for value in values[start:stop]:
                alpha += after_hit if value <= limit else after_miss
        if then_issue:
            margin = window.margin(stop, alpha)
            if margin == inf:
                largest = window.largest(stop)
                if steering.cap or isnan(largest):
                    margin = largest
                    capped.append(len(margins))
            margins.append(margin)
            alphas.append(alpha)
            if stop in track_ends:
                alpha = steering.alpha

    is_capped = np.zeros(len(margins), bool)
    is_capped[capped] = True
    row_margins = np.asarray(margins)[of_row]
    return Margins(
        margin=row_margins,
        alpha=np.asarray(alphas)[of_row],
        capped=is_capped[of_row] & ~np.isnan(row_margins),
        pooled=np.zeros(len(of_row), bool),
        standard_error=window.standard_error,
    )


def _step_sizes(
    timeline: Timeline, feedback: Feedback, steering: Steering, share: Floats | None
) -> Floats:
    """Each version's part of its issue's γ."""
    issue_sizes = np.maximum(np.bincount(timeline.issue, share), 1)
    gamma: Floats = (steering.step / issue_sizes)[timeline.issue[timeline.row]]
    if steering.damp_late_feedback:
        gamma *= np.minimum(PROMPT_ISSUES / timeline.delay, 1)
    gamma[np.isnan(feedback.score)] = 0
    return gamma


def _batch_edges(timeline: Timeline, judged: Ints, on_miss: Floats, issue_follows: Bools) -> Ints:
    """Where each batch starts, and the last one stops.

    A batch is consecutive versions that judge one margin with the same step, with no issue between
    them. A revision is a batch of its own.
    """
    is_edge = issue_follows.copy()
    is_edge[1:-1] |= (judged[1:] != judged[:-1]) | (on_miss[1:] != on_miss[:-1])
    is_edge[timeline.revisions] = is_edge[timeline.revisions + 1] = True
    return np.flatnonzero(is_edge)


def _scalars(values: Array) -> "memoryview[Any]":
    """Yields Python numbers as fast as a list does, without holding millions of them."""
    return values.data


def mondrian(
    timeline: Timeline,
    feedback: Feedback,
    new_window: NewWindow,
    steering: Steering,
    groups: Categories | None,
) -> Margins:
    """Steer each group apart, with the pooled margin where a group has too few scores."""
    result = steer(timeline, feedback, new_window, steering)
    if groups is None:
        return result
    result.pooled[:] = ~np.isnan(result.margin)
    versions_of = dict(groups.take(timeline.row).members())
    for name, rows in groups.members():
        versions = versions_of.get(name)
        if versions is None or len(versions) < fewest_scores(steering.alpha):
            continue
        of_group, fallback = timeline.take(rows, versions), result.margin[rows]
        group = steer(of_group, feedback.take(versions), new_window, steering, fallback=fallback)
        ready = np.flatnonzero(~np.isnan(group.margin[:-1]))
        taken = rows[ready]
        result.margin[taken], result.alpha[taken] = group.margin[ready], group.alpha[ready]
        result.capped[taken], result.pooled[taken] = group.capped[ready], False
        if not np.isnan(group.margin[-1]):
            result.next_by_group[name] = float(group.margin[-1])
    return result
