"""The arithmetic from a raw band to a corrected one, shared by the replay and by stored rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from ..array_types import Array, Bools, Floats, Ints
from .feedback import Categories

# What the margins are added to: the raw bounds, the point forecast or the band's middle.
Base = Literal["band", "point", "mid"]
# Weights of a row's terms: "constant", "mid", "half_width", "point", "scale" and "distance".
Terms = Mapping[str, Floats | float]
Placed = tuple[Floats, Floats, Floats]  # the lower and upper starting points, and the spread


@dataclass(frozen=True)
class Bands:
    """Raw forecasts. `keys` holds what a rule may look up: hour, weekday, a group, a weight."""

    lower: Floats
    upper: Floats
    lower_quantile: float
    upper_quantile: float
    point: Floats | None = None
    scale: Floats | None = None
    keys: Mapping[str, Categories] = field(default_factory=dict)
    counts: bool = False  # the outcomes are whole numbers
    features: Mapping[str, Floats] = field(default_factory=dict)  # known at issue; NaN is blank

    @staticmethod
    def joined(parts: Sequence["Bands"]) -> "Bands":
        """The rows of many tracks of one level, one after the other."""

        def column(of_parts: Iterable[Floats | None]) -> Floats:
            columns = zip(of_parts, (len(part.lower) for part in parts), strict=True)
            return np.concatenate([np.full(n, np.nan) if c is None else c for c, n in columns])

        first = parts[0]
        keys = {name: Categories.joined([part.keys[name] for part in parts]) for name in first.keys}
        columns: dict[str, Any] = {
            name: column(getattr(part, name) for part in parts)
            for name in ("lower", "upper", "point", "scale")
        }
        columns |= {name: None for name in ("point", "scale") if np.isnan(columns[name]).all()}
        names = sorted({name for part in parts for name in part.features})
        features = {name: column(part.features.get(name) for part in parts) for name in names}
        return replace(first, **columns, keys=keys, features=features)

    @property
    def sides(self) -> tuple[bool, bool]:
        """Whether the band has a lower and an upper bound."""
        return self.lower_quantile > 0, self.upper_quantile < 1

    @cached_property
    def correctable(self) -> Bools:
        """Zero-width rows (solar at night) and rows with an infinite bound are left alone."""
        has_lower, has_upper = self.sides
        finite = (np.isfinite(self.lower) == has_lower) & (np.isfinite(self.upper) == has_upper)
        return np.asarray(finite & (self.lower != self.upper))

    def take(self, rows: Ints | slice) -> "Bands":
        return Bands(
            self.lower[rows],
            self.upper[rows],
            self.lower_quantile,
            self.upper_quantile,
            None if self.point is None else self.point[rows],
            None if self.scale is None else self.scale[rows],
            {name: key.take(rows) for name, key in self.keys.items()},
            self.counts,
            {name: values[rows] for name, values in self.features.items()},
        )

    @cached_property
    def terms(self) -> dict[str, Floats]:
        """A one-sided band is taken as mirrored about its point forecast, if it has one."""
        bound = self.upper if self.sides[1] else self.lower
        mid = (self.lower + self.upper) / 2 if all(self.sides) else _or_else(self.point, bound)
        half_width = np.abs(bound - mid)
        scale = None if self.scale is None else np.where(self.scale > 0, self.scale, np.nan)
        return {
            "mid": mid,
            "half_width": half_width,
            "point": _or_else(self.point, mid),
            "scale": _or_else(scale, half_width),
        }

    def total(self, weights: Terms, usual_mid: Floats | float = 0.0) -> Floats:
        """Each row's weighted sum of its terms."""
        result = np.zeros(len(self.lower))
        for name, weight in weights.items():
            if name == "distance":
                result += weight * np.abs(self.terms["mid"] - usual_mid)
            else:
                result += weight * (1 if name == "constant" else self.terms[name])
        return result


def _or_else(values: Floats | None, default: Floats) -> Floats:
    return default if values is None else np.where(np.isfinite(values), values, default)


