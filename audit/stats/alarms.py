"""When a monitor fires, which opens an alert, and when it clears, which resolves it.

The two rules are `Alarms._fire` and `Alarms._clear`. Arrays hold one column for each monitor (a
track or a pool) as a whole, followed by one for each of the monitors' slices.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..array_types import Array, Bools, Floats, Ints
from .detector import Detector, observe_columns, raised_rate
from .rolling import FEWEST_ROWS, window_starts, window_sums

FIRED, CLEARED, LAPSED = 0, 1, 2

# A monitor's slices together fire falsely this much less often than the monitor as a whole.
SLICE_CAUTION = 3
# A slice without rows for this long has stopped occurring, as hot weather does. Recent counts
# fade over as many periods.
RECENT_PERIODS = 30
# Recent misses must be more than the newest one alone.
FEWEST_MISSES = 1.1
# Health is told from a fault with odds in this range. A milder one would take years, and against
# a worse one a mild fault that goes on would pass for health.
MILDEST_ODDS, WORST_ODDS = 2, 4
# After so many firings a fault is lasting, and the window that ends it holds more rows.
LASTING_FIRINGS, LASTING_ROWS = 4, 90
# Misses under the deadband are shown once they are this many, and alone would be such a fault.
FEWEST_SMALL_MISSES = 8

_DETECTOR_ROWS = sum(Detector.SIZES)
MEMORY_ROWS = _DETECTOR_ROWS + 8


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
    """What is observed. The three counts are (period, column), and the rest (period, monitor)."""

    rows: Array
    misses: Array  # without the small ones
    small: Array  # misses under the deadband
    covers_level: Bools  # over the trailing window, small misses included
    covers_longer: Bools  # the same, with LASTING_ROWS in the window
    is_full: Bools  # no data is lacking
    may_fire: Bools
    caution: Floats  # by how much the fleet's budget divides the monitor's own


def covers_level(
    rows: Array, misses: Array, alpha: Array, window: Array, fewest_rows: int = FEWEST_ROWS
) -> Bools:
    """Per monitor and period: whether the trailing window covers at least the level."""
    starts = window_starts(rows, window, fewest_rows)
    allowed = alpha[:, None] * window_sums(rows, starts) + 1e-9
    return np.asarray((window_sums(misses, starts) <= allowed) & (rows > 0))


class Alarms:
    """Works in place on `memory`, which is (MEMORY_ROWS, column) and zeros for a new monitor."""

    def __init__(self, layout: AlarmLayout, memory: Floats) -> None:
        self.layout, self.monitors = layout, len(layout.alpha)
        self.monitor = np.concatenate([np.arange(self.monitors), layout.monitor])
        self.alpha, self.window = layout.alpha[self.monitor], layout.window[self.monitor]
        self.threshold = layout.threshold[self.monitor]
        self.detector_memory, rest = memory[:_DETECTOR_ROWS], memory[_DETECTOR_ROWS:]
        self.detector = Detector.over(self.detector_memory)
        # Of an open column: its firings, the miss rate that they point to, and since the last
        # one the periods and the log evidence of health (a CUSUM).
        self.firings, self.fault_rate, self.quiet_periods, self.recovery = rest[:4]
        self.periods_without_rows, self.recent = rest[4], rest[5:]  # rows, misses and small misses

    def run(self, periods: Observations, taken: Bools) -> list[tuple[int, int, int]]:
        """Observe the `taken` (period, monitor), and return (period, column, kind of signal)."""
        signals: list[tuple[int, int, int]] = []
        for index in np.flatnonzero(taken.any(axis=1)).tolist():
            running = taken[index][self.monitor]
            counts = (np.where(running, column[index], 0.0) for column in periods[:3])
            period = Observations(*counts, *(column[index] for column in periods[3:]))
            self._count(period, running)
            changes = {
                FIRED: self._fire(period),
                CLEARED: self._clear(period, running),
                LAPSED: self._lapse(),
            }
            signals += [(index, c, kind) for kind in changes for c in changes[kind].tolist()]
        return signals

    def with_small_misses(self) -> Ints:
        """The columns that have lately been failing by less than the deadband."""
        rows, _, small = self.recent
        too_many = np.maximum(raised_rate(self.alpha, MILDEST_ODDS) * rows, FEWEST_SMALL_MISSES)
        return np.flatnonzero(small >= too_many)

    def _count(self, period: Observations, running: Bools) -> None:
        has_rows = period.rows > 0
        self.quiet_periods += running
        self.periods_without_rows += running
        self.periods_without_rows[has_rows] = 0
        self.recent *= 1 - running / RECENT_PERIODS
        self.recent += period[:3]
        if len(watched := np.flatnonzero((self.firings > 0) & has_rows)):
            # While the larger misses alone break the promise, the small ones are no sign of health.
            rows, misses, _ = self.recent
            counted = period.misses + period.small * (misses > self.alpha * rows)
            facts = (period.rows, counted, self.alpha, self.fault_rate)
            health = self._detector_of(watched).health(*(fact[watched] for fact in facts))
            self.recovery[watched] = np.maximum(self.recovery[watched] + health, 0)

    def _fire(self, period: Observations) -> Ints:
        """A column fires when the detector's evidence reaches its threshold, and starts afresh.

        Only a first firing pages, so only that needs the caution of a large fleet. A slice that
        fires while its monitor is open joins that alarm, and never clears by itself.
        """
        is_open = self.firings > 0
        learn = ~(is_open | is_open[self.monitor])
        caution = np.where(is_open, 1, period.caution[self.monitor])
        evidence = observe_columns(
            self.detector_memory,
            period.rows,
            period.misses,
            self.alpha,
            learn=learn,
            caution=caution,
        )
        # No slice's threshold is below its monitor's, so most periods need no more than this.
        may_fire = period.may_fire[self.monitor] & (self.recent[1] >= FEWEST_MISSES)
        if not len(suspects := np.flatnonzero((evidence >= self.threshold) & may_fire)):
            return suspects
        evidence = self._detector_of(suspects).mixture(period.rows[suspects], caution[suspects])
        fired = suspects[evidence >= self._thresholds()[suspects]]

        self.firings[fired] += 1
        change = self._fault_rates(fired) - self.fault_rate[fired]
        self.fault_rate[fired] += change / self.firings[fired]
        self.quiet_periods[fired] = self.recovery[fired] = 0
        self.detector.forget(fired)
        self.firings[self.monitors :][self.firings[self.layout.monitor] > 0] = 0
        return fired

    def _fault_rates(self, fired: Ints) -> Floats:
        """What the evidence points to. A slice, with few rows to recover on, may go by its own."""
        alpha, (rows, misses, _) = self.alpha[fired], self.recent[:, fired]
        rate = self._detector_of(fired).likely_rate(alpha)
        rate = rate.clip(raised_rate(alpha, MILDEST_ODDS), raised_rate(alpha, WORST_ODDS))
        return np.asarray(np.maximum(rate, (fired >= self.monitors) * misses / (rows + 1)))

    def _clear(self, period: Observations, running: Bools) -> Ints:
        """An open column clears in a period that lacks no data, once all three of these hold:

        - a whole window has passed without a firing;
        - a monitor covers the level over its trailing window, or but for its small misses has
          done so for some weeks;
        - the evidence of health reaches the monitor's threshold, and more with every firing, since
          a lasting fault has many chances of a lucky stretch.
        """
        columns = np.flatnonzero((self.firings > 0) & running)
        monitor = self.monitor[columns]
        is_lasting, (rows, misses, small) = (
            self.firings[columns] >= LASTING_FIRINGS,
            self.recent[:, columns],
        )
        covers = np.where(is_lasting, period.covers_longer[monitor], period.covers_level[monitor])
        covers |= (small >= 1) & (misses <= self.alpha[columns] * rows)
        needed = np.log(self.threshold[columns] * np.sqrt(self.firings[columns]))
        cleared = columns[
            period.is_full[monitor]
            & (self.quiet_periods[columns] >= self.window[columns])
            & (covers | (columns >= self.monitors))
            & (self.recovery[columns] >= needed)
        ]
        self.firings[cleared] = 0
        if len(recovered := cleared[cleared < self.monitors]):
            # What the slices gathered during the monitor's fault would only raise it again.
            self.detector.forget(np.isin(self.monitor, recovered))
        return np.asarray(cleared)

    def _lapse(self) -> Ints:
        """An open slice whose rows have stopped occurring can give no evidence either way."""
        gone = (self.firings > 0) & (self.periods_without_rows >= RECENT_PERIODS)
        lapsed = self.monitors + np.flatnonzero(gone[self.monitors :])
        self.firings[lapsed] = 0
        return lapsed

    def _detector_of(self, columns: Ints) -> Detector:
        """A copy, to ask and not to advance."""
        return Detector.over(self.detector_memory[:, columns])

    def _thresholds(self) -> Floats:
        """A monitor's families share the slices' budget equally, as a family's members share it."""
        layout, seen = self.layout, self.detector.periods_seen[self.monitors :] > 0
        members = np.bincount(layout.family, seen)[layout.family]
        counted = seen & ((members > 1) | ~layout.partition)
        share = np.where(counted, 1 / np.maximum(members, 1), 0)
        families = np.bincount(layout.monitor, share, self.monitors).round()[layout.monitor]
        limit = layout.threshold[layout.monitor] * SLICE_CAUTION * families * members
        return np.concatenate([layout.threshold, np.where(counted, limit, np.inf)])
