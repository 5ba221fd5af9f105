"""Recalibration, and the lifecycle of corrections."""

from .base import Actions


class CorrectionActions(Actions):
    pass
