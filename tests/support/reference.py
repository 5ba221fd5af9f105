"""The counting rules in plain pandas, sharing no code with the product."""

import numpy as np


def reference_coverage(forecasts, actuals, by, zone="UTC"):
    """Two-sided central bands; the actual with the newest `known_at` counts."""
    newest = actuals.sort_values("known_at").drop_duplicates(["series", "target_time"], keep="last")
    rows = forecasts.merge(newest[["series", "target_time", "actual"]], how="left")
    local = rows["target_time"].dt.tz_convert(zone)
    lower, upper, actual = rows["lower"], rows["upper"], rows["actual"]
    scored = actual.notna()
    hit = (lower <= actual) & (actual <= upper)
    finite = scored & np.isfinite(lower) & np.isfinite(upper)
    penalty = 2 / (1 - rows["level"])
    score = upper - lower + penalty * ((lower - actual).clip(0) + (actual - upper).clip(0))
    rows = rows.assign(
        hour=local.dt.hour,
        day=local.dt.strftime("%Y-%m-%d"),
        month=local.dt.strftime("%Y-%m"),
        weekday=local.dt.day_name().str[:3],
        n=scored,
        covered=hit,
        below=actual < lower,
        above=scored & ~hit & ~(actual < lower),
        pending=~scored,
        zero_width=scored & (lower == upper),
        crossed=scored & (lower > upper),
        unbounded=scored & ~finite,
        picp=hit.astype(float).where(scored),
        picp_active=hit.astype(float).where(scored & (lower != upper)),
        mpiw=(upper - lower).clip(0).where(finite),
        interval_score=score.where(finite),
    )
    counts = ["n", "covered", "below", "above", "pending", "zero_width", "crossed", "unbounded"]
    means = ["picp", "picp_active", "mpiw", "interval_score"]
    return rows.groupby([*by, "level"]).agg(
        dict.fromkeys(counts, "sum") | dict.fromkeys(means, "mean")
    )


def assert_same_figures(table, expected):
    """Rows that hold only skipped targets have no counterpart in the reference."""
    found = table[table["n"] + table["pending"] > 0].set_index(list(expected.index.names))
    assert sorted(found.index) == sorted(expected.index)
    found = found.loc[expected.index, expected.columns]
    np.testing.assert_allclose(
        found.to_numpy(float), expected.to_numpy(float), rtol=1e-9, atol=1e-9
    )
