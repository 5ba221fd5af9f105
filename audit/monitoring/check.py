"""One run of `check`, step by step."""

from collections.abc import Callable
from dataclasses import replace

import sqlalchemy as sa

from ..actors import Actor
from ..alerts import lifecycle
from ..alerts.listing import alert_row
from ..errors import CovauditError, UnreachableError
from ..notifications import triggers
from ..notifications.dispatch import UNDELIVERED, deliver
from ..notifications.webhooks import ping
from ..settings.file import Settings
from ..store import events
from ..store.alerts import alerts
from ..store.engine import Store
from ..store.locks import job_lock
from ..store.monitors import Check, checkpoints, checks, states
from .evaluation import Evaluation, evaluate
from .outlook import keep_outlook

_LOGGED = ("id", "kind", "name", "slice", "fired_on", "resolved_on", "resolution", "summary")


def run_check(
    store: Store,
    settings: Settings,
    *,
    actor: Actor,
    clock: Callable[[], int],
    sync_sources: Callable[[], list[CovauditError]],
    keep_up_corrections: Callable[[], None],
    issue_scheduled_reports: Callable[[], None],
) -> list[CovauditError]:
    """Run the seven steps, and return the errors that the check carried on past.

    The three steps that are passed in belong to packages which build on this one.
    """
    # 1. Sync. If a source fails, the check goes on with the data that it has.
    errors = sync_sources()
    if errors and not store.exists():
        raise errors[0]
    with store.read():  # says so if there is no store, before a lock is left beside it
        pass
    with job_lock(store, "check"):
        # 2. Advance the monitors, on a snapshot, so that loads and people need not wait for it.
        now = clock()
        with store.read() as connection:
            evaluation = evaluate(connection, settings.policy, now)
        # 3. Record their states and alerts, with the events and notices, all or nothing.
        with store.write() as connection:
            check = _record(connection, evaluation, settings, actor, now)
        del evaluation  # a fleet's checkpoints are large
        try:
            # 4. Look ahead and keep up corrections, and even if that fails 5. issue reports.
            try:
                failed = keep_outlook(store, now, announce=bool(settings.routes))
                errors = errors or failed  # a source that is away has been named already
                keep_up_corrections()
            finally:
                issue_scheduled_reports()
        except CovauditError as error:
            errors.append(error)
        finally:
            # 6. Deliver. Nothing that went wrong since the alerts were recorded holds them back.
            undelivered = deliver(store, settings, clock())
        if undelivered:
            errors.append(UnreachableError(UNDELIVERED))
        # 7. The heartbeat says that alerts can be relied on, so any problem withholds it.
        problems = [str(error) for error in errors]
        if not problems and settings.heartbeat and (failure := ping(settings.heartbeat)):
            problems.append(f"The heartbeat failed. {failure.reason}")
        with store.write() as connection:
            checks.save(connection, [replace(check, finished_at=clock(), problems=problems)])
    return errors


def _record(
    connection: sa.Connection, evaluation: Evaluation, settings: Settings, actor: Actor, now: int
) -> Check:
    """Write what the evaluation found. The check that it returns has not finished yet."""
    previous, current = evaluation.last_recorded, evaluation.states
    changed = [state for key, state in current.items() if key in evaluation.changed]
    for table in (states, checkpoints):
        table.delete(connection, [key for key in previous if key not in current])
    states.save(connection, changed)
    checkpoints.save(connection, evaluation.checkpoints)

    _log_policy(connection, settings, actor, now)
    stored = {a.id: a for a in alerts.get(connection, [alert.id for alert in evaluation.alerts])}
    merged = [lifecycle.keep_responses(alert, stored.get(alert.id)) for alert in evaluation.alerts]
    alerts.save(connection, merged)
    entries = [
        (kind, {name: getattr(row, name) for name in _LOGGED})
        for alert, row in zip(merged, map(alert_row, merged), strict=True)
        for kind in lifecycle.event_types(alert, stored.get(alert.id))
    ]
    events.append_all(connection, entries, actor=actor, now=now)

    if settings.routes:
        triggers.announce_alerts(connection, settings, now)
        triggers.announce_states(connection, changed, previous, evaluation.carriers, settings, now)
    tracks = sum(state.pool is None for state in current.values())
    check = Check(
        checks.next_id(connection),
        now,
        evaluation.seq,
        tracks,
        [],
        cautions=evaluation.budget.steps,
    )
    checks.save(connection, [check])
    return check


def _log_policy(connection: sa.Connection, settings: Settings, actor: Actor, now: int) -> None:
    """Record the policy and the routes in full whenever they differ from the last recorded."""
    routes = [
        {"name": route.key, **route.model_dump(mode="json", include={"match", "states", "types"})}
        for route in settings.routes
    ]
    policy = settings.policy.model_dump(mode="json", exclude={"overrides"})
    overrides = settings.policy.overrides
    policy["overrides"] = [rules.model_dump(mode="json", exclude_unset=True) for rules in overrides]
    content = {"policy": policy, "routes": routes}
    earlier = [event.data for event in events.read(connection, kinds=["policy.changed"])]
    if earlier[-1:] != [content]:
        events.append(connection, "policy.changed", content, actor=actor, now=now)
