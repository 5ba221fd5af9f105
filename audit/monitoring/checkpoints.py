"""Replaying monitors from their checkpoints, and checkpoints as the store keeps them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..settings.policy import Policy
from ..stats.alarms import MEMORY_ROWS
from ..stats.checkpoints import Checkpoint, advance
from ..stats.design_effect import HISTORY_PERIODS
from ..stats.episodes import Signal
from ..stats.period_counts import PeriodCounts
from ..stats.rolling import FEWEST_ROWS
from ..stats.slices import groups_among
from ..store.catalog import Catalog
from ..store.monitors import SavedCheckpoint
from .counts import CountBatch, read_counts
from .monitors import Monitor, monitored_groups, pooled_tracks, track_monitor


def replay(
    connection: sa.Connection,
    catalog: Catalog,
    monitors: Sequence[Monitor],
    saved: Mapping[str, Checkpoint],
    policy: Policy,
    now: int,
) -> Iterator[list[tuple[Monitor, Checkpoint]]]:
    """Advance tracks, or pools, in batches. One without a `saved` checkpoint starts afresh."""
    fresh, pooled = Checkpoint(), pooled_tracks(catalog)
    first_days = [saved.get(monitor.key, fresh).settled + 1 for monitor in monitors]
    for batch in read_counts(connection, catalog, monitors, first_days):
        before = [saved.get(monitor.key, fresh) for monitor in batch.monitors]
        labelled = _with_new_labels(catalog, batch, before, policy)
        settings = _settings(catalog, labelled, pooled)
        after = advance(settings, before, batch.periods, batch.slices, now)
        yield list(zip(labelled, after, strict=True))


def _with_new_labels(
    catalog: Catalog, batch: CountBatch, before: Sequence[Checkpoint], policy: Policy
) -> list[Monitor]:
    """A track's groups decide its labels, and so which overrides of the policy apply to it."""
    if batch.monitors[0].pool or not monitored_groups(catalog):
        return batch.monitors
    names = [set(checkpoint.slices) for checkpoint in before]
    for position, name in batch.slices[["monitor", "slice"]].drop_duplicates().to_numpy():
        names[position].add(name)
    return [
        track_monitor(catalog, monitor.tracks[0], groups_among(sorted(slices)), policy)
        for monitor, slices in zip(batch.monitors, names, strict=True)
    ]


def _settings(catalog: Catalog, monitors: Sequence[Monitor], pooled: set[int]) -> pd.DataFrame:
    """The table of monitors that `advance` takes."""
    tracks = [monitor.tracks[0] for monitor in monitors]
    newest = pd.Series([track.last_target for track in tracks])
    utc_offset = catalog.track_calendars(pd.Series([t.id for t in tracks])).wall(newest) - newest
    return pd.DataFrame(
        {
            "level": [monitor.level for monitor in monitors],
            "window": [monitor.rules.window for monitor in monitors],
            "period_days": [monitor.period_days for monitor in monitors],
            "budget": [monitor.rules.false_alerts_per_year for monitor in monitors],
            "overdue_after": [m.period_days * times.DAY + m.grace for m in monitors] - utc_offset,
            # While it is thin, a track leaves alerting to its model's pool.
            "fewest_rows": [FEWEST_ROWS if m.track_id in pooled else 0 for m in monitors],
        }
    )


def from_record(saved: SavedCheckpoint) -> Checkpoint:
    return Checkpoint(
        saved.settled,
        saved.slices,
        [Signal(*signal) for signal in saved.signals],
        np.frombuffer(saved.memory, "<f8").reshape(MEMORY_ROWS, -1),
        PeriodCounts.from_bytes(saved.history),
    )


def to_record(key: str, checkpoint: Checkpoint) -> SavedCheckpoint:
    """It keeps no more history before the settled day than a state needs."""
    first = int(checkpoint.history.day.searchsorted(checkpoint.settled)) - HISTORY_PERIODS
    return SavedCheckpoint(
        key,
        checkpoint.settled,
        list(checkpoint.slices),
        list(checkpoint.signals),
        checkpoint.memory.astype("<f8").tobytes(),
        checkpoint.history[max(first, 0) :].to_bytes(),
    )
