"""From notices to messages: which route gets what, together with what, and in which words."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import sqlalchemy as sa

from .. import times
from ..labels import TRACK_KEYS, matches
from ..settings.file import Settings
from ..settings.notice_types import notice_type
from ..settings.routes import Route
from ..store import bulk, outbox
from ..store.alerts import DATA
from ..store.outbox import Notice, OutboxMessage, messages
from ..text.incidents import incident_places
from ..text.names import some_of
from ..text.numbers import counted

# Notices wait this long for a first route to be set up.
OLDEST_NOTICE = 30 * times.DAY
LARGEST_WEBHOOK = 1000
_MOST_LINES = 15


def route_notices(connection: sa.Connection, settings: Settings, now: int) -> None:
    """Replace the posted notices by the messages that the routes are to be sent."""
    posted = outbox.notices.read(connection)
    recent = [
        (entry.at, _with_link(entry.notice, settings.dashboard_url))
        for entry in posted
        if entry.at > now - OLDEST_NOTICE
    ]
    groups = [(route, *group) for route in settings.routes for group in _groups(route, recent)]
    first = bulk.next_id(connection, messages.c.position)
    messages.save(connection, [message_of(*group, n) for n, group in enumerate(groups, first)])
    outbox.notices.delete(connection, [entry.id for entry in posted])


def is_about(route: Route, notice: Notice) -> bool:
    """Whether the route has chosen the notice's tracks and state."""
    return (notice.state is None or notice.state in route.states) and any(
        matches(route.match, labels) for labels in notice.labels or [{}]
    )


def _wants(route: Route, notice: Notice) -> bool:
    usual = notice_type(notice.type).for_people or not route.apprise_env
    wants_type = usual if route.types is None else notice.type in route.types
    return wants_type and is_about(route, notice)


def _groups(
    route: Route, posted: Sequence[tuple[int, Notice]]
) -> Iterator[tuple[int, list[Notice]]]:
    """What one check found of one type and state goes in one message."""
    groups = defaultdict(list)
    for number, (at, notice) in enumerate(posted):
        if _wants(route, notice):
            singly = notice_type(notice.type).for_services and not route.apprise_env
            groups[at, notice.type, number if singly else notice.state].append(notice)
    for (at, *_), notices in groups.items():
        size = len(notices) if route.apprise_env else LARGEST_WEBHOOK
        for start in range(0, len(notices), size):
            yield at, notices[start : start + size]


def _with_link(notice: Notice, dashboard_url: str) -> Notice:
    """To its track if it has exactly one, and else to its alert or to a list."""
    labels, page = notice.labels[0] if notice.labels else {}, notice_type(notice.type).page
    of_tracks = labels.keys() >= {*TRACK_KEYS} and labels.get("kind") != DATA
    if of_tracks and (len(notice.labels) == 1 or page != "track"):
        page += "?" + urlencode({key: labels[key] for key in TRACK_KEYS})
    else:
        page = f"alerts?alert={labels['id']}" if "id" in labels else ""
    return replace(notice, data=notice.data | {"url": f"{dashboard_url.rstrip('/')}/{page}"})


def message_of(
    route: Route, at: int, notices: Sequence[Notice], position: int = 0
) -> OutboxMessage:
    return with_notices(OutboxMessage("", position, route.key, notices[0].type, at, ""), notices)


def with_notices(message: OutboxMessage, notices: Sequence[Notice]) -> OutboxMessage:
    """Other content takes another id, since receivers drop a repeated one."""
    content = [vars(notice) for notice in notices]
    if content == message.notices:
        return message
    return replace(message, id=f"msg_{uuid.uuid4().hex}", title=_title(notices), notices=content)


def _title(notices: Sequence[Notice]) -> str:
    first = notices[0]
    noun = first.type.partition(".")[0]
    noun = "monitor" if noun == "state" else "data alert" if first.state == "stale" else noun
    happened = notice_type(first.type).words.format(state=first.state)
    title = f"covaudit: {counted(len(notices), noun) if notices[1:] else noun} {happened}"
    name = first.data.get("name") or first.data.get("series")
    return f"{title}: {name}" if name and len(_incidents(notices)) == 1 else title.rstrip()


def _incidents(notices: Sequence[Notice]) -> list[list[Notice]]:
    incidents = incident_places((None, notice.data.get("incident")) for notice in notices)
    return [[notices[place] for place in places] for places in incidents]


def webhook_data(message: OutboxMessage) -> dict[str, Any]:
    each = [notice.data for notice in message.content]
    if notice_type(message.type).for_services:
        return each[0]
    return each[0] | {"count": len(each), message.type.partition(".")[0] + "s": each}


def text_within(
    message: OutboxMessage, fits: Callable[[str], bool], plain: Callable[[str], str]
) -> str:
    """A paragraph for as many incidents as fit, and a count of the rest. It ends with the id.

    `plain` keeps users' words from being read as markup. If even one paragraph is too long, so
    is the answer.
    """
    incidents = _incidents(message.content)
    paragraphs = []
    for lead, *others in incidents[:_MOST_LINES]:
        words = plain(lead.summary + _followers_words(others))
        paragraphs.append(f"{words}\n{lead.data.get('url', '')}".rstrip())
    for shown in range(len(paragraphs), 0, -1):
        left = sum(map(len, incidents[shown:]))
        ending = [f"And {left:,} more."] * bool(left) + [f"Message {message.id}"]
        if fits(text := "\n\n".join(paragraphs[:shown] + ending)):
            break
    return text


def _followers_words(others: Sequence[Notice]) -> str:
    names = [name for notice in others if (name := notice.data.get("series"))]
    on = f", on {some_of(names)}" if names else ""
    return f" This incident has {counted(len(others), 'more alert')}{on}." if others else ""
