"""From each monitor's history and alerts to its state, with the reason."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd
import sqlalchemy as sa

from ..errors import CovauditError
from ..metrics.scoring import actual_versions
from ..stats.design_effect import HISTORY_PERIODS
from ..stats.period_counts import PeriodCounts
from ..stats.states import RecentCoverage, recent_coverage
from ..store.alerts import Alert
from ..store.catalog import Catalog
from ..store.monitors import State
from ..store.spans import Spans
from ..text.states import WHOLE_NUMBERS_NOTE, alert_reason, state_reason
from .monitors import Monitor

_PERIODS_TO_SEE_WHOLE_NUMBERS = 10


def assess(
    histories: Sequence[tuple[Monitor, PeriodCounts]], alerts: Mapping[str, Sequence[Alert]]
) -> list[State]:
    """Each monitor's state as of the newest period in its history. `alerts` are by monitor."""
    coverages = recent_coverage(
        [history for _, history in histories],
        levels=[monitor.level for monitor, _ in histories],
        floors=[monitor.floor for monitor, _ in histories],
        windows=[monitor.rules.window for monitor, _ in histories],
    )
    return [
        _state(monitor, history, alerts.get(monitor.key, ()), *coverage)
        for (monitor, history), coverage in zip(histories, coverages, strict=True)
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
        reason = alert_reason(newest, alert, as_of, monitor.period_days)
    else:
        reason = state_reason(
            newest,
            level=monitor.level,
            floor=monitor.floor,
            period_days=monitor.period_days,
            has_tails=monitor.has_tails,
        )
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
        sparse_from=history[-HISTORY_PERIODS - 1 :].sparse_from(),
    )


def note_whole_numbers(
    connection: sa.Connection, catalog: Catalog, states: list[State]
) -> list[State]:
    """Add to the reason of a wide track that its actuals are counts, where they are."""
    wide = [
        (track.series_id, state.as_of, catalog.owner(track).calendar.period.days)
        for state in states
        if state.state == "wide" and (track := catalog.tracks.get(state.track_id or 0))
    ]
    if not wide:
        return states
    recent = pd.DataFrame(wide, columns=["series", "last", "period_days"])
    first = recent["last"] - _PERIODS_TO_SEE_WHOLE_NUMBERS * recent["period_days"]
    try:
        actuals = actual_versions(
            connection, catalog, Spans.merged(recent["series"], first, recent["last"])
        )
    except CovauditError:  # a source that is audited in place is away; the states stand without it
        return states
    whole = (actuals["actual"] % 1 == 0).groupby(actuals["series"]).all()
    names = {catalog.series[series].name for series in whole.index[whole]}
    return [
        replace(state, reason=f"{state.reason} {WHOLE_NUMBERS_NOTE}")
        if state.state == "wide" and state.series in names
        else state
        for state in states
    ]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
