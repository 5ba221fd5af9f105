"""Met, not met or inconclusive."""

import pandas as pd

NOT_MET, INCONCLUSIVE, MET = VERDICTS = ("not met", "inconclusive", "met")
CONFIDENCE = 0.95


def judge(tracks: pd.DataFrame, least_scored: float) -> tuple[pd.Series, pd.Series]:
    """Each track's verdict and its ground: the first rule below that applies.

    Zero-width rows cannot help a track, but where they cover less than the others, all rows
    together must pass too. Otherwise a band that collapsed would go unjudged.
    """
    floor = tracks["floor"]
    collapsed = (tracks["zero_width"] > 0) & ~(tracks["picp"] >= tracks["picp_active"])
    rules = {
        "under": (NOT_MET, tracks["picp_high"] < floor),
        "zero_width_under": (NOT_MET, collapsed & (tracks["all_rows_high"] < floor)),
        "no_rows": (INCONCLUSIVE, tracks["n_active"] == 0),
        "straddles": (INCONCLUSIVE, tracks["picp_low"] < floor),
        "zero_width_straddles": (INCONCLUSIVE, collapsed & (tracks["all_rows_low"] < floor)),
        "incomplete": (INCONCLUSIVE, tracks["scored_share"] < least_scored),
        "over": (MET, tracks["picp_low"] >= floor),
    }
    ground = pd.DataFrame({name: applies for name, (_, applies) in rules.items()}).idxmax(axis=1)
    return ground.map(lambda name: rules[name][0]), ground
