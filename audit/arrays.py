"""Array types and the few grouping primitives that every room shares."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

_LARGEST_KEY = 2**62
_FEW_ROWS, _LONG_RUN = 64, 4


def constant(value: Any, size: int, dtype: Any = None) -> Array:
    """A read-only column that takes no memory, and that the functions here pass over."""
    one = np.array(value, dtype)
    one.flags.writeable = False
    return np.ndarray(size, one.dtype, one, strides=(0,))


def is_constant(column: Array) -> bool:
    return len(column) > 0 and column.strides == (0,)


def compact(column: Array) -> Array:
    """A constant in place of a column that holds one value."""
    if len(column) < 2 or is_constant(column):
        return column
    if column[0] == column[-1] and (column == column[0]).all():
        return constant(column[0], len(column), column.dtype)
    return column


def are_equal(one: Array, other: Array) -> bool:
    if len(one) == len(other) and is_constant(one) and is_constant(other):
        return bool(one[0] == other[0])
    return np.array_equal(one, other)


def _is_sorted(key: Array) -> bool:
    return bool((key[1:] >= key[:-1]).all())


def in_strict_order(columns: Sequence[Array]) -> bool:
    """Whether the rows are sorted by the columns, and no two are equal."""
    rising = np.zeros(max(0, len(columns[0]) - 1), bool)
    for column in reversed(columns):
        if not is_constant(column):
            rising &= column[1:] >= column[:-1]
            rising |= column[1:] > column[:-1]
    return bool(rising.all())


def combine(columns: Sequence[Array]) -> Ints:
    """One non-negative integer per row that sorts and compares as the integer columns do."""
    key, size = None, 1
    for column in columns:
        if not len(column) or is_constant(column):
            continue
        low = int(column.min())
        span = int(column.max()) - low + 1
        if span == 1:
            continue
        if size * span >= _LARGEST_KEY:
            distinct, column = np.unique(column, return_inverse=True)
            low, span = 0, len(distinct)
            if key is not None:
                numbers, firsts = number(key)
                key, size = numbers.copy(), len(firsts)
        if key is None:
            key = np.subtract(column, low, dtype=np.int64)
        else:
            key *= span
            key += column
            key -= low
        size *= span
    return constant(0, len(columns[0]), np.int64) if key is None else key


def number(key: Ints) -> tuple[Ints, Ints]:
    """Number the distinct keys in order: each row's number, and each one's first row."""
    if not len(key) or is_constant(key):
        return constant(0, len(key), np.int64), np.zeros(min(1, len(key)), np.int64)
    if runs := long_runs(key):
        codes, firsts = number(key[runs.heads])
        return runs.spread(codes), runs.heads[firsts]
    if _is_sorted(key):
        starts = run_starts(key)
        firsts = np.flatnonzero(starts)
        return np.arange(len(key)) if len(firsts) == len(key) else np.cumsum(starts) - 1, firsts
    if _is_dense(key):
        row_of = _first_rows(key, int(key.max()) + 1)
        used = row_of >= 0
        return (np.cumsum(used) - 1)[key], row_of[used]
    order = np.argsort(key, kind="stable")
    starts = run_starts(key[order])
    codes = np.empty(len(key), np.int64)
    codes[order] = np.cumsum(starts) - 1
    return codes, order[starts]


def _is_dense(key: Ints) -> bool:
    """Whether a lookup table would beat sorting."""
    return int(key.max()) < 8 * len(key) + 1024


def _first_rows(key: Ints, size: int) -> Ints:
    row_of = np.full(size, -1, np.int64)
    row_of[key[::-1]] = np.arange(len(key) - 1, -1, -1)
    return row_of


def run_starts(*columns: Array) -> Bools:
    """True where a row differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        if not is_constant(column):
            starts[1:] |= column[1:] != column[:-1]
    return starts


class Runs(NamedTuple):
    """Stretches of equal rows, so that work can be done once for each."""

    heads: Ints
    lengths: Ints

    @staticmethod
    def of(starts: Bools) -> "Runs":
        return Runs.at(np.flatnonzero(starts), len(starts))

    @staticmethod
    def at(heads: Ints, size: int) -> "Runs":
        return Runs(heads, np.concatenate([heads[1:], [size]]) - heads)

    def spread(self, values: Array) -> Array:
        """Each run's value for all its rows."""
        if is_constant(compact(values)) or len(values) == 1:
            return constant(values[0], self.lengths.sum(), values.dtype)
        return np.repeat(values, self.lengths)


def long_runs(*columns: Array) -> Runs | None:
    """The runs, if they are long enough to save work."""
    size = len(columns[0])
    if size < _FEW_ROWS:
        return None
    if all(map(is_constant, columns)):
        return Runs(np.zeros(1, np.int64), np.array([size]))
    starts = run_starts(*columns)
    return Runs.of(starts) if _LONG_RUN * np.count_nonzero(starts) <= size else None


def find(wanted: Sequence[Array], among: Sequence[Array]) -> Ints:
    """For each wanted row, the position of the first equal row in `among`, or -1."""
    count = len(among[0])
    if not count or not len(wanted[0]):
        return np.full(len(wanted[0]), -1, np.int64)
    pairs = list(zip(among, wanted, strict=True))
    if all(are_equal(*pair) for pair in pairs) and in_strict_order(among):
        return np.arange(count)
    key = combine([join(pair) for pair in pairs])
    if _is_dense(key):
        return _first_rows(key[:count], int(key.max()) + 1)[key[count:]]
    order = np.argsort(key[:count], kind="stable")
    place = np.searchsorted(key[order], key[count:]).clip(max=count - 1)
    return np.where(key[order[place]] == key[count:], order[place], -1)


def join(parts: Sequence[Array]) -> Array:
    """`np.concatenate` that keeps constants so."""
    if all(is_constant(part) and part[0] == parts[0][0] for part in parts):
        return constant(parts[0][0], sum(map(len, parts)), np.result_type(*parts))
    return np.concatenate(parts)


def pick(column: Array, rows: Array | slice) -> Array:
    """`column[rows]`, for positions or a slice, that keeps a constant so."""
    if isinstance(rows, slice):
        return column[rows]
    if is_constant(column) or is_constant(rows):
        return constant(column[rows[0] if len(rows) else 0], len(rows), column.dtype)
    return column.take(rows, axis=0)


def ranges(starts: Array, counts: Array) -> tuple[Ints, Ints]:
    """Concatenated `arange(start, start + count)`: each value's owner, and the values."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - (np.cumsum(counts) - counts))[owner]


def batches(sizes: Array, limit: int) -> list[slice]:
    """Consecutive runs of items whose sizes add up to about `limit`."""
    batch = (np.cumsum(sizes) - sizes) // limit
    edges = [*np.flatnonzero(run_starts(batch)).tolist(), len(sizes)]
    return [slice(edges[i], edges[i + 1]) for i in range(len(edges) - 1)]


def order_by(columns: Sequence[Array]) -> Ints | slice:
    """The stable order of rows by integer columns; a plain slice when they are sorted already."""
    if in_strict_order(columns):
        return slice(None)
    key = combine(columns)
    return slice(None) if _is_sorted(key) else np.argsort(key, kind="stable")
