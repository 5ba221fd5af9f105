"""Messages keep their notices, so that they can be shortened, split and partly silenced."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    for name in ("notices", "taken_by"):
        op.add_column("outbox", sa.Column(name, sa.Text, nullable=False, server_default="[]"))
    op.add_column("outbox", sa.Column("set_aside", sa.Text))
    outbox = sa.table("outbox", sa.column("id"), sa.column("notices"))
    waiting = sa.text("SELECT id, type, text, data FROM outbox WHERE delivered_at IS NULL")
    for key, kind, text, stored in op.get_bind().execute(waiting).all():
        data = json.loads(stored)
        group = data.get(kind.partition(".")[0] + "s")
        notices = [_notice(kind, one, None if group else text) for one in group or [data]]
        op.execute(outbox.update().where(outbox.c.id == key).values(notices=json.dumps(notices)))
    op.drop_column("outbox", "text")
    op.drop_column("outbox", "data")
    # The parts of a message that is split keep its place.
    op.drop_index("outbox_order", "outbox")
    op.create_index("outbox_order", "outbox", ["position"])


def _notice(kind: str, data: dict[str, Any], summary: str | None) -> dict[str, Any]:
    keys, state = ["series", "model", "horizon", "level"], data.get("state")
    words = data.get("summary") or data.get("suggestion") or data.get("reason")
    if kind.startswith("alert."):
        keys, state = [*keys, "kind", "id"], "stale" if data["kind"] == "data" else "alert"
    if kind.endswith((".resolved", ".revoked")):
        words = kind.replace(".", " ").capitalize() + "."
    return {
        "type": kind,
        "summary": summary or f"{data.get('name') or data.get('series')}: {words}",
        "data": data,
        "labels": [{key: str(data[key]) for key in keys if data.get(key) is not None}],
        "state": state,
    }
