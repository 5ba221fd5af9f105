"""What a forecast's features add to its bounds, in the form that a rule states."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..array_types import Floats
from .bands import Bands, Terms


@dataclass(frozen=True)
class Hinge:
    """How far a feature has gone from `start` along `length`, from 0 to 1, raised to `power`.

    It stops at 1, so that a placeholder such as 9999 moves a band only so far. A blank gives 0.
    """

    feature: str
    start: list[float]  # one, or one per local hour
    length: float  # negative for low values
    power: int

    def of(self, bands: Bands) -> Floats:
        if self.feature not in bands.features:
            return np.zeros(len(bands.lower))
        start = np.array(self.start)[bands.keys["hour"].codes if len(self.start) > 1 else 0]
        share = (bands.features[self.feature] - start) / self.length
        return np.asarray(np.fmin(np.fmax(share, 0), 1) ** self.power)


@dataclass(frozen=True)
class FeatureTerms:
    """unit × min(Σ weight·hinge, most). The unit is a sum of the row's terms."""

    unit: Terms
    hinges: list[Hinge]
    weights: list[float]
    most: float | None = None

    @staticmethod
    def weighted(
        unit: Terms, hinges: Sequence[Hinge], weights: Floats, most: float | None = None
    ) -> "FeatureTerms | None":
        """Without the hinges of no weight, since a rule needs each feature that it names."""
        used = [hinge for hinge, weight in zip(hinges, weights, strict=True) if weight]
        return FeatureTerms(unit, used, weights[weights != 0].tolist(), most) if used else None

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "FeatureTerms":
        hinges = [Hinge(**hinge) for hinge in fields["hinges"]]
        return FeatureTerms(fields["unit"], hinges, fields["weights"], fields["most"])


def amount(terms: FeatureTerms | None, bands: Bands) -> Floats:
    """What the terms come to for each row."""
    total = np.zeros(len(bands.lower))
    if terms is None:
        return total
    for hinge, weight in zip(terms.hinges, terms.weights, strict=True):
        total += weight * hinge.of(bands)
    most = np.inf if terms.most is None else terms.most
    return np.asarray(np.minimum(total, most) * bands.total(terms.unit))


def without_extremes(column: Floats) -> Floats:
    """A feature's given values, clipped so that a placeholder cannot decide their mean."""
    values = column[np.isfinite(column)]
    return np.asarray(values.clip(*np.quantile(values, [0.005, 0.995])))
