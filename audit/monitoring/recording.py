"""The writing half of a check: states, alerts, their events and their notices, all or nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from ..actors import Actor
from ..notifications import triggers as announcing
from ..settings.file import Settings
from ..store import events, outbox
from ..store.alerts import Alert, alerts
from ..store.monitors import Check, checks, monitors, states
from .check import Findings
from .status import alert_facts

_BY_PEOPLE = ("acknowledged_at", "acknowledged_by", "note", "dismissed_on", "dismissed_by")
_LOGGED = ("id", "kind", "name", "slice", "fired_on", "resolved_on", "resolution", "summary")


def record(
    connection: sa.Connection,
    found: Findings,
    settings: Settings,
    *,
    actor: Actor,
    now: int,
) -> Check:
    gone = [key for key in found.earlier if key not in found.states]
    changed = [state for key, state in found.states.items() if state != found.earlier.get(key)]
    for table in (states, monitors):
        table.delete(connection, gone)
    states.save(connection, changed)
    monitors.save(connection, found.monitors)

    stored = {alert.id: alert for alert in alerts.get(connection, [a.id for a in found.alerts])}
    merged = [_merged(alert, stored.get(alert.id)) for alert in found.alerts]
    alerts.save(connection, merged)
    log_policy(connection, settings, actor=actor, now=now)
    entries = [entry for alert in merged for entry in _events(alert, stored.get(alert.id))]
    events.append_all(connection, entries, actor=actor, now=now)

    if settings.routes:
        announcing.announce(connection, settings, now)
        news = announcing.entered(connection, changed, found.earlier, settings, now)
        outbox.post(connection, news, now=now)
    tracks = sum(state.pool is None for state in found.states.values())
    check = Check(checks.next_id(connection), now, found.seq, tracks, [])
    checks.save(connection, [check])
    return check


def log_policy(connection: sa.Connection, settings: Settings, *, actor: Actor, now: int) -> None:
    """Record the policy and the routes in full whenever they differ from the last recorded."""
    routes = [
        {"name": route.key, **route.model_dump(mode="json", include={"match", "states", "types"})}
        for route in settings.routes
    ]
    policy = settings.policy.model_dump(mode="json", exclude={"overrides"})
    policy["overrides"] = [
        override.model_dump(mode="json", exclude_unset=True)
        for override in settings.policy.overrides
    ]
    content = {"policy": policy, "routes": routes}
    earlier = [event.data for event in events.read(connection, kinds=["policy.changed"])]
    if earlier[-1:] != [content]:
        events.append(connection, "policy.changed", content, actor=actor, now=now)


def _merged(alert: Alert, stored: Alert | None) -> Alert:
    """Keep what people did while the check read. A fault that spreads or returns needs a look."""
    if stored is None:
        return alert
    alert = replace(alert, **{name: getattr(stored, name) for name in _BY_PEOPLE})
    if alert.is_open and (_spread(alert, stored) or not stored.is_open):
        return replace(alert, acknowledged_at=None, acknowledged_by=None, told_firings=0)
    return alert


def _spread(alert: Alert, before: Alert) -> bool:
    return alert.whole > before.whole or len(alert.labels) > len(before.labels)


def _events(alert: Alert, before: Alert | None) -> Iterator[tuple[str, dict[str, Any]]]:
    facts = alert_facts(alert, ())
    data = {name: facts[name] for name in _LOGGED}
    was_open = before is None or before.is_open
    if before is None:
        yield "alert.fired", data
    elif alert.is_open and not was_open:
        yield "alert.reopened", data
    elif alert.firings > before.firings or _spread(alert, before):
        yield "alert.escalated", data
    elif alert.fired_on != before.fired_on or (
        not was_open
        and (alert.resolved_on, alert.ending) != (before.resolved_on, before.ending)
        and alert.dismissed_on is None
    ):
        yield "alert.revised", data
    if was_open and not alert.is_open:
        yield "alert.resolved", data
