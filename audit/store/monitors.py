"""Each monitor's checkpoint, the state that it last found, and the record of checks."""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from .records import Records


@dataclass(frozen=True, slots=True)
class SavedCheckpoint:
    """See `stats.checkpoints.Checkpoint`."""

    key: str
    settled: int
    slices: list[str]
    signals: list[Any]
    memory: bytes
    history: bytes


@dataclass(slots=True)
class State:
    """A track, or a pool of tracks, as of its newest scored period. Days count from 1970."""

    key: str
    name: str
    labels: dict[str, str]
    track_id: int | None
    pool: str | None
    series: str | None
    model: str | None
    horizon: str | None
    level: float
    tracks: int
    state: str
    previous_state: str | None
    picp_recent: float | None
    n_recent: int
    change: float | None  # of picp_recent, since the period before
    surprise: float | None  # the newest window's excess of misses, in standard errors
    floor: float
    as_of: int | None
    alert_id: int | None
    slice: str | None  # for display; `Alert.failing_slices` has them one by one
    reason: str
    size: float | None = None  # the newest window's mean distance outside the band, in widths
    incident: int | None = None  # that of its alert
    # Freshness
    overdue: str | None = None  # "actuals", "forecasts" or "forecasts and actuals"
    overdue_since: int | None = None
    newest_actual: str | None = None
    newest_forecast: str | None = None
    sparse_from: int | None = None  # since this day, every period lacks too many actuals
    # What tells the next check whether this monitor has work to do
    groups: list[str] = field(default_factory=list)
    members: str = ""  # `Monitor.members`
    rules: str = ""  # `Rules.signature`
    revisit_at: int | None = None  # when the clock will close a period


@dataclass(frozen=True)
class Check:
    """A run that brought every monitor up to `seq`. One that was killed later never finishes."""

    id: int
    started_at: int
    seq: int
    tracks: int
    problems: list[str]
    finished_at: int | None = None
    cautions: list[Any] = field(default_factory=list)  # `FleetBudget.steps`, as it found them


checkpoints = Records("monitors", SavedCheckpoint)
states = Records("states", State)
checks = Records("checks", Check)

IS_POOL = states.c.pool.is_not(None)


def last_check(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Check | None:
    return next(iter(checks.read(connection, *conditions, order=checks.c.id.desc(), limit=1)), None)
