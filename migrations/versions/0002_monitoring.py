"""Monitors and their states, alerts, silences, the outbox and the record of checks."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INT, BIG, REAL, TEXT, BOOL = sa.Integer, sa.BigInteger, sa.Double, sa.Text, sa.Boolean


def _create(name: str, key: dict[str, Any], required: dict[str, Any], **optional: Any) -> None:
    op.create_table(
        name,
        *(sa.Column(n, kind, primary_key=True, autoincrement=False) for n, kind in key.items()),
        *(sa.Column(n, kind, nullable=False) for n, kind in required.items()),
        *(sa.Column(n, kind) for n, kind in optional.items()),
    )


def upgrade() -> None:
    subject = {"track_id": INT, "pool": TEXT, "series": TEXT, "model": TEXT, "horizon": TEXT}
    binary = sa.LargeBinary
    _create(
        "monitors",
        {"key": TEXT},
        {"settled": INT, "slices": TEXT, "signals": TEXT, "memory": binary, "history": binary},
    )
    _create(
        "states",
        {"key": TEXT},
        {"name": TEXT, "labels": TEXT, "level": REAL, "tracks": INT, "state": TEXT, "floor": REAL}
        | {"n_recent": BIG, "reason": TEXT, "groups": TEXT, "members": TEXT, "rules": TEXT},
        **subject,
        previous_state=TEXT,
        picp_recent=REAL,
        change=REAL,
        surprise=REAL,
        as_of=INT,
        sparse_from=INT,
        revisit_at=BIG,
        alert_id=INT,
        slice=TEXT,
        overdue=TEXT,
        overdue_since=INT,
        newest_actual=TEXT,
        newest_forecast=TEXT,
    )
    _create(
        "alerts",
        {"id": INT},
        {"kind": TEXT, "monitor": TEXT, "name": TEXT, "labels": TEXT, "fired_on": INT}
        | {"recorded_at": BIG, "summary": TEXT, "whole": BOOL, "slices": TEXT, "firings": INT}
        | {"last_fired_on": INT, "diagnosis": TEXT, "waiting": TEXT, "told_firings": INT},
        **subject,
        level=REAL,
        ended_on=INT,
        ending=TEXT,
        told_at=BIG,
        acknowledged_at=BIG,
        acknowledged_by=TEXT,
        note=TEXT,
        dismissed_on=INT,
        dismissed_by=TEXT,
    )
    _create(
        "silences",
        {"id": INT},
        {"matcher": TEXT, "starts_at": BIG, "ends_at": BIG, "reason": TEXT, "author": TEXT},
    )
    _create("notices", {"id": INT}, {"at": BIG, "content": TEXT})
    _create(
        "outbox",
        {"id": TEXT},
        {"position": INT, "route": TEXT, "type": TEXT, "at": BIG, "title": TEXT, "text": TEXT}
        | {"data": TEXT, "attempts": INT, "retry_at": BIG, "refused": BOOL},
        error=TEXT,
        delivered_at=BIG,
    )
    op.create_index("outbox_waiting", "outbox", ["delivered_at"])
    op.create_index("outbox_order", "outbox", ["position"], unique=True)
    _create(
        "checks",
        {"id": INT},
        {"started_at": BIG, "seq": BIG, "tracks": INT, "problems": TEXT},
        finished_at=BIG,
    )
