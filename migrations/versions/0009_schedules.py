"""Tracks keep their schedule and retirements, and exclusions say how they read their dates.

The defaults leave every figure as it was.
"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("tracks", sa.Column("schedule", sa.Text, nullable=False, server_default=""))
    op.add_column("tracks", sa.Column("retirements", sa.Text, nullable=False, server_default="[]"))
    op.add_column(
        "exclusions", sa.Column("as_written", sa.Boolean, nullable=False, server_default=sa.false())
    )
