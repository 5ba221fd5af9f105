"""Whether a correction helped: raw against served bounds, for the forecasts since its approval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools
from ..conformal.recipe import Recipe
from ..conformal.stretches import Stretches
from ..legacy.listing import track_keys
from ..legacy.scoring import audited_bounds
from ..store.catalog import SET, Catalog
from ..store.corrections import Correction
from ..text.corrections import effect
from ..times import DAY
from .backtest import Trial
from .before_after import Judged, Tally, daily_hits
from .track_log import TrackLog, stretches_of


@dataclass(frozen=True)
class Receipt:
    """`basis` is "served" where the log shows what went out, else "replayed"."""

    summary: dict[str, Any]
    daily: pd.DataFrame


def receipt_stretches(
    catalog: Catalog, approved: Mapping[int, Sequence[Correction]]
) -> dict[int, Stretches]:
    """By track, the part of its log that the receipts of its corrections need."""
    parts = {}
    for track_id, corrections in approved.items():
        track, windows = catalog.tracks[track_id], {one.recipe["window"] for one in corrections}
        if len(windows) == 1:  # a window can move the stretches
            start = min(one.starts_after or 0 for one in corrections)
            parts[track_id] = stretches_of(catalog, track, *windows).since(start // DAY - 1)
    return parts


def receipt(log: TrackLog, correction: Correction) -> Receipt:
    rows, target = log.rows, log.rows["target_time"]
    in_force = np.zeros(rows.size, bool)
    if correction.starts_after is not None:
        in_force = (target > correction.starts_after) & (target <= (correction.ends_with or np.inf))
    tags = pd.Series(rows["correction"], dtype="str").fillna("")
    named: Bools = tags.str.fullmatch(rf"{correction.id}(r\d+|\.0)?").to_numpy(bool)
    # Rows that name no correction count too: a service that failed to apply it served them raw.
    kept = named | (in_force & (tags == "").to_numpy())
    served = named
    if log.track.kind != SET:
        has_bounds = ~np.isnan(rows.optional("served_lower")) | ~np.isnan(
            rows.optional("served_upper")
        )
        served = kept & has_bounds
    trial = Trial(replace(log, lead=correction.lead), Recipe(**correction.recipe))
    before = trial.before
    if not served.any():
        kept, after = in_force, trial.after
    elif log.track.kind == SET:
        after = before
    else:
        after = Judged.of_bands(log.track, *audited_bounds(rows), rows["actual"])
    figures = Tally.of(rows, kept, before, after).figures()
    daily = daily_hits(rows, kept, before, after)
    if served.any() and log.track.kind == SET:  # a log holds one set per case: the one served
        figures |= dict.fromkeys(name for name in figures if name.endswith("_before"))
        daily["before"] = np.nan
    summary = {
        "id": correction.id,
        **track_keys(log.catalog, log.track),
        "method": correction.recipe["method"],
        "status": correction.status,
        "basis": "served" if served.any() else "replayed",
        **figures,
        "applied_share": float(served.sum() / kept.sum()) if served.any() else None,
        "unit": log.series.unit,
        "effect": effect(figures, trial.subject),
    }
    return Receipt(summary, daily)
