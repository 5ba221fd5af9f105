"""Array types and the few grouping primitives that every room shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

_LARGEST_KEY = 2**62


def constant(value: Any, size: int, dtype: Any = None) -> Array:
    """A read-only column that takes no memory, and that the functions here pass over."""
    return np.broadcast_to(np.array(value, dtype), size)


def is_constant(column: Array) -> bool:
    return len(column) > 0 and column.strides == (0,)


def compact(column: Array) -> Array:
    """A constant in place of a column that holds one value."""
    if len(column) > 1 and column[0] == column[-1] and (column == column[0]).all():
        return constant(column[0], len(column), column.dtype)
    return column


def is_sorted(key: Array, *, strictly: bool = False) -> bool:
    return bool((key[1:] > key[:-1] if strictly else key[1:] >= key[:-1]).all())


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
    if is_sorted(key):
        firsts = np.flatnonzero(run_starts(key))
        return np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(key))), firsts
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


def find(wanted: Sequence[Array], among: Sequence[Array]) -> Ints:
    """For each wanted row, the position of the first equal row in `among`, or -1."""
    count = len(among[0])
    if not count or not len(wanted[0]):
        return np.full(len(wanted[0]), -1, np.int64)
    pairs = list(zip(among, wanted, strict=True))
    if all(np.array_equal(*pair) for pair in pairs) and is_sorted(combine(among), strictly=True):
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
    return np.asarray(column[rows])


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
    key = combine(columns)
    return slice(None) if is_sorted(key) else np.argsort(key, kind="stable")
