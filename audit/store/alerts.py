"""Alerts and silences."""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from ..labels import Labels
from ..stats.slices import Slice
from .records import Records

COVERAGE, DATA = "coverage", "data"
RECOVERED, LAPSED, OVERTAKEN, WITHDRAWN = "recovered", "lapsed", "overtaken", "withdrawn"
MERGED = "merged"
RETIRED = "retired"  # as a monitor's state, and as the ending of an alert


@dataclass(frozen=True, slots=True)
class Alert:
    """Fields named `_on` are days of the data; those named `_at` are instants of the clock."""

    id: int
    kind: str
    monitor: str  # the key of its track or pool; empty for a data alert
    name: str
    labels: list[dict[str, str]]  # of each track that a data alert has had, those `waiting` first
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
    whole: bool = True  # the monitor fails as a whole, and not only in its slices
    slices: list[str] = field(default_factory=list)  # the names of all that have fired
    firings: int = 1
    diagnosis: dict[str, Any] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)  # the monitors whose data is still overdue
    incident: int | None = None  # the id of the alert that leads those with the same cause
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

    @property
    def failing_slices(self) -> list[Slice]:
        """Empty if the monitor fails as a whole."""
        return [] if self.whole else [Slice.parse(name) for name in self.slices]

    @property
    def label_sets(self) -> list[dict[str, str]]:
        """What silences and `--where` match against: one set for each of its present tracks."""
        return self.routed_labels[: len(self.waiting) or None]

    @property
    def routed_labels(self) -> list[dict[str, str]]:
        """With those of the tracks that are back, since their routes are owed the resolution."""
        common = {
            "kind": self.kind,
            "id": str(self.id),
            "incident": str(self.incident or self.id),
        }
        return [labels | common for labels in self.labels]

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


def subject_of(labels: Labels, track_id: int | None, pool: str | None = None) -> dict[str, Any]:
    """The fields that say what an alert or a state is about."""
    names = {key: labels.get(key) or None for key in ("series", "model", "horizon")}
    level = float(labels["level"]) if "level" in labels else None
    return {**names, "level": level, "track_id": track_id, "pool": pool}


def silences_in_force(connection: sa.Connection, now: int) -> list[Silence]:
    return silences.read(connection, silences.c.ends_at > now)
