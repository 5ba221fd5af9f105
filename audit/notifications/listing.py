"""Messages, and what became of each, as every interface shows them."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from ..alerts.tables import typed_table
from ..settings.routes import Route
from ..store.outbox import Message, messages
from ..text.states import iso_time


class MessageRow(NamedTuple):
    id: str
    route: str
    type: str
    at: str
    status: str
    attempts: int
    delivered_at: str | None
    retry_at: str | None
    error: str | None
    title: str


def message_table(
    connection: sa.Connection, routes: Sequence[Route], *, waiting: bool, limit: int | None
) -> pd.DataFrame:
    """Newest first. With `waiting`, only the undelivered ones whose route still exists."""
    keys = [route.key for route in routes]
    conditions: list[sa.ColumnElement[bool]] = []
    if waiting:
        conditions.append(messages.c.delivered_at.is_(None))
    if waiting and routes:
        conditions.append(messages.c.route.in_(keys))
    listed = messages.read(connection, *conditions, order=messages.c.position.desc(), limit=limit)
    return typed_table(
        MessageRow,
        listed,
        at=[iso_time(message.at) for message in listed],
        status=[_status(message, keys) for message in listed],
        delivered_at=[iso_time(message.delivered_at) for message in listed],
        retry_at=[iso_time(message.retry_at) if message.error else None for message in listed],
    )


def _status(message: Message, routes: Container[str]) -> str:
    if message.delivered_at is not None:
        return "delivered"
    if routes and message.route not in routes:
        return "route removed"
    return "failing" if message.attempts else "waiting"
