"""Advancing many monitors at once from their checkpoints, over the periods that came since.

A checkpoint lags the newest closed period, so actuals that come late or are revised within the lag
need only a short replay. Each run replays everything after it, which makes a daily run and one run
over the whole log the same computation.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..array_types import Array, Bools, Floats
from ..times import DAY
from . import alarms, detector
from .episodes import WHOLE, Signal
from .period_counts import (
    BEFORE_ANY_DAY,
    FULL_SHARE,
    NO_PERIODS,
    PeriodCounts,
    similar_lengths,
    stack,
)
from .slices import MOST_SLICES_PER_KEY, ZERO_WIDTH, Slice

LAG_PERIODS = 7
_SLICE_PERIODS_PER_PASS = 5_000_000


@dataclass(frozen=True)
class Checkpoint:
    """`memory` is that of the monitor and of each of its `slices` at the end of the day `settled`.

    `signals` and `history` go on to the newest period. The next run replays that part.
    """

    settled: int = BEFORE_ANY_DAY
    slices: Sequence[str] = ()
    signals: Sequence[Signal] = ()
    memory: Floats = field(default_factory=lambda: np.zeros((alarms.MEMORY_ROWS, 1)))
    history: PeriodCounts = NO_PERIODS
    closes_at: int | None = None  # when the clock will close the first period that is still open


def advance(
    monitors: pd.DataFrame,
    checkpoints: Sequence[Checkpoint],
    new_periods: Sequence[PeriodCounts],
    slice_counts: pd.DataFrame,
    now: int,
) -> list[Checkpoint]:
    """Each monitor's checkpoint after the periods that follow its `settled` day.

    `monitors` has a row for each checkpoint: `level`, `window`, `period_days`, `budget` (false
    alerts a year), `overdue_after` (seconds from a day's midnight in UTC until its period is
    overdue) and `fewest_rows` (to be scored before it may fire). `slice_counts` has `monitor` (a
    position), `slice` (a categorical of names), `day`, `rows` and `misses`; a key may repeat.
    """
    histories = [
        checkpoint.history.between(BEFORE_ANY_DAY, checkpoint.settled).followed_by(new)
        for checkpoint, new in zip(checkpoints, new_periods, strict=True)
    ]
    slices, slice_counts = _number_slices(checkpoints, slice_counts)
    advanced = list(checkpoints)
    for similar in similar_lengths(histories):
        # Every slice gets a cell for every new period, whether or not it has rows in it.
        periods = max(len(new_periods[position]) for position in similar)
        cells = pd.Series([periods * len(slices[position]) for position in similar], similar)
        for _, part in cells.groupby((cells.cumsum() - cells) // _SLICE_PERIODS_PER_PASS):
            positions = part.index.tolist()
            within = part.index.get_indexer(pd.Index(slice_counts["monitor"]))
            stacked = _Stack(
                monitors.iloc[positions],
                [checkpoints[position] for position in positions],
                [histories[position] for position in positions],
                [slices[position] for position in positions],
            )
            after = stacked.advance(slice_counts.assign(monitor=within)[within >= 0], now)
            for position, checkpoint in zip(positions, after, strict=True):
                advanced[position] = checkpoint
    return advanced


def _number_slices(
    checkpoints: Sequence[Checkpoint], counts: pd.DataFrame
) -> tuple[list[list[str]], pd.DataFrame]:
    """Each monitor's slices, new ones last, and the counts with `slice` as a position in them."""
    positions = [{name: n for n, name in enumerate(saved.slices)} for saved in checkpoints]
    grouped = counts.groupby(["monitor", "slice"], sort=False)
    first_days = grouped["day"].min()
    seen: list[tuple[int, str]] = first_days.index.tolist()
    new = [
        (monitor, day, name)
        for (monitor, name), day in zip(seen, first_days.tolist(), strict=True)
        if name not in positions[monitor]
    ]
    sizes = {
        monitor: Counter(Slice.parse(name).key for name in positions[monitor])
        for monitor in {monitor for monitor, *_ in new}
    }
    for monitor, _, name in sorted(new):
        if sizes[monitor][key := Slice.parse(name).key] < MOST_SLICES_PER_KEY:
            sizes[monitor][key] += 1
            positions[monitor][name] = len(positions[monitor])
    numbers = np.array([positions[monitor].get(name, -1) for monitor, name in seen], np.int64)
    counts = counts.assign(slice=numbers[grouped.ngroup()])
    return [list(names) for names in positions], counts[counts["slice"] >= 0]


