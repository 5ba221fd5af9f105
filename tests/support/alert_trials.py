"""Runs the product's monitors, a track and its 24 hours, on simulated misses."""

import numpy as np

from covaudit.stats import alarms, detector
from covaudit.stats.episodes import WHOLE, Signal, episodes


def signals(missed, *, level=0.9, budget=1.0):
    """Each track's signals, from misses of shape (day, hour, track)."""
    days, hours, tracks = missed.shape
    alpha, window = np.full(tracks, 1 - level), np.full(tracks, 7)
    unit = np.tile(np.arange(tracks), hours)
    limit = detector.threshold(alpha, periods_per_year=365, budget=budget)
    monitors = alarms.Monitors(alpha, limit, window, unit, unit, np.ones(len(unit), bool))
    daily, due = missed.sum(axis=1), np.full((days, tracks), hours)
    found = alarms.watch(
        monitors,
        np.zeros((alarms.MEMORY, tracks + len(unit))),
        np.hstack([due, np.ones((days, len(unit)), np.int8)], dtype=np.int16),
        np.hstack([daily, missed.reshape(days, -1)], dtype=np.int16),
        live=due > 0,
        full=due > 0,
        armed=due > 0,
        healthy=alarms.recovered(due.T, daily.T, alpha, window).T,
    )
    by_track = [[] for _ in range(tracks)]
    for day, column, kind in found:
        name = WHOLE if column < tracks else f"hour={column // tracks - 1}"
        by_track[column % tracks].append(Signal(day, kind, name))
    return by_track


def alerts(missed, **options):
    return [episodes(track, young=14) for track in signals(missed, **options)]
