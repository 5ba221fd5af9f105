"""API tokens and roles."""

from .base import Actions


class AccessActions(Actions):
    pass
