"""Which misses are too small to page anybody. The arrays hold one roll-up cell each."""

from typing import NamedTuple

import numpy as np

from ..array_types import Array, Bools, Floats

# Without a deadband in the policy, it is this share of the widest band of the track's day.
DEADBAND_SHARE = 0.01
# One miss in 15 of a right band is that small. So a track as a whole has that deadband only in its
# quiet hours, such as dawn for solar power, whose band is under this share of the widest.
QUIET_HOUR, BUSY_DEADBAND_SHARE = 0.15, 0.001


class SmallMisses(NamedTuple):
    for_slices: Bools
    for_whole: Bools


def small_misses(track_day: Array, outside: Floats, width: Floats, deadband: Floats) -> SmallMisses:
    """From each cell's mean distance outside its band, mean width, and deadband or NaN.

    Cells of one track and day have the same `track_day`, and follow each other.
    """
    starts = np.flatnonzero(np.diff(track_day, prepend=track_day[:1] - 1))
    widest = np.maximum.reduceat(width, starts).repeat(np.diff(starts, append=len(width)))
    for_whole = np.where(width < QUIET_HOUR * widest, DEADBAND_SHARE, BUSY_DEADBAND_SHARE)
    limits = (
        np.where(np.isnan(deadband), s * widest, deadband) for s in (DEADBAND_SHARE, for_whole)
    )
    return SmallMisses(*((outside > 0) & (outside < limit) for limit in limits))
