"""A zone's clock in SQL, spelled out from this program's zone rules and not the engine's."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from .. import times
from ..times import DAY
from .dialects import any_of, first_of


class Change(NamedTuple):
    at: int
    before: int  # seconds east of UTC
    after: int


class Clock:
    """Right between two instants, and some days beyond."""

    def __init__(self, zone: str, first: int, last: int) -> None:
        self._zone = zone
        days = np.arange(first - 3 * DAY, last + 4 * DAY, DAY)
        offsets = times.offsets(days, zone)
        self._earliest = int(offsets[0])
        changing = np.flatnonzero(np.diff(offsets))[::-1]  # newest first, like most rows
        self._changes = [self._change(int(days[i]), *offsets[i : i + 2].tolist()) for i in changing]

    def _change(self, day: int, before: int, after: int) -> Change:
        def has_changed(instant: int) -> bool:
            return bool(times.offsets(np.array([instant]), self._zone)[0] != before)

        return Change(
            day + bisect_left(range(day, day + DAY), True, key=has_changed), before, after
        )

    @property
    def goes_back(self) -> bool:
        return any(change.after < change.before for change in self._changes)

    def wall(self, instant: str) -> str:
        cases = ((f"{instant} >= {change.at}", change.after) for change in self._changes)
        return f"({instant} + ({first_of(cases, self._earliest)}))"

    def instant(self, wall: str, *, second_pass: bool = False) -> str:
        """As `times.from_wall`."""
        cases = (
            (f"{wall} >= {at + (after if second_pass else max(before, after))}", after)
            for at, before, after in self._changes
        )
        return f"({wall} - ({first_of(cases, self._earliest)}))"

    def is_skipped(self, wall: str) -> str:
        return any_of(
            f"{wall} BETWEEN {at + before} AND {at + after - 1}"
            for at, before, after in self._changes
            if before < after
        )

    def is_repeated(self, wall: str) -> str:
        return any_of(
            f"{wall} BETWEEN {at + after} AND {at + before - 1}"
            for at, before, after in self._changes
            if after < before
        )
