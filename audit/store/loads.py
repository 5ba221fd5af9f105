"""The record of each load: its counts, its rejected rows and the rows that it repeated."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..actors import Actor
from ..array_types import Ints
from ..errors import InputError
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
    # What it changed of series and tracks that were there before, so that this can be reversed:
    # {"series": {id: {"replaced": {attribute: value}, "set": {attribute: value}}}, "tracks": ...}.
    replaced: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)


def begin(connection: sa.Connection, source: str, checksum: str, *, actor: Actor, now: int) -> Load:
    """Number a load. Its event is the next one, so nothing else may be logged before `finish`."""
    load_id, seq = bulk.next_id(connection, schema.loads.c.id), events.head(connection)[0] + 1
    load = Load(load_id, seq, source, checksum, now, actor.name)
    connection.execute(schema.loads.insert().values(**asdict(load)))
    return load


def finish(connection: sa.Connection, load: Load, rejected: pd.DataFrame, *, actor: Actor) -> None:
    table = schema.loads
    connection.execute(table.update().where(table.c.id == load.id).values(**asdict(load)))
    if len(rejected):
        bulk.insert(connection, schema.rejected_rows, rejected.assign(load_id=load.id))
    facts = ("id", "source", "checksum", "loaded", "duplicate", "rejected")
    data = {name: getattr(load, name) for name in facts}
    events.append(connection, "load.added", data, actor=actor, now=load.loaded_at)


def read(connection: sa.Connection) -> list[Load]:
    table = schema.loads
    rows = connection.execute(sa.select(table).order_by(table.c.id)).mappings()
    return [Load(**row) for row in rows]


def get(connection: sa.Connection, load_id: int) -> Load:
    table = schema.loads
    row = connection.execute(sa.select(table).where(table.c.id == min(load_id, 2**31 - 1))).first()
    if row is None:
        raise InputError(f"There is no load {load_id}. `covaudit loads list` shows them.")
    return Load(**row._mapping)


def newest_at(connection: sa.Connection, seq: int) -> int:
    """The id of the last load up to a sequence number, or 0."""
    table = schema.loads
    return int(connection.scalar(sa.select(sa.func.max(table.c.id)).where(table.c.seq <= seq)) or 0)


def load_times(connection: sa.Connection) -> Ints:
    """When each load was made, indexed by its id."""
    made = connection.exec_driver_sql("SELECT loaded_at FROM loads ORDER BY id").scalars()
    return np.array([0, *made], np.int64)


def rejected_rows(connection: sa.Connection, load_id: int, limit: int | None = None) -> list[Any]:
    table = schema.rejected_rows
    query = sa.select(table.c.line, table.c.reason, table.c.text).where(table.c.load_id == load_id)
    return list(connection.execute(query.order_by(table.c.line).limit(limit)))


def add_repeats(
    connection: sa.Connection, load_id: int, table_name: str, keys: pd.DataFrame
) -> None:
    """Remember rows that this load supplied too, so that they outlive an undo of the first."""
    if keys.empty:
        return
    table = schema.repeats
    part = connection.scalar(sa.select(sa.func.count()).where(table.c.load_id == load_id))
    connection.execute(
        table.insert().values(
            load_id=load_id, part=part, table_name=table_name, keys=bulk.to_blob(keys)
        )
    )


def repeats(
    connection: sa.Connection, table_name: str, after: int
) -> Iterator[tuple[int, pd.DataFrame]]:
    """What each standing load after the given one repeated, oldest load first."""
    table = schema.repeats
    standing = sa.select(schema.loads.c.id).where(schema.loads.c.undone_seq.is_(None))
    parts = sa.select(table.c.load_id, table.c.part).where(
        table.c.table_name == table_name, table.c.load_id > after, table.c.load_id.in_(standing)
    )
    for load_id, part in connection.execute(parts.order_by(table.c.load_id)).all():
        blob = sa.select(table.c["keys"]).where(table.c.load_id == load_id, table.c.part == part)
        yield load_id, bulk.from_blob(connection.execute(blob).scalar_one())
