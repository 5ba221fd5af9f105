"""A track's rows judged twice, before and after a correction, and the figures on both."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Floats
from ..columns import Columns
from ..stats import outcomes
from ..store.catalog import Track
from ..times import NO_TIME, zone
from .track_log import quantiles_of

_FIGURES = ("picp", "picp_active", "mpiw", "interval_score")


@dataclass(frozen=True)
class Judged:
    """Per row: the outcome, the width or set size, and the interval score."""

    outcome: Array
    width: Floats
    score: Floats

    @cached_property
    def hit(self) -> Bools:
        return np.asarray((self.outcome & outcomes.SIDE) == outcomes.HIT)

    @staticmethod
    def of_bands(track: Track, lower: Floats, upper: Floats, actual: Floats) -> "Judged":
        return Judged(
            outcomes.classify(lower, upper, actual, not track.one_sided),
            outcomes.width(lower, upper),
            outcomes.interval_score(lower, upper, actual, *quantiles_of(track)),
        )


class Tally(dict[str, Floats]):
    """Each figure's sum and count, so that the parts of a long log add up."""

    @staticmethod
    def of(rows: Columns, kept: Bools, before: Judged, after: Judged) -> "Tally":
        """On the same scored rows. Which of them are active goes by the raw band."""
        kept = kept & outcomes.is_scored(rows["outcome"])
        tally = Tally()
        for name, pair, which in (
            ("picp", (before.hit, after.hit), kept),
            ("picp_active", (before.hit, after.hit), kept & outcomes.is_active(rows["outcome"])),
            ("mpiw", (before.width, after.width), kept & np.isfinite(before.width)),
            ("interval_score", (before.score, after.score), kept & np.isfinite(before.score)),
        ):
            tally.count(f"{name}_before", pair[0][which])
            tally.count(f"{name}_after", pair[1][which])
        return tally

    def count(self, name: str, values: Array) -> None:
        self[name] = np.array([values.sum(), len(values)], float)

    def plus(self, other: "Tally") -> "Tally":
        return Tally({name: self.get(name, 0) + sums for name, sums in other.items()})

    def mean(self, name: str) -> float | None:
        """None without rows, and where a correction made a band infinite."""
        total, count = self[name].tolist()
        return total / count if count and np.isfinite(total) else None

    def figures(self) -> dict[str, Any]:
        names = [f"{figure}_{side}" for figure in _FIGURES for side in ("before", "after")]
        counts = {"n": int(self["picp_before"][1]), "n_active": int(self["picp_active_before"][1])}
        return counts | {name: self.mean(name) for name in names}


def daily_hits(
    rows: Columns, kept: Bools, before: Judged, after: Judged, **means: Floats
) -> pd.DataFrame:
    """Per local day: active rows `n`, hits `before` and `after`, and the other columns' means."""
    day = rows["day"].astype("datetime64[D]")
    table = pd.DataFrame({"day": day, "n": 1, "before": before.hit, "after": after.hit, **means})
    how = dict.fromkeys(("n", "before", "after"), "sum") | dict.fromkeys(means, "mean")
    return table[kept & outcomes.is_active(rows["outcome"])].groupby("day", as_index=False).agg(how)


def local_times(instants: Array, zone_name: str) -> pd.DatetimeIndex:
    stamps = np.where(
        instants == NO_TIME, np.datetime64("NaT", "s"), instants.astype("datetime64[s]")
    )
    return pd.DatetimeIndex(stamps, tz="UTC").tz_convert(zone(zone_name))
