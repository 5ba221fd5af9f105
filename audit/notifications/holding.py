"""What a waiting message leaves out: silenced notices, and those that a later one outdates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from ..alerts.listing import silence_of
from ..alerts.silencing import labels_of_tracks, muting
from ..settings.notice_types import notice_type
from ..store import outbox
from ..store.alerts import IS_OPEN, Silence, alerts
from ..store.corrections import PROPOSED, corrections
from ..store.outbox import GIVEN_UP, SILENCED, Notice, OutboxMessage, messages
from .compose import with_notices

_Key = tuple[str, object]


def hold_silenced(connection: sa.Connection, now: int) -> None:
    """Set aside what is silenced now, however long it has waited, and free what is no longer."""
    silences = muting(connection, now)
    waiting = [
        message
        for message in outbox.undelivered(connection)
        if message.set_aside == SILENCED or (silences and message.set_aside != GIVEN_UP)
    ]
    if not waiting:
        return
    is_muted = _mute_test(connection, silences, waiting)
    is_waiting = corrections.c.status == PROPOSED
    proposals = set(connection.scalars(sa.select(corrections.c.id).where(is_waiting)))
    # What began and ended unheard is not told afterwards.
    ends = {
        (message.route, key)
        for message in waiting
        if not message.taken_by
        for key in _outdated(_held(message.content, is_muted))
    }
    for message in waiting:
        content = message.content
        if message.set_aside and message.type == "correction.proposed":
            content = [notice for notice in content if notice.data["id"] in proposals]
        free = [notice for notice in content if not is_muted(notice)]
        held = [n for n in _held(content, is_muted) if (message.route, _key(n)) not in ends]
        parts = [
            replace(with_notices(message, part), set_aside=aside)
            for part, aside in ((free, None), (held, SILENCED))
            if part
        ]
        if parts != [message]:
            substitute(connection, message, parts)


def without_outdated(message: OutboxMessage, delivered: OutboxMessage) -> list[OutboxMessage]:
    """What is left of a message that a later one has overtaken: itself, a part, or nothing."""
    outdated = _outdated(delivered.content)
    left = [notice for notice in message.content if _key(notice) not in outdated]
    return [with_notices(message, left)] if left else []


def substitute(
    connection: sa.Connection, message: OutboxMessage, parts: Sequence[OutboxMessage]
) -> None:
    messages.delete(connection, [message.id])
    messages.save(connection, parts)


def _mute_test(
    connection: sa.Connection, silences: Sequence[Silence], waiting: Sequence[OutboxMessage]
) -> Callable[[Notice], bool]:
    """A proposal is also muted with the alert that it answers, and a pool with its carriers."""
    ids = {
        id_ for m in waiting for notice in m.content for id_ in notice.data.get("carried_by", ())
    }
    labels = labels_of_tracks(connection, ids)
    muted = {a.id for a in alerts.read(connection, IS_OPEN) if silence_of(a.label_sets, silences)}

    def is_muted(notice: Notice) -> bool:
        matched = notice.data.get("alert_id") in muted or silence_of(notice.labels, silences)
        carriers = [labels.get(id_, {}) for id_ in notice.data.get("carried_by", ())]
        matched = matched or silence_of(carriers, silences)
        return bool(matched) and not notice_type(notice.type).for_services

    return is_muted


def _held(notices: Iterable[Notice], is_muted: Callable[[Notice], bool]) -> list[Notice]:
    return [n for n in notices if notice_type(n.type).silenced == "held" and is_muted(n)]


def _key(notice: Notice) -> _Key:
    return notice.type, notice.data.get("id")


def _outdated(notices: Iterable[Notice]) -> set[_Key]:
    return {(kind, n.data["id"]) for n in notices for kind in notice_type(n.type).outdates}
