"""Which routes get each notice, and how their notices are grouped into messages."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from .. import times
from ..labels import matches
from ..settings.routes import Route
from ..store import bulk, outbox
from ..store.outbox import Message, Notice, PostedNotice

# Notices wait this long for a first route to be set up.
OLDEST_NOTICE = 30 * times.DAY
LARGEST_GROUP = 1000
_LINES_SHOWN = 15


def route_notices(connection: sa.Connection, routes: Sequence[Route], now: int) -> None:
    """Replace the posted notices by the messages that the routes are to be sent."""
    posted = outbox.notices.read(connection)
    recent = [entry for entry in posted if entry.at > now - OLDEST_NOTICE]
    groups = [(route, group) for route in routes for group in _groups(route, recent)]
    first = bulk.next_id(connection, outbox.messages.c.position)
    outbox.messages.save(
        connection,
        [_message(place, route, *group) for place, (route, group) in enumerate(groups, first)],
    )
    outbox.notices.delete(connection, [entry.id for entry in posted])


def follow_corrected_address(connection: sa.Connection, routes: Sequence[Route]) -> None:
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
    return Message(
        new_message_id(), position, route.key, first.type, at, f"covaudit: {title}", text, data
    )


def new_message_id() -> str:
    return f"msg_{uuid.uuid4().hex}"
