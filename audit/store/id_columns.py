"""Looking things up for a column of ids, once for each distinct id."""

from collections.abc import Callable, Iterable
from typing import Any

from ..array_types import Array, Ints, Vector
from ..deferred import np


def map_ids(ids: Vector, value: Callable[[int], Any], dtype: Any = "int64") -> Array:
    """`value(id)` for each row, computed once for each distinct id."""
    return map_items(ids, int, value, dtype)


def map_items(
    ids: Vector, item: Callable[[int], Any], value: Callable[[Any], Any], dtype: Any
) -> Array:
    """`value(item(id))`. Values that are tuples give a column for each of their fields."""
    ids = np.asarray(ids, np.int64)
    distinct = distinct_ids(ids)
    values = np.array([*map(value, map(item, distinct))], dtype)
    if values.size and values.dtype.kind in "bif" and (values == values[0]).all():
        return np.full((len(ids), *values.shape[1:]), values[0])
    by_id = np.empty((distinct[-1] + 1 if distinct else 0, *values.shape[1:]), values.dtype)
    by_id[distinct] = values
    return by_id.take(ids, axis=0)


def distinct_ids(ids: Vector) -> list[int]:
    """The ids that occur in a column, in ascending order."""
    ids = np.asarray(ids)
    changes = ids[1:] != ids[:-1]
    if 4 * np.count_nonzero(changes) < len(ids):  # rows mostly come in runs: count each once
        ids = np.concatenate([ids[changes.nonzero()[0]], ids[-1:]])
    return list(np.bincount(ids.astype(np.int64, copy=False)).nonzero()[0].tolist())


class IdLookup:
    """An array with a number at each id. Only those of `outdated` ids are worked out again."""

    def __init__(self, ids: Iterable[int]) -> None:
        self.outdated = set(ids)
        self._numbers: Any = ()

    def numbers(self, work_out: Callable[[list[int]], Iterable[int]]) -> Ints:
        if ids := list(self.outdated):
            numbers = np.zeros(max(len(self._numbers), max(ids) + 1), np.int64)
            numbers[: len(self._numbers)] = self._numbers
            numbers[ids] = [*work_out(ids)]
            self._numbers = numbers
            self.outdated.difference_update(ids)
        return np.asarray(self._numbers, np.int64)
