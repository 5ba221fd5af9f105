"""What a guarantee is worth on a track."""

from .base import Actions


class PlanActions(Actions):
    pass
