"""Whether a correction helped: raw against served bounds, for the forecasts since its approval."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
from ..store.spans import FIRST_DAY, LAST_DAY
from ..text.corrections import TrackWording, effect
from ..times import DAY
from .backtest import Trial
from .before_after import BeforeAfter, RowScores, Sides, by_day, hit_rows, without_sizes
from .listing import live_tracks, shared_keys
from .log_reader import read_logs, stretches_of
from .pool_requests import stored_pool
from .pools import PooledTrial
from .track_log import TrackLog


@dataclass(frozen=True)
class Receipt:
    id: int  # the correction's
    basis: str  # "served" where the log shows what went out, else "replayed"
    effect: str
    summary: dict[str, Any]  # the row that `corrections receipt` prints
    daily: pd.DataFrame  # day, n, before, after


def receipts(
    connection: sa.Connection,
    catalog: Catalog,
    corrections: Sequence[Correction],
    days: tuple[int, int] = (FIRST_DAY, LAST_DAY),
) -> list[Receipt]:
    """In order of id, one for each correction that was approved and still has rows."""
    approved = [c for c in corrections if c.approved_at is not None and live_tracks(catalog, c)]
    totals, measured = BeforeAfter(), {}
    for correction, replay in _replays(connection, catalog, approved):
        compared, applied_share = _raw_and_served(replay, correction)
        compared = [
            (log, sides, kept & (log["day"] >= days[0]) & (log["day"] <= days[1]))
            for log, sides, kept in compared
        ]
        for log_and_sides in compared:
            totals.add(correction.id, *log_and_sides)
        daily = by_day([hit_rows(*log_and_sides) for log_and_sides in compared])
        measured[correction.id] = correction, applied_share, daily
    figures = totals.figures()
    return [_receipt(catalog, *measured[id_], figures[id_]) for id_ in sorted(measured)]


def _replays(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> Iterator[tuple[Correction, Trial | PooledTrial]]:
    """Each with its logs, which are only replayed if they hold no served bounds."""
    of_track: dict[Track, list[Correction]] = defaultdict(list)
    for correction in corrections:
        if correction.track_id is None:
            yield correction, stored_pool(connection, catalog, correction)
        else:
            of_track[catalog.tracks[correction.track_id]].append(correction)
    wanted = {track: _to_read(catalog, track, of_track[track]) for track in of_track}
    for log in read_logs(connection, catalog, wanted):
        for correction in of_track[log.track]:
            yield correction, Trial(log.with_lead(correction.lead), Recipe(**correction.recipe))


def _to_read(catalog: Catalog, track: Track, corrections: list[Correction]) -> Stretches | None:
    """From the first approval on. All the log where windows differ, as those move the stretches."""
    windows = {correction.recipe["window"] for correction in corrections}
    start = min(correction.starts_after or 0 for correction in corrections)
    if len(windows) > 1:
        return None
    return stretches_of(catalog, track, *windows).since(start // DAY - 1)


def _raw_and_served(
    replay: Trial | PooledTrial, correction: Correction
) -> tuple[list[tuple[TrackLog, Sides, Bools]], float | None]:
    """Per track both sides and the rows that count, and the share that were logged as corrected.

    If none were, that share is None, and the replay stands in for what was served.
    """
    logs = replay.logs if isinstance(replay, PooledTrial) else [replay.log]
    counted = [_counted(log, correction) for log in logs]
    if not (applied := sum(served.sum() for _, served in counted)):
        return [(t.log, t.sides, _in_force(t.log, correction)) for t in replay.parts], None
    compared = []
    for log, (kept, _) in zip(logs, counted, strict=True):
        raw = RowScores.raw(log)
        after = raw if log.has_sets else RowScores.corrected(log, *audited_bounds(log.rows.frame()))
        compared.append((log, (raw, after), kept))
    return compared, float(applied / sum(kept.sum() for kept, _ in counted))


def _in_force(log: TrackLog, correction: Correction) -> Bools:
    starts_after = inf if correction.starts_after is None else correction.starts_after
    return (log["target_time"] > starts_after) & (
        log["target_time"] <= (correction.ends_with or inf)
    )


def _counted(log: TrackLog, correction: Correction) -> tuple[Bools, Bools]:
    """The rows that count, and those of them that were logged as corrected."""
    tags = pd.Series(log["correction"], dtype="str").fillna("")
    named = tags.str.fullmatch(rf"{correction.id}(r\d+|\.0)?").to_numpy(bool)
    # Rows that name no correction count too: a service that failed to apply it served them raw.
    kept = named | (_in_force(log, correction) & (tags == "").to_numpy())
    has_served_bounds = pd.notna(log["served_lower"]) | pd.notna(log["served_upper"])
    return kept, named if log.has_sets else kept & has_served_bounds


def _receipt(
    catalog: Catalog,
    correction: Correction,
    applied_share: float | None,
    daily: pd.DataFrame,
    figures: dict[str, Any],
) -> Receipt:
    track, *others = live_tracks(catalog, correction)
    basis = "replayed" if applied_share is None else "served"
    if basis == "served" and track.kind == SET:  # a log holds one set per case: the one served
        figures |= dict.fromkeys(name for name in figures if name.endswith("_before"))
        daily["before"] = nan
    wording = TrackWording(catalog.owner(track), track)
    if any(catalog.owner(other).unit != wording.unit for other in others):
        figures, wording.unit = without_sizes(figures), None
    summary = {
        "id": correction.id,
        **shared_keys(catalog, correction.track_ids),
        "method": correction.recipe["method"],
        "status": correction.status,
        "basis": basis,
        **figures,
        "applied_share": applied_share,
        "unit": wording.unit,
        "effect": effect(figures, wording),
    }
    return Receipt(correction.id, basis, summary["effect"], summary, daily)
