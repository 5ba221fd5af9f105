"""Split conformal prediction: point ± q, from the scores |y − point|."""

from .base import BandMethod


class SplitConformal(BandMethod):
    name = "split"
    does = "Replaces the band by the point forecast plus or minus one margin."
    score_title = "Distance from the point forecast{unit}"
    base = "point"


METHOD = SplitConformal()
