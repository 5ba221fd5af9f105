"""Tables whose rows are small frozen dataclasses."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_origin

import sqlalchemy as sa

from . import bulk

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")

_KEYS_PER_QUERY = 5000
_encode = json.JSONEncoder(allow_nan=False).encode


class Records(Generic[Record]):
    """The first field is the key. Fields typed as lists or dicts are stored as JSON text."""

    def __init__(self, name: str, kind: type[Record]) -> None:
        self._kind = kind
        self._names = [field.name for field in fields(kind)]
        types = [get_origin(field.type) or field.type for field in fields(kind)]
        self._json = [place for place, type_ in enumerate(types) if type_ in (list, dict)]
        self._flags = [place for place, type_ in enumerate(types) if type_ is bool]
        self.table = sa.table(name, *map(sa.column, self._names))
        self.c = self.table.c

    def read(
        self,
        connection: sa.Connection,
        *conditions: sa.ColumnElement[bool],
        order: sa.ColumnElement[Any] | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        query = sa.select(self.table).where(*conditions).limit(limit)
        rows = connection.execute(query.order_by(self.c[0] if order is None else order)).all()
        if not rows:
            return []
        columns: list[Iterable[Any]] = list(zip(*rows, strict=True))
        for place in self._json:
            columns[place] = json.loads(f"[{','.join(columns[place])}]")  # one call is much quicker
        for place in self._flags:
            columns[place] = map(bool, columns[place])
        return list(map(self._kind, *columns))

    def get(self, connection: sa.Connection, keys: Sequence[Any]) -> list[Record]:
        return [record for part in self._parts(keys) for record in self.read(connection, part)]

    def save(self, connection: sa.Connection, records: Iterable[Record]) -> None:
        rows = [list(values) for values in map(attrgetter(*self._names), records)]
        for row in rows:
            for place in self._json:
                row[place] = _encode(row[place])
        bulk.upsert(connection, self.table, self._names[:1], rows)

    def delete(self, connection: sa.Connection, keys: Sequence[Any]) -> None:
        for part in self._parts(keys):
            connection.execute(self.table.delete().where(part))

    def next_id(self, connection: sa.Connection) -> int:
        return bulk.next_id(connection, self.c[0])

    def _parts(self, keys: Sequence[Any]) -> list[sa.ColumnElement[bool]]:
        # An id taken from one of our own tables is numpy's, which SQLite would compare as bytes.
        keys = [key.item() if hasattr(key, "item") else key for key in keys]
        starts = range(0, len(keys), _KEYS_PER_QUERY)
        return [self.c[0].in_(keys[start : start + _KEYS_PER_QUERY]) for start in starts]
