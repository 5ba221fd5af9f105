"""A correction may hold many tracks, a rule names its inputs, and a proposal can be declined."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    with op.batch_alter_table("corrections") as table:
        table.alter_column("track_id", existing_type=sa.Integer, nullable=True)
        table.add_column(sa.Column("pool", sa.Text))
        table.add_column(sa.Column("members", sa.Text, nullable=False, server_default="[]"))
    op.add_column(
        "correction_revisions", sa.Column("needs", sa.Text, nullable=False, server_default="[]")
    )
    op.execute(
        "UPDATE corrections SET status = 'declined' "
        "WHERE status = 'revoked' AND approved_at IS NULL"
    )
    # So that the next check judges each standing one again, and finds what its rule needs.
    op.execute("UPDATE corrections SET checked_seq = 0 WHERE status IN ('proposed', 'approved')")
