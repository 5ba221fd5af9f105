"""Delivery in stages: route and group the notices, send what is due, record each attempt."""

import uuid
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..alerts.listing import typed_table
from ..errors import InputError
from ..labels import matches
from ..settings.routes import Route
from ..store import bulk, outbox
from ..store.engine import Store
from ..store.locks import job_lock
from ..store.outbox import Message, Notice, PostedNotice, messages
from ..text.states import iso_time
from .channels import Failure, send

# The first attempts follow at each run; later ones wait from a minute up to ten, for ever.
# A longer wait would hold back a page after its receiver is up again.
PROMPT_ATTEMPTS = 4
LONGEST_WAIT = 10 * times.MINUTE
DELIVERED_KEPT = 90 * times.DAY
# Notices wait this long for a first route to be set up.
OLDEST_NOTICE = 30 * times.DAY
LARGEST_GROUP = 1000
_LINES_SHOWN = 15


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


def deliver(store: Store, routes: Sequence[Route], now: int, *, at_once: bool = False) -> int:
    """Send what is due, and return how many messages are left waiting.

    `at_once` cuts every wait short. Delivery is at least once and in order: a message counts as
    sent only after its receiver took it.
    """
    if not routes:
        return 0
    with job_lock(store, "delivery"):
        with store.write() as connection:
            _follow_corrected_address(connection, routes)
            _route_notices(connection, routes, now)
            expired = messages.c.delivered_at < now - DELIVERED_KEPT
            connection.execute(messages.table.delete().where(expired))
            waiting = outbox.undelivered(connection)
        keys = {route.key for route in routes}
        left = sum(message.route in keys for message in waiting)
        for route in routes:
            for message in (queued for queued in waiting if queued.route == route.key):
                if at_once or message.retry_at <= now:
                    message = _after_attempt(message, send(route, message), now)
                    with store.write() as connection:
                        messages.save(connection, [message])
                if message.delivered_at is not None:
                    left -= 1
                elif not message.refused:
                    break
    return left


def _route_notices(connection: sa.Connection, routes: Sequence[Route], now: int) -> None:
    """Replace the posted notices by the messages that the routes are to be sent."""
    posted = outbox.notices.read(connection)
    recent = [entry for entry in posted if entry.at > now - OLDEST_NOTICE]
    groups = [(route, group) for route in routes for group in _groups(route, recent)]
    first = bulk.next_id(connection, messages.c.position)
    new = [_message(place, route, *group) for place, (route, group) in enumerate(groups, first)]
    messages.save(connection, new)
    outbox.notices.delete(connection, [entry.id for entry in posted])


def _follow_corrected_address(connection: sa.Connection, routes: Sequence[Route]) -> None:
    """A webhook without a name goes by its address, and mending that must not lose its messages."""
    keys = {route.key for route in routes}
    stranded = [m for m in outbox.undelivered(connection) if "#" in m.route and m.route not in keys]
    if len({message.route for message in stranded}) != 1:
        return
    unnamed = {route.key for route in routes if route.webhook and not route.name}
    used = connection.scalars(sa.select(messages.c.route).distinct())
    if len(new := sorted(unnamed.difference(used))) == 1:
        messages.save(connection, [replace(m, route=new[0], retry_at=0) for m in stranded])


def _wants(route: Route, notice: Notice) -> bool:
    # A correction's daily figures are for the service that applies them, not for people.
    usual = not (route.apprise_env and notice.type == "correction.updated")
    return (
        (usual if route.types is None else notice.type in route.types)
        and (notice.state is None or notice.state in route.states)
        and any(matches(route.match, labels) for labels in notice.labels or [{}])
    )


def _grouped(route: Route, notice: Notice) -> bool:
    """Only what a service acts on goes to a webhook singly."""
    return bool(notice.state or route.apprise_env or notice.type == "correction.proposed")


def _groups(route: Route, posted: Sequence[PostedNotice]) -> Iterator[tuple[int, list[Notice]]]:
    """What one check found of one type and state goes in one message."""
    groups = defaultdict(list)
    for entry in posted:
        if _wants(route, notice := entry.notice):
            shared = notice.state if _grouped(route, notice) else entry.id
            groups[entry.at, notice.type, shared].append(notice)
    for (at, *_), notices in groups.items():
        for start in range(0, len(notices), LARGEST_GROUP):
            yield at, notices[start : start + LARGEST_GROUP]


def _message(position: int, route: Route, at: int, notices: Sequence[Notice]) -> Message:
    first, count = notices[0], len(notices)
    data = first.data
    subject, _, happened = first.type.partition(".")
    if _grouped(route, first):
        data = data | {"count": count, f"{subject}s": [notice.data for notice in notices]}
    if subject == "state":
        subject, happened = "monitor", f"now {first.state}"
    elif first.state == "stale":
        subject = "data alert"
    happened = "still open" if happened == "reminder" else happened
    title = f"{count:,} {subject}s {happened}" if count > 1 else f"{subject} {happened}"
    if count == 1 and (name := data.get("name") or data.get("series")):
        title += f": {name}"
    lines = [f"{n.summary}\n{n.data.get('url', '')}".rstrip() for n in notices[:_LINES_SHOWN]]
    if count > _LINES_SHOWN:
        lines.append(f"And {count - _LINES_SHOWN:,} more.")
    text = "\n\n".join(lines)
    return Message(_new_id(), position, route.key, first.type, at, f"covaudit: {title}", text, data)


def _new_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


def send_tests(routes: Sequence[Route], name: str | None, now: int) -> pd.DataFrame:
    """Send a test message to the named route, or to each, and say how each went."""
    keys = [route.key for route in routes]
    if not routes:
        raise InputError(
            "The settings have no [[routes]]. Add one to covaudit.toml, or give --config."
        )
    if name not in (None, *keys):
        raise InputError(f"There is no route named {name!r}. The settings have: {', '.join(keys)}.")
    text, rows = "This is a test from covaudit. The route works.", []
    for route in routes:
        if name in (None, route.key):
            content = ("covaudit: test", text, {"summary": text})
            failure = send(route, Message(_new_id(), 0, route.key, "test", now, *content))
            rows.append((route.key, not failure, failure and failure.reason))
    return pd.DataFrame(rows, columns=["route", "delivered", "error"])


def _after_attempt(message: Message, failure: Failure | None, now: int) -> Message:
    message = replace(message, attempts=message.attempts + 1)
    if failure is None:
        return replace(message, delivered_at=now, error=None, refused=False)
    doublings = min(message.attempts - PROMPT_ATTEMPTS, 20)
    wait = min(times.MINUTE * 2**doublings, LONGEST_WAIT) if doublings >= 0 else 0
    return replace(message, retry_at=now + wait, error=failure.reason, refused=failure.refused)


def message_table(
    connection: sa.Connection, routes: Sequence[Route], *, waiting: bool, limit: int | None
) -> pd.DataFrame:
    """Newest first. With `waiting`, only the undelivered ones whose route still exists."""
    keys = [route.key for route in routes]
    conditions = [messages.c.delivered_at.is_(None)] if waiting else []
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
