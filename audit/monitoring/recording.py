"""The writing half of a check: states, alerts, their events and their notices, all or nothing."""

import sqlalchemy as sa

from ..actors import Actor
from ..alerts import lifecycle
from ..alerts.listing import alert_row
from ..notifications import triggers
from ..settings.file import Settings
from ..store import events
from ..store.alerts import alerts
from ..store.monitors import Check, checkpoints, checks, states
from .evaluation import Evaluation

_LOGGED = ("id", "kind", "name", "slice", "fired_on", "resolved_on", "resolution", "summary")


def record(
    connection: sa.Connection, evaluation: Evaluation, settings: Settings, *, actor: Actor, now: int
) -> Check:
    """Write what the evaluation found. The check that it returns has not finished yet."""
    previous, current = evaluation.previous_states, evaluation.states
    changed = [state for key, state in current.items() if state != previous.get(key)]
    for table in (states, checkpoints):
        table.delete(connection, [key for key in previous if key not in current])
    states.save(connection, changed)
    checkpoints.save(connection, evaluation.checkpoints)

    stored = {
        alert.id: alert for alert in alerts.get(connection, [a.id for a in evaluation.alerts])
    }
    merged = [lifecycle.keep_responses(alert, stored.get(alert.id)) for alert in evaluation.alerts]
    alerts.save(connection, merged)
    _log_policy(connection, settings, actor=actor, now=now)
    entries = [
        (kind, {name: getattr(row, name) for name in _LOGGED})
        for alert, row in zip(merged, map(alert_row, merged), strict=True)
        for kind in lifecycle.event_types(alert, stored.get(alert.id))
    ]
    events.append_all(connection, entries, actor=actor, now=now)

    if settings.routes:
        triggers.announce_alerts(connection, settings, now)
        triggers.announce_states(connection, changed, previous, settings, now)
    tracks = sum(state.pool is None for state in current.values())
    check = Check(checks.next_id(connection), now, evaluation.seq, tracks, [])
    checks.save(connection, [check])
    return check


def _log_policy(connection: sa.Connection, settings: Settings, *, actor: Actor, now: int) -> None:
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
