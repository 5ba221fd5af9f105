"""Whether a correction helped: raw against served bounds, for the forecasts since its approval."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, nan
from operator import attrgetter
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ..array_types import Bools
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
from .pool_requests import stored_samples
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
    totals, measured = BeforeAfter(), defaultdict(list)
    applied, counted = Counter[int](), Counter[int]()

    def add(correction: Correction, replay: Trial | PooledTrial) -> None:
        """Until a row is found that was logged as corrected, the replay stands in for them."""
        for log in replay.logs if isinstance(replay, PooledTrial) else [replay.log]:
            kept, served = _counted(log, correction)
            applied[correction.id] += int(served.sum())
            counted[correction.id] += int(kept.sum())
            measure((correction.id, "served"), log, _raw_and_served(log), kept)
        for part in () if applied[correction.id] else map(Trial.transient, replay.parts):
            in_force = _in_force(part.log, correction)
            measure((correction.id, "replayed"), part.log, part.sides, in_force)

    def measure(key: tuple[int, str], log: TrackLog, sides: Sides, kept: Bools) -> None:
        kept = kept & (log["day"] >= days[0]) & (log["day"] <= days[1])
        totals.add(key, log, sides, kept)
        measured[key].append(hit_rows(log, sides, kept))

    for correction, replay in _replays(connection, catalog, approved):
        add(correction, replay)
        del replay  # before the next sample of a pool is read
    figures, listed = totals.figures(), []
    for correction in sorted((c for c in approved if c.id in counted), key=attrgetter("id")):
        share = applied[correction.id] / counted[correction.id] if applied[correction.id] else None
        key = correction.id, "replayed" if share is None else "served"
        listed.append(_receipt(catalog, correction, share, by_day(measured[key]), figures[key]))
    return listed


def _replays(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> Iterator[tuple[Correction, Trial | PooledTrial]]:
    """Each with its logs, which are only replayed if they hold no served bounds."""
    of_track: dict[Track, list[Correction]] = defaultdict(list)
    for correction in corrections:
        if correction.track_id is None:
            for sample in stored_samples(connection, catalog, correction):
                yield correction, sample
                del sample
        else:
            of_track[catalog.tracks[correction.track_id]].append(correction)
    wanted = {track: _to_read(catalog, track, of_track[track]) for track in of_track}
    for log in read_logs(connection, catalog, wanted):
        for correction in of_track[log.track]:
            yield correction, Trial.of_stored(log, correction)


def _to_read(catalog: Catalog, track: Track, corrections: list[Correction]) -> Stretches | None:
    """From the first approval on. All the log where windows differ, as those move the stretches."""
    windows = {correction.recipe["window"] for correction in corrections}
    start = min(correction.starts_after or 0 for correction in corrections)
    if len(windows) > 1:
        return None
    return stretches_of(catalog, track, *windows).since(start // DAY - 1)


def _raw_and_served(log: TrackLog) -> Sides:
    raw = RowScores.raw(log)
    return raw, raw if log.has_sets else RowScores.corrected(log, *audited_bounds(log.rows.frame()))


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
