"""How large a shortfall of coverage some data could have shown."""

import numpy as np
from scipy.special import ndtri, stdtrit

from ..array_types import Floats, Vector

POWER = 0.8


def detectable(
    floor: Vector, observations: Vector, freedom: Vector, *, confidence: float = 0.95
) -> tuple[Floats, Floats]:
    """The observed coverage whose interval is just under the floor, and the true coverage that
    falls under that four times in five. NaN where even no hit at all would not do.

    Wilson's upper bound on n observations is under the floor f exactly when the share is under
    c = f − t·√(f(1−f)/n). The second figure solves p + z·√(p(1−p)/n) = c.
    """
    f, n = np.asarray(floor), np.asarray(observations)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = stdtrit(np.asarray(freedom), (1 + confidence) / 2)
        seen = f - t * np.sqrt(f * (1 - f) / n)
        seen = np.where(seen > 0, seen, np.nan)
        shrink = ndtri(POWER) ** 2 / n
        spread = np.sqrt(shrink * seen * (1 - seen) + shrink**2 / 4)
        return seen, (seen + shrink / 2 - spread) / (1 + shrink)
