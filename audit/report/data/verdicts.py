"""Met, not met or inconclusive, and what the data could have shown."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ...arrays import Array, Floats

NOT_MET, INCONCLUSIVE, MET = VERDICTS = ("not met", "inconclusive", "met")
CONFIDENCE, POWER = 0.95, 0.8


def judge(tracks: pd.DataFrame, least_scored: float) -> tuple[Array, Array]:
    """Each track's verdict, and the ground for it. Both verdicts need the whole interval.

    Zero-width rows cannot help a track, but where they cover less than the others, all rows
    together must pass too. Otherwise a band that collapsed would go unjudged.
    """
    floor = tracks["floor"]
    collapsed = (tracks["zero_width"] > 0) & ~(tracks["picp"] >= tracks["picp_active"])
    grounds = {
        "under": (NOT_MET, tracks["picp_high"] < floor),
        "zero_width_under": (NOT_MET, collapsed & (tracks["all_rows_high"] < floor)),
        "no_rows": (INCONCLUSIVE, tracks["n_active"] == 0),
        "straddles": (INCONCLUSIVE, tracks["picp_low"] < floor),
        "zero_width_straddles": (INCONCLUSIVE, collapsed & (tracks["all_rows_low"] < floor)),
        "incomplete": (INCONCLUSIVE, tracks["scored_share"] < least_scored),
        "over": (MET, tracks["picp_low"] >= floor),
    }
    first = np.argmax([applies.to_numpy() for _, applies in grounds.values()], axis=0)
    verdicts = np.array([verdict for verdict, _ in grounds.values()], object)
    return verdicts[first], np.array(list(grounds), object)[first]


def detectable(floor: Array, observations: Array, freedom: Array) -> tuple[Floats, Floats]:
    """The observed coverage under which the verdict is "not met", and the true coverage that
    falls under it four times in five. NaN where even no hit at all would not do.

    Wilson's upper bound is under the floor f exactly when the share is under
    c = f − t·√(f(1−f)/n). The second figure solves p + z·√(p(1−p)/n) = c.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        t = stdtrit(freedom, (1 + CONFIDENCE) / 2)
        seen = floor - t * np.sqrt(floor * (1 - floor) / observations)
        seen = np.where(seen > 0, seen, np.nan)
        shrink = ndtri(POWER) ** 2 / observations
        spread = np.sqrt(shrink * seen * (1 - seen) + shrink**2 / 4)
        return seen, (seen + shrink / 2 - spread) / (1 + shrink)
