"""Taking a load's rows out of the store. They are kept aside, so that reports can be rebuilt."""

from collections.abc import Sequence

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..times import DAY
from . import bulk, loads, schema
from .rows import stored_names
from .spans import Spans


def mark_undone(connection: sa.Connection, load_ids: Sequence[int], seq: int) -> None:
    ids = sa.bindparam("ids", load_ids, sa.Integer(), expanding=True, literal_execute=True)
    connection.execute(
        schema.loads.update().where(schema.loads.c.id.in_(ids)).values(undone_seq=seq)
    )


def withdraw_rows(connection: sa.Connection, load_id: int, seq: int) -> tuple[set[int], set[int]]:
    """Remove a load's rows, except those that a later load supplied too.

    Returns the ids of the tracks of its forecasts, and those of the series of its actuals.
    """
    return (
        _withdraw(connection, schema.forecasts, schema.undone_forecasts, load_id, seq),
        _withdraw(connection, schema.actuals, schema.undone_actuals, load_id, seq),
    )


def _withdraw(
    connection: sa.Connection, table: sa.TableClause, aside: sa.TableClause, load_id: int, seq: int
) -> set[int]:
    owner, of_load = table.c[0].name, table.c.load_id == load_id
    extents = bulk.fetch(
        connection,
        f"SELECT {owner}, min(target_time), max(target_time) FROM {table.name} "
        f"WHERE load_id = {int(load_id)} GROUP BY 1",
        dict.fromkeys(("owner", "first", "last"), "int64"),
    )
    spans = Spans.merged(extents["owner"], extents["first"] // DAY, extents["last"] // DAY)
    copies = sa.select(*table.c, sa.literal(seq)).where(of_load)
    connection.execute(aside.insert().from_select(aside.c.keys(), copies))
    for later_load, repeated in loads.repeats(connection, table.name, after=load_id):
        keys = stored_names(frames.with_columns(repeated, "case"), table)
        keys = frames.keep(keys, spans.holds(keys[owner], keys["target_time"] // DAY))
        _hand_over(connection, table, keys, load_id, later_load)
    connection.execute(table.delete().where(of_load))
    return set(spans.owner.tolist())


def _hand_over(
    connection: sa.Connection, table: sa.TableClause, keys: pd.DataFrame, giver: int, taker: int
) -> None:
    """Make rows belong to the load that repeated them, with the groups that it gave them."""
    if keys.empty:
        return
    names = keys.columns.drop("group_id")
    mark = "?" if connection.dialect.name == "sqlite" else "%s"
    connection.exec_driver_sql(
        f"UPDATE {table.name} SET load_id = {int(taker)}, group_id = {mark} "
        f"WHERE load_id = {int(giver)} AND " + " AND ".join(f"{name} = {mark}" for name in names),
        list(keys[["group_id", *names]].itertuples(index=False, name=None)),
    )
