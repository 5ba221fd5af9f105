"""The same rows scored before and after a correction, and the table of metrics on both."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..array_types import Array, Bools, Floats
from ..metrics.aggregate import add_up, form_of, summarise
from ..metrics.definitions import NEEDED_COLUMNS, ROW_METRICS, SUMS, Row
from ..metrics.scoring import row_values
from ..stats import outcomes
from ..store.spans import BATCH_ROWS
from ..text.export import records
from .track_log import TrackLog

SIDES = ("before", "after")
FIGURES = tuple(
    f"{name}_{side}" for name in ("picp", "picp_active", *ROW_METRICS) for side in SIDES
)
NO_FIGURES: Mapping[str, Any] = {"n": 0, "n_active": 0} | dict.fromkeys(FIGURES)


@dataclass(frozen=True)
class RowScores:
    """Per row of a log: its outcome, and each of the metrics' SUMS."""

    outcome: Array
    sums: Mapping[str, Floats]

    @cached_property
    def hit(self) -> Bools:
        return np.asarray((self.outcome & outcomes.SIDE) == outcomes.HIT)

    @staticmethod
    def raw(log: TrackLog) -> "RowScores":
        return RowScores(log["outcome"], {name: log[name] for name in SUMS})

    @staticmethod
    def of_bands(log: TrackLog, lower: Floats, upper: Floats) -> "RowScores":
        outcome = outcomes.classify(lower, upper, log["actual"], not log.track.one_sided)
        return RowScores._corrected(log, outcome, lower, upper)

    @staticmethod
    def of_sets(log: TrackLog, hit: Bools, sizes: Floats) -> "RowScores":
        outcome = np.where(hit, outcomes.HIT, outcomes.SET_MISS).astype(np.uint8)
        return RowScores._corrected(log, outcome, 0 * sizes, sizes)

    @staticmethod
    def _corrected(log: TrackLog, outcome: Array, lower: Floats, upper: Floats) -> "RowScores":
        """Which rows count, and which are active, goes by the raw band, so that both sides have
        the same n. A band that the correction made infinite leaves its sums blank."""
        raw, needed = log["outcome"], {name: log[name] for name in NEEDED_COLUMNS}
        sums = row_values(Row(lower, upper, log["actual"], *log.quantiles, **needed))
        infinite = (outcome & outcomes.SHAPE) == outcomes.UNBOUNDED
        rescored = raw - (raw & outcomes.SIDE) + (outcome & outcomes.SIDE)
        return RowScores(
            np.where(outcomes.is_scored(raw), rescored, raw),
            {name: np.where(infinite, np.nan, values) for name, values in sums.items()},
        )


class BeforeAfter:
    """Collects rows under integer keys, and gives the metrics of both sides by any of those keys.

    Rows of many tracks are added up together, since each call of pandas costs milliseconds.
    """

    def __init__(self, *keys: str) -> None:
        self._keys = [*keys, "side", "unit_code"]
        self._waiting: list[dict[str, Array]] = []
        self._waiting_rows = 0
        self._totals: list[pd.DataFrame] = []

    def add(
        self, log: TrackLog, sides: tuple[RowScores, RowScores], kept: Bools, **keys: Array | int
    ) -> None:
        """Count the `kept` rows. Each key is one number, or one per row of the log."""
        rows = np.flatnonzero(kept)
        for side, scores in enumerate(sides):
            columns = {"side": side, "unit_code": int(form_of(log.track)), **keys}
            columns |= {"outcome": scores.outcome, **scores.sums}
            self._waiting.append(
                {
                    name: np.full(len(rows), value) if isinstance(value, int) else value[rows]
                    for name, value in columns.items()
                }
            )
            self._waiting_rows += len(rows)
            if self._waiting_rows >= BATCH_ROWS // 2:
                self._add_up()

    def table(self, *by: str) -> pd.DataFrame:
        """Indexed by the keys that have rows: `n`, `n_active` and FIGURES."""
        self._add_up()
        if not self._totals:
            return pd.DataFrame(columns=[*by, *NO_FIGURES]).set_index(list(by))
        metrics = summarise(pd.concat(self._totals), [*by, "side"]).set_index(list(by))
        before, after = (metrics[metrics["side"] == side] for side in (0, 1))
        both = before.add_suffix("_before").join(after.add_suffix("_after"))
        return both.assign(n=before["n"], n_active=before["n_active"])[list(NO_FIGURES)]

    def figures(self, *by: str) -> dict[Any, dict[str, Any]]:
        """The rows of `table`, with None for a blank."""
        table = self.table(*by)
        return dict(zip(table.index, records(table), strict=True))

    def _add_up(self) -> None:
        if self._waiting_rows:
            columns = {n: np.concatenate([p[n] for p in self._waiting]) for n in self._waiting[0]}
            self._totals.append(add_up(pd.DataFrame(columns, copy=False), self._keys))
        self._waiting, self._waiting_rows = [], 0


def daily_hits(
    log: TrackLog, sides: tuple[RowScores, RowScores], kept: Bools, **means: Floats
) -> pd.DataFrame:
    """Per local `day`: active rows `n`, hits `before` and `after`, and the other columns' means."""
    day, (before, after) = log["day"].astype("datetime64[D]"), sides
    table = pd.DataFrame({"day": day, "n": 1, "before": before.hit, "after": after.hit, **means})
    how = dict.fromkeys(("n", *SIDES), "sum") | dict.fromkeys(means, "mean")
    return table[kept & outcomes.is_active(log["outcome"])].groupby("day", as_index=False).agg(how)
