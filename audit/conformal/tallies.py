"""A replay's active rows, counted by hour and in its newest periods."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..array_types import Bools, Ints
from .smoothing import ratio
from .verdict import FEWEST_ROWS

_RECENT = 24  # the cell after those of the hours


class Flags(NamedTuple):
    hit_before: Bools
    hit_after: Bools
    capped: Bools
    pooled: Bools
    warming_up: Bools


class Tally(NamedTuple):
    capped: int
    pooled: int
    warming_up: int
    # Coverage before and after
    recent: Sequence[float | None]
    worst_hour: Sequence[float | None]  # if several have enough rows


class Tallies:
    def __init__(self) -> None:
        self._counts: dict[Hashable, Ints] = {}  # all rows and then those with each flag, by cell

    def add(
        self,
        keys: Sequence[Hashable],
        track: Ints,
        flags: Flags,
        *,
        hour: Ints,
        counted: Bools,
        recent: Bools,
    ) -> None:
        """Each row adds to the key in the place of its `track`."""
        rows = np.append(np.flatnonzero(counted), np.flatnonzero(recent))
        cell = hour[rows]
        cell[counted.sum() :] = _RECENT
        cell += (_RECENT + 1) * track[rows]
        parts = cell, *(cell[flag[rows]] for flag in flags)
        counts = np.array(
            [np.bincount(part, minlength=(_RECENT + 1) * len(keys)) for part in parts]
        )
        by_key = counts.reshape(len(parts), len(keys), -1).swapaxes(0, 1)
        for key, added in zip(keys, by_key, strict=True):
            self._counts[key] = self._counts[key] + added if key in self._counts else added

    def of(self, keys: Sequence[Hashable]) -> list[Tally]:
        counts = np.array([self._counts[key] for key in keys]).reshape(-1, 6, _RECENT + 1)
        rows, coverage = counts[:, :1], ratio(counts[:, 1:3], counts[:, :1])
        enough = rows[..., :_RECENT] >= FEWEST_ROWS
        worst = np.where(enough, coverage[..., :_RECENT], 1).min(axis=2)
        worst = np.ma.masked_where((enough.sum(axis=2) < 2).repeat(2, axis=1), worst)
        recent = np.ma.masked_where(
            rows[..., _RECENT].repeat(2, axis=1) == 0, coverage[..., _RECENT]
        )
        totals = counts[:, 3:, :_RECENT].sum(axis=2).T.tolist()
        return list(map(Tally, *totals, recent.tolist(), worst.tolist()))
