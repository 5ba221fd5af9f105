"""The rules that each zone's local days were counted by."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "zone_rules",
        sa.Column("zone", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
    )
