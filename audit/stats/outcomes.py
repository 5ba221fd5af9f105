"""What happened to each forecast: the hit rule.

An outcome is one small integer: a side, a shape and flags. Counting outcomes gives coverage.
"""

from collections.abc import Container
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..array_types import Bools, Vector

Outcomes = NDArray[np.uint8]

HIT, BELOW, ABOVE, PENDING = 0, 1, 2, 3
SIDE = 3
# A prediction set has no tails, so its misses are all recorded as BELOW and never shown as such.
SET_MISS = BELOW

ZERO_WIDTH, CROSSED, UNBOUNDED = 4, 8, 12  # an ordinary band's shape is 0
SHAPE = 12

LATE, EXCLUDED, MISSING = 16, 32, 64
OUTCOMES = 128
CODES = np.arange(OUTCOMES)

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


def set_sides(holds_label: Bools) -> Outcomes:
    return np.where(holds_label, HIT, SET_MISS).astype(np.uint8)


def without(outcome: Values, bits: int) -> Values:
    return outcome - (outcome & bits)


def with_side_of(outcome: Outcomes, other: Outcomes) -> Outcomes:
    """The scored rows take the other's side, and keep their own shape."""
    return np.where(is_scored(outcome), without(outcome, SIDE) + (other & SIDE), outcome)


def is_scored(outcome: Vector) -> Bools:
    """Rows that count: an actual has come, and the row is neither late nor excluded."""
    return np.asarray(((outcome & SIDE) != PENDING) & (outcome < LATE))


def is_active(outcome: Vector) -> Bools:
    """Scored rows whose band has not zero width."""
    return np.asarray(is_scored(outcome) & ((outcome & SHAPE) != ZERO_WIDTH))


def is_miss(outcome: Vector) -> Bools:
    return np.asarray(is_scored(outcome) & ((outcome & SIDE) != HIT))
