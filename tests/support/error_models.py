"""Simulated hourly forecast errors with unit scale, as arrays of (day, hour, track)."""

import numpy as np
from scipy.signal import lfilter
from scipy.stats import norm, t

MODELS = ("independent", "AR(0.8)", "AR(0.95)", "day shocks", "heavy tails")


def autoregressive(rng, steps, tracks, coefficient):
    shocks = rng.standard_normal((tracks, steps))
    shocks[:, 1:] *= np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], shocks).T


def errors(model, *, days, tracks, seed):
    rng = np.random.default_rng([seed, MODELS.index(model)])
    coefficient = {"independent": 0, "AR(0.95)": 0.95}.get(model, 0.8)
    hourly = autoregressive(rng, days * 24, tracks, coefficient).reshape(days, 24, tracks)
    if model == "day shocks":
        return (hourly + autoregressive(rng, days, tracks, 0.5)[:, None]) / np.sqrt(2)
    if model == "heavy tails":
        return hourly / np.sqrt(rng.chisquare(4, (days, 1, tracks)) / 4)
    return hourly


def half_width(model, coverage):
    """The half-width of the central band that holds this share of the model's errors."""
    return (t(4) if model == "heavy tails" else norm).ppf((1 + coverage) / 2)
