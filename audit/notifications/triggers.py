"""What the routes have yet to be told: the gap between each alert and what they last heard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import sqlalchemy as sa

from .. import times
from ..alerts.listing import alert_row, is_silenced
from ..labels import TRACK_KEYS
from ..settings.file import Settings
from ..store import outbox
from ..store.alerts import DATA, IS_OPEN, Alert, alerts, silences_in_force
from ..store.monitors import State
from ..store.outbox import Notice


def announce_alerts(connection: sa.Connection, settings: Settings, now: int) -> None:
    """An alert that opened and resolved unheard, as past ones do, is never announced."""
    silences = silences_in_force(connection, now)
    remind = times.parse_duration(settings.policy.remind)
    notices, announced = [], []
    pending = alerts.read(connection, IS_OPEN | alerts.c.told_at.is_not(None))
    for alert in sorted(pending, key=lambda alert: (alert.kind, alert.pool is not None)):
        facts = alert_row(alert, silences)._asdict()
        kind = _notice_type(alert, facts["status"], now, remind)
        if kind is None:
            continue
        told_at = now if alert.is_open else None
        announced.append(replace(alert, told_at=told_at, told_firings=alert.firings))
        words = alert.summary if alert.is_open else f"Resolved: {facts['resolution']}."
        data = facts | {"diagnosis": alert.diagnosis, "url": _link(settings, facts)}
        state = "stale" if alert.kind == DATA else "alert"
        notices.append(Notice(kind, f"{alert.name}: {words}", data, alert.label_sets, state))
    alerts.save(connection, announced)
    outbox.post(connection, notices, now=now)


def _notice_type(alert: Alert, status: str, now: int, remind: int) -> str | None:
    """The notice that the routes are owed about an alert, if any."""
    if status == "resolved":
        return "alert.resolved"
    if status != "firing":
        return None
    if alert.told_at is None:
        return "alert.fired"
    # A lasting fault fires again and again, so it is announced only as the count doubles.
    if alert.firings >= 2 * alert.told_firings:
        return "alert.escalated"
    return "alert.reminder" if now - alert.told_at >= remind else None


def announce_states(
    connection: sa.Connection,
    states: Sequence[State],
    previous: Mapping[str, str],
    settings: Settings,
    now: int,
) -> None:
    """Monitors that came into a state which has no alert and which some route asks for."""
    wanted = {state for route in settings.routes for state in route.states} - {"alert"}
    silences = silences_in_force(connection, now)
    notices = []
    for state in states:
        entered = state.state != previous.get(state.key)
        if entered and state.state in wanted and not is_silenced([state.labels], silences):
            names = ("name", *TRACK_KEYS, "state", "picp_recent", "n_recent", "reason")
            data = {name: getattr(state, name) for name in names}
            data["url"] = _link(settings, data)
            summary = f"{state.name}: {state.reason}"
            notices.append(Notice("state.entered", summary, data, [state.labels], state.state))
    outbox.post(connection, notices, now=now)


def _link(settings: Settings, facts: Mapping[str, Any]) -> str:
    base = settings.dashboard_url.rstrip("/")
    if facts["series"] is None or facts["level"] is None:
        return f"{base}/alerts"
    return f"{base}/track?{urlencode({key: facts[key] or '' for key in TRACK_KEYS})}"
