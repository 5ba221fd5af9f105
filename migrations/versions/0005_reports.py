"""Issued reports."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    texts = ("preparer", "since", "until", "selection", "verdicts", "manifest_sha256")
    op.create_table(
        "reports",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("seq", "issued_at")),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("final", "scheduled")),
        sa.Column("supersedes", sa.Integer),
        sa.Column("signer", sa.Text),
    )
    op.create_table(
        "report_contents",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("files", sa.LargeBinary, nullable=False),
    )
