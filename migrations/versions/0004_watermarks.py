"""How far each load got in its source."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "watermarks",
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("load_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("edge", sa.Text),
        sa.Column("totals", sa.JSON, nullable=False),
        sa.Column("unreliable", sa.Boolean, nullable=False),
        sa.Column("seen", sa.LargeBinary),
    )
