"""Delivery in stages: route and group the notices, send what is due, record each attempt."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from .. import times
from ..errors import InputError
from ..settings.routes import Route
from ..store import outbox
from ..store.engine import Store
from ..store.locks import job_lock
from ..store.outbox import Message
from .channels import Failure, send
from .routing import follow_corrected_address, new_message_id, route_notices

# The first attempts follow at each run; later ones wait from a minute up to ten, for ever.
# A longer wait would hold back a page after its receiver is up again.
PROMPT_ATTEMPTS = 4
LONGEST_WAIT = 10 * times.MINUTE
DELIVERED_KEPT = 90 * times.DAY


def deliver(store: Store, routes: Sequence[Route], now: int, *, at_once: bool = False) -> int:
    """Send what is due, and return how many messages are left waiting.

    `at_once` cuts every wait short. Delivery is at least once and in order: a message counts as
    sent only after its receiver took it.
    """
    if not routes:
        return 0
    with job_lock(store, "delivery"):
        with store.write() as connection:
            follow_corrected_address(connection, routes)
            route_notices(connection, routes, now)
            outbox.forget_delivered(connection, before=now - DELIVERED_KEPT)
            waiting = outbox.undelivered(connection)
        keys = {route.key for route in routes}
        left = sum(message.route in keys for message in waiting)
        for route in routes:
            for message in (queued for queued in waiting if queued.route == route.key):
                if at_once or message.retry_at <= now:
                    message = _after_attempt(message, send(route, message), now)
                    with store.write() as connection:
                        outbox.messages.save(connection, [message])
                if message.delivered_at is not None:
                    left -= 1
                elif not message.refused:
                    break
    return left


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
            failure = send(route, Message(new_message_id(), 0, route.key, "test", now, *content))
            rows.append((route.key, not failure, failure and failure.reason))
    return pd.DataFrame(rows, columns=["route", "delivered", "error"])


def _after_attempt(message: Message, failure: Failure | None, now: int) -> Message:
    attempts = message.attempts + 1
    if failure is None:
        return replace(message, attempts=attempts, delivered_at=now, error=None, refused=False)
    doublings = min(attempts - PROMPT_ATTEMPTS, 20)
    wait = min(times.MINUTE * 2**doublings, LONGEST_WAIT) if doublings >= 0 else 0
    return replace(
        message,
        attempts=attempts,
        retry_at=now + wait,
        error=failure.reason,
        refused=failure.refused,
    )
