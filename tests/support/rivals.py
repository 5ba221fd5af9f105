"""Two simulated models of the same targets, whose errors have a shock for each day."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from covaudit.stats.differences import margins

_LEVEL, _Z = 0.9, 1.644854


def _noise(random, series, days, per_day, persistence, day_share):
    """Of variance 1. The series share 80% of a day's shock, which lasts into the next days."""
    shocks = 0.8**0.5 * random.normal(size=(1, days + 50))
    shocks = shocks + 0.2**0.5 * random.normal(size=(series, days + 50))
    shocks = lfilter([(1 - persistence**2) ** 0.5], [1, -persistence], shocks)[:, 50:, None]
    own = random.normal(size=(series, days, per_day))
    return day_share**0.5 * shocks + (1 - day_share) ** 0.5 * own


def rival_bands(
    random, *, series=1, days=365, per_day=24, persistence=0.0, day_share=0.5, narrowed=1.0
):
    """Each model's bounds around an actual of 0.

    Equal models each have half of their error to themselves. A `narrowed` one is the old, shrunk.
    """
    shared, old, new = (
        _noise(random, series, days, per_day, persistence, day_share) for _ in range(3)
    )
    old, new = (shared + old) / 2**0.5, (shared + (new if narrowed == 1 else old)) / 2**0.5
    return {"old": (old - _Z, old + _Z), "new": (new - _Z * narrowed, new + _Z * narrowed)}


def rival_log(random, **shape):
    parts = []
    for model, (lower, upper) in rival_bands(random, **shape).items():
        series, day, step = np.indices(lower.shape).reshape(3, -1)
        hours = pd.to_timedelta(24 * day + step * 24 // lower.shape[2], "h")
        columns = {"series": series, "target_time": pd.Timestamp("2023-01-01", tz="UTC") + hours}
        bounds = {"lower": lower.ravel(), "upper": upper.ravel(), "actual": 0.0}
        parts.append(pd.DataFrame(columns | bounds).assign(model=model, level=_LEVEL))
    return pd.concat(parts)


def verdicts(trials, seed=0, **shape):
    """The share of each verdict, from the differences by day. No store is involved."""
    random, sums = np.random.default_rng(seed), []
    for _ in range(trials):
        old, new = (
            upper - lower + 2 / (1 - _LEVEL) * (lower.clip(min=0) - upper.clip(max=0))
            for lower, upper in rival_bands(random, **shape).values()
        )
        sums.append((new - old).sum(axis=(0, 2)))
    sums = np.array(sums)
    margin = margins(np.full(trials, sums.shape[1]), np.ones(sums.size), sums.ravel())
    better, worse = ((sign * sums.mean(axis=1) > margin).mean() for sign in (-1, 1))
    return {"better": better, "worse": worse, "unclear": 1 - better - worse}
