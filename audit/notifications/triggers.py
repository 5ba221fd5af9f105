"""What the routes have yet to be told: the gap between each incident and what they last heard."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from .. import times
from ..alerts.listing import alert_row
from ..alerts.silencing import muting
from ..labels import TRACK_KEYS
from ..settings.file import Settings
from ..store import outbox
from ..store.alerts import DATA, IS_OPEN, Alert, Silence, alerts
from ..store.monitors import State
from ..store.outbox import Notice
from .compose import is_about


class _Member(NamedTuple):
    """An alert of an incident."""

    alert: Alert
    status: str
    notice: Notice  # but for its type
    routes: set[str]


def announce_alerts(connection: sa.Connection, settings: Settings, now: int) -> None:
    """An alert that opened and resolved unheard, as past ones do, is never announced."""
    silences, remind = muting(connection, now), times.parse_duration(settings.policy.remind)
    pending = alerts.read(connection, IS_OPEN | alerts.c.told_at.is_not(None))
    incidents = defaultdict(list)
    for alert in sorted(pending, key=lambda a: (a.kind, a.id != (a.incident or a.id), not a.pool)):
        incidents[alert.incident or alert.id].append(_member(alert, silences, settings))
    owed = [news for members in incidents.values() for news in _owed(members, now, remind)]
    told = [
        replace(alert, told_at=now if alert.is_open else None, told_firings=alert.firings)
        for alert in (member.alert for _, member in owed)
    ]
    alerts.save(connection, told)
    outbox.post(connection, [replace(member.notice, type=kind) for kind, member in owed], now=now)


def _member(alert: Alert, silences: Sequence[Silence], settings: Settings) -> _Member:
    row = alert_row(alert, silences)
    words = alert.summary if alert.is_open else f"Resolved: {row.resolution}."
    data = row._asdict() | {"diagnosis": alert.diagnosis}
    state = "stale" if alert.kind == DATA else "alert"
    notice = Notice("", f"{alert.name}: {words}", data, alert.routed_labels, state)
    routes = {route.key for route in settings.routes if is_about(route, notice)}
    return _Member(alert, row.status, notice, routes)


def _owed(members: Sequence[_Member], now: int, remind: int) -> Iterator[tuple[str, _Member]]:
    """The notices owed about one incident, whose leading alert comes first.

    While its routes know the incident to be open, an alert that joins waits for the next reminder
    or escalation, and one that resolves waits for the last.
    """
    known = [
        member
        for member in members
        if member.status in ("firing", "acknowledged") and member.alert.told_at is not None
    ]
    aware = set().union(*(member.routes for member in known))
    firing = []
    for member in members:
        is_news = not known or not member.routes <= aware
        if member.status == "resolved" and is_news:
            yield "alert.resolved", member
        elif member.status == "firing" and is_news:
            yield "alert.fired", member
        elif member.status == "firing":
            firing.append(member)
    if not firing:
        return
    told = [member.alert for member in firing if member.alert.told_at is not None]
    # A lasting fault fires again and again, so it is announced only as a count doubles.
    if (
        len(firing) - len(told) >= len(known)
        or any(lead.firings >= 2 * lead.told_firings for lead in told[:1])
        or any(alert.told_firings == 0 for alert in told)  # it has spread, or come back
    ):
        yield from (("alert.escalated", member) for member in firing)
    elif now - min(alert.told_at or 0 for alert in told or [m.alert for m in known]) >= remind:
        yield from (("alert.reminder", member) for member in firing)


def announce_states(
    connection: sa.Connection,
    states: Sequence[State],
    previous: Mapping[str, str],
    carriers: Mapping[str, list[int]],
    settings: Settings,
    now: int,
) -> None:
    """Monitors that came into a state which has no alert and which some route asks for.

    `carriers` are, by a pool's key, the ids of the tracks through which a silence mutes it.
    """
    wanted = {state for route in settings.routes for state in route.states} - {"alert"}
    notices = []
    for state in states:
        if state.state != previous.get(state.key) and state.state in wanted:
            names = ("name", *TRACK_KEYS, "state", "picp_recent", "n_recent", "reason")
            data = {name: getattr(state, name) for name in names}
            data["carried_by"] = carriers.get(state.key, [])
            summary = f"{state.name}: {state.reason}"
            notices.append(Notice("state.entered", summary, data, [state.labels], state.state))
    outbox.post(connection, notices, now=now)
