"""Seeded logs for the benchmarks."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

END = pd.Timestamp("2025-03-01")


def fleet(series, periods, *, freq="h", seed=0, end=END, first=0):
    """Calibrated 90% bands around a daily cycle, one series after another."""
    rng = np.random.default_rng([seed, first])
    stamps = pd.date_range(end=end, periods=periods + 1, freq=freq, unit="s")[:-1]
    size = rng.uniform(200, 5000, (series, 1))
    centre = size * (1 + 0.2 * np.sin(stamps.hour.to_numpy() / 24 * 2 * np.pi))
    centre = centre + size * 0.01 * rng.standard_normal((series, periods))
    spread = 0.04 * size
    names = pd.Series([f"site-{first + number:05}" for number in range(series)])
    return pd.DataFrame(
        {
            "series": names.repeat(periods).reset_index(drop=True),
            "target_time": np.tile(stamps, series),
            "level": 0.9,
            "lower": (centre - 1.645 * spread).ravel().round(2),
            "upper": (centre + 1.645 * spread).ravel().round(2),
            "actual": (centre + spread * rng.standard_normal(centre.shape)).ravel().round(2),
        }
    )


def narrowed(log, every):
    """One series in `every` gets a band that is a third too narrow."""
    is_narrow = log["series"].str.removeprefix("site-").astype(int) % every == 0
    cut = is_narrow * (log["upper"] - log["lower"]) / 6
    return log.assign(lower=log["lower"] + cut, upper=log["upper"] - cut)


def write_csv(frame, path):
    csv.write_csv(pa.Table.from_pandas(frame), path, csv.WriteOptions(quoting_style="none"))
    return path
