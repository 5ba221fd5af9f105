"""From each unit's history and alerts to its state, with the reason."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from ..arrays import Ints
from ..errors import CovauditError
from ..legacy import scoring
from ..stats.design_effect import HISTORY_PERIODS
from ..stats.states import Standing, standing
from ..store.alerts import Alert
from ..store.catalog import Catalog
from ..store.monitors import State
from ..store.spans import Spans
from ..text.states import COUNTS_NOTE, Wording, day_words, evidence_words, state_reason
from .checkpoints import alike, is_full, stack
from .counts import ABOVE, DAY, MISSES, ROWS
from .monitors import Unit

_PERIODS_TO_SEE_COUNTS = 10


def assess(
    units: Sequence[Unit], histories: Sequence[Ints], alerts: Mapping[str, Sequence[Alert]]
) -> list[State]:
    """Each unit's state as of the newest period in its history. `alerts` are by monitor."""
    histories = [history[:, -HISTORY_PERIODS - 1 :] for history in histories]
    found: dict[int, State] = {}
    for places in alike(histories):
        some, history = [units[p] for p in places], stack([histories[p] for p in places])
        now, open_now = _standing(some, history, alerts)
        before, _ = _standing(some, history[:, :, :-1], alerts)
        trailing_sparse = is_full(history)[:, ::-1].argmax(axis=1).tolist()
        for row, (place, unit, alert) in enumerate(zip(places, some, open_now, strict=True)):
            days, sparse = histories[place][DAY], trailing_sparse[row]
            as_of = int(days[-1]) if len(days) else None
            wording = Wording(
                unit.level, unit.rules.floor_for(unit.level), unit.span, unit.has_tails
            )
            found[place] = State(
                unit.key,
                unit.name,
                unit.labels,
                **unit.subject,
                tracks=len(unit.tracks),
                state=str(now.state[row]),
                previous_state=str(before.state[row]) if len(days) > 1 else None,
                picp_recent=_finite(now.picp[row]),
                n_recent=int(now.rows[row]),
                change=_finite(now.picp[row] - before.picp[row]),
                surprise=_finite(now.surprise[row]),
                floor=wording.floor,
                as_of=as_of,
                alert_id=alert.id if alert else None,
                slice=alert.slice if alert else None,
                reason=state_reason(now, row, wording, _alert_words(alert, as_of, now, row)),
                sparse_from=int(days[-sparse]) if sparse else None,
            )
    return [found[place] for place in range(len(units))]


def note_counts(
    connection: sa.Connection, catalog: Catalog, states: Sequence[State]
) -> list[State]:
    """Say so where a wide band is one on whole numbers."""
    wide = [
        (track.series_id, state.as_of, catalog.owner(track).calendar.period.days)
        for state in states
        if state.state == "wide" and (track := catalog.tracks.get(state.track_id or 0))
    ]
    if not wide:
        return list(states)
    series, last, span = np.array(wide, np.int64).T
    spans = Spans.merged(series, last - _PERIODS_TO_SEE_COUNTS * span, last)
    try:
        actuals = scoring.actual_versions(connection, catalog, spans)
    except CovauditError:  # a source that is audited in place is away; the states stand without it
        return list(states)
    whole = actuals.optional("actual") % 1 == 0
    counts = set(actuals["series"][whole].tolist()) - set(actuals["series"][~whole].tolist())
    names = {catalog.series[series_id].name for series_id in counts}
    return [
        replace(state, reason=f"{state.reason} {COUNTS_NOTE}")
        if state.state == "wide" and state.series in names
        else state
        for state in states
    ]


def _standing(
    units: Sequence[Unit], history: Ints, alerts: Mapping[str, Sequence[Alert]]
) -> tuple[Standing, list[Alert | None]]:
    still_open = [
        next((alert for alert in alerts.get(unit.key, ()) if alert.open_on(day)), None)
        for unit, day in zip(units, history[DAY, :, -1].tolist(), strict=True)
    ]
    rows, misses, above = history[[ROWS, MISSES, ABOVE], :, -HISTORY_PERIODS:]
    found = standing(
        rows,
        misses,
        above,
        level=np.array([unit.level for unit in units]),
        floor=np.array([unit.rules.floor_for(unit.level) for unit in units]),
        window=np.array([unit.rules.window for unit in units]),
        alerting=np.array([alert is not None for alert in still_open]),
    )
    return found, still_open


def _alert_words(alert: Alert | None, as_of: int | None, now: Standing, row: int) -> str | None:
    if alert is None or as_of is None:
        return None
    if alert.last_fired_on > as_of:  # a past day: the diagnosis tells of what came after it
        return f"An alert had been open since {day_words(alert.fired_on)}."
    rows, misses = int(now.rows[row]), int(now.misses[row])
    # The reason opens with the newest window's figure, so the same one is not given again.
    return alert.summary.replace(evidence_words(rows, misses, as_of), "") if rows else alert.summary


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
