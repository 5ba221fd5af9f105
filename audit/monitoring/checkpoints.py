"""Advancing monitors over new periods, from a saved point.

The saved point lags the newest closed period, so actuals that come late or are revised within
the lag need only a short replay. Each run replays everything after it, which makes a daily run
and one run over the whole log the same computation.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import times
from ..arrays import Array, Bools, Floats, Ints, batches, ranges
from ..stats import alarms, detector
from ..stats.design_effect import HISTORY_PERIODS
from ..stats.episodes import WHOLE, Signal
from ..stats.rolling import FEWEST_ROWS
from ..store.catalog import Catalog
from ..store.monitors import SavedMonitor
from ..store.spans import FIRST_DAY, day_line
from ..text.states import ZERO_WIDTH
from .counts import DAY, DUE, FIELDS, MISSES, NOTHING, ROWS, SCORED, Counts
from .monitors import Unit

LAG_PERIODS = 7
FULL_SHARE = 0.8
# Only a group's first values get monitors, so that a column of ids cannot fill the memory.
LARGEST_FAMILY = 500
_CELLS_PER_PASS, _SLICE_CELLS_PER_PASS = 500_000, 5_000_000


@dataclass(frozen=True)
class Progress:
    """`memory` is that of the unit and each slice at the end of the day `settled`."""

    settled: int = FIRST_DAY - 1
    slices: Sequence[str] = ()
    signals: Sequence[Signal] = ()
    memory: Floats = field(default_factory=lambda: np.zeros((alarms.MEMORY, 1)))
    history: Ints = field(default_factory=lambda: NOTHING.periods)
    # Not saved here: when the first period that is still open will close by the clock
    closes_at: int | None = None

    @staticmethod
    def load(saved: SavedMonitor) -> "Progress":
        return Progress(
            saved.settled,
            saved.slices,
            [Signal(*signal) for signal in saved.signals],
            np.frombuffer(saved.memory, "<f8").reshape(alarms.MEMORY, -1),
            np.frombuffer(saved.history, "<i4").reshape(FIELDS, -1),
        )

    def saved(self, key: str) -> SavedMonitor:
        start = np.searchsorted(self.history[DAY], self.settled) - HISTORY_PERIODS
        history = self.history[:, max(int(start), 0) :].astype("<i4").tobytes()
        memory = self.memory.astype("<f8").tobytes()
        return SavedMonitor(key, self.settled, [*self.slices], [*self.signals], memory, history)


class _Work(NamedTuple):
    unit: Unit
    past: Progress
    history: Ints  # the settled periods, and then the new ones
    slices: list[str]
    cells: Ints  # as in `Counts`, with positions in `slices`
    carried: bool

    @staticmethod
    def of(unit: Unit, counts: Counts, past: Progress, carried: bool) -> "_Work":
        settled = past.history[:, past.history[DAY] <= past.settled]
        history = np.concatenate([settled, counts.periods], axis=1)
        return _Work(unit, past, history, *_slices(counts, past.slices), carried)


def advance(
    catalog: Catalog,
    batch: Sequence[tuple[Unit, Counts]],
    before: Sequence[Progress],
    now: int,
    *,
    carried: Container[int | None],
) -> list[Progress]:
    """The counts are those of every period after each unit's `settled`. The `carried` tracks
    leave alerting to their pool while they are thin."""
    work = [
        _Work.of(unit, counts, past, unit.track_id in carried)
        for (unit, counts), past in zip(batch, before, strict=True)
    ]
    after = list(before)
    for places in alike([one.history for one in work]):
        # Every slice gets a cell for every new period, whether or not it has rows in it.
        periods = max(batch[place][1].periods.shape[1] for place in places)
        sizes = periods * np.array([len(work[place].slices) for place in places])
        for part in batches(sizes, _SLICE_CELLS_PER_PASS):
            found = _advance(catalog, [work[place] for place in places[part]], now)
            for place, progress in zip(places[part], found, strict=True):
                after[place] = progress
    return after


def alike(histories: Sequence[Ints]) -> Iterator[list[int]]:
    """Positions of histories of similar length, few enough to be stacked."""
    by_size = defaultdict(list)
    for place, history in enumerate(histories):
        by_size[2 ** history.shape[1].bit_length()].append(place)
    for size, places in by_size.items():
        step = max(1, _CELLS_PER_PASS // size)
        yield from (places[start : start + step] for start in range(0, len(places), step))


def stack(histories: Sequence[Ints]) -> Ints:
    """(field, unit, period), with each unit's newest period last and empty ones first."""
    stacked = np.zeros((FIELDS, len(histories), 2 + max(h.shape[1] for h in histories)), np.int64)
    stacked[DAY] = FIRST_DAY - 1
    for place, history in enumerate(histories):
        stacked[:, place, stacked.shape[2] - history.shape[1] :] = history
    return stacked


def is_full(history: Array) -> Bools:
    """A period is missing data if under 80% of the rows due in it are scored."""
    return np.asarray(history[SCORED] >= FULL_SHARE * history[DUE])


