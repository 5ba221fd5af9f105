"""From each monitor's history and alerts to its state, now or on a past day, with the reason."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import sqlalchemy as sa

from ..labels import Where, matches
from ..series.schedule import regular_days
from ..settings.policy import Policy
from ..stats.design_effect import HISTORY_PERIODS
from ..stats.period_counts import PeriodCounts
from ..stats.states import RecentCoverage, recent_coverage
from ..store.alerts import Alert
from ..store.catalog import Catalog
from ..store.monitors import State
from ..store.retirements import retired_on
from ..text.alerts import alert_reason
from ..text.states import state_reason
from . import freshness
from .counts import read_counts
from .long_gaps import long_gaps
from .monitors import Monitor, pool_monitors, recorded_groups, track_monitors


def alerts_by_monitor(alerts: Iterable[Alert]) -> defaultdict[str, list[Alert]]:
    by_monitor = defaultdict(list)
    for alert in alerts:
        by_monitor[alert.monitor].append(alert)
    return by_monitor


def assess(
    monitors: Sequence[Monitor],
    histories: Sequence[PeriodCounts],
    alerts: Mapping[str, Sequence[Alert]],
) -> list[State]:
    """Each monitor's state as of the newest period in its history. `alerts` are by monitor."""
    coverages = recent_coverage(histories, [monitor.promise for monitor in monitors])
    return [
        _state(monitor, history, alerts.get(monitor.key, ()), *coverage)
        for monitor, history, coverage in zip(monitors, histories, coverages, strict=True)
    ]


def _state(
    monitor: Monitor,
    history: PeriodCounts,
    alerts: Sequence[Alert],
    newest: RecentCoverage,
    previous: RecentCoverage,
) -> State:
    as_of, day_before = history.day_of(-1), history.day_of(-2)
    alert = previous_state = None
    if as_of is not None:
        alert = next((alert for alert in alerts if alert.open_on(as_of)), None)
    if day_before is not None:
        previous_state = "alert" if any(a.open_on(day_before) for a in alerts) else previous.state
    if alert and as_of is not None:
        reason = alert_reason(newest, alert, as_of, monitor.level)
    else:
        level, floor = monitor.level, monitor.floor
        reason = state_reason(newest, level, floor, monitor.period_days, monitor.has_tails)
    return State(
        monitor.key,
        monitor.name,
        monitor.labels,
        **monitor.subject,
        tracks=len(monitor.tracks),
        state="alert" if alert else newest.state,
        previous_state=previous_state,
        picp_recent=_finite(newest.picp),
        n_recent=newest.rows,
        change=_finite(newest.picp - previous.picp),
        surprise=_finite(newest.surprise),
        floor=monitor.floor,
        as_of=as_of,
        alert_id=alert.id if alert else None,
        slice=alert.slice if alert else None,
        reason=reason,
        size=None if monitor.pool else _finite(newest.size),
        incident=alert.incident if alert else None,
        sparse_from=history[-HISTORY_PERIODS - 1 :].sparse_from(),
        members=monitor.members,
        rules=monitor.rules.signature,
    )


def states_on(
    connection: sa.Connection,
    catalog: Catalog,
    policy: Policy,
    day: int,
    latest: Iterable[State],
    alerts: Iterable[Alert],
    where: Where,
    pooled: bool,
) -> list[State]:
    """The tracks or the pools as today's log shows a past day: actuals that came later count."""
    spans = regular_days(catalog, catalog.audited_tracks(), day)
    last_days = dict(zip(spans.owner.tolist(), spans.last.tolist(), strict=True))
    tracks, groups = [catalog.tracks[track] for track in last_days], recorded_groups(latest)
    monitors = track_monitors(catalog, tracks, groups, policy)
    if pooled:
        monitors = pool_monitors(catalog, monitors, groups, policy)
    retired = {t.id: end for t in tracks if (end := retired_on(t)) is not None and end < day}
    monitors = [monitor for monitor in monitors if monitor.retired_on(retired) is None]
    monitors = [m for m in monitors if matches(where.values, m.labels, groups[m.key])]
    first_days = [
        max(last_days[track.id] for track in m.tracks) - (HISTORY_PERIODS + 1) * m.period_days
        for m in monitors
    ]
    past, by_monitor = [], alerts_by_monitor(alerts)
    gaps = long_gaps(catalog)
    for batch in read_counts(
        connection, catalog, policy, monitors, first_days, last_day=day, for_alarms=False
    ):
        assessed = assess(batch.monitors, batch.periods, by_monitor)
        for state in assessed:
            state.groups = groups[state.key]
        freshness.update_on_day(catalog, batch.monitors, assessed, day, gaps)
        past += assessed
    return past


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
