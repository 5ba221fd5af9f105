"""When the monitors of a unit (a track or a pool) and of its slices fire, and when they clear."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from .detector import Detector
from .rolling import FEWEST_ROWS, window_starts, window_sums

FIRED, CLEARED = 0, 1

# A unit's slices together fire falsely this much less often than the unit as a whole.
SLICE_CAUTION = 3
# Log evidence of health that clears a unit. One good week inside a lasting fault is not enough.
RECOVERY = 7.0
# After this many periods without a firing, covering the level is enough to clear, however few
# the rows. A slice may stop occurring altogether, as hot weather does.
LONGEST_WAIT = 30

_SPARSE = 8  # where fewer than one monitor in this many has rows, only those are worked on
_DETECTOR = sum(Detector.SIZES)
MEMORY = _DETECTOR + 4


@dataclass(frozen=True)
class Monitors:
    """The first columns are the units as a whole, and their slices follow."""

    alpha: Floats  # per unit, as are the next two
    threshold: Floats
    window: Ints
    unit: Ints  # per slice, as are the next two
    family: Ints  # hours, one group's values, or zero-width rows; numbered across all units
    partition: Bools  # its family splits the unit, so that a lone member is the unit itself


def recovered(rows: Array, misses: Array, alpha: Array, window: Array) -> Bools:
    """Per unit and period: whether the trailing window covers at least the level."""
    starts = window_starts(rows, window)
    allowed = alpha[:, None] * window_sums(rows, starts) + 1e-9
    return np.asarray((window_sums(misses, starts) <= allowed) & (rows > 0))


def watch(
    monitors: Monitors,
    memory: Floats,
    rows: Array,
    misses: Array,
    *,
    live: Bools,
    healthy: Bools,
    full: Bools,
    armed: Bools,
) -> list[tuple[int, int, int]]:
    """Advance `memory` (MEMORY rows, zeros at first) and return (period, column, signal) triples.

    `rows` and `misses` are (period, column). The masks are (period, unit): the period is to be
    taken, its trailing window covers the level, it lacks no data, and the unit may fire. A slice
    that fires while its unit is open joins that alarm, and never gets a CLEARED of its own.
    """
    units = len(monitors.alpha)
    owner = np.concatenate([np.arange(units), monitors.unit])
    alpha, window = monitors.alpha[owner], monitors.window[owner]
    detector = Detector.over(memory[:_DETECTOR])
    is_open, quiet, recent_rows, surplus = memory[_DETECTOR:]
    signals: list[tuple[int, int, int]] = []
    lowest_limit, known = monitors.threshold[owner], -1
    for period in np.flatnonzero(live.any(axis=1)).tolist():
        running = live[period][owner]
        n, m = np.where(running, rows[period], 0.0), np.where(running, misses[period], 0.0)
        was_open = is_open > 0
        learn = ~(was_open | was_open[owner])
        if np.count_nonzero(used := n > 0) * _SPARSE > len(n):
            evidence = detector.observe(n, m, alpha, learn=learn)
        else:
            evidence = _observe_some(memory[:_DETECTOR], np.flatnonzero(used), n, m, alpha, learn)
        fired = np.flatnonzero((evidence >= lowest_limit) & used & armed[period][owner])
        if len(fired):
            if (count := int(np.count_nonzero(detector.seen))) != known:
                known, limit = count, _thresholds(monitors, detector.seen[units:] > 0)
            fired = fired[evidence[fired] >= limit[fired]]
        detector.forget(fired)
        is_open[fired] = 1
        is_open[units:][is_open[monitors.unit] > 0] = 0

        quiet += running
        watched = np.flatnonzero((is_open > 0) & running)
        keep = 1 - np.clip(n[watched] / FEWEST_ROWS, 1 / LONGEST_WAIT, 1 / 3)
        surplus[watched] = keep * surplus[watched] + (alpha[watched] * n[watched] - m[watched])
        recent_rows[watched] += n[watched]
        quiet[fired] = surplus[fired] = recent_rows[fired] = 0
        covers, sure = surplus >= -1e-9, recent_rows >= FEWEST_ROWS
        covers[:units], sure[:units] = healthy[period], detector.recovery[:units] >= RECOVERY
        mended = covers & (sure | (quiet >= LONGEST_WAIT)) & full[period][owner]
        cleared = watched[mended[watched] & (quiet[watched] >= window[watched])]
        is_open[cleared] = 0
        if len(over := cleared[cleared < units]):
            # What the slices gathered during the unit's fault would only raise it a second time.
            detector.forget(np.isin(owner, over))

        for columns, signal in ((fired, FIRED), (cleared, CLEARED)):
            signals += [(period, column, signal) for column in columns.tolist()]
    return signals


def _observe_some(
    memory: Floats, some: Ints, rows: Array, misses: Array, alpha: Array, learn: Bools
) -> Floats:
    """`Detector.observe` for some columns of its memory. The others have no evidence."""
    own, evidence = memory[:, some], np.zeros(len(rows))
    detector = Detector.over(own)
    evidence[some] = detector.observe(rows[some], misses[some], alpha[some], learn=learn[some])
    memory[:, some] = own
    return evidence


def _thresholds(monitors: Monitors, seen: Bools) -> Floats:
    """A unit's families share the slices' budget equally, as a family's members share theirs."""
    members = np.bincount(monitors.family, seen)[monitors.family]
    counted = seen & ((members > 1) | ~monitors.partition)
    share = np.where(counted, 1 / np.maximum(members, 1), 0)
    families = np.bincount(monitors.unit, share, len(monitors.alpha)).round()[monitors.unit]
    limit = monitors.threshold[monitors.unit] * SLICE_CAUTION * families * members
    return np.concatenate([monitors.threshold, np.where(counted, limit, np.inf)])
