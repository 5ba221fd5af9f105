"""The tables behind each series' facts: what was declared, the evidence, and what has changed."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from . import bulk, schema


def read_evidence(connection: sa.Connection, ids: Sequence[int]) -> dict[int, str]:
    table = schema.evidence
    rows = connection.execute(sa.select(table).where(bulk.among(table.c.series_id, ids)))
    return dict(rows.all())


def save_evidence(connection: sa.Connection, texts: Mapping[int, str]) -> None:
    bulk.upsert(connection, schema.evidence, ["series_id"], texts.items())


def add_declaration(
    connection: sa.Connection, declaration: str, ids: Sequence[int], load_id: int | None
) -> None:
    """Store a declaration for these series. One that came with a load is undone with it."""
    table, ids = schema.declarations, sorted(ids)
    members = {*ids}
    firsts = (id_ for id_ in ids if id_ - 1 not in members)
    lasts = (id_ for id_ in ids if id_ + 1 not in members)
    ranges = json.dumps(list(zip(firsts, lasts, strict=True)))
    row = bulk.next_id(connection, table.c.id), load_id, ranges, declaration
    bulk.upsert(connection, table, ["id"], [row])


def declarations(
    connection: sa.Connection, *, of_load: int | None = None
) -> Iterator[tuple[str, list[int]]]:
    """The standing declarations or a load's, oldest first, each with the ids of its series."""
    table, loads = schema.declarations, schema.loads
    undone = sa.select(loads.c.id).where(loads.c.undone_seq.is_not(None))
    stands = table.c.load_id.is_(None) | table.c.load_id.not_in(undone)
    wanted = stands if of_load is None else table.c.load_id == of_load
    return _where(connection, wanted)


def declared_apart(connection: sa.Connection) -> Iterator[tuple[str, list[int]]]:
    """As `declarations`, of those that came with no load."""
    return _where(connection, schema.declarations.c.load_id.is_(None))


def _where(
    connection: sa.Connection, wanted: sa.ColumnElement[bool]
) -> Iterator[tuple[str, list[int]]]:
    table = schema.declarations
    query = sa.select(table.c.declared, table.c.series_ids).where(wanted).order_by(table.c.id)
    for declared, ranges in connection.execute(query).all():
        yield declared, [i for first, last in json.loads(ranges) for i in range(first, last + 1)]


def note_replaced(connection: sa.Connection, seq: int, replaced: Mapping[str, Any]) -> None:
    """Keep the fields that an event changed: {"series": {id: {field: value}}, "tracks": ...}."""
    if any(replaced.values()):
        connection.execute(schema.replaced_facts.insert().values(seq=seq, facts=replaced))


def replaced_since(connection: sa.Connection, seq: int) -> list[dict[str, Any]]:
    """What `note_replaced` kept after a sequence number, newest first."""
    table = schema.replaced_facts
    query = sa.select(table.c.facts).where(table.c.seq > seq).order_by(table.c.seq.desc())
    return list(connection.scalars(query))
