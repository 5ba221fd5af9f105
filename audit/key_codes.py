"""One whole number for each row's combination of keys, which sorts as the keys do.

Grouping or sorting by that number takes a third of the time that it takes by the keys themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .array_types import Bools, Ints
from .deferred import np, pd

_MOST_CODES = 2**62
_SLOTS_PER_ROW = 8  # up to which a table of all possible codes is quicker than hashing


def combined(keys: Sequence[Any]) -> tuple[Ints, int]:
    """Each row's code, and a limit above them all. There must be rows. Blanks sort last."""
    codes, limit = _of_key(keys[0])
    for key in keys[1:]:
        part, span = _of_key(key)
        if limit * span > _MOST_CODES:
            (codes, limit), (part, span) = consecutive(codes, limit), consecutive(part, span)
        codes *= span
        codes += part
        limit *= span
    return codes, limit


def consecutive(codes: Ints, limit: int) -> tuple[Ints, int]:
    """The codes renumbered from 0 without gaps, in the same order, and how many there are."""
    if limit > _SLOTS_PER_ROW * len(codes):
        return _ranks(codes)
    occurs, numbers = np.zeros(limit, bool), np.empty(limit, np.int64)
    occurs[codes] = True
    distinct = np.flatnonzero(occurs)
    numbers[distinct] = np.arange(len(distinct))
    return numbers.take(codes), len(distinct)


def stable_order(keys: Sequence[Any]) -> Ints:
    """A stable `argsort` by several keys."""
    (codes, limit), bits = combined(keys), len(keys[0]).bit_length()
    if limit << bits > _MOST_CODES:
        return np.argsort(codes, kind="stable")
    codes <<= bits
    codes += np.arange(len(codes))
    codes.sort()  # several times as quick as argsort
    return codes & (1 << bits) - 1


def starts_run(*keys: Any) -> Bools:
    """Which rows are the first, or differ in some key from the row before."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def _of_key(key: Any) -> tuple[Ints, int]:
    if isinstance(key, pd.Categorical) and key.codes.min() >= 0:
        key = key.codes
    if isinstance(key, np.ndarray) and np.can_cast(key.dtype, np.int64):
        lowest = int(key.min())
        if (span := int(key.max()) - lowest + 1) <= _MOST_CODES:
            return np.subtract(key, lowest, dtype=np.int64), span
    return _ranks(key)


def _ranks(key: Any) -> tuple[Ints, int]:
    codes, distinct = pd.factorize(key, sort=True, use_na_sentinel=False)
    return np.asarray(codes, np.int64), len(distinct)
