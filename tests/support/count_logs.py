"""Series of counts, forecast by their true quantiles."""

import numpy as np
import pandas as pd
from scipy.stats import nbinom

LEVELS = (0.8, 0.9, 0.95)


def count_log(series, periods, *, seed, freq="W-MON", widen=1):
    """Negative binomial counts with means from 0.5 to 100, as one track for each of LEVELS.

    `widen` stretches each band about the median, and stops it at zero.
    """
    rng = np.random.default_rng(seed)
    mean = np.exp(rng.uniform(np.log(0.5), np.log(100), series))
    truth = nbinom(10, 10 / (10 + mean))
    median, days = truth.median(), pd.date_range("2022-01-03", periods=periods, freq=freq)
    rows = pd.DataFrame(
        {
            "series": np.tile([f"product {number}" for number in range(series)], periods),
            "target_time": days.repeat(series),
            "actual": truth.rvs((periods, series), random_state=rng).ravel(),
        }
    )

    def bound(quantile):
        return np.tile((median + widen * (truth.ppf(quantile) - median)).clip(0), periods)

    return pd.concat(
        rows.assign(level=level, lower=bound((1 - level) / 2), upper=bound((1 + level) / 2))
        for level in LEVELS
    )
