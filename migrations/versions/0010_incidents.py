"""Incidents, the size of misses, and the fleet's budget of false alerts."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("incident", sa.Integer))
    op.add_column("states", sa.Column("incident", sa.Integer))
    op.add_column("states", sa.Column("size", sa.Double))
    op.add_column("checks", sa.Column("cautions", sa.Text, nullable=False, server_default="[]"))
    # Checkpoints hold more now, so the next check replays every monitor from the start.
    op.execute("DELETE FROM monitors")
    op.execute("UPDATE states SET members = ''")
    # The roll-ups have new sums. With blank digests, a source's next sync computes every day.
    sources = sa.table("in_place_sources", *map(sa.column, ("name", "digests", "edge")))
    for name, digests, _ in op.get_bind().execute(sa.select(sources)).all():
        blank = json.dumps(dict.fromkeys(json.loads(digests), ""))
        op.execute(sources.update().where(sources.c.name == name).values(digests=blank, edge=None))
