"""A correction as a small self-contained JSON document, and its application to raw forecasts."""

from dataclasses import asdict, dataclass, field, replace
from math import inf, isfinite
from typing import Any

import numpy as np

from ..array_types import Floats, Ints
from ..errors import InputError
from .bands import Bands, Base, Limits, Shape, Terms, correct, widen
from .feature_terms import FeatureTerms, amount
from .feedback import Categories

# Below and above. None is an infinite margin, which JSON cannot spell, or a side without a bound.
Margin = list[float | None]
_OF_FEATURES = "feature_shift", "allowance_below", "allowance_above", "log_weight"


@dataclass(frozen=True, kw_only=True)
class BandRule:
    """bound = base + shift ∓ margin·spread, from the raw band, so that it never compounds."""

    kind: str = "band"
    lower_quantile: float
    upper_quantile: float
    base: Base
    shape_by: str | None = None
    shapes: list[dict[str, Any]]  # one, or one per hour or weekday
    weekday_shifts: list[dict[str, float]] = field(default_factory=list)
    margin_by: str | None = None
    by_weight: bool = False
    margin: Margin
    margins: dict[str, Margin] = field(default_factory=dict)
    minimum: float | None = None
    maximum: float | None = None
    keep_sign: bool = False
    decimals: int
    trust: float = 1.0  # the share of the way from the raw bound that is served
    only_by: str | None = None  # a row whose value of this key is not in `only` is served raw
    only: list[str] = field(default_factory=list)
    until: int | None = None  # a later target, or a row without spread, takes the rule `then`
    then: "BandRule | None" = None
    feature_shift: FeatureTerms | None = None
    # These two move each bound outward last, also where `then` has given it.
    allowance_below: FeatureTerms | None = None
    allowance_above: FeatureTerms | None = None
    log_weight: FeatureTerms | None = None  # log₂ of a row's weight, if it is estimated

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "BandRule":
        then = fields["then"] and BandRule.from_json(fields["then"])
        terms: dict[str, Any] = {
            name: FeatureTerms.from_json(fields[name]) for name in _OF_FEATURES if fields.get(name)
        }
        return replace(BandRule(**fields), then=then, **terms)

    @property
    def features(self) -> list[str]:
        """Those that its bounds depend on."""
        used = filter(None, (getattr(self, name) for name in _OF_FEATURES))
        return sorted({hinge.feature for terms in used for hinge in terms.hinges})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def score_thresholds(self) -> list[float]:
        """Where its margins lie among a replay's scores."""
        below, above = self.margin
        # Scores from the middle of the band, and those of a lower bound alone, are negative below.
        signed = below is not None and (self.base == "mid" or self.upper_quantile == 1)
        return [q for q in (-(below or 0) if signed else None, above) if q is not None]

    def apply(self, bands: Bands, target_time: Ints) -> tuple[Floats, Floats]:
        """The corrected lower and upper bounds."""
        rows = np.flatnonzero(bands.correctable)
        correctable = bands.take(rows)
        slot = correctable.keys[self.shape_by].codes if self.shape_by else np.zeros(len(rows), int)

        def per_row(table: list[dict[str, float]], which: Ints = slot) -> dict[str, Floats]:
            return {name: np.array([entry[name] for entry in table])[which] for name in table[0]}

        shape = Shape(
            per_row([shape["shift"] for shape in self.shapes]),
            per_row([shape["spread"] for shape in self.shapes]),
            np.array([shape["min_spread"] for shape in self.shapes])[slot],
            np.array([shape["usual_mid"] for shape in self.shapes])[slot],
        )
        if self.weekday_shifts:
            weekday = correctable.keys["weekday"].codes
            shape = replace(shape, weekday_shift=per_row(self.weekday_shifts, weekday))
        placed = shape.place(correctable, self.base, amount(self.feature_shift, correctable))
        no_key = Categories(np.full(len(rows), -1), [])
        key = correctable.keys[self.margin_by] if self.margin_by else no_key
        if self.by_weight:
            estimated = np.exp2(amount(self.log_weight, correctable))
            key = weight_classes(weights_of(key) if self.margin_by else estimated)
        table = [*(self.margins.get(name, self.margin) for name in key.names), self.margin]
        margins = np.array([[or_infinite(side) for side in pair] for pair in table])[key.codes]
        limits = Limits(or_infinite(self.minimum, -inf), or_infinite(self.maximum), self.keep_sign)
        lower, upper = bands.lower.copy(), bands.upper.copy()
        placeable = np.ones(len(lower), bool)
        lower[rows], upper[rows], placeable[rows] = correct(
            correctable, placed, (margins[:, 0], margins[:, 1]), limits, self.decimals, self.trust
        )
        if self.then and self.until is not None:
            stale = np.flatnonzero((target_time > self.until) | ~placeable)
            lower[stale], upper[stale] = self.then.apply(bands.take(stale), target_time[stale])
        if any(allowances := (self.allowance_below, self.allowance_above)):
            by = np.array([amount(terms, correctable) for terms in allowances])
            bounds = lower[rows], upper[rows]
            lower[rows], upper[rows] = widen(correctable, bounds, by, limits, self.decimals)
        if self.only_by:
            rest = ~bands.keys[self.only_by].among(self.only)
            lower[rest], upper[rest] = bands.lower[rest], bands.upper[rest]
        return lower, upper


def finite_or_none(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def or_infinite(value: float | None, infinity: float = inf) -> float:
    return infinity if value is None else value


def shapes_to_json(shape: Shape) -> tuple[list[dict[str, Any]], list[dict[str, float]]]:
    """The next issue's shape for each slot, and its weekday shifts, which the first seven hold."""

    def plain(terms: Terms) -> dict[str, float]:
        return {name: float(weight) for name, weight in terms.items()}

    slots = [shape.at(place) for place in range(-shape.slots, 0)]
    shapes = [
        {
            "shift": plain(slot.shift),
            "spread": plain(slot.spread),
            "min_spread": float(slot.min_spread),
            "usual_mid": float(slot.usual_mid),
        }
        for slot in slots
    ]
    return shapes, [plain(slot.weekday_shift) for slot in slots[:7] if slot.weekday_shift]


def weights_of(column: Categories) -> Floats:
    """A weight column's numbers, per row."""
    try:
        values = np.array([*map(float, column.names), np.nan])[column.codes]
    except ValueError:
        values = np.array([np.nan])
    if not ((values >= 0) & (values < 1e100)).all():
        raise InputError("Every row's weight must be a number, 0 or more. Mend the weight column.")
    return values


def weight_classes(weights: Floats) -> Categories:
    """⌈log₂ weight⌉. Rounding a new row's weight up is safe, and keeps the rule small."""
    powers = np.ceil(np.log2(np.maximum(weights, 2.0**-20))).astype(int)
    distinct, codes = np.unique(powers, return_inverse=True)
    return Categories(codes, [str(power) for power in distinct])
