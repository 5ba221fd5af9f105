"""Target times as bit masks, so that a source returns one row per hour and not one per target.

Bit i of a row's `minutes` is set if there is a target i minutes after the row's `start`.
"""

from functools import reduce
from operator import or_

import pandas as pd

from ..times import MINUTE

_BITS = [1 << minute for minute in range(60)]


def merge_hours(hours: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """One row for each of the `keys` and `start`, in order, with all its `minutes` and `count`."""
    groups = hours.groupby([*keys, "start"])
    merged, group = groups["count"].sum().reset_index().assign(minutes=0), groups.ngroup()
    used = reduce(or_, hours["minutes"].unique().tolist(), 0)
    for bit in (bit for bit in _BITS if bit & used):  # pandas has no OR by group
        merged["minutes"] += (hours["minutes"] & bit).groupby(group).max()
    return merged


def first_target(hours: pd.DataFrame) -> pd.Series:
    return last_target(hours.assign(minutes=hours["minutes"] & -hours["minutes"]))  # the lowest bit


def last_target(hours: pd.DataFrame) -> pd.Series:
    bit_length = pd.Index(_BITS).searchsorted(hours["minutes"], side="right")
    return hours["start"] + (bit_length - 1) * MINUTE
