"""The append-only event log. Each event's hash covers the one before it."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..actors import Actor
from .schema import events

FIRST_HASH = "0" * 64


@dataclass(frozen=True)
class Event:
    seq: int
    at: int
    type: str
    actor: str
    actor_verified: bool
    data: dict[str, Any]
    hash: str


def head(connection: sa.Connection) -> tuple[int, str]:
    """The newest event's sequence number and hash."""
    newest = sa.select(events.c.seq, events.c.hash).order_by(events.c.seq.desc()).limit(1)
    row = connection.execute(newest).first()
    return (row.seq, row.hash) if row else (0, FIRST_HASH)


def append(
    connection: sa.Connection, kind: str, data: Mapping[str, Any], *, actor: Actor, now: int
) -> int:
    """Record an event in the caller's write transaction, and return its sequence number."""
    return append_all(connection, [(kind, data)], actor=actor, now=now)


def append_all(
    connection: sa.Connection,
    entries: Iterable[tuple[str, Mapping[str, Any]]],
    *,
    actor: Actor,
    now: int,
) -> int:
    """Record events in order, and return the last one's sequence number."""
    seq, digest = head(connection)
    rows = []
    for kind, data in entries:
        seq += 1
        text = json.dumps(data, sort_keys=True, allow_nan=False)
        fields = (seq, now, kind, actor.name, actor.verified, text)
        digest = _chained(digest, *fields)
        rows.append(dict(zip(events.c.keys(), (*fields, digest), strict=True)))
    if rows:
        connection.execute(events.insert(), rows)
    return seq


def read(
    connection: sa.Connection, *, kinds: Sequence[str] = (), after: int = 0, upto: int | None = None
) -> Iterator[Event]:
    """Events in order. A kind that ends in a dot, such as "alert.", stands for all under it."""
    query = sa.select(events).where(events.c.seq > after).order_by(events.c.seq)
    if upto is not None:
        query = query.where(events.c.seq <= upto)
    if kinds:
        column = events.c.type
        matches = [column.startswith(k) if k.endswith(".") else column == k for k in kinds]
        query = query.where(sa.or_(*matches))
    for seq, at, kind, actor, verified, data, digest in connection.execute(query):
        yield Event(seq, at, kind, actor, bool(verified), json.loads(data), digest)


def first_break(connection: sa.Connection) -> int | None:
    """The sequence number at which the chain first fails, or None if it holds."""
    digest = FIRST_HASH
    rows = connection.execute(sa.select(events).order_by(events.c.seq))
    for expected, (seq, at, kind, actor, verified, text, stored) in enumerate(rows, start=1):
        digest = _chained(digest, seq, at, kind, actor, bool(verified), text)
        if seq != expected or stored != digest:
            return expected
    return None


def _chained(previous: str, *fields: object) -> str:
    return hashlib.sha256(json.dumps([previous, *fields]).encode()).hexdigest()
