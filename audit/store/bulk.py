"""Moving many rows between frames and the database, by each engine's quickest way."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import sqlalchemy as sa

from ..array_types import Array
from ..deferred import np, pa, pd

# Few sizes, since each is compiled once. SQLite binds at most 32,766 values in a statement.
_ROWS_PER_STATEMENT = (1000, 32, 1)


def next_id(connection: sa.Connection, column: sa.ColumnElement[Any]) -> int:
    """Safe under the writer's lock, and leaves no gaps when a transaction rolls back."""
    return int(connection.scalar(sa.select(sa.func.max(column))) or 0) + 1


def among(column: sa.ColumnElement[Any], ids: Sequence[int]) -> sa.ColumnElement[bool]:
    """The ids are written into the statement, since a fleet has more than can be bound."""
    return column.in_(sa.bindparam("ids", ids, sa.Integer(), expanding=True, literal_execute=True))


def upsert(
    connection: sa.Connection,
    table: sa.TableClause,
    key: Sequence[str],
    rows: Iterable[Sequence[Any]],
) -> None:
    """Insert rows of all the table's columns, replacing those that have the same key."""
    if parameters := list[Any](map(tuple, rows)):
        statement = _upsert_statement(connection.dialect, table, tuple(key))
        if not connection.dialect.positional:
            names = table.c.keys()
            parameters = [dict(zip(names, row, strict=True)) for row in parameters]
        connection.exec_driver_sql(statement, parameters)


@lru_cache
def _upsert_statement(dialect: sa.Dialect, table: sa.TableClause, key: tuple[str, ...]) -> str:
    """As text, since SQLAlchemy's handling of each row would triple the time for a fleet."""
    statement = import_module(f"sqlalchemy.dialects.{dialect.name}").insert(table)
    updates = {c.name: statement.excluded[c.name] for c in table.c if c.name not in key}
    upserting = statement.on_conflict_do_update(index_elements=key, set_=updates)
    return str(upserting.compile(dialect=dialect))


def insert(connection: sa.Connection, table: sa.TableClause, rows: pd.DataFrame) -> None:
    """Append rows. NaN becomes NULL."""
    if rows.empty:
        return
    if connection.dialect.name == "sqlite":
        _insert_many_values(connection, table.name, rows)
    else:
        _copy(connection, table.name, rows)


def _insert_many_values(connection: sa.Connection, table: str, rows: pd.DataFrame) -> None:
    # Binding is most of the cost, so an integer that all rows share is written into the statement.
    columns = {str(name): column.to_numpy() for name, column in rows.items()}
    shared = {
        name: str(column[0])
        for name, column in columns.items()
        if column.dtype.kind == "i" and (column == column[0]).all()
    }
    bound = [column for name, column in columns.items() if name not in shared]
    # A failure undoes the whole transaction anyway, and so no statement needs a journal of its own.
    head = f"INSERT OR FAIL INTO {table} ({_quoted(columns)}) VALUES "
    one_row = f"({','.join(shared.get(name, '?') for name in columns)})"

    def values(start: int, count: int) -> list[Any]:
        row_by_row: list[Any] = [None] * (count * len(bound))
        for place, column in enumerate(bound):
            row_by_row[place :: len(bound)] = column[start : start + count].tolist()
        return row_by_row

    cursor: Any = connection.connection.cursor()
    done = 0
    for size in _ROWS_PER_STATEMENT:
        if starts := range(done, len(rows) - size + 1, size):
            statement = head + ",".join([one_row] * size)
            cursor.executemany(statement, (values(start, size) for start in starts))
            done = starts[-1] + size


def _copy(connection: sa.Connection, table: str, rows: pd.DataFrame) -> None:
    from pyarrow import csv

    content = io.BytesIO()
    csv.write_csv(_arrow(rows), content, csv.WriteOptions(include_header=False))
    cursor: Any = connection.connection.cursor()
    with cursor.copy(f"COPY {table} ({_quoted(rows.columns)}) FROM STDIN (FORMAT csv)") as copy:
        copy.write(content.getbuffer())


def fetch(connection: sa.Connection, query: str, dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """A query's rows, with these names and types. NULL becomes NaN in numbers and text."""
    return pd.DataFrame(fetch_columns(connection, query, dtypes), copy=False)


def fetch_columns(
    connection: sa.Connection, query: str, dtypes: Mapping[str, Any]
) -> dict[str, Any]:
    """`fetch`, for columns that are computed on before they become a frame."""
    cursor: Any = connection.connection.cursor()
    cursor.execute(query, **({} if connection.dialect.name == "sqlite" else {"binary": True}))
    record = [(name, object if dtype == "str" else dtype) for name, dtype in dtypes.items()]
    rows = np.fromiter(cursor, np.dtype(record))
    return {
        name: pd.array(rows[name], "str") if dtype == "str" else rows[name].copy()
        for name, dtype in dtypes.items()
    }


def to_blob(rows: pd.DataFrame) -> bytes:
    """For rows that are only ever read back whole. Part of the store's format."""
    from pyarrow import feather

    content = io.BytesIO()
    feather.write_feather(_arrow(rows), content, compression="zstd")
    return content.getvalue()


def from_blob(content: bytes) -> pd.DataFrame:
    return pd.read_feather(io.BytesIO(content))


def within(
    connection: sa.Connection,
    table: str,
    key: tuple[str, str],
    ranges: tuple[Array, Array, Array],
    only: str = "1 = 1",
) -> str:
    """FROM and WHERE for the rows of `table`, as `r`, that lie in ranges and meet `only`.

    A range is an owner with a first and a last position, and `key` names those two columns.
    """
    inside = (
        f"{table} AS r WHERE {only} AND r.{key[0]} = wanted.column1 "
        f"AND r.{key[1]} BETWEEN wanted.column2 AND wanted.column3"
    )
    # Each range must be one seek. CROSS JOIN fixes SQLite's order; PostgreSQL, which would rather
    # scan the whole table for every batch, is held to it by OFFSET.
    if connection.dialect.name != "sqlite":
        inside = f"LATERAL (SELECT * FROM {inside} OFFSET 0) AS r WHERE TRUE"
    return f"{listed(connection, ranges)} CROSS JOIN {inside}"


def listed(connection: sa.Connection, ranges: tuple[Array, Array, Array]) -> str:
    """Ranges as the table `wanted`, with column1 to column3."""
    rows = [*zip(*(column.tolist() for column in ranges), strict=True)] or [(0, 0, 0)]
    if connection.dialect.name != "sqlite":
        return f"(VALUES {','.join(map(str, rows))}) AS wanted"
    # SQLite takes twenty times as long to compile a fleet's VALUES as to read this.
    columns = ", ".join(f"json_extract(value, '$[{n}]') AS column{n + 1}" for n in range(3))
    return f"(SELECT {columns} FROM json_each('{json.dumps(rows)}')) AS wanted"


def _arrow(rows: pd.DataFrame) -> pa.Table:
    return pa.table({name: pa.array(column) for name, column in rows.items()})


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
