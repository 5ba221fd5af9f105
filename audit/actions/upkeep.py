"""Checking and mending the store."""

from .base import Actions


class UpkeepActions(Actions):
    pass
