"""What has changed since a check last replayed a track in vain."""

from collections.abc import Sequence

import sqlalchemy as sa

from . import schema
from .corrections import Attempt, attempts


def changed_since(connection: sa.Connection, tried: Sequence[Attempt]) -> dict[int, int]:
    """For each of these tracks whose rows changed after its attempt, the earliest day that did."""
    if not tried:
        return {}
    table = schema.changes
    own_seq = sa.select(attempts.c.seq).where(attempts.c.track_id == table.c.track_id)
    query = sa.select(table.c.track_id, sa.func.min(table.c.first_day)).where(
        table.c.seq > min(one.seq for one in tried),  # which an index can serve
        table.c.seq > own_seq.scalar_subquery(),
    )
    return {row[0]: row[1] for row in connection.execute(query.group_by(table.c.track_id))}
