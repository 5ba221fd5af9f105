"""A monitor's counts of rows and misses, period by period."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..array_types import Array, Bools

# Checkpoints store these in this order, after the day. All but `scored`, `due` and `outside` leave
# out zero-width rows.
COUNTS = [
    "rows",
    "misses",
    "above",
    "scored",
    "due",  # `scored` plus what is pending or missing
    "small",  # misses under the deadband
    "ties_lower",  # hits that lie on the lower bound
    "ties_upper",
    "outside",  # the distances of the misses from their band, added up
    "width",
]
# A period lacks data if less than this share of the rows due in it is scored.
FULL_SHARE = 0.8
# Earlier than any day that can be loaded. Checkpoints store it.
BEFORE_ANY_DAY = -70_001

_FIELDS = 1 + len(COUNTS)
_PERIODS_PER_STACK = 500_000


def _field(name: str, dtype: type = np.int64) -> property:
    position = ["day", *COUNTS].index(name)
    return property(lambda counts: counts.table[position].astype(dtype))


@dataclass(frozen=True, slots=True)
class PeriodCounts:
    """The periods that have scored rows, oldest first.

    `table` is (field, period) for one monitor, and (field, monitor, period) for a stack of them.
    """

    table: Array  # single precision, which holds counts of up to 16 million a period exactly

    day = _field("day")
    rows = _field("rows")
    misses = _field("misses")
    above = _field("above")
    scored = _field("scored")
    due = _field("due")
    small = _field("small")
    ties_lower = _field("ties_lower")
    ties_upper = _field("ties_upper")
    outside = _field("outside", float)
    width = _field("width", float)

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
        if not len(self) or self.is_full[-1]:
            return None
        return int(self.day[np.flatnonzero(self.is_full).max(initial=-1) + 1])

    def to_bytes(self) -> bytes:
        return self.table.astype("<f4").tobytes()

    @staticmethod
    def from_bytes(stored: bytes) -> "PeriodCounts":
        return PeriodCounts(np.frombuffer(stored, "<f4").reshape(_FIELDS, -1))


NO_PERIODS = PeriodCounts(np.zeros((_FIELDS, 0), np.float32))


def by_monitor(daily: pd.DataFrame, monitors: int) -> list[PeriodCounts]:
    """Split a table of `monitor` (0 to `monitors` - 1), `day` and COUNTS, sorted by the two."""
    daily = daily[daily["scored"] > 0]
    table = daily[["day", *COUNTS]].to_numpy(float).clip(max=np.finfo(np.float32).max)
    table = table.T.astype(np.float32)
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
    table = np.zeros((_FIELDS, len(histories), length), np.float32)
    table[0] = BEFORE_ANY_DAY
    for position, history in enumerate(histories):
        table[:, position, length - len(history) :] = history.table
    return PeriodCounts(table)
