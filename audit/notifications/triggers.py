"""What the routes have yet to be told: the gap between each alert and what they last heard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import sqlalchemy as sa

from .. import times
from ..legacy.selection import TRACK_KEYS
from ..monitoring.status import alert_facts, alert_labels, silenced
from ..settings.file import Settings
from ..store import outbox
from ..store.alerts import DATA, IS_OPEN, Alert, alerts, standing_silences
from ..store.monitors import State
from ..store.outbox import Notice


def announce(connection: sa.Connection, settings: Settings, now: int) -> None:
    """An alert that opened and resolved unheard, as past ones do, is never announced."""
    silences = standing_silences(connection, now)
    remind = times.parse_duration(settings.policy.remind)
    news, told = [], []
    pending = alerts.read(connection, IS_OPEN | alerts.c.told_at.is_not(None))
    for alert in sorted(pending, key=lambda alert: (alert.kind, alert.pool is not None)):
        facts = alert_facts(alert, silences)
        kind = _owed(alert, facts["status"], now, remind)
        if kind is None:
            continue
        told.append(
            replace(alert, told_at=now if alert.is_open else None, told_firings=alert.firings)
        )
        words = alert.summary if alert.is_open else f"Resolved: {facts['resolution']}."
        data = facts | {"diagnosis": alert.diagnosis, "url": _link(settings, facts)}
        state = "stale" if alert.kind == DATA else "alert"
        news.append(Notice(kind, f"{alert.name}: {words}", data, alert_labels(alert), state))
    alerts.save(connection, told)
    outbox.post(connection, news, now=now)


def _owed(alert: Alert, status: str, now: int, remind: int) -> str | None:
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


def entered(
    connection: sa.Connection,
    states: Sequence[State],
    earlier: Mapping[str, State],
    settings: Settings,
    now: int,
) -> list[Notice]:
    """Monitors that came into a state which has no alert and which some route asks for."""
    wanted = {state for route in settings.routes for state in route.states} - {"alert"}
    silences = standing_silences(connection, now)
    news = []
    for state in states:
        was = earlier[state.key].state if state.key in earlier else None
        if state.state in wanted and state.state != was and not silenced([state.labels], silences):
            names = ("name", *TRACK_KEYS, "state", "picp_recent", "n_recent", "reason")
            data = {name: getattr(state, name) for name in names}
            data["url"] = _link(settings, data)
            summary = f"{state.name}: {state.reason}"
            news.append(Notice("state.entered", summary, data, [state.labels], state.state))
    return news


def _link(settings: Settings, facts: Mapping[str, Any]) -> str:
    base = settings.dashboard_url.rstrip("/")
    if facts["series"] is None or facts["level"] is None:
        return f"{base}/alerts"
    return f"{base}/track?{urlencode({key: facts[key] or '' for key in TRACK_KEYS})}"
