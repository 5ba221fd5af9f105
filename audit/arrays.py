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


def combine(columns: Sequence[Array]) -> Ints:
    """One non-negative integer per row that sorts and compares as the integer columns do."""
    key = np.zeros(len(columns[0]), np.int64)
    if not len(key):
        return key
    size = 1
    for column in columns:
        low = int(column.min())
        span = int(column.max()) - low + 1
        if span == 1:
            continue
        if size * span >= _LARGEST_KEY:
            key, firsts = number(key)
            distinct, column = np.unique(column, return_inverse=True)
            size, low, span = len(firsts), 0, len(distinct)
        if size > 1:
            key *= span
        key += column
        key -= low
        size *= span
    return key


def number(key: Ints) -> tuple[Ints, Ints]:
    """Number the distinct non-negative keys in order: each row's number, and one row of each."""
    if not len(key):
        return key, key
    size = int(key.max()) + 1
    if size <= 8 * len(key) + 1024:  # a lookup table beats sorting
        row_of = np.full(size, -1, np.int64)
        row_of[key[::-1]] = np.arange(len(key) - 1, -1, -1)
        used = row_of >= 0
        return (key if used.all() else (np.cumsum(used) - 1)[key]), row_of[used]
    order = np.argsort(key, kind="stable")
    starts = run_starts(key[order])
    codes = np.empty(len(key), np.int64)
    codes[order] = np.cumsum(starts) - 1
    return codes, order[starts]


def run_starts(*columns: Array) -> Bools:
    """True where a row differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def find(wanted: Sequence[Array], among: Sequence[Array]) -> Ints:
    """For each wanted row, the position of the first equal row in `among`, or -1."""
    count = len(among[0])
    if not count or not len(wanted[0]):
        return np.full(len(wanted[0]), -1, np.int64)
    key = combine([np.concatenate(pair) for pair in zip(among, wanted, strict=True)])
    order = np.argsort(key[:count], kind="stable")
    place = np.searchsorted(key[order], key[count:]).clip(max=count - 1)
    return np.where(key[order[place]] == key[count:], order[place], -1)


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
    return slice(None) if (key[1:] >= key[:-1]).all() else np.argsort(key, kind="stable")
