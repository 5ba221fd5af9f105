"""Slices: the parts of a track that are monitored apart, such as one hour or one group's value."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

# Only a group's first values get monitors, so that a column of ids cannot fill the memory.
MOST_SLICES_PER_KEY = 500


class Slice(NamedTuple):
    """It is stored and shown by its name, `str(slice)`: "hour=17", "weather=hot", "zero_width"."""

    key: str
    value: str | None = None

    @staticmethod
    @lru_cache(maxsize=100_000)
    def parse(name: str) -> "Slice":
        key, equals, value = name.partition("=")
        return Slice(key, value if equals else None)

    def __str__(self) -> str:
        return self.key if self.value is None else f"{self.key}={self.value}"

    @property
    def hour(self) -> int | None:
        """The local hour, if this is the slice of one."""
        return _HOUR_OF_SLICE.get(self)


_HOUR_OF_SLICE = {Slice("hour", str(hour)): hour for hour in range(24)}

HOURS = tuple(map(str, _HOUR_OF_SLICE))
ZERO_WIDTH = "zero_width"
# Empty sets miss by definition, and calibrated sets are sometimes empty, so it is not monitored.
EMPTY_SETS = "set_size=0"

_NOT_GROUPS = {*HOURS, ZERO_WIDTH}


def in_order(names: Iterable[str]) -> list[str]:
    """By key, and hour 9 before hour 10."""
    return sorted(names, key=lambda name: (Slice.parse(name).key, len(name), name))


def groups_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in _NOT_GROUPS]
