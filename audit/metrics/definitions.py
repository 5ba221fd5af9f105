"""The table of metrics.

Roll-ups, in-place SQL, `coverage`, corrections, reports, the API and the pages all read this table.
To add a metric, add a `RowMetric` to it. Stores show it after `covaudit store rebuild`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Literal, NamedTuple

from ..array_types import Array, Bools, Floats
from ..stats import outcomes, scores
from ..stats.outcomes import Operations, Values


class Format(Enum):
    COUNT = "count"
    SHARE = "share"  # from 0 to 1
    SIZE = "size"  # in the series' unit
    ENERGY = "energy"  # in that unit times hours, if it is a rate
    MONEY = "money"


class Form(IntEnum):
    """What a track forecasts."""

    TWO_SIDED = 0
    ONE_SIDED = 1
    SET = 2


class Row(NamedTuple):
    """What a formula sees: columns of arrays, or of SQL expressions.

    The bounds are those that were served. A prediction set is a band from 0 to its size.
    """

    lower: Values
    upper: Values
    actual: Values
    lower_quantile: Values
    upper_quantile: Values
    point: Values = None  # else the median; only for a metric that `needs` it


class Weights(NamedTuple):
    """What the sums of rows or cells are multiplied by."""

    hours: Floats  # how long a row lasted; NaN unless its unit is a rate
    priced: Floats  # those hours, else 1; NaN without prices
    above: Floats
    below: Floats
    width: Floats


Formula = Callable[[Row, Operations], Values]


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    description: str
    format: Format = field(default=Format.SHARE, kw_only=True)
    forms: tuple[Form, ...] = field(default=tuple(Form), kw_only=True)  # blank for any other
    form_labels: Mapping[Form, str] = field(default_factory=dict, kw_only=True)

    def label_for(self, form: Form) -> str:
        return self.form_labels.get(form, self.label)


@dataclass(frozen=True)
class Count(Metric):
    """How many rows have certain outcomes."""

    outcomes: Bools  # by outcome code
    format: Format = field(default=Format.COUNT, kw_only=True)


@dataclass(frozen=True)
class Ratio(Metric):
    """One count over another."""

    part: str
    whole: str


@dataclass(frozen=True)
class ConfidenceBound(Metric):
    """One end of the interval around `picp_active`."""

    end: Literal[0, 1]


@dataclass(frozen=True)
class RowMetric(Metric):
    """A formula's values on the scored rows, added up.

    It is blank where the rows differ in unit or form.
    """

    formula: Formula
    adds_up: Literal["mean", "sum", "root_mean"] = "mean"
    needs: tuple[str, ...] = ()  # optional columns of `Row`; rows without them are left out
    stored_as: str = ""  # its column in scored rows and roll-ups, if not its name
    finite_bands: bool = True  # rows with an infinite bound are left out
    format: Format = field(default=Format.SIZE, kw_only=True)
    forms: tuple[Form, ...] = field(default=(Form.TWO_SIDED, Form.ONE_SIDED), kw_only=True)

    @property
    def sum_name(self) -> str:
        return self.stored_as or self.name

    @property
    def rows_name(self) -> str | None:
        """The column that counts the rows with a value, if some may have none."""
        return f"{'_'.join(self.needs)}_rows" if self.needs else None

    def sums(self) -> dict[str, Formula]:
        def has_value(row: Row, ops: Operations) -> Values:
            return 1 - ops.count(ops.isnan(sum(getattr(row, name) for name in self.needs)))

        return {self.sum_name: self.formula} | (
            {self.rows_name: has_value} if self.rows_name else {}
        )


@dataclass(frozen=True)
class WeightedMetric(Metric):
    """Other sums under their `Weights`, added up. It is blank if that of any scored row is."""

    formula: Callable[[Mapping[str, Array], Weights], Floats]
    forms: tuple[Form, ...] = field(default=(Form.TWO_SIDED, Form.ONE_SIDED), kw_only=True)


def _absolute_error(row: Row, ops: Operations) -> Values:
    return ops.maximum(row.point - row.actual, row.actual - row.point)


def _squared_error(row: Row, ops: Operations) -> Values:
    """Within limits, since a square beyond a double's range fails a whole query in PostgreSQL."""
    error = ops.maximum(_absolute_error(row, ops), 1e-150)
    error = ops.where(error > 1e150, 1e150, error)
    return error * error


def _cost(sums: Mapping[str, Array], weights: Weights) -> Floats:
    """A price is needed only where there is something to pay for."""
    prices = {"shortfall": weights.above, "surplus": weights.below, "width": weights.width}
    where = outcomes.NUMPY.where
    parts = [where(sums[name] == 0, 0, sums[name] * price) for name, price in prices.items()]
    cost: Floats = sum(parts) * weights.priced
    return cost


_CODE = outcomes.CODES
_SIDE, _SHAPE = _CODE & outcomes.SIDE, _CODE & outcomes.SHAPE
_SCORED, _ACTIVE = outcomes.is_scored(_CODE), outcomes.is_active(_CODE)
_BANDS = (Form.TWO_SIDED, Form.ONE_SIDED)

