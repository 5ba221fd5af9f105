"""The same rows scored before and after a correction, and the table of metrics on both."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import pandas as pd
import pyarrow as pa

from .. import frames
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
        return cast(Bools, (self.outcome & outcomes.SIDE) == outcomes.HIT)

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
        if (infinite := (outcome & outcomes.SHAPE) == outcomes.UNBOUNDED).any():
            blanked = pd.DataFrame(sums).mask(pd.Series(infinite), axis=0)
            sums = frames.arrays(blanked, *sums)
        return RowScores(outcomes.with_side_of(raw, outcome), sums)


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
        self._cells: list[pa.Table] = []
        self._currencies: dict[Hashable, set[str | None]] = defaultdict(set)

    def add(self, key: Hashable, log: TrackLog, sides: Sides, kept: Bools) -> None:
        """Count the `kept` rows under `key`."""
        self.add_each([key] * len(log.tracks), log, sides, kept)

    def add_each(self, keys: Sequence[Hashable], log: TrackLog, sides: Sides, kept: Bools) -> None:
        """The same, with a key for each of the log's tracks."""
        currency = log.currency
        for key in keys:
            self._currencies[key].add(currency)
        if not kept.any():
            return
        numbers = pd.Index([self._numbers.setdefault(key, len(self._numbers)) for key in keys])
        rows = slice(None) if kept.all() else kept
        counted = {"key": numbers.to_numpy()[log.member[rows]], "count": kept[rows]}
        for side, scores in enumerate(sides):
            columns = {"outcome": scores.outcome, **scores.sums}
            columns = counted | {name: values[rows] for name, values in columns.items()}
            cells = frames.sum_columns(columns, ["key", "outcome"], ["count", *scores.sums])
            alike = {"side": side, "unit_code": int(form_of(log.track))}
            repeated = {name: pa.repeat(alike[name], len(cells["key"])) for name in alike}
            self._cells.append(pa.table(cells | repeated))

    def figures(self) -> Mapping[Hashable, dict[str, Any]]:
        """By key: `n`, `n_active` and FIGURES, with None for a blank. Any other key has no rows."""
        figures: dict[Hashable, dict[str, Any]] = defaultdict(lambda: dict(NO_FIGURES))
        if self._cells:
            cells = pa.concat_tables(self._cells, promote_options="permissive").to_pandas()
            added = add_up(cells, ["key", "side", "unit_code"])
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
    rows = pd.concat(map(pd.DataFrame, tracks))
    means = dict.fromkeys(rows.columns.drop(["day", *SIDES]), "mean")
    days = rows.assign(n=1).groupby("day", as_index=False)
    table = days.agg(dict.fromkeys(("n", *SIDES), "sum") | means)
    return table.assign(day=pd.to_datetime(table["day"], unit="D").dt.as_unit("s"))


def without_sizes(figures: Mapping[str, Any]) -> dict[str, Any]:
    """For tracks that differ in unit."""
    sizes = [name for name, m in METRICS.items() if m.format in (Format.SIZE, Format.ENERGY)]
    return {**figures, **{f"{name}_{side}": None for name in sizes for side in SIDES}}
