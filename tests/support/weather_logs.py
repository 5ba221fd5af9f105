"""Hourly logs with autocorrelated features and errors, whose true coverage is known."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import norm

FEATURES = ["temperature", "wind", "cloud", "pressure", "price"]


def persistent(random, correlation, size):
    shocks = random.standard_normal(size + 1000)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks)[1000:]


def weather_log(seed=0, days=365, *, hot_coverage=0.9, series="north", memory=0.98, runs=0.7):
    """A 90% band that is right, but in the hottest tenth of its rows covers `hot_coverage`."""
    random, size = np.random.default_rng(seed), 24 * days
    stamps = pd.date_range("2023-01-01", periods=size, freq="h", tz="UTC")
    features = {name: (20 + 5 * persistent(random, memory, size)).round(2) for name in FEATURES}
    is_hot = features["temperature"] > np.quantile(features["temperature"], 0.9)
    spread = np.where(is_hot, norm.ppf(0.95) / norm.ppf((1 + hot_coverage) / 2), 1)
    centre = 1000 + 100 * np.sin(np.arange(size) / 24 * 2 * np.pi)
    centre += 30 * persistent(random, 0.95, size)
    return pd.DataFrame(
        {
            "series": series,
            "target_time": stamps,
            "issued_at": stamps.normalize() - pd.Timedelta(hours=12),
            "level": 0.9,
            "lower": (centre - 10 * norm.ppf(0.95)).round(2),
            "upper": (centre + 10 * norm.ppf(0.95)).round(2),
            "actual": (centre + 10 * spread * persistent(random, runs, size)).round(2),
        }
        | features
    )


def with_tomorrow(log, **features):
    """The same log, whose last day awaits its actuals and has these features."""
    log = log.copy()
    log.loc[log.index[-24:], ["actual", *features]] = [np.nan, *features.values()]
    return log


def victoria(folder):
    """The day-ahead log with its conditions."""
    log, conditions = (
        pd.read_csv(folder / "victoria_load" / f"{name}.csv")
        for name in ("day_ahead", "conditions")
    )
    return log.drop(columns="weather").merge(conditions)


def hits(log):
    return log["actual"].between(log["lower"], log["upper"])
