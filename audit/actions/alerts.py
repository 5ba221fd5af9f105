"""Checking tracks, and the lifecycle of alerts."""

from .base import Actions


class AlertActions(Actions):
    pass
