"""Runs the product's monitors, a track and its 24 hours, on simulated misses."""

import numpy as np

from covaudit.stats import alarms, detector
from covaudit.stats.episodes import WHOLE, Signal, to_episodes


def signals(missed, *, level=0.9, budget=1.0):
    """Each track's signals, from misses of shape (day, hour, track)."""
    days, hours, tracks = missed.shape
    alpha, window = np.full(tracks, 1 - level), np.full(tracks, 7)
    monitor = np.tile(np.arange(tracks), hours)
    limit = detector.threshold(alpha, periods_per_year=365, budget=budget)
    layout = alarms.AlarmLayout(alpha, limit, window, monitor, monitor, np.ones(len(monitor), bool))
    daily, due = missed.sum(axis=1), np.full((days, tracks), hours)
    periods = alarms.Observations(
        np.hstack([due, np.ones((days, len(monitor)), np.int8)], dtype=np.int16),
        np.hstack([daily, missed.reshape(days, -1)], dtype=np.int16),
        covers_level=alarms.covers_level(due.T, daily.T, alpha, window).T,
        is_full=due > 0,
        may_fire=due > 0,
    )
    memory = np.zeros((alarms.MEMORY_ROWS, tracks + len(monitor)))
    found = alarms.Alarms(layout, memory).run(periods, due > 0)
    by_track = [[] for _ in range(tracks)]
    for day, column, kind in found:
        name = WHOLE if column < tracks else f"hour={column // tracks - 1}"
        by_track[column % tracks].append(Signal(day, kind, name))
    return by_track


def alerts(missed, **options):
    return [to_episodes(track, same_fault_days=14) for track in signals(missed, **options)]
