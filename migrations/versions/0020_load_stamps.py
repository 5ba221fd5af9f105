"""Each load keeps its first and last target as written, so that an undo knows where to look."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    for name in ("first_stamp", "last_stamp"):
        op.add_column("loads", sa.Column(name, sa.BigInteger))
