"""Runs the product's monitors, of tracks with their 24 hours and of pools, on simulated misses."""

import numpy as np

from covaudit.settings.policy import Policy
from covaudit.stats import alarms, detector
from covaudit.stats.episodes import WHOLE, Signal, to_episodes
from covaudit.stats.fleet_budget import FleetBudget


def caution_of(tracks):
    """That of a fleet of so many tracks, under the default policy."""
    budgets = [Policy().false_alerts_per_year] * tracks
    shared = FleetBudget.share(
        Policy().fleet_false_alerts_per_year, budgets, [0] * tracks, [0] * tracks
    )
    return float(shared.caution_on(0))


def signals(missed, *, rows=1, level=0.9, budget=1.0, fleet=1):
    """Each monitor's signals, from misses of shape (day, hour, monitor), each among `rows` rows.

    A pool has no slices, so it comes as one hour a day.
    """
    days, hours, monitors = missed.shape
    alpha, window = np.full(monitors, 1 - level), np.full(monitors, 7)
    monitor = np.tile(np.arange(monitors), hours)
    limit = detector.threshold(alpha, periods_per_year=365, budget=budget)
    layout = alarms.AlarmLayout(alpha, limit, window, monitor, monitor, np.ones(len(monitor), bool))
    daily, due = missed.sum(axis=1), np.full((days, monitors), hours * rows)
    columns = (days, monitors + len(monitor))
    periods = alarms.Observations(
        np.broadcast_to(np.append(due[0], np.full(len(monitor), rows)), columns),
        np.hstack([daily, missed.reshape(days, -1)], dtype=np.int32),
        small=np.broadcast_to(0, columns),
        covers_level=alarms.covers_level(due.T, daily.T, alpha, window).T,
        covers_longer=alarms.covers_level(due.T, daily.T, alpha, window, alarms.LASTING_ROWS).T,
        is_full=due > 0,
        may_fire=due > 0,
        caution=np.full(due.shape, caution_of(fleet)),
    )
    found = alarms.Alarms(layout, np.zeros((alarms.MEMORY_ROWS, columns[1]))).run(periods, due > 0)
    by_monitor = [[] for _ in range(monitors)]
    for day, column, kind in found:
        name = WHOLE if column < monitors else f"hour={column // monitors - 1}"
        by_monitor[column % monitors].append(Signal(day, kind, name))
    return by_monitor


def alerts(missed, **options):
    return [to_episodes(track, same_fault_days=14) for track in signals(missed, **options)]


def pool_alerts(daily, tracks, **options):
    """Of pools of so many hourly tracks each, from their misses as (day, pool)."""
    return alerts(daily[:, None], rows=24 * tracks, **options)
