"""Moving many rows between arrays and the database, by each engine's quickest way."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from ..arrays import Array, compact, is_constant
from ..columns import Columns

# Few sizes, since each is compiled once. SQLite binds at most 32,766 values in a statement.
_ROWS_PER_STATEMENT = (1000, 32, 1)


def next_id(connection: sa.Connection, column: sa.ColumnElement[Any]) -> int:
    """Safe under the writer's lock, and leaves no gaps when a transaction rolls back."""
    return int(connection.scalar(sa.select(sa.func.max(column))) or 0) + 1


def placeholder(connection: sa.Connection) -> str:
    return "?" if connection.dialect.name == "sqlite" else "%s"


def upsert(
    connection: sa.Connection,
    table: sa.TableClause,
    key: Sequence[str],
    rows: Sequence[Sequence[Any]],
    names: Sequence[str],
) -> None:
    """Insert rows, replacing those that have the same key."""
    if not rows:
        return
    mark = placeholder(connection)
    updates = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name not in key)
    connection.exec_driver_sql(
        f"INSERT INTO {table.name} ({_quoted(names)}) VALUES ({', '.join([mark] * len(names))}) "
        f"ON CONFLICT ({_quoted(key)}) DO UPDATE SET {updates}",
        [tuple(row) for row in rows],
    )


def insert(connection: sa.Connection, table: sa.TableClause, rows: Columns) -> None:
    """Append rows. NaN and None become NULL."""
    if not rows.size:
        return
    if connection.dialect.name == "sqlite":
        _insert_many_values(connection, table.name, rows)
    else:
        _copy(connection, table.name, rows)


def _insert_many_values(connection: sa.Connection, table: str, rows: Columns) -> None:
    # Binding is most of the cost, so an integer that all rows share is written into the statement.
    shared = {
        name: str(column[0])
        for name, column in rows.items()
        if column.dtype.kind == "i" and is_constant(compact(column))
    }
    bound = [column for name, column in rows.items() if name not in shared]
    # A failure undoes the whole transaction anyway, and so no statement needs a journal of its own.
    head = f"INSERT OR FAIL INTO {table} ({_quoted(list(rows))}) VALUES "
    one_row = f"({','.join(shared.get(name, '?') for name in rows)})"

    def values(start: int, count: int) -> list[Any]:
        woven: list[Any] = [None] * (count * len(bound))
        for place, column in enumerate(bound):
            woven[place :: len(bound)] = column[start : start + count].tolist()
        return woven

    cursor: Any = connection.connection.cursor()
    done = 0
    for size in _ROWS_PER_STATEMENT:
        if starts := range(done, rows.size - size + 1, size):
            statement = head + ",".join([one_row] * size)
            cursor.executemany(statement, (values(start, size) for start in starts))
            done = starts[-1] + size


def _copy(connection: sa.Connection, table: str, rows: Columns) -> None:
    import pyarrow as pa
    from pyarrow import csv

    content = io.BytesIO()
    arrow = pa.table({name: pa.array(column, from_pandas=True) for name, column in rows.items()})
    csv.write_csv(arrow, content, csv.WriteOptions(include_header=False))
    cursor: Any = connection.connection.cursor()
    with cursor.copy(f"COPY {table} ({_quoted(list(rows))}) FROM STDIN (FORMAT csv)") as copy:
        copy.write(content.getbuffer())


def fetch(connection: sa.Connection, query: str, dtypes: Mapping[str, Any]) -> Columns:
    """A query's rows as arrays. NULL becomes NaN in a float column."""
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        cursor.execute(query)
    else:
        cursor.execute(query, binary=True)
    rows = np.fromiter(cursor, np.dtype(list(dtypes.items())))
    return Columns({name: np.ascontiguousarray(rows[name]) for name in dtypes})


def to_blob(rows: Columns) -> bytes:
    """Rows that are only ever read back whole. Part of the store's format."""
    import pyarrow as pa
    from pyarrow import feather

    content = io.BytesIO()
    feather.write_feather(pa.table(rows), content, compression="zstd")
    return content.getvalue()


def from_blob(content: bytes) -> Columns:
    from pyarrow import feather

    table = feather.read_table(io.BytesIO(content))
    return Columns({name: table[name].to_numpy() for name in table.column_names})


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
    listed = zip(*(column.tolist() for column in ranges), strict=True)
    values = ",".join(f"({owner},{first},{last})" for owner, first, last in listed)
    inside = (
        f"{table} AS r WHERE {only} AND r.{key[0]} = wanted.column1 "
        f"AND r.{key[1]} BETWEEN wanted.column2 AND wanted.column3"
    )
    # Each range must be one seek. CROSS JOIN fixes SQLite's order; PostgreSQL, which would rather
    # scan the whole table for every batch, is held to it by OFFSET.
    if connection.dialect.name != "sqlite":
        inside = f"LATERAL (SELECT * FROM {inside} OFFSET 0) AS r WHERE TRUE"
    return f"(VALUES {values or '(0,0,0)'}) AS wanted CROSS JOIN {inside}"


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
