"""The monitors' states as they stood on a past day."""

from collections import defaultdict
from dataclasses import replace

import sqlalchemy as sa

from .. import times
from ..labels import Where, matches
from ..settings.policy import Policy
from ..stats.design_effect import HISTORY_PERIODS
from ..store.alerts import Alert, alerts
from ..store.catalog import Catalog
from ..store.monitors import State, states
from ..store.spans import Spans
from .counts import read_counts
from .evaluation import Evaluation
from .monitors import Monitor, pool_monitors, track_key, track_monitor
from .states import assess


def states_on(
    connection: sa.Connection,
    day: int,
    policy: Policy,
    where: Where,
    *,
    pooled: bool,
    evaluation: Evaluation | None = None,
    catalog: Catalog | None = None,
) -> list[State]:
    """As today's log shows that day: actuals that came later count, and alerts are as recorded.

    An `evaluation` that no check has recorded yet is taken as if one had.
    """
    catalog = catalog or Catalog.read(connection)
    spans = Spans.of(catalog, catalog.audited_tracks(), last=day)
    last_days = dict(zip(spans.owner.tolist(), spans.last.tolist(), strict=True))
    latest = evaluation.states.values() if evaluation else states.read(connection)
    groups = defaultdict(list, {state.key: state.groups for state in latest})
    tracks = [catalog.tracks[track] for track in last_days]
    monitors = [track_monitor(catalog, track, groups[track_key(track)], policy) for track in tracks]
    if pooled:
        monitors = pool_monitors(catalog, monitors, groups, policy)
    monitors = [m for m in monitors if matches(where.values, m.labels, groups[m.key])]
    first_days = [
        max(last_days[track.id] for track in m.tracks) - (HISTORY_PERIODS + 1) * m.period_days
        for m in monitors
    ]
    by_monitor: dict[str, list[Alert]] = defaultdict(list)
    known = [*alerts.read(connection), *(evaluation.alerts if evaluation else ())]
    for alert in {alert.id: alert for alert in known}.values():
        by_monitor[alert.monitor].append(alert)
    past = []
    for batch in read_counts(connection, catalog, monitors, first_days, last_day=day, slices=False):
        assessed = assess(list(zip(batch.monitors, batch.periods, strict=True)), by_monitor)
        for monitor, state in zip(batch.monitors, assessed, strict=True):
            past.append(_with_freshness(monitor, replace(state, groups=groups[state.key]), day))
    return past


def _with_freshness(monitor: Monitor, state: State, day: int) -> State:
    """When the rows arrived is not known, so it is stale if its next period was overdue by then."""
    due = day if state.as_of is None else state.as_of + monitor.period_days
    if (day + 1 - due - monitor.period_days) * times.DAY < monitor.grace:
        return state
    return replace(state, overdue="forecasts or actuals", overdue_since=due)