def _advance(catalog: Catalog, work: Sequence[_Work], now: int) -> list[Progress]:
    units, before, histories, names, cells, carried = zip(*work, strict=True)
    history = stack(histories)
    settled: Ints = np.array([past.settled for past in before])
    new = history[DAY] > settled[:, None]
    closed, closes_at = _closed(catalog, units, history, new, now)
    settles = closed & (np.cumsum(closed[:, ::-1], axis=1)[:, ::-1] > LAG_PERIODS)

    monitors = _monitors(units, names)
    edges = len(units) + np.cumsum([0, *map(len, names)])
    memory = np.zeros((alarms.MEMORY, edges[-1]))
    for place, past in enumerate(before):
        memory[:, place] = past.memory[:, 0]
        memory[:, edges[place] : edges[place] + len(past.slices)] = past.memory[:, 1:]

    first = int(new.any(axis=0).argmax()) if new.any() else new.shape[1] - 1
    recent = history[:, :, first:]
    rows, misses = _spread(recent, cells, edges)
    healthy = alarms.recovered(history[ROWS], history[MISSES], monitors.alpha, monitors.window)
    fewest = FEWEST_ROWS * np.array(carried)[:, None]
    armed = np.cumsum(history[SCORED], axis=1) >= fewest

    def watch(memory: Floats, live: Bools) -> list[tuple[int, int, int]]:
        masks = {"live": live, "healthy": healthy, "full": is_full(history), "armed": armed}
        return alarms.watch(
            monitors, memory, rows, misses, **{name: m[:, first:].T for name, m in masks.items()}
        )

    found = watch(memory, settles) + watch(memory.copy(), closed & ~settles)
    signals = [[one for one in past.signals if one.day <= past.settled] for past in before]
    for period, column, kind in found:
        whole = column < len(units)
        place = column if whole else monitors.unit[column - len(units)]
        name = WHOLE if whole else names[place][column - edges[place]]
        signals[place].append(Signal(int(recent[DAY, place, period]), kind, name))

    settled = np.where(settles, history[DAY], settled[:, None]).max(axis=1)
    columns = ([place, *range(edges[place], edges[place + 1])] for place in range(len(units)))
    memories = (memory[:, own] for own in columns)
    parts = zip(settled.tolist(), names, signals, memories, histories, closes_at, strict=True)
    return [Progress(*part) for part in parts]


def _closed(
    catalog: Catalog, units: Sequence[Unit], history: Ints, new: Bools, now: int
) -> tuple[Bools, list[int | None]]:
    """Which new periods count as evidence, and when the clock will close the first that does not.

    An earlier period closes once it is full or overdue. The newest may lack forecasts as well as
    actuals, so it must be as complete as the one before it, or else both full and overdue.
    """
    tracks = catalog.of_tracks(np.array([unit.tracks[0].id for unit in units]))
    newest = tracks(lambda track: track.last_target)
    grace = [unit.span * times.DAY + unit.overdue for unit in units] + newest - tracks.wall(newest)
    deadline = history[DAY] * times.DAY + grace[:, None]
    overdue = deadline <= now
    ready = is_full(history) | overdue
    scored, expected = history[SCORED, :, -1], history[DUE, :, -2:].max(axis=1)
    ready[:, -1] = scored >= np.where(overdue[:, -1], FULL_SHARE, 1) * expected
    closed = np.logical_and.accumulate(ready | ~new, axis=1) & new
    waiting = new & ~closed & ~overdue
    soonest = deadline[np.arange(len(units)), waiting.argmax(axis=1)]
    return closed, [at or None for at in (soonest * waiting.any(axis=1)).tolist()]


def _family(name: str) -> str:
    return name.partition("=")[0]


def _slices(counts: Counts, known: Sequence[str]) -> tuple[list[str], Ints]:
    """The unit's slices, those it knew first, and its cells renumbered to match."""
    if not counts.cells.size:
        return [*known], counts.cells
    codes, firsts = np.unique(counts.cells[0], return_index=True)
    seen = [counts.names[code] for code in codes.tolist()]
    place = {name: position for position, name in enumerate(known)}
    if any(name not in place for name in seen):
        sizes = Counter(map(_family, known))
        for _, name in sorted(zip(counts.cells[1, firsts].tolist(), seen, strict=True)):
            if name not in place and sizes[_family(name)] < LARGEST_FAMILY:
                sizes[_family(name)] += 1
                place[name] = len(place)
    renumbered = np.zeros(len(counts.names), np.int64)
    renumbered[codes] = [place.get(name, -1) for name in seen]
    return list(place), np.vstack([renumbered[counts.cells[0]], counts.cells[1:]])


def _monitors(units: Sequence[Unit], names: Sequence[Sequence[str]]) -> alarms.Monitors:
    alpha = np.array([1 - unit.level for unit in units])
    family_of = {name: _family(name) for name in set().union(*names)}
    families: dict[tuple[int, str], int] = {}
    slices = [(place, family_of[name]) for place, own in enumerate(names) for name in own]
    return alarms.Monitors(
        alpha,
        detector.threshold(
            alpha,
            periods_per_year=np.array([365 / unit.span for unit in units]),
            budget=np.array([unit.rules.false_alerts_per_year for unit in units]),
        ),
        np.array([unit.rules.window for unit in units]),
        np.array([place for place, _ in slices], np.int64),
        np.array([families.setdefault(key, len(families)) for key in slices], np.int64),
        np.array([family != ZERO_WIDTH for _, family in slices], bool),
    )


def _spread(recent: Ints, cells: Sequence[Ints], edges: Ints) -> tuple[Array, Array]:
    """Rows and misses as (period, column), for the units and then their slices."""
    units, periods = recent.shape[1:]
    owner, _ = ranges(edges[:-1], np.array([own.shape[1] for own in cells]))
    code, day, *sums = np.hstack(cells)
    line = day_line(np.arange(units)[:, None], recent[DAY]).ravel()
    period = np.searchsorted(line, day_line(owner, day)) % periods
    size = periods * int(edges[-1])
    cell = np.where(code >= 0, period * edges[-1] + edges[owner] + code, size)
    rows, misses = (np.bincount(cell, s, size + 1)[:size].reshape(periods, -1) for s in sums)
    rows[:, :units], misses[:, :units] = recent[ROWS].T, recent[MISSES].T
    return rows, misses
