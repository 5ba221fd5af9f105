"""What each source held at its last sync, and what syncs and POSTs found at fault.

The watermarks go, so the next sync reads its source whole, and mends what they had missed.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

INT, BIG, TEXT = sa.Integer, sa.BigInteger, sa.Text


def _required(**columns: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def upgrade() -> None:
    op.drop_table("watermarks")
    op.create_table(
        "synced_sources",
        sa.Column("name", TEXT, primary_key=True),
        *_required(definition=TEXT, revision=INT, seq=BIG, edge=TEXT, lines=BIG),
        *_required(series_ids=TEXT, paired=TEXT, targets=sa.LargeBinary),
    )
    op.create_table(
        "synced_rows",
        sa.Column("source", TEXT, primary_key=True),
        sa.Column("page", INT, primary_key=True, autoincrement=False),
        *_required(fingerprints=sa.LargeBinary),
    )
    op.create_table(
        "load_faults",
        sa.Column("id", INT, primary_key=True, autoincrement=False),
        *_required(feed=TEXT, kind=TEXT, topic=TEXT, at=BIG, reason=TEXT, samples=TEXT),
        *_required(series_ids=TEXT, row_count=BIG, mended=sa.Boolean),
        sa.Column("ends_at", BIG),
        sa.Column("load_id", INT),
    )
    op.add_column(
        "in_place_sources", sa.Column("bounds", TEXT, nullable=False, server_default="{}")
    )
