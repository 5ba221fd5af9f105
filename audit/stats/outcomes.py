"""What happened to each forecast: the hit rule, width and interval score.

An outcome is one small integer: a side, a shape and flags. Counting outcomes gives every figure.
"""

from collections.abc import Container
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Bools

Outcomes = NDArray[np.uint8]

HIT, BELOW, ABOVE, PENDING = 0, 1, 2, 3
SIDE = 3
# A prediction set has no tails, so its misses are all recorded as BELOW and never shown as such.
SET_MISS = BELOW

ZERO_WIDTH, CROSSED, UNBOUNDED = 4, 8, 12  # an ordinary band's shape is 0
SHAPE = 12

LATE, EXCLUDED, MISSING = 16, 32, 64
OUTCOMES = 128

# A column of numbers or truths: a numpy array, or an expression for a database to compute.
Values = Any


class Operations(Protocol):
    """What the rules need besides operators. They run on arrays and in SQL alike."""

    def count(self, holds: Values, /) -> Values:
        """1 where it holds, else 0. No comparison with a blank holds."""

    def first(self, *cases: tuple[Values, int]) -> Values:
        """The code of the first case that holds, else 0."""

    def where(self, holds: Values, then: Values, otherwise: Values, /) -> Values: ...
    def maximum(self, one: Values, other: Values, /) -> Values: ...
    def isinf(self, values: Values, /) -> Values: ...
    def isnan(self, values: Values, /) -> Values: ...
    def any(self, holds: Values, /) -> Values:
        """False only if it is known to hold nowhere."""


class _Numpy:
    where, maximum = staticmethod(np.where), staticmethod(np.maximum)
    isinf, isnan, any = staticmethod(np.isinf), staticmethod(np.isnan), staticmethod(np.any)

    def count(self, holds: Bools) -> Outcomes:
        return holds.view(np.uint8)

    def first(self, *cases: tuple[Bools, int]) -> Outcomes:
        codes = np.zeros(cases[0][0].shape, np.uint8)
        for holds, code in reversed(cases):
            codes[holds] = code
        return codes


NUMPY: Operations = _Numpy()


def is_hit(lower: Values, upper: Values, actual: Values) -> Values:
    """The hit rule. A tie is a hit; crossed bounds hold nothing."""
    return (lower <= actual) & (actual <= upper)


def classify(
    lower: Values, upper: Values, actual: Values, two_sided: Values = True, ops: Operations = NUMPY
) -> Values:
    """Each row's side and shape. A NaN actual is pending."""
    # A miss is ABOVE, unless it is one less, BELOW, or one more, PENDING.
    side = ABOVE - ABOVE * ops.count(is_hit(lower, upper, actual))
    side -= ops.count(actual < lower)
    side += ops.count(ops.isnan(actual))
    open_below, open_above = ops.isinf(lower), ops.isinf(upper)
    unbounded = open_below | open_above
    if ops.any(unbounded):
        unbounded = (unbounded & two_sided) | (open_below & open_above)
    # Unbounded comes first even where the bounds cross: an infinite score cannot enter a mean.
    return side + ops.first(
        (unbounded, UNBOUNDED), (lower > upper, CROSSED), (lower == upper, ZERO_WIDTH)
    )


def set_side(members: Container[str], label: str | None) -> int:
    """The hit rule for a prediction set: membership. An empty set holds nothing."""
    return PENDING if label is None else HIT if label in members else SET_MISS


def pinball(bound: Values, actual: Values, quantile: Values, ops: Operations = NUMPY) -> Values:
    """Quantile loss: τ·(y − q) above the bound, (1 − τ)·(q − y) below it."""
    error = actual - bound
    return ops.maximum(quantile * error, (quantile - 1) * error)


def width(lower: Values, upper: Values, ops: Operations = NUMPY) -> Values:
    """Upper minus lower; crossed bounds have width 0."""
    with np.errstate(invalid="ignore"):
        return ops.maximum(upper - lower, 0)


def interval_score(
    lower: Values,
    upper: Values,
    actual: Values,
    lower_quantile: Values,
    upper_quantile: Values,
    ops: Operations = NUMPY,
) -> Values:
    """Winkler's score, (u − l) + (l − y)₊/τ_l + (y − u)₊/(1 − τ_u).

    A one-sided row (τ_l = 0 or τ_u = 1) gets the pinball loss of its one bound instead.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        score = (
            (upper - lower)
            + ops.maximum(lower - actual, 0) / lower_quantile
            + ops.maximum(actual - upper, 0) / (1 - upper_quantile)
        )
        for open_side, bound, quantile in (
            (lower_quantile == 0, upper, upper_quantile),
            (upper_quantile == 1, lower, lower_quantile),
        ):
            if ops.any(open_side):
                score = ops.where(open_side, pinball(bound, actual, quantile, ops), score)
    return score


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
