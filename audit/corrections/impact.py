"""Whether a correction helped: raw against served bounds, for the forecasts since its approval."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, nan
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ..array_types import Bools
from ..conformal.recipe import Recipe
from ..conformal.stretches import Stretches
from ..metrics.scoring import audited_bounds
from ..store.catalog import SET, Catalog, Track
from ..store.corrections import Correction
from ..text.corrections import TrackWording, effect
from ..times import DAY
from .backtest import Trial
from .before_after import BeforeAfter, RowScores, Sides, daily_hits
from .log_reader import read_logs, stretches_of
from .track_log import TrackLog


@dataclass(frozen=True)
class Receipt:
    id: int  # the correction's
    basis: str  # "served" where the log shows what went out, else "replayed"
    effect: str
    summary: dict[str, Any]  # the row that `corrections receipt` prints
    daily: pd.DataFrame  # day, n, before, after


def receipts(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> list[Receipt]:
    """In order of id, one for each correction that was approved and whose track still has rows."""
    approved: dict[Track, list[Correction]] = defaultdict(list)
    for correction in corrections:
        if correction.approved_at is not None and catalog.tracks[correction.track_id].live:
            approved[catalog.tracks[correction.track_id]].append(correction)
    wanted = {track: _to_read(catalog, track, approved[track]) for track in approved}
    totals, measured = BeforeAfter(), {}
    for log in read_logs(connection, catalog, wanted):
        for correction in approved[log.track]:
            sides, kept, applied_share = _raw_and_served(log, correction)
            totals.add(correction.id, log, sides, kept)
            measured[correction.id] = correction, applied_share, daily_hits(log, sides, kept)
    figures = totals.figures()
    return [_receipt(catalog, *measured[id_], figures[id_]) for id_ in sorted(measured)]


def _to_read(catalog: Catalog, track: Track, corrections: list[Correction]) -> Stretches | None:
    """From the first approval on. All the log where windows differ, as those move the stretches."""
    windows = {correction.recipe["window"] for correction in corrections}
    start = min(correction.starts_after or 0 for correction in corrections)
    if len(windows) > 1:
        return None
    return stretches_of(catalog, track, *windows).since(start // DAY - 1)


def _raw_and_served(log: TrackLog, correction: Correction) -> tuple[Sides, Bools, float | None]:
    """Both sides, the rows that count, and the share of them that were logged as corrected.

    If none were, that share is None, and a replay stands in for what was served.
    """
    starts_after = inf if correction.starts_after is None else correction.starts_after
    target = log["target_time"]
    in_force = (target > starts_after) & (target <= (correction.ends_with or inf))
    tags = pd.Series(log["correction"], dtype="str").fillna("")
    named = tags.str.fullmatch(rf"{correction.id}(r\d+|\.0)?").to_numpy(bool)
    # Rows that name no correction count too: a service that failed to apply it served them raw.
    kept = named | (in_force & (tags == "").to_numpy())
    has_served_bounds = pd.notna(log["served_lower"]) | pd.notna(log["served_upper"])
    served = named if log.has_sets else kept & has_served_bounds
    if not served.any():
        trial = Trial(replace(log, lead=correction.lead), Recipe(**correction.recipe))
        return trial.sides, in_force, None
    raw = RowScores.raw(log)
    after = raw if log.has_sets else RowScores.corrected(log, *audited_bounds(log.rows.frame))
    return (raw, after), kept, float(served.sum() / kept.sum())


def _receipt(
    catalog: Catalog,
    correction: Correction,
    applied_share: float | None,
    daily: pd.DataFrame,
    figures: dict[str, Any],
) -> Receipt:
    track = catalog.tracks[correction.track_id]
    basis = "replayed" if applied_share is None else "served"
    if basis == "served" and track.kind == SET:  # a log holds one set per case: the one served
        figures |= dict.fromkeys(name for name in figures if name.endswith("_before"))
        daily["before"] = nan
    wording = TrackWording(catalog.owner(track), track)
    summary = {
        "id": correction.id,
        **catalog.track_keys(track),
        "method": correction.recipe["method"],
        "status": correction.status,
        "basis": basis,
        **figures,
        "applied_share": applied_share,
        "unit": wording.unit,
        "effect": effect(figures, wording),
    }
    return Receipt(correction.id, basis, summary["effect"], summary, daily)
