"""Logs as tables, for the tests of corrections on a store."""

import json
from statistics import NormalDist

import numpy as np
import pandas as pd


def load_log(days, *, fall_from=None, series="north", seed=0):
    """A day-ahead 90% band whose errors double from day `fall_from`, so that it covers 59%."""
    target = pd.date_range("2024-01-01", periods=24 * days, freq="h", tz="UTC")
    day = np.arange(24 * days) // 24
    mid = (1000 + 200 * np.sin(target.hour.to_numpy() / 24 * 2 * np.pi) + 40 * np.sin(day)).round(1)
    noise = np.random.default_rng(seed).normal(0, 50, len(day))
    return pd.DataFrame(
        {
            "series": series,
            "model": "gbm",
            "horizon": "day-ahead",
            "level": 0.9,
            "target_time": target,
            "issued_at": target.normalize() - pd.Timedelta(hours=12),
            "lower": mid - 82.2,
            "upper": mid + 82.2,
            "actual": (mid + noise * np.where(day >= (fall_from or days), 2, 1)).round(1),
            "weather": np.where(day % 3 == 0, "hot", "mild"),
        }
    )


def on_days(log, first, stop):
    day = (log.target_time - log.target_time.iloc[0]).dt.days
    return log[(day >= first) & (day < stop)]


def short_series(count, *, months=36, coverage=0.75, seed=0, **columns):
    """Monthly series of sizes from 10 to 10,000, whose 90% bands cover `coverage`."""
    rng, shape = np.random.default_rng(seed), (count, months)
    size = 10 ** rng.uniform(1, 4, (count, 1))
    mid = size * (1 + 0.2 * np.sin(np.arange(months) / 2 + rng.uniform(0, 6, (count, 1))))
    half = 0.1 * mid * NormalDist().inv_cdf((1 + coverage) / 2)
    target = pd.date_range("2021-01-01", periods=months, freq="MS")
    table = {
        "series": np.repeat([f"item {seed}-{n}" for n in range(count)], months),
        "model": "ets",
        "horizon": 1,
        "level": 0.9,
        "target_time": np.tile(target, count),
        "lower": (mid - half).ravel(),
        "upper": (mid + half).ravel(),
        "actual": (mid * (1 + 0.1 * rng.normal(size=shape))).ravel(),
    }
    return pd.DataFrame(table | columns)


def set_log(days, *, cases=20, seed=0):
    """Sets of three classes that cover about 90% in all, and hardly ever the rare one."""
    rng, classes = np.random.default_rng(seed), np.array(["free", "busy", "jam"])
    probabilities = rng.dirichlet((5, 5, 0.4), days * cases).round(6)
    truth = (probabilities.cumsum(axis=1) < rng.random((days * cases, 1))).sum(axis=1).clip(max=2)
    return pd.DataFrame(
        {
            "series": "roads",
            "level": 0.9,
            "target_time": pd.date_range("2024-01-01", periods=days, tz="UTC").repeat(cases),
            "case": [f"road {i}" for i in range(cases)] * days,
            "prediction_set": [json.dumps(list(classes[row > 0.28])) for row in probabilities],
            "probabilities": [
                json.dumps(dict(zip(classes, p, strict=True))) for p in probabilities
            ],
            "actual": classes[truth],
        }
    )
