"""Long form: the rows of quantiles q and 1 − q make one interval, however far apart they lie."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import IO

import numpy as np
import pandas as pd

from ...arrays import Array, Ints, combine, number, ranges
from ...columns import Columns
from ...levels import DIGITS
from ..readers.batches import BATCH_ROWS
from .cells import Fields, categorical

_KEY = (
    *("series", "model", "horizon", "case", "groups"),
    *("target_time", "target_time_offset", "issued_at", "issued_at_offset"),
)
_QUANTILE, _INTERVAL = 0, 1
_PARTS = 64

# Complete forecasts, and the lines that repeat half of a pair that was handed on earlier.
Paired = tuple[Fields, Ints]


class Pairing:
    """Rows wait for their partners in memory or, in a table sorted by quantile, on disk."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._waiting = Columns()
        self._scratch = scratch
        self._parts: dict[int, list[int]] = {}  # offsets in the scratch file; partners share a part
        self._paired = [np.zeros(0, np.uint64)]  # fingerprints of the pairs already handed on
        # Text is held as codes that mean the same in every batch.
        self._codes: dict[str, dict[str, int]] = {
            "kind": {"quantile": _QUANTILE, "interval": _INTERVAL}
        }

    def add(self, fields: Fields, *, last: bool) -> Iterator[Paired]:
        """What is complete now: at least one piece, and after the last rows all that is left."""
        rows = Columns({name: self._coded(name, values) for name, values in fields.items()})
        rows["other_line"] = np.full(rows.size, -1, np.int64)
        pool = Columns.concat([rows] if self._parts or not self._waiting else [self._waiting, rows])
        if self._parts or self._waiting.size > BATCH_ROWS:
            self._set_aside(pool)
            yield self._decoded(pool.take(slice(0))), pool["line"][:0]
            if last:
                yield from self._finish(self._pools)
        elif last:
            yield from self._finish(lambda: [pool])
        else:
            pairs, medians, self._waiting = _sort_out(pool, reuse=False)
            self._paired.append(_fingerprints(pairs))
            yield self._decoded(Columns.concat([pairs, medians])), pool["line"][:0]

    def _set_aside(self, rows: Columns) -> None:
        part_of = _fingerprints(rows) % _PARTS
        for part in np.unique(part_of).tolist():
            self._parts.setdefault(part, []).append(self._scratch.tell())
            pickle.dump(rows.take(part_of == part), self._scratch, protocol=5)

    def _pools(self) -> Iterator[Columns]:
        for offsets in self._parts.values():
            pieces = []
            for offset in offsets:
                self._scratch.seek(offset)
                pieces.append(pickle.load(self._scratch))  # our own scratch file
            yield Columns.concat(pieces)

    def _finish(self, pools: Callable[[], Iterable[Columns]]) -> Iterator[Paired]:
        earlier = np.concatenate(self._paired)
        for pool in pools():
            pairs, medians, lone = _sort_out(pool, reuse=True)
            repeats = np.zeros(lone.size, bool)
            if len(earlier) and lone.size:
                repeats = np.isin(_fingerprints(lone), earlier)
            lone, lines = lone.take(~repeats), lone["line"][repeats]
            if lone.size and not (pairs.size or len(earlier) or self._any_pair_on_disk):
                lone = _one_sided(lone)
            yield self._decoded(Columns.concat([pairs, medians, lone])), lines

    @cached_property
    def _any_pair_on_disk(self) -> bool:
        return any(len(_partners(pool, reuse=False)[0]) for pool in self._pools())

    def _coded(self, name: str, values: Array | pd.Categorical) -> Array:
        if not isinstance(values, pd.Categorical):
            return values
        known = self._codes.setdefault(name, {})
        codes = [known.setdefault(text, len(known)) for text in values.categories.tolist()]
        return np.take(np.array(codes, np.int32), values.codes)

    def _decoded(self, rows: Columns) -> Fields:
        fields: Fields = dict(rows)
        for name, known in self._codes.items():
            used, firsts = number(rows[name].astype(np.int64))
            texts = list(known)
            fields[name] = categorical(used, [texts[code] for code in rows[name][firsts].tolist()])
        return fields


def _sort_out(pool: Columns, *, reuse: bool) -> tuple[Columns, Columns, Columns]:
    """The intervals, the medians, and the rows that have no partner here."""
    lows, highs = _partners(pool, reuse=reuse)
    median = pool["level"] == 0.5
    alone = ~median
    alone[lows] = alone[highs] = False
    return _intervals(pool, lows, highs), pool.take(median), pool.take(alone)


def _key(rows: Columns) -> list[Array]:
    tail = np.minimum(rows["lower_quantile"], 1 - rows["lower_quantile"])
    return [*rows.only(*_KEY).values(), np.round(tail * 10 ** (DIGITS + 1)).astype(np.int64)]


def _fingerprints(rows: Columns) -> Array:
    keys = pd.DataFrame(dict(enumerate(_key(rows))), copy=False)
    return pd.util.hash_pandas_object(keys, index=False).to_numpy()


def _partners(pool: Columns, *, reuse: bool) -> tuple[Ints, Ints]:
    """The k-th low row of a forecast goes with its k-th high row, as in a repeated hour.

    With `reuse`, surplus rows go with the last partner, and so show as duplicates or conflicts.
    """
    forecast, firsts = number(combine(_key(pool)))
    sides = [np.flatnonzero(pool["level"] < 0.5), np.flatnonzero(pool["level"] > 0.5)]
    counts = [np.bincount(forecast[side], minlength=len(firsts)) for side in sides]
    both = np.minimum(*counts)
    wanted = np.where(both > 0, np.maximum(*counts), 0) if reuse else both
    owner, rank = ranges(np.zeros_like(wanted), wanted)
    lows, highs = (
        side[np.argsort(forecast[side], kind="stable")][
            (np.cumsum(count) - count)[owner] + np.minimum(rank, count[owner] - 1)
        ]
        for side, count in zip(sides, counts, strict=True)
    )
    in_order = np.argsort(lows, kind="stable")
    return lows[in_order], highs[in_order]


def _intervals(pool: Columns, lows: Ints, highs: Ints) -> Columns:
    return Columns(
        pool.take(lows),
        kind=np.full(len(lows), _INTERVAL, np.int32),
        level=np.round(pool["level"][highs] - pool["level"][lows], DIGITS),
        upper_quantile=pool["level"][highs],
        upper=pool["upper"][highs],
        other_line=pool["line"][highs],
    )


def _one_sided(rows: Columns) -> Columns:
    quantile = rows["level"]
    is_upper = quantile > 0.5
    return Columns(
        rows,
        kind=np.full(rows.size, _INTERVAL, np.int32),
        level=np.round(np.where(is_upper, quantile, 1 - quantile), DIGITS),
        lower_quantile=np.where(is_upper, 0.0, quantile),
        upper_quantile=np.where(is_upper, quantile, 1.0),
        lower=np.where(is_upper, -np.inf, rows["lower"]),
        upper=np.where(is_upper, rows["upper"], np.inf),
    )
