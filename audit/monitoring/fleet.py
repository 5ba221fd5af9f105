"""The fleet as a check would find it now, whenever the last one ran. Nothing here writes."""

from collections.abc import Sequence

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..alerts.listing import alert_table
from ..labels import TRACK_KEYS, Where
from ..settings.policy import Policy
from ..store import events, monitors, rollups
from ..store.alerts import COVERAGE, WITHDRAWN, Alert, alerts
from ..store.catalog import Catalog
from ..store.monitors import Check, State
from ..text.states import iso_day
from .evaluation import Evaluation, evaluate
from .past_states import states_on
from .status import status_table

# Data falls overdue by the clock alone, so states are worked out afresh this often.
FRESH_SECONDS = 15 * times.MINUTE
# Events that cannot move a state: what a check logs itself, and what people do about alerts.
_INERT_EVENTS = (
    *("alert.fired", "alert.escalated", "alert.reopened", "alert.revised", "alert.resolved"),
    *("alert.acknowledged", "correction.", "silence.", "message.", "policy.", "report.", "token."),
)


def has_unchecked_rows(connection: sa.Connection, last_check: Check | None) -> bool:
    return bool(rollups.changed_since(connection, last_check.seq if last_check else 0))


def current_evaluation(
    connection: sa.Connection, catalog: Catalog, policy: Policy, now: int
) -> Evaluation:
    """What a check of the last few minutes found, unless something has happened since."""
    check = monitors.last_check(connection)
    if (
        check
        and 0 <= now - check.started_at < FRESH_SECONDS
        and not has_unchecked_rows(connection, check)
        and all(e.type.startswith(_INERT_EVENTS) for e in events.read(connection, after=check.seq))
    ):
        states = {state.key: state for state in monitors.states.read(connection)}
        if all(state.rules == policy.rules(state.labels).signature for state in states.values()):
            return Evaluation(check.seq, states, states)
    return evaluate(connection, policy, now, catalog=catalog)


def fleet_status(
    connection: sa.Connection,
    catalog: Catalog,
    policy: Policy,
    evaluation: Evaluation,
    *,
    day: int | None,
    pooled: bool,
) -> pd.DataFrame:
    """`status` of the tracks or the pools, now or on a past day, with their "key=value" groups."""
    states: Sequence[State] = list(evaluation.states.values())
    if day is not None:
        states = states_on(
            connection, day, policy, Where(), pooled=pooled, evaluation=evaluation, catalog=catalog
        )
    check = monitors.last_check(connection)
    checked_at = check.started_at if check else None
    table = status_table(states, Where(), pooled=pooled, checked_at=checked_at)
    groups = {s.track_id or s.name: _groups(s) for s in states if bool(s.pool) == pooled}
    keys = table["name" if pooled else "track_id"].astype(object)
    return table.assign(groups=keys.map(groups).astype(object))


def _groups(state: State) -> frozenset[str]:
    labels = (f"{k}={v}" for k, v in state.labels.items() if k not in (*TRACK_KEYS, "pool"))
    return frozenset([*state.groups, *labels])


def coverage_alerts(connection: sa.Connection, evaluation: Evaluation) -> pd.DataFrame:
    """Past and open alerts on coverage, recorded or not, without those that were withdrawn."""
    by_id = {alert.id: alert for alert in (*alerts.read(connection), *evaluation.alerts)}
    shown = [a for a in by_id.values() if a.kind == COVERAGE and not _is_withdrawn(a)]
    return alert_table(shown, ())


def _is_withdrawn(alert: Alert) -> bool:
    return alert.ending == WITHDRAWN and not alert.dismissed_by


def alerting_status(connection: sa.Connection) -> pd.DataFrame:
    """`status` of only the tracks and pools that have an alert, each kind ranked by itself."""
    states = monitors.states.read(connection, monitors.states.c.alert_id.is_not(None))
    return pd.concat(
        status_table(states, Where(), pooled=pooled, checked_at=None) for pooled in (False, True)
    )


def newest_scored_day(connection: sa.Connection) -> str | None:
    """As the last check saw it."""
    return iso_day(connection.scalar(sa.select(sa.func.max(monitors.states.c.as_of))))


def last_finished_check(connection: sa.Connection) -> Check | None:
    checks = monitors.checks
    finished = checks.c.finished_at.is_not(None)
    return next(iter(checks.read(connection, finished, order=checks.c.id.desc(), limit=1)), None)


def freshness_period(last_check: Check | None, now: int) -> int:
    """Counted from the last check, whose own states serve for the first."""
    return (now - (last_check.started_at if last_check else 0)) // FRESH_SECONDS
