"""Alerts and silences."""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from .records import Records

COVERAGE, DATA = "coverage", "data"
RECOVERED, OVERTAKEN, WITHDRAWN = "recovered", "overtaken", "withdrawn"


@dataclass(frozen=True, slots=True)
class Alert:
    """Fields named `_on` are days of the data; those named `_at` are instants of the clock."""

    id: int
    kind: str
    monitor: str  # the key of its track or pool; empty for a data alert
    name: str
    labels: list[dict[str, str]]  # one set for each track that a data alert covers
    fired_on: int
    last_fired_on: int
    recorded_at: int
    summary: str = ""
    track_id: int | None = None
    pool: str | None = None
    series: str | None = None
    model: str | None = None
    horizon: str | None = None
    level: float | None = None
    whole: bool = True
    slices: list[str] = field(default_factory=list)
    firings: int = 1
    diagnosis: dict[str, Any] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)  # the monitors whose data is still overdue
    ended_on: int | None = None
    ending: str | None = None
    # What the routes have been told
    told_at: int | None = None
    told_firings: int = 0
    # What people did
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    note: str | None = None
    dismissed_on: int | None = None
    dismissed_by: str | None = None

    @property
    def resolved_on(self) -> int | None:
        return self.ended_on if self.dismissed_on is None else self.dismissed_on

    @property
    def is_open(self) -> bool:
        return self.resolved_on is None

    @property
    def slice(self) -> str | None:
        return None if self.whole else ", ".join(self.slices)

    def open_on(self, day: int) -> bool:
        end = self.resolved_on
        return self.fired_on <= day and (end is None or day < end) and self.ending != WITHDRAWN


@dataclass(frozen=True)
class Silence:
    id: int
    matcher: dict[str, Any]
    starts_at: int
    ends_at: int
    reason: str
    author: str


alerts = Records("alerts", Alert)
silences = Records("silences", Silence)

IS_OPEN = sa.and_(alerts.c.ended_on.is_(None), alerts.c.dismissed_on.is_(None))


def standing_silences(connection: sa.Connection, now: int) -> list[Silence]:
    return silences.read(connection, silences.c.ends_at > now)
