"""Deliveries as every interface shows them."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..settings.routes import Route
from ..store.outbox import NEVER, SILENCED, Delivery, deliveries
from ..text.dates import clock_time, iso_time
from ..text.listings import typed_table
from ..text.numbers import counted

_UNSENT = deliveries.c.delivered_at.is_(None)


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
    connection: sa.Connection, routes: Sequence[Route], *, failed: bool, limit: int | None
) -> pd.DataFrame:
    """Newest first. With `failed`, only those that a route which still exists is owed."""
    keys, c = [route.key for route in routes], deliveries.c
    conditions = [_UNSENT, c.set_aside.is_distinct_from(SILENCED)] if failed else []
    if failed and routes:
        conditions.append(c.route.in_(keys))
    listed = deliveries.read(connection, *conditions, order=c.position.desc(), limit=limit)
    return typed_table(
        MessageRow,
        listed,
        at=[iso_time(message.at) for message in listed],
        status=[_status(message, keys) for message in listed],
        delivered_at=[iso_time(message.delivered_at) for message in listed],
        retry_at=[iso_time(_next_attempt(message)) for message in listed],
    )


def route_failures(connection: sa.Connection, routes: Sequence[Route], now: int) -> list[str]:
    """For each route that is failing now: what waits, why, and when it is tried again."""
    c, failures = deliveries.c, []
    for route in routes:
        ours = c.route == route.key
        waiting = deliveries.read(
            connection, ours, _UNSENT, c.set_aside.is_(None), order=c.position
        )
        if failing := next((message for message in waiting if message.error), None):
            count = counted(len(waiting), "notification")
            words = f"{count} not delivered. {failing.error} {_retry_words(failing, now)}"
            failures.append(f"{route.key}: {words.rstrip()}")
            continue
        tried = ours, c.attempts > 0, c.set_aside.is_distinct_from(SILENCED)
        for last in deliveries.read(connection, *tried, order=c.position.desc(), limit=1):
            if last.error and (last.delivered_at or now) > now - times.DAY:
                status = _status(last, [route.key])
                failures.append(f"{route.key}: the last notification was {status}. {last.error}")
    return failures


def _retry_words(message: Delivery, now: int) -> str:
    if (at := _next_attempt(message)) is None:
        return ""
    if at <= now:
        return "The next check tries again."
    return f"The first check after {clock_time(times.instant_text(at))} UTC tries again."


def _next_attempt(message: Delivery) -> int | None:
    waits = message.error and message.delivered_at is None and not message.set_aside
    return message.retry_at if waits and message.retry_at < NEVER else None


def _status(message: Delivery, routes: Container[str]) -> str:
    if message.delivered_at is not None:
        return "partly delivered" if message.error else "delivered"
    if routes and message.route not in routes:
        return "route removed"
    return message.set_aside or ("failing" if message.attempts else "waiting")
