"""Corrections, their immutable revisions, and the replays that earned none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from . import schema
from .records import Records

PROPOSED, APPROVED = "proposed", "approved"
SUPERSEDED, REVOKED, EXPIRED = "superseded", "revoked", "expired"
DECLINED, WITHDRAWN = "declined", "withdrawn"  # a proposal: by a person, and for want of evidence
STANDING = (PROPOSED, APPROVED)
STATUSES = (*STANDING, SUPERSEDED, DECLINED, WITHDRAWN, REVOKED, EXPIRED)


@dataclass(frozen=True)
class Correction:
    id: int
    track_id: int | None  # None if it is pooled
    recipe: dict[str, Any]
    lead: int | None
    origin: str  # "person", "alert" or "slip"
    alert_id: int | None
    evidence: dict[str, Any]  # the replay's figures and verdict, kept current until it is approved
    proposed_by: str
    proposed_at: int
    expires_at: int | None
    checked_seq: int  # its figures are current as of this sequence number
    status: str = PROPOSED
    revision: int = 1
    approved_by: str | None = None
    approved_at: int | None = None
    closed_by: str | None = None
    closed_at: int | None = None
    note: str | None = None  # of its last step. The event log has every step's
    # Its tracks' newest target when it was approved, and when it ended. It served those between.
    starts_after: int | None = None
    ends_with: int | None = None
    pool: str | None = None  # what its members have in common
    members: list[int] = field(default_factory=list)

    @property
    def track_ids(self) -> list[int]:
        return self.members if self.track_id is None else [self.track_id]

    @property
    def tag(self) -> str:
        """Its newest revision's name, which a service logs beside the bounds that it served."""
        return f"{self.id}r{self.revision}"

    def status_at(self, now: int) -> str:
        """It expires on time, whether or not a check has recorded that yet."""
        ended = self.status in STANDING and self.expires_at is not None and self.expires_at <= now
        return EXPIRED if ended else self.status

    def in_force(self, now: int) -> bool:
        return self.status_at(now) == APPROVED


@dataclass(frozen=True)
class Revision:
    tag: str
    correction_id: int
    number: int
    created_at: int
    suggestion: str
    rule: dict[str, Any]
    needs: list[str] = field(default_factory=list)  # what a forecast must give beside its band


@dataclass(frozen=True)
class Attempt:
    """The last time that a check replayed a track and found no correction worth proposing."""

    track_id: int
    seq: int
    at: int
    last_actual: int


attempts = Records("correction_attempts", Attempt)
corrections = Records("corrections", Correction)
revisions = Records("correction_revisions", Revision)


def read(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], statuses: Sequence[str] = ()
) -> list[Correction]:
    of_status = [corrections.c.status.in_(statuses)] if statuses else []
    return corrections.read(connection, *conditions, *of_status)


def update(connection: sa.Connection, correction: Correction, **changes: Any) -> Correction:
    changed = replace(correction, **changes)
    corrections.save(connection, [changed])
    return changed


def newest_revisions(connection: sa.Connection, of: Sequence[Correction]) -> list[Revision]:
    tags = [correction.tag for correction in of]
    by_tag = {revision.tag: revision for revision in revisions.get(connection, tags)}
    return [by_tag[tag] for tag in tags]


def last_changes(connection: sa.Connection, after: int) -> dict[int, int]:
    """For each track whose rows changed after a sequence number, the last one at which they did."""
    table = schema.changes
    query = sa.select(table.c.track_id, sa.func.max(table.c.seq)).where(table.c.seq > after)
    return {row[0]: row[1] for row in connection.execute(query.group_by(table.c.track_id))}


def rename_pools(connection: sa.Connection, track_ids: set[int], old: str, new: str) -> None:
    """A pool's name begins with its model's. These are the tracks of a model that was renamed."""
    for pooled in read(connection, corrections.c.pool.is_not(None)):
        if pooled.pool and not track_ids.isdisjoint(pooled.members):
            update(connection, pooled, pool=new + pooled.pool.removeprefix(old))
