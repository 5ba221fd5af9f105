"""Sources that are audited where they live."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("series", sa.Column("source", sa.Text))
    op.create_table(
        "in_place_sources",
        sa.Column("name", sa.Text, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("definition", "loads", "digests", "shares", "reach")
        ),
        sa.Column("edge", sa.Text),
    )
    op.create_table(
        "in_place_spellings",
        sa.Column("track_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("spellings", sa.Text, nullable=False),
    )
    op.create_table(
        "in_place_days",
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("forecasts", sa.BigInteger, nullable=False),
        sa.Column("targets", sa.LargeBinary, nullable=False),
    )
