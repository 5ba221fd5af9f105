"""What the planner learns from one simulated year, beside what fresh tracks of that kind do."""

import numpy as np
from alert_trials import signals
from error_models import errors, half_width

from covaudit.stats import detector
from covaudit.stats.alarms import FIRED
from covaudit.stats.simulation import MissSimulator

YEAR, LEVEL = 365, 0.9


def learn(hourly_errors):
    """From one track's errors as (day, hour)."""
    period = np.repeat(np.arange(len(hourly_errors)), 24)
    return MissSimulator.learn(period, abs(hourly_errors).ravel(), LEVEL, np.random.default_rng(0))


def outlooks(model, tracks):
    return map(learn, errors(model, days=YEAR, tracks=tracks, seed=11).transpose(2, 0, 1))


def share_called_unusual(model, days, tracks):
    """How often a healthy window falls under the range's lower end, which should be 5%."""
    hit = abs(errors(model, days=20 * days, tracks=200, seed=12)) <= half_width(model, LEVEL)
    fresh = hit.reshape(20, days * 24, -1).mean(axis=1).ravel()
    rng = np.random.default_rng(1)
    lows = [np.quantile(one.windows(days, rng), 0.05) for one in outlooks(model, tracks)]
    return np.mean(fresh[:, None] < np.array(lows) - 1e-9)


def planned_delay(model, coverage, tracks):
    limit = float(detector.threshold(np.array(1 - LEVEL), periods_per_year=YEAR, budget=1))
    rng = np.random.default_rng(2)
    coverages = np.array([coverage])
    return [np.median(one.delays(coverages, limit, YEAR, rng)) for one in outlooks(model, tracks)]


def true_delay(model, coverage):
    """The median days until the product's monitors fire, after a healthy year."""
    sizes = abs(errors(model, days=YEAR + 150, tracks=300, seed=13))
    bounds = np.where(
        np.arange(len(sizes)) < YEAR, *(half_width(model, c) for c in (LEVEL, coverage))
    )
    fired = (
        [signal.day - YEAR + 1 for signal in track if signal.kind == FIRED and signal.day >= YEAR]
        for track in signals(sizes > bounds[:, None, None])
    )
    return np.median([min(days, default=np.inf) for days in fired])
