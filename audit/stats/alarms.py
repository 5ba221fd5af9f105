"""When a monitor fires, which opens an alert, and when it clears, which resolves it.

The two rules are `Alarms._fire` and `Alarms._clear`. Arrays hold one column for each monitor (a
track or a pool) as a whole, followed by one for each of the monitors' slices.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..array_types import Array, Bools, Floats, Ints
from .detector import Detector, observe_columns
from .rolling import FEWEST_ROWS, window_starts, window_sums

FIRED, CLEARED = 0, 1

# A monitor's slices together fire falsely this much less often than the monitor as a whole.
SLICE_CAUTION = 3
# Log evidence of health that clears a monitor. One good week inside a lasting fault is not enough.
RECOVERY = 7.0
# After this many periods without a firing, covering the level is enough to clear, however few
# the rows. A slice may stop occurring altogether, as hot weather does.
LONGEST_WAIT = 30

_DETECTOR_ROWS = sum(Detector.SIZES)
MEMORY_ROWS = _DETECTOR_ROWS + 4


@dataclass(frozen=True)
class AlarmLayout:
    """What the columns are."""

    # Per monitor
    alpha: Floats
    threshold: Floats
    window: Ints
    # Per slice
    monitor: Ints
    family: Ints  # a monitor's hours, one group's values or zero-width rows; numbered across all
    partition: Bools  # its family splits the monitor's rows, so a lone member is the whole


class Observations(NamedTuple):
    """What is observed. The counts are (period, column), and the flags (period, monitor)."""

    rows: Array
    misses: Array
    covers_level: Bools  # over the trailing window
    is_full: Bools  # no data is lacking
    may_fire: Bools


def covers_level(rows: Array, misses: Array, alpha: Array, window: Array) -> Bools:
    """Per monitor and period: whether the trailing window covers at least the level."""
    starts = window_starts(rows, window)
    allowed = alpha[:, None] * window_sums(rows, starts) + 1e-9
    return np.asarray((window_sums(misses, starts) <= allowed) & (rows > 0))


class Alarms:
    """Works in place on `memory`, which is (MEMORY_ROWS, column) and zeros for a new monitor."""

    def __init__(self, layout: AlarmLayout, memory: Floats) -> None:
        self.layout, self.monitors = layout, len(layout.alpha)
        self.monitor = np.concatenate([np.arange(self.monitors), layout.monitor])
        self.alpha, self.window = layout.alpha[self.monitor], layout.window[self.monitor]
        self.detector_memory = memory[:_DETECTOR_ROWS]
        self.detector = Detector.over(self.detector_memory)
        # Since the last firing: the periods, the rows, and a decayed sum of hits beyond the level.
        self.is_open, self.quiet_periods, self.quiet_rows, self.surplus = memory[_DETECTOR_ROWS:]

    def run(self, periods: Observations, taken: Bools) -> list[tuple[int, int, int]]:
        """Observe the `taken` (period, monitor), and return (period, column, FIRED or CLEARED)."""
        signals: list[tuple[int, int, int]] = []
        for index in np.flatnonzero(taken.any(axis=1)).tolist():
            running = taken[index][self.monitor]
            rows, misses = (np.where(running, counts[index], 0.0) for counts in periods[:2])
            period = Observations(rows, misses, *(flags[index] for flags in periods[2:]))
            fired = self._fire(period)
            self._count_quiet(period, running, fired)
            cleared = self._clear(period, running)
            signals += [(index, column, FIRED) for column in fired.tolist()]
            signals += [(index, column, CLEARED) for column in cleared.tolist()]
        return signals

    def _fire(self, period: Observations) -> Ints:
        """A column fires when the detector's evidence reaches its threshold, and starts afresh.

        A slice that fires while its monitor is open joins that alarm, and never clears by itself.
        """
        is_open = self.is_open > 0
        learn = ~(is_open | is_open[self.monitor])
        evidence = observe_columns(
            self.detector_memory, period.rows, period.misses, self.alpha, learn=learn
        )
        # No slice's threshold is below its monitor's, so most periods need no more than this.
        suspect = (evidence >= self.layout.threshold[self.monitor]) & period.may_fire[self.monitor]
        fired = np.flatnonzero(suspect & (evidence >= self._thresholds()) if suspect.any() else [])
        self.detector.forget(fired)
        self.is_open[fired] = 1
        self.is_open[self.monitors :][self.is_open[self.layout.monitor] > 0] = 0
        return fired

    def _clear(self, period: Observations, running: Bools) -> Ints:
        """An open column clears in a period that lacks no data, once all three of these hold:

        - a whole window has passed without a firing;
        - it covers the level: a monitor over its trailing window, a slice since it fired;
        - that is convincing (strong evidence of health; for a slice, FEWEST_ROWS rows), or
          LONGEST_WAIT periods have passed without a firing.
        """
        whole = slice(self.monitors)
        covers, convincing = self.surplus >= -1e-9, self.quiet_rows >= FEWEST_ROWS
        covers[whole] = period.covers_level
        convincing[whole] = self.detector.recovery[whole] >= RECOVERY
        cleared = np.flatnonzero(
            (self.is_open > 0)
            & running
            & period.is_full[self.monitor]
            & (self.quiet_periods >= self.window)
            & covers
            & (convincing | (self.quiet_periods >= LONGEST_WAIT))
        )
        self.is_open[cleared] = 0
        if len(recovered := cleared[cleared < self.monitors]):
            # What the slices gathered during the monitor's fault would only raise it again.
            self.detector.forget(np.isin(self.monitor, recovered))
        return cleared

    def _count_quiet(self, period: Observations, running: Bools, fired: Ints) -> None:
        self.quiet_periods += running
        watched = np.flatnonzero((self.is_open > 0) & running)
        rows, misses = period.rows[watched], period.misses[watched]
        self.surplus[watched] *= 1 - np.clip(rows / FEWEST_ROWS, 1 / LONGEST_WAIT, 1 / 3)
        self.surplus[watched] += self.alpha[watched] * rows - misses
        self.quiet_rows[watched] += rows
        self.quiet_periods[fired] = self.quiet_rows[fired] = self.surplus[fired] = 0

    def _thresholds(self) -> Floats:
        """A monitor's families share the slices' budget equally, as a family's members share it."""
        layout, seen = self.layout, self.detector.periods_seen[self.monitors :] > 0
        members = np.bincount(layout.family, seen)[layout.family]
        counted = seen & ((members > 1) | ~layout.partition)
        share = np.where(counted, 1 / np.maximum(members, 1), 0)
        families = np.bincount(layout.monitor, share, self.monitors).round()[layout.monitor]
        limit = layout.threshold[layout.monitor] * SLICE_CAUTION * families * members
        return np.concatenate([layout.threshold, np.where(counted, limit, np.inf)])
