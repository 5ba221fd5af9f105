"""Scores, confidence intervals, backtests and the drift detector, on plain arrays."""
