"""Delivery in stages: route the notices, hold what is silenced, send what is due."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..errors import InputError
from ..settings.file import Settings
from ..settings.notice_types import TEST
from ..settings.routes import Route
from ..store import outbox
from ..store.engine import Store
from ..store.locks import job_lock
from ..store.outbox import GIVEN_UP, NEVER, Notice, OutboxMessage, messages
from . import compose, holding, webhooks
from .failures import Blame, Failure

UNDELIVERED = "Some notifications could not be delivered. The list of deliveries says why."
# The first attempts follow at each run; later ones wait from a minute up to ten.
# A longer wait would hold back a page after its receiver is up again.
PROMPT_ATTEMPTS = 4
LONGEST_WAIT = 10 * times.MINUTE
REFUSED_TRIED_FOR = 3 * times.DAY
KEPT = 90 * times.DAY
_FAILING_SECONDS = 120  # that one route may take from a run


def deliver(store: Store, settings: Settings, now: int, *, at_once: bool = False) -> int:
    """Send what is due, and return how many messages have not got through.

    `at_once` cuts every wait short, and takes up those that were given up. Delivery is at least
    once: a message counts as sent only after its receiver took it.
    """
    if not (routes := settings.routes):
        return 0
    with job_lock(store, "delivery"):
        with store.write() as connection:
            given_up = messages.c.set_aside == GIVEN_UP
            old = (messages.c.delivered_at < now - KEPT) | given_up & (messages.c.at < now - KEPT)
            connection.execute(messages.table.delete().where(old))
            if at_once:
                connection.execute(messages.table.update().where(given_up).values(set_aside=None))
            _follow_corrected_address(connection, routes)
            compose.route_notices(connection, settings, now)
            holding.hold_silenced(connection, now)
            waiting = outbox.undelivered(connection)
        queues = ([message for message in waiting if message.route == r.key] for r in routes)
        return sum(
            _send_queue(store, route, deque(queue), now, at_once)
            for route, queue in zip(routes, queues, strict=True)
        )


def _send_queue(
    store: Store, route: Route, queue: deque[OutboxMessage], now: int, at_once: bool
) -> int:
    """In order, except that a message which keeps failing lets later ones pass."""
    passed: list[OutboxMessage] = []
    lost, deadline = 0, time.monotonic() + _FAILING_SECONDS
    while queue:
        message = queue.popleft()
        if message.set_aside or (message.retry_at > now and not at_once):
            passed.append(message)
            if message.set_aside or message.refused:
                continue
            break
        failure = _send(route, message)
        with store.write() as connection:
            if failure and failure.blame is Blame.SIZE and (halves := _halves(message)):
                holding.substitute(connection, message, halves)
                queue.extendleft(reversed(halves))
                continue
            tried = _after_attempt(message, failure, now)
            messages.save(connection, [tried])
            if tried.delivered_at is not None:
                passed = _overtaken(connection, passed, message)
        lost += bool(tried.error and (tried.delivered_at is not None or tried.set_aside))
        if failure and tried.delivered_at is None:
            passed.append(tried)
            may_pass = tried.refused or (failure.blame is Blame.UNKNOWN and tried.attempts > 1)
            if not may_pass or time.monotonic() > deadline:
                break
    return lost + sum(not message.set_aside for message in (*passed, *queue))


def _send(route: Route, message: OutboxMessage) -> Failure | None:
    try:
        if not route.apprise_env:
            return webhooks.post(route, message)
        from .services import notify

        return notify(route, message)
    except InputError as error:
        return Failure(str(error))


def _halves(message: OutboxMessage) -> list[OutboxMessage]:
    content, half = message.content, len(message.notices) // 2
    parts = (content[:half], content[half:]) if half else ()
    return [compose.with_notices(message, part) for part in parts]


def _after_attempt(message: OutboxMessage, failure: Failure | None, now: int) -> OutboxMessage:
    error = failure.reason if failure else None
    message = replace(message, attempts=message.attempts + 1, error=error)
    if failure is None or failure.blame is Blame.ADDRESS:
        return replace(message, delivered_at=now, refused=False, notices=[], taken_by=[])
    doublings = min(message.attempts - PROMPT_ATTEMPTS, 20)
    wait = min(times.MINUTE * 2**doublings, LONGEST_WAIT) if doublings >= 0 else 0
    refused = message.refused if failure.blame is Blame.UNKNOWN else failure.blame != Blame.ROUTE
    hopeless = refused and doublings >= 0 and now - message.at >= REFUSED_TRIED_FOR
    return replace(
        message,
        retry_at=NEVER if math.isinf(failure.wait) else now + math.ceil(max(wait, failure.wait)),
        refused=refused,
        set_aside=GIVEN_UP if hopeless else None,
        taken_by=failure.taken_by or message.taken_by,
    )


def _overtaken(
    connection: sa.Connection, passed: Sequence[OutboxMessage], delivered: OutboxMessage
) -> list[OutboxMessage]:
    """What is left of earlier messages. The route works, so a failure of theirs is their own."""
    left = []
    for message in passed:
        own_fault = message.refused or not message.set_aside
        parts = holding.without_outdated(replace(message, refused=own_fault), delivered)
        if parts != [message]:
            holding.substitute(connection, message, parts)
        left += parts
    return left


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
            notice = Notice(TEST, text, {"summary": text}, [])
            failure = _send(route, compose.message_of(route, now, [notice]))
            rows.append((route.key, not failure, failure and failure.reason))
    return pd.DataFrame(rows, columns=["route", "delivered", "error"])
