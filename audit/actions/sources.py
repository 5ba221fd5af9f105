"""Pulling from the sources that the settings name."""

from .base import Actions


class SourceActions(Actions):
    pass
