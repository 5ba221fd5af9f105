"""Declared outages: rows that count as neither hit nor miss."""

from dataclasses import dataclass

import sqlalchemy as sa

from .. import times
from ..actors import Actor
from ..errors import Command, OptionError
from ..labels import Where
from . import bulk, events, renames, schema


@dataclass(frozen=True)
class Exclusion:
    """`starts` and `ends` are kept as typed: without an offset, they are local to each series."""

    id: int
    seq: int
    scope: Where
    starts: str
    ends: str
    reason: str
    author: str
    created_at: int
    revoked_seq: int | None
    # Its dates mean weeks and months as they were dated. Those of 0.2.0 mean their first days.
    as_written: bool = True

    def window(self, zone: str) -> tuple[int, int]:
        """The first and last target times that it covers."""
        return window(self.starts, self.ends, zone)


def window(starts: str, ends: str, zone: str) -> tuple[int, int]:
    return times.parse_moment(starts, zone), times.parse_moment(ends, zone, day_ends=True)


def read(connection: sa.Connection, seq: int | None = None) -> list[Exclusion]:
    """With the names that their series and models have now, or had at a sequence number."""
    table = schema.exclusions
    rows = connection.execute(sa.select(table).order_by(table.c.id)).mappings().all()
    renamed = [r for r in renames.read(connection) if seq is None or r.seq <= seq] if rows else []

    def scope(row: sa.RowMapping) -> Where:
        return renames.follow(Where.parse(row["scope"]), (r for r in renamed if r.seq > row["seq"]))

    return [
        Exclusion(**{**row, "scope": scope(row), "as_written": bool(row["as_written"])})
        for row in rows
    ]


def standing(connection: sa.Connection, seq: int | None = None) -> list[Exclusion]:
    """Those in force now, or at a sequence number."""
    if seq is None:
        return [item for item in read(connection) if item.revoked_seq is None]
    return [e for e in read(connection, seq) if e.seq <= seq < (e.revoked_seq or seq + 1)]


def add(
    connection: sa.Connection,
    scope: Where,
    *,
    starts: str,
    ends: str,
    reason: str,
    actor: Actor,
    now: int,
) -> Exclusion:
    table = schema.exclusions
    facts = {
        "id": bulk.next_id(connection, table.c.id),
        "scope": dict(scope.values),
        "starts": starts,
        "ends": ends,
        "reason": reason,
    }
    seq = events.append(connection, "exclusion.added", facts, actor=actor, now=now)
    made = {"seq": seq, "author": actor.name, "created_at": now, "as_written": True}
    connection.execute(table.insert().values(**facts, **made))
    return read(connection)[-1]


def revoke(
    connection: sa.Connection, exclusion_id: int, *, reason: str, actor: Actor, now: int
) -> Exclusion:
    in_force = [item for item in standing(connection) if item.id == exclusion_id]
    if not in_force:
        raise OptionError(
            f"No exclusion {exclusion_id} is in force.",
            "{} shows them.",
            Command("exclusions list"),
        )
    facts = {"id": exclusion_id, "reason": reason}
    seq = events.append(connection, "exclusion.revoked", facts, actor=actor, now=now)
    table = schema.exclusions
    connection.execute(table.update().where(table.c.id == exclusion_id).values(revoked_seq=seq))
    return in_force[0]
