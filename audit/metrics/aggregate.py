"""From scored rows or roll-up cells to the metrics, by any numeric key columns.

`add_up` gives totals, which can be concatenated and added again; `summarise` turns them into the
table of metrics. The interval around coverage also needs `design_effects` of the `daily_misses`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import frames
from ..array_types import Array, Bools, Floats, Ints, Vector
from ..stats.design_effect import trailing_dependence, wilson
from ..store.catalog import SET, Catalog, Track
from ..units import energy_unit
from .costs import Costs, currency_of
from .definitions import (
    COUNTS,
    METRICS,
    OF_ALL_BANDS,
    SUMS,
    WEIGHTED_METRICS,
    ConfidenceBound,
    Count,
    Form,
    Format,
    Metric,
    Ratio,
    RowMetric,
    WeightedMetric,
)

TOTALS = (*COUNTS, *SUMS, *WEIGHTED_METRICS)
_FINITE = COUNTS["n"] & ~COUNTS["unbounded"]
# By outcome code. Like a verdict, it leaves out bands of zero width.
ACTIVE_MISS = COUNTS["n_active"] & ~COUNTS["covered"]


def form_of(track: Track) -> Form:
    return Form.SET if track.kind == SET else Form.ONE_SIDED if track.one_sided else Form.TWO_SIDED


class UnitCodes:
    """Codes for what must not be added together: units, forms of band, and currencies.

    A `unit_code` is the unit's number times the number of forms, plus the `Form`.
    """

    COLUMNS = ("unit_code", "currency_code")

    def __init__(self, catalog: Catalog, costs: Costs = ()) -> None:
        self._catalog, self._costs = catalog, costs
        self._units: dict[str | None, int] = {}
        self._currencies: dict[str | None, int] = {}

    def encode(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with COLUMNS added."""
        codes = (self._catalog.per_track(rows["track"], of) for of in (self._unit, self._currency))
        return frames.assign(rows, dict(zip(self.COLUMNS, codes, strict=True)))

    def names(self, table: pd.DataFrame, totals: pd.DataFrame, by: Sequence[str]) -> dict[str, Any]:
        """`energy_unit` and `currency` for `summarise(totals, by)`, blank where its figure is."""
        examples = frames.group_numbers([totals[key] for key in by])[1]
        unit, currency = (totals[name].to_numpy()[examples] for name in self.COLUMNS)

        def named(names: Iterable[str | None], codes: Ints, figure: str) -> Any:
            codes = np.where(np.isnan(table[figure].to_numpy()), -1, codes)
            return pd.array([*names], "str").take(codes, allow_fill=True)

        units = map(energy_unit, self._units)
        return {
            "energy_unit": named(units, unit // len(Form), "shortfall_energy"),
            "currency": named(self._currencies, currency, "cost"),
        }

    def _unit(self, track: Track) -> int:
        unit = self._units.setdefault(self._catalog.owner(track).unit, len(self._units))
        return unit * len(Form) + form_of(track)

    def _currency(self, track: Track) -> int:
        name = currency_of(self._catalog, self._costs, track)
        return self._currencies.setdefault(name, len(self._currencies))


def cell_columns(rows: pd.DataFrame, keys: Sequence[str]) -> dict[str, Array]:
    """The keys, `count` and SUMS of cells, or of scored rows as cells of one row each."""
    return {name: frames.values(rows, name) for name in (*keys, *SUMS)} | {"count": _counts(rows)}


def _counts(rows: pd.DataFrame) -> Ints:
    return rows["count"].to_numpy() if "count" in rows else np.ones(len(rows), np.int64)


def add_up(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The keys and TOTALS, from rows with `outcome` and SUMS, or cells with `count` as well.

    Energy and cost are blank unless the rows come from `costs.with_totals`.
    """
    key, weighted = [*by, "outcome"], [name for name in WEIGHTED_METRICS if name in rows]
    columns = cell_columns(rows, key) | {name: rows[name].to_numpy() for name in weighted}
    cells = frames.sum_columns(columns, key, ["count", *SUMS, *weighted])
    outcome = cells["outcome"].astype(np.intp)
    totals = {name: mask.take(outcome) * cells["count"] for name, mask in COUNTS.items()}
    is_scored, is_finite = COUNTS["n"].take(outcome), _FINITE.take(outcome)
    for name in (*SUMS, *WEIGHTED_METRICS):
        counted = is_scored if name in OF_ALL_BANDS else is_finite
        totals[name] = np.where(counted, cells.get(name, np.nan), 0)
    return frames.sum_by(cells | totals, by, TOTALS)


def daily_misses(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The keys, `day`, active `rows` and their `misses`, for each day that has active rows."""
    outcome, count = rows["outcome"].to_numpy(np.intp), _counts(rows)
    counted = {"rows": COUNTS["n_active"], "misses": ACTIVE_MISS}
    counts = {name: by_outcome.take(outcome) * count for name, by_outcome in counted.items()}
    key = [*by, "day"]
    daily = frames.sum_by({name: rows[name] for name in key} | counts, key, list(counts))
    return frames.keep(daily, daily["rows"] > 0)


def pool_days(daily: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """`daily_misses` of several batches or tracks, added up by day."""
    return frames.sum_by(daily, [*by, "day"], ["rows", "misses"])


def design_effects(daily: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The keys, `effect` and `freedom`, from `daily_misses` or `pool_days` by the same keys."""
    firsts = np.flatnonzero(~frames.repeats_previous(daily, by))
    keys = {key: daily[key].to_numpy()[firsts] for key in by}
    periods = np.diff(firsts, append=len(daily))
    result = trailing_dependence(periods, daily["rows"].to_numpy(), daily["misses"].to_numpy())
    return pd.DataFrame(keys | {"effect": result.effect, "freedom": result.freedom}, copy=False)


def _effects_of(table: Mapping[str, Array], effects: pd.DataFrame) -> dict[str, Array]:
    """Each row's `effect` and `freedom`, or 1 if it has none. `effects` may lack some keys."""
    names = ("effect", "freedom")
    place = frames.match(table, effects, [key for key in effects.columns if key not in names])
    values = {name: np.append(effects[name].to_numpy(), np.nan)[place] for name in names}
    return {name: np.where(np.isnan(value), 1.0, value) for name, value in values.items()}


def summarise(
    totals: pd.DataFrame, by: Sequence[str], effects: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row for each combination of keys, in their order: the keys, then every metric.

    `totals` also has a `unit_code` (see `UnitCodes`); without one, all are two-sided bands in one
    unit. Likewise for a `currency_code`. Without `effects`, the confidence bounds are blank. After
    the metrics come `covered_active` and, with `effects`, `effect` and `freedom`.
    """
    zeros = np.zeros(len(totals), np.int64)
    parts = {"unit_code": zeros + Form.TWO_SIDED, "currency_code": zeros} | _arrays(totals)
    forms = {form.name: parts["unit_code"] % len(Form) == form for form in Form}
    sums = frames.sum_columns(parts | forms, by, [*TOTALS, *forms])
    one_unit, size = has_one_unit(parts, by), len(sums["n"])
    extra, bounds = {"covered_active": sums["covered_active"]}, np.full((2, size), np.nan)
    if effects is not None:
        extra |= _effects_of(sums, effects)
        bounds[:] = wilson(
            sums["covered_active"], sums["n_active"], extra["effect"], extra["freedom"]
        )

    def values(metric: Metric) -> Any:
        applies = np.ones(size, bool)
        for form in set(Form) - set(metric.forms):
            applies &= sums[form.name] == 0
        match metric:
            case Count():
                counts = sums[metric.name]
                return (
                    counts if applies.all() else pd.arrays.IntegerArray(counts, ~applies, copy=True)
                )
            case Ratio():
                return share(sums[metric.part], sums[metric.whole])
            case ConfidenceBound():
                return bounds[metric.end]
            case RowMetric():
                return np.where(applies & one_unit, _added_up(metric, sums), np.nan)
            case WeightedMetric():
                is_money = metric.format is Format.MONEY
                adds_up = has_one_unit(parts, by, "currency_code") if is_money else one_unit
                return np.where(applies & adds_up & (sums["n"] > 0), sums[metric.name], np.nan)

    metrics = {name: values(metric) for name, metric in METRICS.items()}
    return pd.DataFrame({key: sums[key] for key in by} | metrics | extra, copy=False)


def has_one_unit(rows: frames.Table, by: Sequence[str], code: str = "unit_code") -> Bools:
    """For each combination of keys, in their order, whether its rows share a `code`."""
    group, examples = frames.group_numbers([rows[key] for key in by])
    codes = np.asarray(rows[code])
    return np.isin(np.arange(len(examples)), group[codes != codes[examples][group]], invert=True)


def share(part: Vector, whole: Vector) -> Floats:
    """NaN where the whole is nothing."""
    part, whole = np.asarray(part), np.asarray(whole)
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))


def _added_up(metric: RowMetric, totals: Mapping[str, Array]) -> Floats:
    rows = totals[metric.rows_name or "n"]
    if metric.finite_bands and not metric.rows_name:
        rows = rows - totals["unbounded"]
    if metric.adds_up == "sum":
        return np.where(rows > 0, totals[metric.sum_name], np.nan)
    mean = share(totals[metric.sum_name], rows)
    return np.sqrt(mean) if metric.adds_up == "root_mean" else mean


def _arrays(table: pd.DataFrame) -> dict[str, Array]:
    return {str(name): column.to_numpy() for name, column in table.items()}
