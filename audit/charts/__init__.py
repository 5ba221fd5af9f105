"""Altair charts, shared by the dashboard and reports."""
