"""Long form: the rows of quantiles q and 1 − q make one interval, however far apart they lie."""

import numpy as np
import pandas as pd

from ..arrays import Array, Ints, combine, number, ranges
from ..columns import Columns
from ..levels import DIGITS
from .batches import BATCH_ROWS
from .cells import Fields, categorical

_KEY = (
    *("series", "model", "horizon", "case", "groups"),
    *("target_time", "target_time_offset", "issued_at", "issued_at_offset"),
)
_QUANTILE, _INTERVAL = 0, 1


class Pairing:
    def __init__(self) -> None:
        self._waiting: list[Columns] = []
        self._paired: list[Array] = []  # fingerprints of the pairs already handed on
        # Text is held as codes that mean the same in every batch.
        self._codes: dict[str, dict[str, int]] = {
            "kind": {"quantile": _QUANTILE, "interval": _INTERVAL}
        }

    def add(self, fields: Fields, *, last: bool) -> tuple[Fields, Ints]:
        """The forecasts that are now complete, and lines that repeat half of an earlier pair."""
        rows = Columns({name: self._coded(name, values) for name, values in fields.items()})
        rows["other_line"] = np.full(rows.size, -1, np.int64)
        self._waiting.append(rows)
        nothing = np.zeros(0, np.int64)
        # Waiting until the pool has doubled keeps a table sorted by quantile from costing n².
        held, total = self._waiting[0].size, sum(part.size for part in self._waiting)
        if not last and held > BATCH_ROWS and total < 2 * held:
            return self._decoded(rows.take(nothing)), nothing
        pool = Columns.concat(self._waiting)
        lows, highs = _partners(pool, reuse=last)
        alone = pool["level"] != 0.5
        complete = [_intervals(pool, lows, highs), pool.take(~alone)]
        alone[lows] = alone[highs] = False
        lone = pool.take(alone)
        self._waiting = [lone]
        if not last:
            self._paired.append(_fingerprints(pool.take(lows)))
            return self._decoded(Columns.concat(complete)), nothing
        repeats = np.zeros(lone.size, bool)
        if not len(lows) and not any(map(len, self._paired)):
            lone = _one_sided(lone)
        elif self._paired and lone.size:
            repeats = np.isin(_fingerprints(lone), np.concatenate(self._paired))
        complete.append(lone.take(~repeats))
        return self._decoded(Columns.concat(complete)), lone["line"][repeats]

    def _coded(self, name: str, values: Array | pd.Categorical) -> Array:
        if not isinstance(values, pd.Categorical):
            return values
        known = self._codes.setdefault(name, {})
        codes = [known.setdefault(text, len(known)) for text in values.categories.tolist()]
        return np.array(codes, np.int32)[values.codes]

    def _decoded(self, rows: Columns) -> Fields:
        fields: Fields = dict(rows)
        for name, known in self._codes.items():
            used, firsts = number(rows[name].astype(np.int64))
            texts = list(known)
            fields[name] = categorical(used, [texts[code] for code in rows[name][firsts].tolist()])
        return fields


def _key(rows: Columns) -> list[Array]:
    tail = np.minimum(rows["level"], 1 - rows["level"])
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
