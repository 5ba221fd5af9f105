"""The same rows scored before and after a correction, and the table of metrics on both."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..array_types import Array, Bools, Floats
from ..metrics.aggregate import add_up, form_of, summarise
from ..metrics.costs import WEIGHT_COLUMNS, totals
from ..metrics.definitions import METRICS, SUMS, Format, Row, Weights
from ..metrics.scoring import point_forecasts, row_values
from ..stats import outcomes
from ..text.export import json_values
from ..text.metrics import HEADLINE_METRICS
from .track_log import TrackLog

SIDES = ("before", "after")
FIGURES = tuple(f"{name}_{side}" for name in HEADLINE_METRICS for side in SIDES)
NO_FIGURES: Mapping[str, Any] = {"n": 0, "n_active": 0} | dict.fromkeys((*FIGURES, "currency"))


@dataclass(frozen=True)
class RowScores:
    """Per row of a log: its outcome, each of the metrics' SUMS, and its energy and cost."""

    outcome: Array
    sums: Mapping[str, Floats]

    @cached_property
    def hit(self) -> Bools:
        return np.asarray((self.outcome & outcomes.SIDE) == outcomes.HIT)

    @staticmethod
    def raw(log: TrackLog) -> "RowScores":
        return RowScores(log["outcome"], _with_totals(log, {name: log[name] for name in SUMS}))

    @staticmethod
    def corrected(
        log: TrackLog, lower: Floats, upper: Floats, outcome: Array | None = None
    ) -> "RowScores":
        """Sets give their `outcome`, and bounds from 0 to their size.

        Which rows count, and which are active, goes by the raw band, so that both sides have the
        same n. A band that the correction made infinite leaves its sums blank.
        """
        if outcome is None:
            outcome = outcomes.classify(lower, upper, log["actual"], not log.track.one_sided)
        raw, point = log["outcome"], point_forecasts(log["point"], log["median"])
        sums = _with_totals(
            log, row_values(Row(lower, upper, log["actual"], *log.quantiles, point))
        )
        infinite = (outcome & outcomes.SHAPE) == outcomes.UNBOUNDED
        rescored = raw - (raw & outcomes.SIDE) + (outcome & outcomes.SIDE)
        return RowScores(
            np.where(log.scored, rescored, raw),
            {name: np.where(infinite, np.nan, values) for name, values in sums.items()},
        )


def _with_totals(log: TrackLog, sums: dict[str, Floats]) -> dict[str, Floats]:
    return sums | totals(sums, Weights(*(log[name] for name in WEIGHT_COLUMNS)), log["outcome"])


Sides = tuple[RowScores, RowScores]  # before and after


class BeforeAfter:
    """The metrics of both sides, for each of many sets of rows.

    Each set is reduced at once to a roll-up cell per outcome. All are summarised together, since
    that costs milliseconds a call.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._cells: list[dict[str, Array]] = []
        self._currencies: dict[Hashable, set[str | None]] = defaultdict(set)

    def add(self, key: Hashable, log: TrackLog, sides: Sides, kept: Bools) -> None:
        """Count the `kept` rows under `key`."""
        self.add_each([key] * len(log.tracks), log, sides, kept)

    def add_each(self, keys: Sequence[Hashable], log: TrackLog, sides: Sides, kept: Bools) -> None:
        """The same, with a key for each of the log's tracks."""
        currency = log.currency
        for key in keys:
            self._currencies[key].add(currency)
        if not len(rows := np.flatnonzero(kept)):
            return
        numbers = np.array([self._numbers.setdefault(key, len(self._numbers)) for key in keys])
        for side, scores in enumerate(sides):
            cell, codes = pd.factorize(numbers[log.member[rows]] << 8 | scores.outcome[rows])
            cells = {name: np.bincount(cell, each[rows]) for name, each in scores.sums.items()}
            cells |= {"count": np.bincount(cell), "key": codes >> 8, "outcome": codes & 255}
            alike = {"side": side, "unit_code": int(form_of(log.track))}
            self._cells.append(cells | {name: np.full(len(codes), alike[name]) for name in alike})

    def figures(self) -> Mapping[Hashable, dict[str, Any]]:
        """By key: `n`, `n_active` and FIGURES, with None for a blank. Any other key has no rows."""
        figures: dict[Hashable, dict[str, Any]] = defaultdict(lambda: dict(NO_FIGURES))
        if self._cells:
            cells = {name: np.hstack([c[name] for c in self._cells]) for name in self._cells[0]}
            added = add_up(pd.DataFrame(cells, copy=False), ["key", "side", "unit_code"])
            table, keys = summarise(added, ["key", "side"]), list(self._numbers)
            columns = {name: json_values(table[name])[::2] for name in ("key", "n", "n_active")}
            for name in HEADLINE_METRICS:
                both = json_values(table[name])
                columns |= {f"{name}_before": both[::2], f"{name}_after": both[1::2]}
            for number, *values in zip(*columns.values(), strict=True):
                figures[key := keys[number]].update(zip([*columns][1:], values, strict=True))
                figures[key]["currency"], *others = self._currencies[key]
                if others:
                    figures[key] |= dict.fromkeys(("cost_before", "cost_after", "currency"))
        return figures


def hit_rows(log: TrackLog, sides: Sides, kept: Bools, **means: Floats) -> dict[str, Array]:
    columns = {"day": log["day"], "before": sides[0].hit, "after": sides[1].hit, **means}
    return {name: values[kept & log.active] for name, values in columns.items()}


def by_day(tracks: Sequence[Mapping[str, Array]]) -> pd.DataFrame:
    """Per local `day` of `hit_rows`: the active rows `n`, the hits `before` and `after`, and the
    other columns' means."""
    columns = {name: np.hstack([rows[name] for rows in tracks]) for name in tracks[0]}
    day = columns.pop("day").astype("datetime64[D]")
    how = {name: "sum" if name in ("n", *SIDES) else "mean" for name in ("n", *columns)}
    return pd.DataFrame({"day": day, "n": 1, **columns}).groupby("day", as_index=False).agg(how)


def without_sizes(figures: Mapping[str, Any]) -> dict[str, Any]:
    """For tracks that differ in unit."""
    sizes = [name for name, m in METRICS.items() if m.format in (Format.SIZE, Format.ENERGY)]
    return {**figures, **{f"{name}_{side}": None for name in sizes for side in SIDES}}
