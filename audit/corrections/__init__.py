"""Corrections of a band: backtest, lifecycle, application and impact."""
