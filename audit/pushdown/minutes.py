"""Target times as bit masks, so that a source returns one row per hour and not one per target.

Bit i of a row's `minutes` is set if there is a target i minutes after the row's `start`.
"""

import numpy as np
import pandas as pd

from ..times import MINUTE


def merge_hours(hours: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """One row for each of the `keys` and `start`, in order, with all its `minutes` and `count`."""
    groups = hours.groupby([*keys, "start"])
    minutes = np.zeros(groups.ngroups, np.int64)
    np.bitwise_or.at(minutes, groups.ngroup(), hours["minutes"].to_numpy())
    return groups["count"].sum().reset_index().assign(minutes=minutes)


def first_target(hours: pd.DataFrame) -> pd.Series:
    return last_target(hours.assign(minutes=hours["minutes"] & -hours["minutes"]))  # the lowest bit


def last_target(hours: pd.DataFrame) -> pd.Series:
    bit_length = np.searchsorted(1 << np.arange(61), hours["minutes"], side="right")
    return hours["start"] + (bit_length - 1) * MINUTE
