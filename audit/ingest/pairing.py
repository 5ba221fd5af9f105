"""Long form: the rows of quantiles q and 1 − q make one interval, however far apart they lie."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ..arrays import Array, Ints, combine, number, ranges
from ..levels import DIGITS
from .batches import BATCH_ROWS
from .cells import repeated

_KEY = (
    *("series", "model", "horizon", "case", "groups"),
    *("target_time", "target_time_offset", "issued_at", "issued_at_offset"),
)


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Like `pd.concat`, which would turn unlike categoricals into plain text."""
    if len(frames) == 1:
        return frames[0]
    return pd.DataFrame(
        {
            name: union_categoricals([frame[name] for frame in frames])
            if isinstance(kind, pd.CategoricalDtype)
            else np.concatenate([frame[name].to_numpy() for frame in frames])
            for name, kind in frames[0].dtypes.items()
        },
        copy=False,
    )


def _tails(rows: pd.DataFrame) -> Ints:
    quantile = rows["level"].to_numpy()
    return np.asarray(np.round(np.minimum(quantile, 1 - quantile) * 10 ** (DIGITS + 1)), np.int64)


def _fingerprints(rows: pd.DataFrame) -> Array:
    keys = rows[[name for name in _KEY if name in rows]].assign(tail=_tails(rows))
    return pd.util.hash_pandas_object(keys, index=False).to_numpy()


class Pairing:
    def __init__(self) -> None:
        self._waiting: list[pd.DataFrame] = []
        self._paired: list[Array] = []  # fingerprints of the pairs already handed on

    def add(self, rows: pd.DataFrame, *, last: bool) -> tuple[pd.DataFrame, Ints]:
        """The forecasts that are now complete, and lines that repeat half of an earlier pair."""
        self._waiting.append(rows.assign(other_line=-1))
        nothing = np.zeros(0, np.int64)
        # Waiting until the pool has doubled keeps a table sorted by quantile from costing n².
        held, total = len(self._waiting[0]), sum(map(len, self._waiting))
        if not last and held > BATCH_ROWS and total < 2 * held:
            return self._waiting[-1].iloc[:0], nothing
        pool = stack(self._waiting)
        lows, highs = _partners(pool, reuse=last)
        pairs = _intervals(pool, lows, highs)
        median = pool["level"].to_numpy() == 0.5
        alone = ~median
        alone[lows] = alone[highs] = False
        lone, self._waiting = pool[alone], [pool[alone]]
        if not last:
            self._paired.append(_fingerprints(pool.take(lows)))
            return stack([pairs, pool[median]]), nothing
        repeats = np.zeros(len(lone), bool)
        if not len(pairs) and not any(map(len, self._paired)):
            lone = _one_sided(lone)
        elif self._paired and len(lone):
            repeats = np.isin(_fingerprints(lone), np.concatenate(self._paired))
        return stack([pairs, pool[median], lone[~repeats]]), lone["line"].to_numpy()[repeats]


def _partners(pool: pd.DataFrame, *, reuse: bool) -> tuple[Ints, Ints]:
    """The k-th low row of a forecast goes with its k-th high row, as in a repeated hour.

    With `reuse`, surplus rows go with the last partner, and so show as duplicates or conflicts.
    """
    columns = [pool[name] for name in _KEY if name in pool]
    keys = [(c.cat.codes if c.dtype == "category" else c).to_numpy() for c in columns]
    forecast, firsts = number(combine([*keys, _tails(pool)]))
    quantile = pool["level"].to_numpy()
    sides = [np.flatnonzero(quantile < 0.5), np.flatnonzero(quantile > 0.5)]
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


def _intervals(pool: pd.DataFrame, lows: Ints, highs: Ints) -> pd.DataFrame:
    quantile = pool["level"].to_numpy()
    return pool.take(lows).assign(
        kind=repeated("interval", len(lows)),
        level=np.round(quantile[highs] - quantile[lows], DIGITS),
        upper_quantile=quantile[highs],
        upper=pool["upper"].to_numpy()[highs],
        other_line=pool["line"].to_numpy()[highs],
    )


def _one_sided(rows: pd.DataFrame) -> pd.DataFrame:
    quantile = rows["level"].to_numpy()
    is_upper = quantile > 0.5
    return rows.assign(
        kind=repeated("interval", len(rows)),
        level=np.round(np.where(is_upper, quantile, 1 - quantile), DIGITS),
        lower_quantile=np.where(is_upper, 0.0, quantile),
        upper_quantile=np.where(is_upper, quantile, 1.0),
        lower=np.where(is_upper, -np.inf, rows["lower"]),
        upper=np.where(is_upper, rows["upper"], np.inf),
    )
