"""States and alerts as the rows that every interface shows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from .. import times
from ..legacy.selection import TRACK_KEYS, Where
from ..settings.matching import Labels, matches
from ..store.alerts import OVERTAKEN, RECOVERED, WITHDRAWN, Alert, Silence
from ..store.monitors import State
from ..text.states import overdue_words

_STATE_COLUMNS = [
    *(*TRACK_KEYS, "state", "stale", "picp_recent", "reason", "rank", "as_of", "n_recent"),
    *("previous_state", "change", "floor", "slice", "alert_id", "overdue", "newest_actual"),
    *("newest_forecast", "name", "pool", "tracks", "track_id", "checked_at"),
]
ALERT_COLUMNS = ["id", "kind", *TRACK_KEYS, "slice", "fired_on", "resolved_on", "status"]

# Worst first. A stale track comes right after the alerts, whatever its state.
_ORDER = {"alert": 0, "slip": 2, "narrow": 3, "wide": 4, "thin": 5, "ok": 6}
_STALE = 1
_RESOLUTIONS = {
    RECOVERED: "recovered",
    OVERTAKEN: "taken over by an alert on the whole track",
    WITHDRAWN: "withdrawn, since the data no longer shows it",
}
_STATE_TYPES = dict.fromkeys(("level", "picp_recent", "change", "floor"), "float64") | {
    **dict.fromkeys(("n_recent", "rank", "tracks"), "int64"),
    **dict.fromkeys(("alert_id", "track_id"), "Int64"),
    "stale": "bool",
}
_ALERT_TYPES = {"id": "int64", "firings": "int64", "level": "float64", "track_id": "Int64"} | {
    "typical_distance": "float64"
}
_overdue_words = cache(overdue_words)


@cache
def day_text(day: int | None) -> str | None:
    return None if day is None else str(times.day_text(np.asarray(day)))


def time_text(instant: int | None) -> str | None:
    return None if instant is None else times.instant_text(instant)


def frame(
    rows: Sequence[Mapping[str, Any]], names: Iterable[str], types: Mapping[str, Any]
) -> pd.DataFrame:
    return _typed({name: [row[name] for row in rows] for name in names}, types)


def _typed(columns: Mapping[str, Sequence[Any]], types: Mapping[str, Any]) -> pd.DataFrame:
    """The same types whether or not there are rows. Untyped columns are text."""
    return pd.DataFrame({name: pd.array(columns[name], types.get(name, "str")) for name in columns})


def selects(where: Where, labels: Labels, groups: Sequence[str] = ()) -> bool:
    """`groups` are the rows' "key=value", so weather=hot selects tracks with such rows."""
    return all(
        labels.get(key) in values or any(f"{key}={value}" in groups for value in values)
        for key, values in where.values.items()
    )


def status_table(
    states: Sequence[State], where: Where, *, pooled: bool, checked_at: int | None
) -> pd.DataFrame:
    def worst_first(state: State) -> tuple[int, float, str]:
        order = min(_ORDER[state.state], _STALE) if state.overdue else _ORDER[state.state]
        return order, -_gravity(state), state.name

    chosen = [
        s for s in states if (s.pool is not None) == pooled and selects(where, s.labels, s.groups)
    ]
    pools = {(s.model, s.horizon, s.level): s for s in states if s.pool == "model"}
    chosen.sort(key=worst_first)
    derived: dict[str, Sequence[Any]] = {
        "stale": [state.overdue is not None for state in chosen],
        "reason": [
            _reason(s, None if pooled else pools.get((s.model, s.horizon, s.level))) for s in chosen
        ],
        "rank": range(1, len(chosen) + 1),
        "as_of": [day_text(state.as_of) for state in chosen],
        "checked_at": [time_text(checked_at)] * len(chosen),
    }
    return _typed(
        {name: derived.get(name) or [*map(attrgetter(name), chosen)] for name in _STATE_COLUMNS},
        _STATE_TYPES,
    )


def _gravity(state: State) -> float:
    """An alert is proven, so its size counts. For the other states, their evidence does."""
    if state.state == "alert" and state.picp_recent is not None:
        return (state.level - state.picp_recent) / math.sqrt(state.level * (1 - state.level))
    return (state.surprise or 0) * (-1 if state.state == "wide" else 1)


def _reason(state: State, pool: State | None) -> str:
    reason = state.reason
    if state.state == "thin" and pool and pool.state != "thin":
        reason += f" Pooled over {pool.tracks:,} series, the model's state is {pool.state}."
    if state.overdue and state.overdue_since is not None:
        reason += f" {_overdue_words(state.overdue, state.overdue_since)}"
    return reason


def alert_labels(alert: Alert) -> list[dict[str, str]]:
    return [labels | {"kind": alert.kind, "id": str(alert.id)} for labels in alert.labels]


def silenced(labels: Sequence[Labels], silences: Sequence[Silence]) -> bool:
    """An alert on several tracks is silent only if each of them is."""
    return all(any(matches(silence.matcher, own) for silence in silences) for own in labels)


def alert_facts(alert: Alert, silences: Sequence[Silence]) -> dict[str, Any]:
    if not alert.is_open:
        status = "resolved"
    elif silences and silenced(alert_labels(alert), silences):
        status = "silenced"
    else:
        status = "firing" if alert.acknowledged_at is None else "acknowledged"
    by_hand = alert.dismissed_by and f"resolved by {alert.dismissed_by}"
    return {
        **{name: getattr(alert, name) for name in ("id", "kind", *TRACK_KEYS, "slice")},
        "fired_on": day_text(alert.fired_on),
        "resolved_on": day_text(alert.resolved_on),
        "status": status,
        "name": alert.name,
        "summary": alert.summary,
        **{name: alert.diagnosis.get(name) for name in ("began", "cause", "typical_distance")},
        "slices": ", ".join(alert.slices) or None,
        "firings": alert.firings,
        "last_fired_on": day_text(alert.last_fired_on),
        "resolution": by_hand or _RESOLUTIONS.get(alert.ending or ""),
        "recorded_at": time_text(alert.recorded_at),
        "acknowledged_at": time_text(alert.acknowledged_at),
        **{name: getattr(alert, name) for name in ("acknowledged_by", "note", "pool", "track_id")},
    }


def alert_table(alerts: Sequence[Alert], silences: Sequence[Silence]) -> pd.DataFrame:
    """Open alerts first, then the newest."""
    ordered = sorted(alerts, key=lambda alert: (not alert.is_open, -alert.fired_on, alert.id))
    names = alert_facts(Alert(0, "", "", "", [], 0, 0, 0), ())
    return frame([alert_facts(alert, silences) for alert in ordered], names, _ALERT_TYPES)