class _Stack:
    """Monitors with histories of similar length, laid out in the columns of `alarms`."""

    def __init__(
        self,
        monitors: pd.DataFrame,
        checkpoints: Sequence[Checkpoint],
        histories: Sequence[PeriodCounts],
        slices: Sequence[Sequence[str]],
    ) -> None:
        self.monitors, self.checkpoints = monitors, checkpoints
        self.histories, self.slices = histories, slices
        self.counts = stack(histories)
        # Monitor i has the column i, and its slices those from edges[i] up to edges[i + 1].
        self.edges = len(monitors) + np.cumsum([0, *map(len, slices)])

    def advance(self, slice_counts: pd.DataFrame, now: int) -> list[Checkpoint]:
        settled = np.array([checkpoint.settled for checkpoint in self.checkpoints])[:, None]
        new = self.counts.day > settled
        closed, closes_at = self._closed_periods(new, now)
        settles = closed & (np.cumsum(closed[:, ::-1], axis=1)[:, ::-1] > LAG_PERIODS)

        first = int(new.any(axis=0).argmax()) if new.any() else len(self.counts) - 1
        layout, memory = self._layout(), self._memory()
        periods = self._periods(layout, slice_counts, first)
        raised = alarms.Alarms(layout, memory).run(periods, settles[:, first:].T)
        raised += alarms.Alarms(layout, memory.copy()).run(
            periods, (closed & ~settles)[:, first:].T
        )

        signals = [[s for s in old.signals if s.day <= old.settled] for old in self.checkpoints]
        for period, column, kind in raised:
            monitor, name = column, WHOLE
            if column >= len(signals):
                monitor = layout.monitor[column - len(signals)]
                name = self.slices[monitor][column - self.edges[monitor]]
            signals[monitor].append(
                Signal(int(self.counts.day[monitor, first + period]), kind, name)
            )

        days = np.where(settles, self.counts.day, settled).max(axis=1).tolist()
        memories = (memory[:, self._columns(monitor)] for monitor in range(len(days)))
        fields = zip(days, self.slices, signals, memories, self.histories, closes_at, strict=True)
        return [Checkpoint(*values) for values in fields]

    def _closed_periods(self, new: Bools, now: int) -> tuple[Bools, list[int | None]]:
        """Which new periods count as evidence, and when the clock closes the first that does not.

        An earlier period closes once it is full or overdue. The newest may lack forecasts as well
        as actuals, so it must be as complete as the one before it, or else both full and overdue.
        """
        counts = self.counts
        deadline = counts.day * DAY + self._setting("overdue_after")[:, None]
        overdue = deadline <= now
        ready = counts.is_full | overdue
        expected = counts.due[:, -2:].max(axis=1)
        ready[:, -1] = counts.scored[:, -1] >= np.where(overdue[:, -1], FULL_SHARE, 1) * expected
        closed = np.logical_and.accumulate(ready | ~new, axis=1) & new
        waiting = new & ~closed & ~overdue
        soonest = deadline[np.arange(len(new)), waiting.argmax(axis=1)]
        return closed, [at or None for at in (soonest * waiting.any(axis=1)).tolist()]

    def _layout(self) -> alarms.AlarmLayout:
        alpha, per_year = 1 - self._setting("level"), 365 / self._setting("period_days")
        keys = [(n, Slice.parse(name).key) for n, names in enumerate(self.slices) for name in names]
        families = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return alarms.AlarmLayout(
            alpha,
            detector.threshold(alpha, periods_per_year=per_year, budget=self._setting("budget")),
            self._setting("window"),
            monitor=np.array([monitor for monitor, _ in keys], np.int64),
            family=np.array([families[key] for key in keys], np.int64),
            partition=np.array([key != ZERO_WIDTH for _, key in keys], bool),
        )

    def _memory(self) -> Floats:
        memory = np.zeros((alarms.MEMORY_ROWS, self.edges[-1]))
        for monitor, checkpoint in enumerate(self.checkpoints):
            memory[:, self._columns(monitor)[: 1 + len(checkpoint.slices)]] = checkpoint.memory
        return memory

    def _periods(
        self, layout: alarms.AlarmLayout, slice_counts: pd.DataFrame, first: int
    ) -> alarms.Observations:
        """What the alarms observe from the period `first` on."""
        counts, recent = self.counts, self.counts[first:]
        monitor, columns = slice_counts["monitor"].to_numpy(), int(self.edges[-1])
        # Each monitor has days of its own. Set far apart on one line, they take a single search.
        offsets = np.arange(len(self.monitors)) * 2**20
        days = (recent.day + offsets[:, None]).ravel()
        period = np.searchsorted(days, slice_counts["day"] + offsets[monitor]) % len(recent)
        cell = period * columns + self.edges[monitor] + slice_counts["slice"].to_numpy()
        rows, misses = (
            np.bincount(cell, slice_counts[name], len(recent) * columns).reshape(-1, columns)
            for name in ("rows", "misses")
        )
        rows[:, : len(offsets)], misses[:, : len(offsets)] = recent.rows.T, recent.misses.T
        covers_level = alarms.covers_level(counts.rows, counts.misses, layout.alpha, layout.window)
        may_fire = np.cumsum(counts.scored, axis=1) >= self._setting("fewest_rows")[:, None]
        flags = (flag[:, first:].T for flag in (covers_level, counts.is_full, may_fire))
        return alarms.Observations(rows, misses, *flags)

    def _columns(self, monitor: int) -> list[int]:
        return [monitor, *range(self.edges[monitor], self.edges[monitor + 1])]

    def _setting(self, name: str) -> Array:
        return self.monitors[name].to_numpy()
