"""Issuing reports."""

from .base import Actions


class ReportActions(Actions):
    pass