@dataclass(frozen=True)
class Shape:
    """Where the corrected band sits, and the unit in which its margins are counted.

    A weight that is learned is an array: a value per row, then one per slot for the next issue.
    """

    shift: Terms
    spread: Terms
    min_spread: Floats | float = 0.0
    usual_mid: Floats | float = 0.0  # "distance" is measured from here
    weekday_shift: Terms = field(default_factory=dict)
    slot_key: str | None = None  # "hour" or "weekday", if each of them has a shape of its own
    slots: int = 1

    def at(self, which: slice | int) -> "Shape":
        def pick(value: Floats | float) -> Floats | float:
            return value[which] if isinstance(value, np.ndarray) else value

        shift, spread, by_weekday = (
            {name: pick(weight) for name, weight in terms.items()}
            for terms in (self.shift, self.spread, self.weekday_shift)
        )
        return Shape(shift, spread, pick(self.min_spread), pick(self.usual_mid), by_weekday)

    def place(self, bands: Bands, base: Base, feature_shift: Floats | float = 0.0) -> Placed:
        total = partial(bands.total, usual_mid=self.usual_mid)
        lower, upper = (bands.lower, bands.upper) if base == "band" else [bands.terms[base]] * 2
        if self.shift or self.weekday_shift or np.any(feature_shift):
            shift = total(self.shift) + total(self.weekday_shift) + feature_shift
            lower, upper = lower + shift, upper + shift
        return lower, upper, np.maximum(total(self.spread), self.min_spread)


@dataclass(frozen=True)
class Limits:
    """Natural limits. With `keep_sign`, a band that was not negative does not become so."""

    minimum: Floats | float
    maximum: float
    keep_sign: Bools | bool

    def floor(self, bands: Bands) -> Floats:
        stays_positive = self.keep_sign & ((bands.lower if bands.sides[0] else bands.upper) >= 0)
        return np.asarray(np.maximum(self.minimum, np.where(stays_positive, 0, -np.inf)))


def correct(
    bands: Bands,
    placed: Placed,
    margins: tuple[Array, Array],
    limits: Limits,
    decimals: Ints | int,
    trust: Floats | float | None = None,
) -> tuple[Floats, Floats, Bools]:
    """The corrected bounds of correctable rows, and which rows changed from raw.

    Bounds go the share `trust` of the way from the raw ones, and if they would then cross, collapse
    to their midpoint. Rounding keeps a tie a tie, whatever the order in which another program adds
    up the terms.
    """

    def part_way(raw: Floats, bound: Floats) -> Floats:
        if trust is None:
            return bound
        share = np.where(np.isfinite(raw), trust, 1)
        return np.where(share == 1, bound, np.where(share == 0, raw, raw + share * (bound - raw)))

    start_lower, start_upper, spread = placed
    has_lower, has_upper = bands.sides
    with np.errstate(invalid="ignore"):
        lower = start_lower - margins[0] * spread if has_lower else bands.lower
        upper = start_upper + margins[1] * spread if has_upper else bands.upper
        ready = (spread > 0) & ~np.isnan(lower) & ~np.isnan(upper)
        lower, upper = part_way(bands.lower, lower), part_way(bands.upper, upper)
        if (crossed := lower > upper).any():
            middle = (lower + upper) / 2
            lower, upper = np.where(crossed, middle, lower), np.where(crossed, middle, upper)
    floor, scale = limits.floor(bands), np.power(10.0, decimals)

    def finish(bound: Floats, raw: Floats, present: bool) -> Floats:
        small = np.abs(bound) < 1e15  # rounding multiplies, which could overflow
        small &= (bound != raw) | (decimals == 0)
        rounded = np.where(small, np.rint(np.where(small, bound, 0) * scale) / scale, bound)
        return np.where(ready & present, np.clip(rounded, floor, limits.maximum, out=rounded), raw)

    return finish(lower, bands.lower, has_lower), finish(upper, bands.upper, has_upper), ready


def widen(
    bands: Bands, bounds: tuple[Floats, Floats], by: Floats, limits: Limits, decimals: Ints | int
) -> tuple[Floats, Floats]:
    """Corrected bounds, each moved outward by its line of `by`."""
    placed = *bounds, np.ones(len(bands.lower))
    return correct(bands, placed, (by[0], by[1]), limits, decimals)[:2]
