"""What happened to each forecast: the hit rule, width and interval score.

An outcome is one small integer: a side, a shape and flags. Counting outcomes gives every figure.
"""

from collections.abc import Container

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Bools, Floats

Outcomes = NDArray[np.uint8]

HIT, BELOW, ABOVE, PENDING = 0, 1, 2, 3
SIDE = 3
# A prediction set has no tails, so its misses are all recorded as BELOW and never shown as such.
SET_MISS = BELOW

ORDINARY, ZERO_WIDTH, CROSSED, UNBOUNDED = 0, 4, 8, 12
SHAPE = 12

LATE, EXCLUDED, MISSING = 16, 32, 64
OUTCOMES = 128


def is_hit(lower: Array, upper: Array, actual: Array) -> Bools:
    """The hit rule. A tie is a hit; crossed bounds hold nothing."""
    return (lower <= actual) & (actual <= upper)


def classify(lower: Array, upper: Array, actual: Array, two_sided: Array | bool = True) -> Outcomes:
    """Each row's side and shape. A NaN actual is pending."""
    missed = ~is_hit(lower, upper, actual)
    outcome = missed.view(np.uint8) * np.uint8(ABOVE)
    outcome -= (actual < lower).view(np.uint8)
    outcome += np.isnan(actual).view(np.uint8)
    open_below, open_above = np.isinf(lower), np.isinf(upper)
    outcome[((open_below | open_above) & two_sided) | (open_below & open_above)] |= UNBOUNDED
    degenerate = np.flatnonzero(lower >= upper)
    shape = np.where(lower[degenerate] > upper[degenerate], CROSSED, ZERO_WIDTH)
    shape[(shape == ZERO_WIDTH) & np.isinf(lower[degenerate])] = UNBOUNDED
    outcome[degenerate] = (outcome[degenerate] & SIDE) | shape
    return outcome


def set_side(members: Container[str], label: str | None) -> int:
    """The hit rule for a prediction set: membership. An empty set holds nothing."""
    return PENDING if label is None else HIT if label in members else SET_MISS


def pinball(bound: Array, actual: Array, quantile: Array | float) -> Floats:
    """Quantile loss: τ·(y − q) above the bound, (1 − τ)·(q − y) below it."""
    error = actual - bound
    return np.asarray(np.maximum(quantile * error, (quantile - 1) * error))


def width(lower: Array, upper: Array) -> Floats:
    """Upper minus lower; crossed bounds have width 0."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.maximum(upper - lower, 0))


def interval_score(
    lower: Array,
    upper: Array,
    actual: Array,
    lower_quantile: Array | float,
    upper_quantile: Array | float,
) -> Floats:
    """Winkler's score, (u − l) + (l − y)₊/τ_l + (y − u)₊/(1 − τ_u).

    A one-sided row (τ_l = 0 or τ_u = 1) gets the pinball loss of its one bound instead.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        score = (
            (upper - lower)
            + np.maximum(lower - actual, 0) / lower_quantile
            + np.maximum(actual - upper, 0) / np.subtract(1, upper_quantile)
        )
        for open_side, bound, quantile in (
            (np.equal(lower_quantile, 0), upper, upper_quantile),
            (np.equal(upper_quantile, 1), lower, lower_quantile),
        ):
            if open_side.any():
                score = np.where(open_side, pinball(bound, actual, quantile), score)
    return np.asarray(score)


def is_scored(outcome: Array) -> Bools:
    """Rows that count: an actual has come, and the row is neither late nor excluded."""
    return np.asarray(((outcome & SIDE) != PENDING) & (outcome < LATE))


def is_active(outcome: Array) -> Bools:
    """Scored rows whose band has not zero width."""
    return np.asarray(is_scored(outcome) & ((outcome & SHAPE) != ZERO_WIDTH))


def is_miss(outcome: Array) -> Bools:
    return np.asarray(is_scored(outcome) & ((outcome & SIDE) != HIT))


def _measures() -> dict[str, Bools]:
    code = np.arange(OUTCOMES)
    scored, side, shape = is_scored(code), code & SIDE, code & SHAPE
    return {
        "n": scored,
        "covered": scored & (side == HIT),
        "below": scored & (side == BELOW),
        "above": scored & (side == ABOVE),
        "n_active": is_active(code),
        "covered_active": is_active(code) & (side == HIT),
        "zero_width": scored & (shape == ZERO_WIDTH),
        "crossed": scored & (shape == CROSSED),
        "unbounded": scored & (shape == UNBOUNDED),
        "pending": code == (shape | PENDING),
        "late": (code & ~np.int64(SIDE | SHAPE)) == LATE,
        "excluded": (code & EXCLUDED) > 0,
        "missing": (code & (MISSING | EXCLUDED)) == MISSING,
    }


# For each count that is printed, which outcomes it counts. Every outcome is in exactly one of
# n, pending, late, excluded and missing, so those add up to what was due.
MEASURES = _measures()