# In the order of `coverage`'s columns. Every outcome is in exactly one of n, pending, late,
# excluded and missing, so those add up to what was due.
_TABLE = (
    Count("n", "Scored", "Forecasts that have an actual and count.", _SCORED),
    Count("covered", "Covered", "Actuals inside their band.", _SCORED & (_SIDE == outcomes.HIT)),
    Count(
        "below",
        "Below",
        "Actuals under their band.",
        _SCORED & (_SIDE == outcomes.BELOW),
        forms=_BANDS,
    ),
    Count(
        "above",
        "Above",
        "Actuals over their band.",
        _SCORED & (_SIDE == outcomes.ABOVE),
        forms=_BANDS,
    ),
    Ratio("picp", "Coverage", "The share of scored forecasts that were covered.", "covered", "n"),
    ConfidenceBound("picp_low", "Lower limit", "The low end of picp_active's 95% interval.", 0),
    ConfidenceBound("picp_high", "Upper limit", "The high end of picp_active's 95% interval.", 1),
    RowMetric(
        "mpiw",
        "Mean width",
        "The mean of upper minus lower, or the mean size of a set.",
        lambda row, ops: scores.width(row.lower, row.upper, ops),
        stored_as="width",
        forms=(Form.TWO_SIDED, Form.SET),
        form_labels={Form.SET: "Mean set size"},
    ),
    RowMetric(
        "interval_score",
        "Interval score",
        "The width plus a penalty for each miss, or a one-sided bound's pinball loss.",
        lambda row, ops: scores.interval_score(
            row.lower, row.upper, row.actual, row.lower_quantile, row.upper_quantile, ops
        ),
        stored_as="score",
        form_labels={Form.ONE_SIDED: "Pinball loss"},
    ),
    Ratio(
        "picp_active",
        "Active coverage",
        "Coverage without the bands of zero width.",
        "covered_active",
        "n_active",
    ),
    Count("n_active", "Active", "Scored forecasts whose band has not zero width.", _ACTIVE),
    Count(
        "zero_width",
        "Zero width",
        "Scored bands with equal bounds.",
        _SCORED & (_SHAPE == outcomes.ZERO_WIDTH),
    ),
    Count(
        "crossed",
        "Crossed",
        "Scored bands with lower over upper.",
        _SCORED & (_SHAPE == outcomes.CROSSED),
    ),
    Count(
        "unbounded",
        "Unbounded",
        "Scored bands with an infinite bound.",
        _SCORED & (_SHAPE == outcomes.UNBOUNDED),
    ),
    Count(
        "pending",
        "Pending",
        "Forecasts that await their actual.",
        _CODE == (_SHAPE | outcomes.PENDING),
    ),
    Count(
        "late",
        "Late",
        "Forecasts issued after their period had ended.",
        _CODE - _SIDE - _SHAPE == outcomes.LATE,
    ),
    Count("excluded", "Excluded", "Targets in a declared outage.", (_CODE & outcomes.EXCLUDED) > 0),
    Count(
        "missing",
        "Missing",
        "Targets that were due and have no forecast.",
        (_CODE & (outcomes.MISSING | outcomes.EXCLUDED)) == outcomes.MISSING,
    ),
    RowMetric(
        "shortfall",
        "Shortfall",
        "How far actuals lay above their band, summed.",
        lambda row, ops: ops.maximum(row.actual - row.upper, 0),
        "sum",
        finite_bands=False,
    ),
    RowMetric(
        "surplus",
        "Surplus",
        "How far actuals lay below their band, summed.",
        lambda row, ops: ops.maximum(row.lower - row.actual, 0),
        "sum",
        finite_bands=False,
    ),
    WeightedMetric(
        "shortfall_energy",
        "Shortfall over time",
        "The shortfall of a rate times the hours that it lasted, so MWh for MW.",
        lambda sums, weights: sums["shortfall"] * weights.hours,
        format=Format.ENERGY,
    ),
    WeightedMetric(
        "surplus_energy",
        "Surplus over time",
        "The surplus of a rate times the hours that it lasted.",
        lambda sums, weights: sums["surplus"] * weights.hours,
        format=Format.ENERGY,
    ),
    WeightedMetric(
        "cost",
        "Cost",
        "The shortfall, the surplus and the band's width, each at its price.",
        _cost,
        format=Format.MONEY,
    ),
    RowMetric(
        "mae",
        "MAE",
        "The mean absolute error of the point forecast, else of the median.",
        _absolute_error,
        needs=("point",),
        finite_bands=False,
    ),
    RowMetric(
        "rmse",
        "RMSE",
        "The root mean squared error of the point forecast, else of the median.",
        _squared_error,
        "root_mean",
        needs=("point",),
        finite_bands=False,
    ),
    RowMetric(
        "bias",
        "Bias",
        "The point forecast, else the median, minus the actual, on average.",
        lambda row, ops: row.point - row.actual,
        needs=("point",),
        finite_bands=False,
    ),
)

METRICS: dict[str, Metric] = {metric.name: metric for metric in _TABLE}
ROW_METRICS = {name: metric for name, metric in METRICS.items() if isinstance(metric, RowMetric)}
WEIGHTED_METRICS = {name: m for name, m in METRICS.items() if isinstance(m, WeightedMetric)}
# For each count, which outcome codes it counts.
COUNTS = {name: metric.outcomes for name, metric in METRICS.items() if isinstance(metric, Count)}
COUNTS["covered_active"] = COUNTS["covered"] & _ACTIVE
# The sums that the rows with an infinite bound add to as well.
OF_ALL_BANDS = {
    *WEIGHTED_METRICS,
    *(name for metric in ROW_METRICS.values() if not metric.finite_bands for name in metric.sums()),
}
# What scored rows and roll-up cells carry. A value that is not finite adds 0.
SUMS = {name: formula for metric in ROW_METRICS.values() for name, formula in metric.sums().items()}
# States and alerts also need how many actuals lay on a bound.
SUMS |= {
    "ties_lower": lambda row, ops: ops.count(row.actual == row.lower),
    "ties_upper": lambda row, ops: ops.count(row.actual == row.upper),
}
# The optional columns of forecasts that some formula reads.
NEEDED_COLUMNS = tuple({name: 0 for metric in ROW_METRICS.values() for name in metric.needs})
