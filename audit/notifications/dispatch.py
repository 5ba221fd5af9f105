"""Delivery in stages: route and group the notices, send what is due, record each attempt."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from .. import times
from ..legacy import bulk
from ..settings.matching import matches
from ..settings.routes import Route
from ..store import outbox
from ..store.engine import Store
from ..store.locks import turn
from ..store.outbox import Message, Notice, Posted
from .channels import Failure, send

# The first attempts follow at each run; later ones wait from a minute up to ten, for ever.
# A longer wait would hold back a page after its receiver is up again.
PROMPT_ATTEMPTS = 4
LONGEST_WAIT = 10 * times.MINUTE
# Notices wait this long for a first route to be set up.
OLDEST_NOTICE = 30 * times.DAY
DELIVERED_KEPT = 90 * times.DAY
LARGEST_GROUP = 1000
_LINES_SHOWN = 15


def deliver(store: Store, routes: Sequence[Route], now: int, *, at_once: bool = False) -> int:
    """Returns how many messages are left waiting. `at_once` cuts every wait short.

    At least once and in order: a message counts as sent only after its receiver took it.
    """
    if not routes:
        return 0
    with turn(store, "delivery"):
        with store.write() as connection:
            _follow_corrected_address(connection, routes)
            _route_notices(connection, routes, now)
            outbox.forget_delivered(connection, before=now - DELIVERED_KEPT)
            waiting = outbox.undelivered(connection)
        keys = {route.key for route in routes}
        left = sum(one.route in keys for one in waiting)
        for route in routes:
            for message in (one for one in waiting if one.route == route.key):
                if at_once or message.retry_at <= now:
                    message = _after(message, send(route, message), now)
                    with store.write() as connection:
                        outbox.messages.save(connection, [message])
                if message.delivered_at is not None:
                    left -= 1
                elif not message.refused:
                    break
    return left


def send_test(route: Route, now: int) -> Failure | None:
    text = "This is a test from covaudit. The route works."
    return send(
        route,
        Message(_new_id(), 0, route.key, "test", now, "covaudit: test", text, {"summary": text}),
    )


def _after(message: Message, failure: Failure | None, now: int) -> Message:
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


def _route_notices(connection: sa.Connection, routes: Sequence[Route], now: int) -> None:
    posted = outbox.notices.read(connection)
    recent = [one for one in posted if one.at > now - OLDEST_NOTICE]
    groups = [(route, group) for route in routes for group in _groups(route, recent)]
    first = bulk.next_id(connection, outbox.messages.c.position)
    outbox.messages.save(
        connection,
        [_message(place, route, *group) for place, (route, group) in enumerate(groups, first)],
    )
    outbox.notices.delete(connection, [one.id for one in posted])


def _follow_corrected_address(connection: sa.Connection, routes: Sequence[Route]) -> None:
    """A webhook without a name goes by its address, and mending that must not lose its messages."""
    keys = {route.key for route in routes}
    stranded = [m for m in outbox.undelivered(connection) if "#" in m.route and m.route not in keys]
    if len({message.route for message in stranded}) != 1:
        return
    unnamed = {route.key for route in routes if route.webhook and not route.name}
    if len(new := sorted(unnamed - outbox.used_routes(connection))) == 1:
        outbox.messages.save(connection, [replace(m, route=new[0], retry_at=0) for m in stranded])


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


def _groups(route: Route, posted: Sequence[Posted]) -> Iterator[tuple[int, list[Notice]]]:
    """What one check found of one type and state goes in one message."""
    groups = defaultdict(list)
    for one in posted:
        if _wants(route, notice := one.notice):
            shared = notice.state if _grouped(route, notice) else one.id
            groups[one.at, notice.type, shared].append(notice)
    for (at, *_), notices in groups.items():
        for start in range(0, len(notices), LARGEST_GROUP):
            yield at, notices[start : start + LARGEST_GROUP]


def _message(position: int, route: Route, at: int, notices: Sequence[Notice]) -> Message:
    lead, count = notices[0], len(notices)
    data = lead.data
    thing, _, happened = lead.type.partition(".")
    if _grouped(route, lead):
        data = data | {"count": count, f"{thing}s": [notice.data for notice in notices]}
    if thing == "state":
        thing, happened = "monitor", f"now {lead.state}"
    elif lead.state == "stale":
        thing = "data alert"
    happened = "still open" if happened == "reminder" else happened
    title = f"{count:,} {thing}s {happened}" if count > 1 else f"{thing} {happened}"
    if count == 1 and (name := data.get("name") or data.get("series")):
        title += f": {name}"
    lines = [f"{n.summary}\n{n.data.get('url', '')}".rstrip() for n in notices[:_LINES_SHOWN]]
    if count > _LINES_SHOWN:
        lines.append(f"And {count - _LINES_SHOWN:,} more.")
    text = "\n\n".join(lines)
    return Message(_new_id(), position, route.key, lead.type, at, f"covaudit: {title}", text, data)


def _new_id() -> str:
    return f"msg_{uuid.uuid4().hex}"
