"""A monitor's counts of rows and misses, period by period."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..array_types import Bools, Ints

# `rows`, `misses` and `above` leave out zero-width rows. `due` is `scored` plus what is pending or
# missing. Checkpoints store the counts in this order, after the day.
COUNTS = ["rows", "misses", "above", "scored", "due"]
# A period lacks data if less than this share of the rows due in it is scored.
FULL_SHARE = 0.8
# Earlier than any day that can be loaded. Checkpoints store it.
BEFORE_ANY_DAY = -70_001

_FIELDS = 1 + len(COUNTS)
_PERIODS_PER_STACK = 500_000


def _field(position: int) -> property:
    return property(lambda counts: counts.table[position])


@dataclass(frozen=True, slots=True)
class PeriodCounts:
    """The periods that have scored rows, oldest first.

    `table` is (field, period) for one monitor, and (field, monitor, period) for a stack of them.
    """

    table: Ints

    day = _field(0)
    rows = _field(1)
    misses = _field(2)
    above = _field(3)
    scored = _field(4)
    due = _field(5)

    @property
    def is_full(self) -> Bools:
        return np.asarray(self.scored >= FULL_SHARE * self.due)

    def __len__(self) -> int:
        return int(self.table.shape[-1])

    def __getitem__(self, periods: slice | Bools) -> "PeriodCounts":
        return PeriodCounts(self.table[..., periods])

    def between(self, first_day: int, last_day: int) -> "PeriodCounts":
        return self[self.day.searchsorted(first_day) : self.day.searchsorted(last_day, "right")]

    def followed_by(self, later: "PeriodCounts") -> "PeriodCounts":
        return PeriodCounts(np.concatenate([self.table, later.table], axis=1))

    def day_of(self, period: int) -> int | None:
        """The day of a period that is counted from the end, -1 being the newest, if it exists."""
        return int(self.table[0, period]) if len(self) >= -period else None

    def sparse_from(self) -> int | None:
        """The day since which every period lacks data, if the newest one does."""
        since = None
        for period in self.table.T[::-1]:
            day, *_, scored, due = period.tolist()
            if scored >= FULL_SHARE * due:
                break
            since = day
        return since

    def to_bytes(self) -> bytes:
        return self.table.astype("<i4").tobytes()

    @staticmethod
    def from_bytes(stored: bytes) -> "PeriodCounts":
        return PeriodCounts(np.frombuffer(stored, "<i4").reshape(_FIELDS, -1))


NO_PERIODS = PeriodCounts(np.zeros((_FIELDS, 0), np.int64))


def by_monitor(daily: pd.DataFrame, monitors: int) -> list[PeriodCounts]:
    """Split a table of `monitor` (0 to `monitors` - 1), `day` and COUNTS, sorted by the two."""
    daily = daily[daily["scored"] > 0]
    table = daily[["day", *COUNTS]].to_numpy(np.int64).T
    edges = daily["monitor"].searchsorted(range(monitors + 1))
    return [PeriodCounts(table[:, first:end]) for first, end in pairwise(edges)]


def similar_lengths(histories: Sequence[PeriodCounts]) -> Iterator[list[int]]:
    """The positions of histories that can be stacked without much padding or memory."""
    by_length = defaultdict(list)
    for position, history in enumerate(histories):
        by_length[2 ** len(history).bit_length()].append(position)
    for length, positions in by_length.items():
        step = max(1, _PERIODS_PER_STACK // length)
        yield from (positions[start : start + step] for start in range(0, len(positions), step))


def stack(histories: Sequence[PeriodCounts]) -> PeriodCounts:
    """Align the histories at their newest period. At least two empty periods come first."""
    length = 2 + max(map(len, histories))
    table = np.zeros((_FIELDS, len(histories), length), np.int64)
    table[0] = BEFORE_ANY_DAY
    for position, history in enumerate(histories):
        table[:, position, length - len(history) :] = history.table
    return PeriodCounts(table)
