"""A series may have a calendar."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("series", sa.Column("holidays", sa.Text))
