"""Corrections, their revisions, and the replays that proposed nothing."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _of_type(kind: Any, names: str, *, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "corrections",
        _key("id", sa.Integer),
        *_of_type(sa.Integer, "track_id revision"),
        *_of_type(sa.Text, "status recipe origin evidence proposed_by"),
        *_of_type(sa.BigInteger, "proposed_at checked_seq"),
        *_of_type(sa.Text, "approved_by closed_by note", nullable=True),
        *_of_type(sa.BigInteger, "lead alert_id approved_at closed_at expires_at", nullable=True),
        *_of_type(sa.BigInteger, "starts_after ends_with", nullable=True),
    )
    op.create_index("corrections_of_track", "corrections", ["track_id"])
    op.create_table(
        "correction_revisions",
        _key("tag", sa.Text),
        *_of_type(sa.Integer, "correction_id number"),
        *_of_type(sa.BigInteger, "created_at"),
        *_of_type(sa.Text, "suggestion rule"),
    )
    op.create_index("revisions_of_correction", "correction_revisions", ["correction_id", "number"])
    op.create_table(
        "correction_attempts",
        _key("track_id", sa.Integer),
        *_of_type(sa.BigInteger, "seq at last_actual"),
    )
