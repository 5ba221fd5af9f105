"""The outlook's fitted models, and the days at risk that have been announced."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "outlook_models",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("track_id", sa.Integer, nullable=False),
        sa.Column("fitted_on", sa.Integer, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "outlook_announced",
        sa.Column("track_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("days", sa.Text, nullable=False),
    )
