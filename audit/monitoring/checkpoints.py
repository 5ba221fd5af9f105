"""Replaying monitors from their checkpoints, and checkpoints as the store keeps them."""

from collections.abc import Container, Iterator, Mapping, Sequence

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..alerts.diagnosis import LOOK_BACK
from ..settings.policy import Policy
from ..stats.checkpoints import Checkpoint, add_slices, advance, memory_from_bytes
from ..stats.design_effect import HISTORY_PERIODS
from ..stats.episodes import Signal
from ..stats.fleet_budget import FleetBudget
from ..stats.period_counts import PeriodCounts
from ..stats.rolling import FEWEST_ROWS
from ..stats.slices import groups_among
from ..store.alerts import Alert
from ..store.catalog import Catalog
from ..store.monitors import SavedCheckpoint
from .counts import read_counts
from .monitors import Monitor, monitored_groups, track_monitor


def replay(
    connection: sa.Connection,
    catalog: Catalog,
    monitors: Sequence[Monitor],
    saved: Mapping[str, Checkpoint],
    pooled: Container[int],
    policy: Policy,
    budget: FleetBudget,
    now: int,
) -> Iterator[list[tuple[Monitor, Checkpoint]]]:
    """Advance tracks, or pools, in batches. One without a `saved` checkpoint starts afresh."""
    start = {monitor.key: saved.get(monitor.key) or Checkpoint() for monitor in monitors}
    first_days = [checkpoint.settled + 1 for checkpoint in start.values()]
    has_groups = bool(monitored_groups(catalog))
    batches = read_counts(connection, catalog, policy, monitors, first_days)
    for batch, periods, slice_counts in batches:
        checkpoints = [start.pop(monitor.key) for monitor in batch]
        slice_counts = add_slices(checkpoints, slice_counts)
        if has_groups and not batch[0].pool:
            # A track's groups decide its labels, and so which overrides of the policy apply to it.
            for i, checkpoint in enumerate(checkpoints):
                groups = sorted(groups_among(checkpoint.slices))
                batch[i] = track_monitor(catalog, batch[i].tracks[0], groups, policy)
        settings = _settings(catalog, batch, pooled)
        advance(settings, checkpoints, periods, slice_counts, budget, now)
        yield list(zip(batch, checkpoints, strict=True))


def _settings(catalog: Catalog, monitors: list[Monitor], pooled: Container[int]) -> pd.DataFrame:
    """The table of monitors that `advance` takes."""
    tracks = [monitor.tracks[0] for monitor in monitors]
    newest = pd.Series([track.last_target for track in tracks])
    utc_offset = catalog.track_calendars(pd.Series([t.id for t in tracks])).wall(newest) - newest
    return pd.DataFrame(
        {
            "level": [monitor.level for monitor in monitors],
            "window": [monitor.rules.window for monitor in monitors],
            "period_days": [catalog.period_of(track).usual_days for track in tracks],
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
        memory_from_bytes(saved.memory),
        PeriodCounts.from_bytes(saved.history),
    )


def to_record(key: str, checkpoint: Checkpoint, alerts: Sequence[Alert]) -> SavedCheckpoint:
    """It keeps no more history than a state needs, or the diagnosis of an alert that may change."""
    days, settled = checkpoint.history.day, checkpoint.settled
    unsettled = [a for a in alerts if a.resolved_on is None or a.resolved_on > settled]
    first = min(
        [int(days.searchsorted(settled)) - HISTORY_PERIODS]
        + [int(days.searchsorted(alert.fired_on)) - LOOK_BACK for alert in unsettled]
    )
    memory, history = checkpoint.memory_bytes(), checkpoint.history[max(first, 0) :].to_bytes()
    return SavedCheckpoint(key, settled, checkpoint.slices, checkpoint.signals, memory, history)
