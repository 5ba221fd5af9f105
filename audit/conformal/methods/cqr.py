"""Conformalized quantile regression: [lower − q, upper + q], from max(lower − y, y − upper)."""

from .base import BandMethod


class Cqr(BandMethod):
    name = "cqr"
    does = "Moves both bounds out or in by one margin."


METHOD = Cqr()
