"""The record of each load: its counts, its rejected rows and the rows that it repeated."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ..actors import Actor
from ..errors import Command, OptionError
from . import bulk, events, schema


@dataclass(frozen=True)
class Load:
    id: int
    seq: int
    source: str
    checksum: str
    loaded_at: int
    actor: str
    loaded: int = 0
    duplicate: int = 0
    rejected: int = 0
    undone_seq: int | None = None
    revised: int = 0  # stored actuals that it gave another value


def begin(connection: sa.Connection, source: str, checksum: str, *, actor: Actor, now: int) -> Load:
    """Number a load. Its event is the next one, so nothing else may be logged before `finish`."""
    load_id, seq = bulk.next_id(connection, schema.loads.c.id), events.head(connection)[0] + 1
    load = Load(load_id, seq, source, checksum, now, actor.name)
    connection.execute(schema.loads.insert().values(**asdict(load)))
    return load


def finish(
    connection: sa.Connection,
    load: Load,
    rejected: pd.DataFrame,
    *,
    actor: Actor,
    changes: Sequence[Sequence[object]] = (),
) -> None:
    """Record a load and its event. `changes` each name a series, a fact, and both its values."""
    table = schema.loads
    connection.execute(table.update().where(table.c.id == load.id).values(**asdict(load)))
    if len(rejected):
        bulk.insert(connection, schema.rejected_rows, rejected.assign(load_id=load.id))
    facts = ("id", "source", "checksum", "loaded", "duplicate", "rejected")
    data = {name: getattr(load, name) for name in facts}
    data |= {
        name: given for name, given in (("revised", load.revised), ("changes", changes)) if given
    }
    events.append(connection, "load.added", data, actor=actor, now=load.loaded_at)


def note_stamps(connection: sa.Connection, load_id: int, first: int, last: int) -> None:
    """Keep the range of a load's targets as they were written, repeated ones included."""
    table = schema.load_stamps
    stamps = table.update().values(first_stamp=first, last_stamp=last)
    connection.execute(stamps.where(table.c.id == load_id))


def stamps(connection: sa.Connection, load_id: int) -> tuple[int, int] | None:
    """What `note_stamps` kept; None for a load without rows, or one from an older release."""
    table = schema.load_stamps
    _, first, last = connection.execute(sa.select(table).where(table.c.id == load_id)).one()
    return None if first is None else (first, last)


def read(connection: sa.Connection) -> list[Load]:
    table = schema.loads
    rows = connection.execute(sa.select(table).order_by(table.c.id)).mappings()
    return [Load(**row) for row in rows]


def get(connection: sa.Connection, load_id: int) -> Load:
    table = schema.loads
    row = connection.execute(sa.select(table).where(table.c.id == min(load_id, 2**31 - 1))).first()
    if row is None:
        raise OptionError(f"There is no load {load_id}.", "{} shows them.", Command("loads list"))
    return Load(**row._mapping)


def newest_at(connection: sa.Connection, seq: int) -> int:
    """The id of the last load up to a sequence number, or 0."""
    table = schema.loads
    return int(connection.scalar(sa.select(sa.func.max(table.c.id)).where(table.c.seq <= seq)) or 0)


def load_times(connection: sa.Connection) -> dict[int, int]:
    """When each load was made, by its id."""
    return dict(connection.execute(sa.select(schema.loads.c.id, schema.loads.c.loaded_at)).all())


def rejected_rows(connection: sa.Connection, load_id: int, limit: int | None = None) -> list[Any]:
    table = schema.rejected_rows
    query = sa.select(table.c.line, table.c.reason, table.c.text).where(table.c.load_id == load_id)
    return list(connection.execute(query.order_by(table.c.line).limit(limit)))


def standing_with(connection: sa.Connection, checksum: str) -> int | None:
    """The first standing load that had this content."""
    table = schema.loads
    same = (table.c.checksum == checksum) & table.c.undone_seq.is_(None)
    first: int | None = connection.scalar(sa.select(sa.func.min(table.c.id)).where(same))
    return first


def of_source(connection: sa.Connection, source: str) -> list[int]:
    return list(
        connection.scalars(sa.select(schema.loads.c.id).where(schema.loads.c.source == source))
    )


def mark_undone(connection: sa.Connection, load_ids: Sequence[int], seq: int) -> None:
    table = schema.loads
    connection.execute(
        table.update().where(bulk.among(table.c.id, load_ids)).values(undone_seq=seq)
    )
