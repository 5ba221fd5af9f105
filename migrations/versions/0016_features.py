"""Forecasts and actuals may have features."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    for table in ("forecasts", "actuals", "undone_forecasts", "undone_actuals"):
        op.add_column(table, sa.Column("features", sa.Text))
