"""The table of `covaudit.coverage(frame)` as a careful user of pandas would compute it.

It drops duplicates, counts skipped targets, and gives each coverage its interval from the misses by
day. It is told the period, and checks no row.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

COLUMNS = ["n", "covered", "below", "above", "picp", "picp_low", "picp_high", "mpiw"]
COLUMNS += ["interval_score", "shortfall", "surplus", "missing"]


def coverage_table(log, period):
    log = log.assign(series=log["series"].astype("category"))
    log = log.drop_duplicates(["series", "level", "target_time"]).dropna(subset="actual")
    over, under = log["actual"] - log["upper"], log["lower"] - log["actual"]
    rows = log.assign(
        day=log["target_time"].dt.floor("D"),
        below=under > 0,
        above=over > 0,
        width=log["upper"] - log["lower"],
        shortfall=over.clip(lower=0),
        surplus=under.clip(lower=0),
    )
    summed = ["below", "above", "width", "shortfall", "surplus"]
    sums = {name: (name, "sum") for name in summed}
    days = rows.groupby(["series", "level", "day"]).agg(
        n=("below", "size"), first=("target_time", "min"), last=("target_time", "max"), **sums
    )
    table = days.groupby(["series", "level"]).agg(
        n=("n", "sum"), first=("first", "min"), last=("last", "max"), **sums
    )
    n, alpha = table["n"], 1 - table.index.get_level_values("level")
    table["covered"] = n - table["below"] - table["above"]
    table["picp"], table["mpiw"] = table["covered"] / n, table["width"] / n
    penalty = 2 / alpha.to_numpy() * (table["shortfall"] + table["surplus"])
    table["interval_score"] = (table["width"] + penalty) / n
    table["missing"] = (table["last"] - table["first"]) // period + 1 - n
    table["picp_low"], table["picp_high"] = _wilson(table["picp"], n, *_design_effect(days))
    return table[COLUMNS]


def _design_effect(days):
    """Of each track's last 365 days, and its degrees of freedom. A track has a week or more."""
    days = days.groupby(["series", "level"]).tail(365)
    track = days.groupby(["series", "level"]).ngroup().to_numpy()
    rows, misses = days["n"].to_numpy(), (days["below"] + days["above"]).to_numpy()
    periods, total = np.bincount(track), np.bincount(track, rows)
    rate = np.bincount(track, misses) / total
    residual, binomial = misses - rate[track] * rows, total * rate * (1 - rate)
    freedom = np.floor(0.4 * periods ** (2 / 3) + 1e-9).clip(min=3)
    angle = np.pi * (np.arange(len(track)) - (periods.cumsum() - periods)[track] + 0.5)
    angle /= periods[track]
    long_run = sum(
        np.bincount(track, residual * np.cos(wave * angle)) ** 2 * (wave <= freedom)
        for wave in range(1, int(freedom.max()) + 1)
    )
    within = periods / (periods - 1) * np.bincount(track, residual**2)
    effect = pd.Series(np.maximum(within, 2 * long_run / freedom)) / binomial
    return np.where(binomial > 0, effect.clip(lower=1), total / periods), freedom


def _wilson(share, n, effect, freedom):
    distinct, which = np.unique(freedom, return_inverse=True)
    shrink = stdtrit(distinct, 0.975)[which] ** 2 * effect / n
    half = np.sqrt(shrink * share * (1 - share) + shrink**2 / 4)
    return ((share + shrink / 2 + sign * half) / (1 + shrink) for sign in (-1, 1))
