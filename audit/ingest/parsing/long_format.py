"""Long form: the rows of quantiles q and 1 − q make one interval, however far apart they lie."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ...array_types import Ints
from ...levels import DIGITS
from ..loading.spill import Spill
from ..readers.batches import BATCH_ROWS
from .labels import Fields, categorical, concat_rows, group_numbers, to_frame

_KEY = (
    *("series", "model", "horizon", "case", "groups"),
    *("target_time", "target_time_offset", "issued_at", "issued_at_offset"),
)
_PARTITIONS = 16

# Finished forecasts, and the lines that repeat half of a pair that was finished earlier.
Paired = tuple[pd.DataFrame, list[int]]


class QuantilePairing:
    """Rows wait for their partners in memory or, in a table sorted by quantile, in a spill."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._waiting: list[pd.DataFrame] = []
        # Partners have the same key, so they are spilled to the same partition.
        self._partitions: dict[int, list[Callable[[], pd.DataFrame]]] = {}
        self._paired_keys: list[pd.Series[int]] = []  # hashed

    def add(self, quantiles: pd.DataFrame, *, last: bool) -> Iterator[Paired]:
        """What a batch finishes, in at least one piece. After the `last`, all that is left."""
        overflowing = self._partitions or sum(map(len, self._waiting)) > BATCH_ROWS
        rows, self._waiting = concat_rows([*self._waiting, quantiles]), []
        if overflowing:
            for partition, part in rows.groupby(_key_hashes(rows).to_numpy() % _PARTITIONS):
                self._partitions.setdefault(hash(partition), []).append(self._spill.keep(part))
            none = np.zeros(0, np.int64)
            yield _forecasts(rows, none, none, none), []
            if last:
                yield from self._finish(self._spilled())
        elif last:
            yield from self._finish([rows])
        else:
            lows, highs, medians, unpaired = _pair(rows, final=False)
            self._waiting = [rows.take(unpaired)]
            self._paired_keys.append(_key_hashes(rows.take(lows)))
            yield _forecasts(rows, lows, highs, medians), []

    def _spilled(self) -> Iterator[pd.DataFrame]:
        for parts in self._partitions.values():
            yield concat_rows([read() for read in parts])

    def _finish(self, partitions: Iterable[pd.DataFrame]) -> Iterator[Paired]:
        paired_before = any(map(len, self._paired_keys))
        for rows in partitions:
            lows, highs, medians, unpaired = _pair(rows, final=True)
            repeats = []
            if paired_before and len(unpaired):
                is_repeat = _key_hashes(rows.take(unpaired)).isin(pd.concat(self._paired_keys))
                repeats = rows["line"].take(unpaired[is_repeat]).tolist()
                unpaired = unpaired[~is_repeat]
            forecasts = _forecasts(rows, lows, highs, np.concatenate([medians, unpaired]))
            if len(unpaired) and not (len(lows) or paired_before or self._any_pair_spilled):
                forecasts = _one_sided(forecasts)
            yield forecasts, repeats

    @cached_property
    def _any_pair_spilled(self) -> bool:
        return any(len(_pair(rows, final=False)[0]) for rows in self._spilled())


def _keys(rows: pd.DataFrame) -> Fields:
    """What the two rows of an interval agree on. `tail` is the smaller of q and 1 − q."""
    quantile = rows["level"].to_numpy()
    tail = np.round(np.minimum(quantile, 1 - quantile), DIGITS + 1)
    return {name: rows[name].values for name in _KEY if name in rows} | {"tail": tail}


def _key_hashes(rows: pd.DataFrame) -> "pd.Series[int]":
    return pd.util.hash_pandas_object(pd.DataFrame(_keys(rows), copy=False), index=False)


def _pair(rows: pd.DataFrame, *, final: bool) -> tuple[Ints, Ints, Ints, Ints]:
    """Positions of the intervals' low rows, of their high rows, of medians and of all the rest.

    The k-th low row of a key goes with its k-th high row, as in the hour that a clock change
    repeats. When `final`, surplus rows go with the last partner, and so show as duplicates or
    conflicts.
    """
    quantile = rows["level"].to_numpy()
    is_high = quantile > 0.5
    # A key's low rows make one side and its high rows another, numbered 2n and 2n + 1.
    side = 2 * group_numbers(list(_keys(rows).values())).to_numpy() + is_high
    other_side = np.where(is_high, side - 1, side + 1)
    rank = pd.Series(side).groupby(side, sort=False).cumcount().to_numpy()
    partners = np.bincount(side, minlength=2 * len(rows))[other_side]
    wanted_rank = np.minimum(rank, partners - 1) if final else rank
    sides = 2 * len(rows)
    partner = pd.Index(rank * sides + side).get_indexer(pd.Index(wanted_rank * sides + other_side))

    # Each pair once: from its low row, or from a surplus high row.
    paired = np.flatnonzero((partner >= 0) & (~is_high | (rank >= partners)))
    lows = np.where(is_high[paired], partner[paired], paired)
    highs = np.where(is_high[paired], paired, partner[paired])
    in_order = np.lexsort((highs, lows))
    is_median = quantile == 0.5
    unpaired = np.flatnonzero((partner < 0) & ~is_median)
    return lows[in_order], highs[in_order], np.flatnonzero(is_median), unpaired


def _forecasts(rows: pd.DataFrame, lows: Ints, highs: Ints, singles: Ints) -> pd.DataFrame:
    """The intervals from `lows` to `highs`, then the rows at `singles` as lone quantiles."""
    columns: Fields = {str(name): column.values for name, column in rows.items()}
    low, high = np.concatenate([lows, singles]), np.concatenate([highs, singles])
    is_interval = low != high
    quantile = columns["level"]
    fields = {name: values[low] for name, values in columns.items()} | {
        "kind": categorical(is_interval.astype(np.int8), ["quantile", "interval"]),
        "level": np.where(
            is_interval, np.round(quantile[high] - quantile[low], DIGITS), quantile[low]
        ),
        "upper_quantile": quantile[high],
        "upper": columns["upper"][high],
        "other_line": np.where(is_interval, columns["line"][high], -1),
    }
    return to_frame(fields, np.ones(len(low), bool))


def _one_sided(quantiles: pd.DataFrame) -> pd.DataFrame:
    """Where nothing pairs, each quantile but the median is a bound, such as a 99% reserve."""
    quantile = quantiles["level"]
    is_upper, is_lower = quantile > 0.5, quantile < 0.5
    is_interval = (is_upper | is_lower).to_numpy(np.int8)
    return quantiles.assign(
        kind=categorical(is_interval, ["quantile", "interval"]).remove_unused_categories(),
        level=quantile.mask(is_lower, 1 - quantile).round(DIGITS),
        lower_quantile=quantile.mask(is_upper, 0.0),
        upper_quantile=quantile.mask(is_lower, 1.0),
        lower=quantiles["lower"].mask(is_upper, -np.inf),
        upper=quantiles["upper"].mask(is_lower, np.inf),
    )
