"""A monthly series whose date floats, such as the last working day, keeps its usual date."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column("series", sa.Column("usual_date", sa.Integer))
