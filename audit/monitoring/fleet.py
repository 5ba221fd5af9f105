"""The fleet as a check would find it now, whenever the last one ran. Nothing here writes."""

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..alerts.listing import alert_listing
from ..labels import TRACK_KEYS, Where
from ..settings.policy import Policy
from ..store import events, monitors, rollups
from ..store.alerts import COVERAGE, RETIRED, WITHDRAWN, Alert, alerts
from ..store.catalog import Catalog
from ..store.monitors import Check, State
from ..store.retirements import retired_on
from ..text.dates import iso_day
from .evaluation import Evaluation, evaluate
from .states import states_on
from .status import status_listing

# Data falls overdue by the clock alone, so states are worked out afresh this often.
FRESH_SECONDS = 15 * times.MINUTE
# Events that cannot move a state, except an alert's dismissal.
_INERT_EVENTS = (
    *("alert.", "correction.", "exception.", "silence."),
    *("message.", "policy.", "report.", "token."),
)


def has_unchecked_rows(connection: sa.Connection, last_check: Check | None) -> bool:
    return bool(rollups.changed_since(connection, last_check.seq if last_check else 0))


def _is_inert(event_type: str) -> bool:
    return event_type.startswith(_INERT_EVENTS) and event_type != "alert.dismissed"


def current_evaluation(
    connection: sa.Connection, catalog: Catalog, policy: Policy, now: int
) -> Evaluation:
    """What a check of the last few minutes found, unless something has happened since."""
    check = monitors.last_check(connection)
    if (
        check
        and 0 <= now - check.started_at < FRESH_SECONDS
        and not has_unchecked_rows(connection, check)
        and all(_is_inert(event.type) for event in events.read(connection, after=check.seq))
    ):
        states = {state.key: state for state in monitors.states.read(connection)}
        if all(state.rules == policy.rules(state.labels).signature for state in states.values()):
            return Evaluation(check.seq, states)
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
    states = list(evaluation.states.values())
    if day is not None:
        known = _all_alerts(connection, evaluation)
        states = states_on(connection, catalog, policy, day, states, known, Where(), pooled)
    check = monitors.last_check(connection)
    checked_at = check.started_at if check else None
    table = status_listing(states, Where(), pooled=pooled, checked_at=checked_at).frame()
    groups = {s.track_id or s.name: _groups(s) for s in states if bool(s.pool) == pooled}
    keys = table["name" if pooled else "track_id"].astype(object)
    return table.assign(groups=keys.map(groups).astype(object))


def retired_status(catalog: Catalog, evaluation: Evaluation) -> pd.DataFrame:
    """`status` of the retired tracks, with the day that each was `retired_on`."""
    states = [state for state in evaluation.states.values() if state.state == RETIRED]
    table = status_listing(states, Where(), pooled=False, checked_at=None, retired=True).frame()
    return table.assign(retired_on=catalog.per_track(table["track_id"], retired_on))


def _groups(state: State) -> frozenset[str]:
    labels = (f"{k}={v}" for k, v in state.labels.items() if k not in (*TRACK_KEYS, "pool"))
    return frozenset([*state.groups, *labels])


def coverage_alerts(connection: sa.Connection, evaluation: Evaluation) -> pd.DataFrame:
    """Past and open alerts on coverage, recorded or not, without those that were withdrawn."""
    coverage = [alert for alert in _all_alerts(connection, evaluation) if alert.kind == COVERAGE]
    return alert_listing(
        [a for a in coverage if a.ending != WITHDRAWN or a.dismissed_by], ()
    ).frame()


def _all_alerts(connection: sa.Connection, evaluation: Evaluation) -> list[Alert]:
    """As they would be if a check had recorded the evaluation."""
    return list({a.id: a for a in (*alerts.read(connection), *evaluation.alerts)}.values())


def alerting_status(connection: sa.Connection) -> pd.DataFrame:
    """`status` of only the tracks and pools that have an alert, each kind ranked by itself."""
    states = monitors.states.read(connection, monitors.states.c.alert_id.is_not(None))
    return pd.concat(
        status_listing(states, Where(), pooled=pooled, checked_at=None).frame()
        for pooled in (False, True)
    )


def newest_scored_day(connection: sa.Connection) -> str | None:
    """As the last check saw it."""
    return iso_day(connection.scalar(sa.select(sa.func.max(monitors.states.c.as_of))))


def last_finished_check(connection: sa.Connection) -> Check | None:
    return monitors.last_check(connection, monitors.checks.c.finished_at.is_not(None))


def freshness_period(last_check: Check | None, now: int) -> int:
    """How many times FRESH_SECONDS have passed since the last check."""
    return (now - (last_check.started_at if last_check else 0)) // FRESH_SECONDS
