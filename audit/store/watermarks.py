"""How far `sync` has read each source. A watermark belongs to its load, and falls with it."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from . import schema

_TABLE = sa.table(
    "watermarks",
    *map(sa.column, ("source", "load_id", "definition", "edge")),
    sa.column("totals", sa.JSON),
    sa.column("unreliable", sa.Boolean),
    sa.column("seen", sa.LargeBinary),
)


@dataclass(frozen=True)
class Watermark:
    definition: str  # a digest of the source's settings: with other settings, reading starts afresh
    edge: str | None = None  # as a SQL literal; rows from here on are read again
    totals: list[str] = field(default_factory=list)  # of the rows under the edge
    unreliable: bool = False  # rows have changed without their watermark rising
    seen: bytes | None = None  # fingerprints of the rows read; kept for the newest load only


def _newest_load(connection: sa.Connection, source: str) -> int | None:
    query = sa.select(sa.func.max(_TABLE.c.load_id)).where(_TABLE.c.source == source)
    newest: int | None = connection.scalar(query)
    return newest


def position(connection: sa.Connection, source: str) -> tuple[int | None, Watermark | None]:
    """The source's newest load, and the watermark to go on from.

    That is the newest load's or, after an undo, the last one before any undone load.
    """
    loads, of_source = schema.loads, _TABLE.c.source == source
    newest = _newest_load(connection, source)
    if newest is None:
        return None, None
    first_undone, last_undo = connection.execute(
        sa.select(sa.func.min(loads.c.id), sa.func.max(loads.c.undone_seq)).where(
            loads.c.undone_seq.is_not(None),
            loads.c.id.in_(sa.select(_TABLE.c.load_id).where(of_source)),
        )
    ).one()
    query = sa.select(*(_TABLE.c[name] for name in Watermark.__dataclass_fields__)).where(of_source)
    newest_seq = connection.execute(sa.select(loads.c.seq).where(loads.c.id == newest)).scalar_one()
    if last_undo is not None and last_undo > newest_seq:
        query = query.where(_TABLE.c.load_id < first_undone)
    row = connection.execute(query.order_by(_TABLE.c.load_id.desc()).limit(1)).first()
    return newest, Watermark(*row) if row else None


def record(connection: sa.Connection, source: str, load_id: int, watermark: Watermark) -> None:
    """Keep a load's watermark, and drop the fingerprints of the one before."""
    earlier = (_TABLE.c.source == source, _TABLE.c.load_id == _newest_load(connection, source))
    connection.execute(_TABLE.update().where(*earlier).values(seen=None))
    connection.execute(_TABLE.insert().values(source=source, load_id=load_id, **vars(watermark)))
