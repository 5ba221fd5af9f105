"""A track's rows judged twice, before and after a correction, and the figures on both."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Floats
from ..columns import Columns
from ..stats import outcomes
from ..store.catalog import Track
from ..times import NO_TIME, zone


@dataclass(frozen=True)
class Judged:
    """Per row: the outcome, the width or set size, and the interval score."""

    outcome: Array
    width: Floats
    score: Floats

    @property
    def hit(self) -> Bools:
        return np.asarray((self.outcome & outcomes.SIDE) == outcomes.HIT)

    @staticmethod
    def of_bands(track: Track, lower: Floats, upper: Floats, actual: Floats) -> "Judged":
        quantiles = float(track.lower_quantile or 0), float(track.upper_quantile or 1)
        return Judged(
            outcomes.classify(lower, upper, actual, not track.one_sided),
            outcomes.width(lower, upper),
            outcomes.interval_score(lower, upper, actual, *quantiles),
        )


def before_and_after(rows: Columns, kept: Bools, before: Judged, after: Judged) -> dict[str, Any]:
    """Figures on the same scored rows. Which of them are active goes by the raw band."""
    kept = kept & outcomes.is_scored(rows["outcome"])
    active = kept & outcomes.is_active(rows["outcome"])
    figures: dict[str, Any] = {"n": int(kept.sum()), "n_active": int(active.sum())}
    for name, pair, which in (
        ("picp", (before.hit, after.hit), kept),
        ("picp_active", (before.hit, after.hit), active),
        ("mpiw", (before.width, after.width), kept & np.isfinite(before.width)),
        ("interval_score", (before.score, after.score), kept & np.isfinite(before.score)),
    ):
        figures[f"{name}_before"], figures[f"{name}_after"] = (mean_of(x, which) for x in pair)
    return figures


def daily_hits(
    rows: Columns, kept: Bools, before: Judged, after: Judged, **means: Floats
) -> pd.DataFrame:
    """Per local day: active rows `n`, hits `before` and `after`, and the other columns' means."""
    day = rows["day"].astype("datetime64[D]")
    table = pd.DataFrame({"day": day, "n": 1, "before": before.hit, "after": after.hit, **means})
    how = dict.fromkeys(("n", "before", "after"), "sum") | dict.fromkeys(means, "mean")
    return table[kept & outcomes.is_active(rows["outcome"])].groupby("day", as_index=False).agg(how)


def mean_of(values: Array, which: Bools) -> float | None:
    """None without rows, and where a correction made a band infinite."""
    mean = float(values[which].mean()) if which.any() else np.nan
    return mean if np.isfinite(mean) else None


def local_times(instants: Array, zone_name: str) -> pd.DatetimeIndex:
    stamps = np.where(
        instants == NO_TIME, np.datetime64("NaT", "s"), instants.astype("datetime64[s]")
    )
    return pd.DatetimeIndex(stamps, tz="UTC").tz_convert(zone(zone_name))
