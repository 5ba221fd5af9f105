"""The last time that a check replayed each track and found no correction worth proposing."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from . import schema
from .records import Records


@dataclass(frozen=True)
class Attempt:
    track_id: int
    seq: int
    at: int
    last_actual: int


attempts = Records("correction_attempts", Attempt)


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
