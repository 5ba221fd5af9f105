"""Normalized split conformal prediction: point ± q·scale, from the scores |y − point|/scale."""

from ..bands import Shape
from ..replay import ReplayInput
from .base import BandMethod


class Normalized(BandMethod):
    name = "normalized"
    does = "Like split, with the margin in units of the logged scale or the half-width."
    score_title = "Distance from the point forecast, in scales"
    base = "point"

    def shape(self, log: ReplayInput) -> Shape:
        return Shape(shift={}, spread={"scale": 1.0})


METHOD = Normalized()
