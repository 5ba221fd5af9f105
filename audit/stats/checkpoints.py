"""Advancing many monitors at once from their checkpoints, over the periods that came since.

A checkpoint lags the newest closed period, so actuals that come late or are revised within the lag
need only a short replay. Each run replays everything after it, which makes a daily run and one run
over the whole log the same computation.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pandas as pd

from ..array_types import Bools, Floats, Ints
from ..frames import batch_slices
from ..times import DAY
from . import alarms, detector
from .episodes import WHOLE, Signal
from .fleet_budget import FleetBudget
from .period_counts import (
    BEFORE_ANY_DAY,
    FULL_SHARE,
    NO_PERIODS,
    PeriodCounts,
    similar_lengths,
    stack,
)
from .rolling import FEWEST_ROWS
from .slices import MOST_SLICES_PER_KEY, ZERO_WIDTH, Slice

LAG_PERIODS = 7
_SLICE_PERIODS_PER_PASS = 5_000_000


@dataclass
class Checkpoint:
    """`memory` is that of the monitor and of each of its `slices` at the end of the day `settled`.

    `signals` and `history` go on to the newest period. The next run replays that part.
    """

    settled: int = BEFORE_ANY_DAY
    slices: list[str] = field(default_factory=list)
    signals: list[Signal] = field(default_factory=list)
    memory: Floats = field(default_factory=lambda: np.zeros((alarms.MEMORY_ROWS, 1)))
    history: PeriodCounts = NO_PERIODS
    closes_at: int | None = None  # when the clock will close the first period that is still open
    # The slices, or WHOLE, that lately fail by less than the deadband. Every run finds them anew.
    with_small_misses: list[str] = field(default_factory=list)

    def memory_bytes(self) -> bytes:
        return self.memory.astype("<f8").tobytes()


def memory_from_bytes(stored: bytes) -> Floats:
    return np.frombuffer(stored, "<f8").reshape(alarms.MEMORY_ROWS, -1)


def add_slices(checkpoints: Sequence[Checkpoint], counts: pd.DataFrame) -> pd.DataFrame:
    """Append new slices to the checkpoints, and return the counts with `slice` as a position there.

    `counts` has `monitor` (a position), `slice` (a categorical of names), `day`, `rows`,
    `misses` and `small`. A key may repeat.
    """
    grouped = counts.groupby(["monitor", "slice"], sort=False)
    first_days = cast("dict[tuple[int, str], int]", grouped["day"].min().to_dict())
    positions = {
        (monitor, name): position
        for monitor, checkpoint in enumerate(checkpoints)
        for position, name in enumerate(checkpoint.slices)
    }
    new = sorted((day, *pair) for pair, day in first_days.items() if pair not in positions)
    sizes = Counter((monitor, Slice.parse(name).key) for monitor, name in positions)
    for _, monitor, name in new:
        if sizes[family := (monitor, Slice.parse(name).key)] < MOST_SLICES_PER_KEY:
            sizes[family] += 1
            positions[monitor, name] = len(checkpoints[monitor].slices)
            checkpoints[monitor].slices.append(name)
    numbers = np.array([positions.get(pair, -1) for pair in first_days], np.int64)
    counts = counts.assign(slice=numbers[grouped.ngroup()])
    return counts[counts["slice"] >= 0]


def advance(
    monitors: pd.DataFrame,
    checkpoints: Sequence[Checkpoint],
    new_periods: Sequence[PeriodCounts],
    slice_counts: pd.DataFrame,
    budget: FleetBudget,
    now: int,
) -> None:
    """Move each checkpoint on, in place, over the periods that follow its `settled` day.

    `monitors` has a row for each checkpoint: `level`, `window`, `period_days`, `budget` (false
    alerts a year), `overdue_after` (seconds from a day's midnight in UTC until its period is
    overdue) and `fewest_rows` (to be scored before it may fire). `slice_counts` is as `add_slices`
    returns it.
    """
    for checkpoint, new in zip(checkpoints, new_periods, strict=True):
        settled = checkpoint.settled
        checkpoint.history = checkpoint.history.between(BEFORE_ANY_DAY, settled).followed_by(new)
        checkpoint.signals = [signal for signal in checkpoint.signals if signal.day <= settled]
    for similar in similar_lengths([checkpoint.history for checkpoint in checkpoints]):
        # Every slice gets a cell for every new period, whether or not it has rows in it.
        periods = max(len(new_periods[position]) for position in similar)
        cells = periods * np.array([len(checkpoints[position].slices) for position in similar])
        for part in batch_slices(cells, _SLICE_PERIODS_PER_PASS):
            positions = similar[part]
            within = pd.Index(positions).get_indexer(pd.Index(slice_counts["monitor"]))
            counts = slice_counts.assign(monitor=within)[within >= 0]
            chosen = [checkpoints[position] for position in positions]
            _run_alarms(monitors.iloc[positions], chosen, counts, budget, now)


def _run_alarms(
    monitors: pd.DataFrame,
    checkpoints: Sequence[Checkpoint],
    slice_counts: pd.DataFrame,
    budget: FleetBudget,
    now: int,
) -> None:
    """Advance monitors whose histories are of similar length, as the columns of one array."""
    counts = stack([checkpoint.history for checkpoint in checkpoints])
    settled = np.array([[checkpoint.settled] for checkpoint in checkpoints])
    new = counts.day > settled
    closed, closes_at = _closed_periods(counts, new, monitors["overdue_after"].to_numpy(), now)
    settles = closed & (np.cumsum(closed[:, ::-1], axis=1)[:, ::-1] > LAG_PERIODS)
    first = int(new.any(axis=0).argmax()) if new.any() else len(counts) - 1

    # Monitor i has the column i, and its slices those from edges[i] up to edges[i + 1].
    edges = len(monitors) + np.cumsum([0, *(len(checkpoint.slices) for checkpoint in checkpoints)])
    columns = [[i, *range(edges[i], edges[i + 1])] for i in range(len(monitors))]
    memory = np.zeros((alarms.MEMORY_ROWS, edges[-1]))
    for checkpoint, places in zip(checkpoints, columns, strict=True):
        memory[:, places[: checkpoint.memory.shape[1]]] = checkpoint.memory

    layout = _layout(monitors, checkpoints)
    periods = _observations(monitors, counts, slice_counts, edges, first, budget)
    raised = alarms.Alarms(layout, memory).run(periods, settles[:, first:].T)
    # The periods within the lag run on a copy of the memory, since the next check replays them.
    lagging = alarms.Alarms(layout, memory.copy())
    raised += lagging.run(periods, (closed & ~settles)[:, first:].T)
    names = [WHOLE] * len(monitors) + [name for c in checkpoints for name in c.slices]
    days = counts.day[:, first:]
    for period, column, kind in raised:
        i = lagging.monitor[column]
        checkpoints[i].signals.append(Signal(int(days[i, period]), kind, names[column]))
    for column in lagging.with_small_misses():
        checkpoints[lagging.monitor[column]].with_small_misses.append(names[column])

    ends = np.where(settles, counts.day, settled).max(axis=1).tolist()
    for checkpoint, places, day, at in zip(checkpoints, columns, ends, closes_at, strict=True):
        checkpoint.memory, checkpoint.settled, checkpoint.closes_at = memory[:, places], day, at


def _closed_periods(
    counts: PeriodCounts, new: Bools, overdue_after: Ints, now: int
) -> tuple[Bools, list[int | None]]:
    """Which new periods count as evidence, and when the clock closes the first that does not.

    An earlier period closes once it is full or overdue. The newest may lack forecasts as well
    as actuals, so it must be as complete as the one before it, or else both full and overdue.
    """
    deadline = counts.day * DAY + overdue_after[:, None]
    overdue = deadline <= now
    ready = counts.is_full | overdue
    expected = counts.due[:, -2:].max(axis=1)
    ready[:, -1] = counts.scored[:, -1] >= np.where(overdue[:, -1], FULL_SHARE, 1) * expected
    closed = np.logical_and.accumulate(ready | ~new, axis=1) & new
    waiting = new & ~closed & ~overdue
    soonest = deadline[np.arange(len(new)), waiting.argmax(axis=1)]
    return closed, [at or None for at in (soonest * waiting.any(axis=1)).tolist()]


def _layout(monitors: pd.DataFrame, checkpoints: Sequence[Checkpoint]) -> alarms.AlarmLayout:
    alpha, per_year = 1 - monitors["level"].to_numpy(), 365 / monitors["period_days"].to_numpy()
    keys = [(i, Slice.parse(name).key) for i, c in enumerate(checkpoints) for name in c.slices]
    families = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return alarms.AlarmLayout(
        alpha,
        detector.threshold(alpha, periods_per_year=per_year, budget=monitors["budget"].to_numpy()),
        monitors["window"].to_numpy(),
        monitor=np.array([monitor for monitor, _ in keys], np.int64),
        family=np.array([families[key] for key in keys], np.int64),
        partition=np.array([key != ZERO_WIDTH for _, key in keys], bool),
    )


def _observations(
    monitors: pd.DataFrame,
    counts: PeriodCounts,
    slices: pd.DataFrame,
    edges: Ints,
    first: int,
    budget: FleetBudget,
) -> alarms.Observations:
    """What the alarms observe from the period `first` on."""
    recent, monitor, columns = counts[first:], slices["monitor"].to_numpy(), int(edges[-1])
    # Each monitor has days of its own. Set far apart on one line, they take a single search.
    offsets = np.arange(len(monitors)) * 2**20
    days = (recent.day + offsets[:, None]).ravel()
    period = np.searchsorted(days, slices["day"] + offsets[monitor]) % len(recent)
    cell = period * columns + edges[monitor] + slices["slice"].to_numpy()
    observed = []
    for name in ("rows", "misses", "small"):
        table = np.bincount(cell, slices[name], len(recent) * columns).reshape(-1, columns)
        table[:, : len(monitors)] = getattr(recent, name).T
        observed.append(table)
    rows, misses, small = observed
    alpha, window = 1 - monitors["level"].to_numpy(), monitors["window"].to_numpy()
    covers = [
        alarms.covers_level(counts.rows, counts.misses, alpha, window, fewest)
        for fewest in (FEWEST_ROWS, alarms.LASTING_ROWS)
    ]
    may_fire = np.cumsum(counts.scored, axis=1) >= monitors[["fewest_rows"]].to_numpy()
    flags = [flag[:, first:].T for flag in (*covers, counts.is_full, may_fire)]
    misses -= small
    return alarms.Observations._make([rows, misses, small, *flags, budget.caution_on(recent.day.T)])
