"""Incidents: the alerts that seem to have one cause. Each names the alert that leads them.

Pools lead first, the one that fits the fault best before the others, and then tracks. The rule
for what joins a leader is in stats/incidents.py.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..stats.diagnosis import Diagnosis
from ..stats.incidents import Onset, leaders, strength
from ..store.alerts import WITHDRAWN, Alert

_BAD = 1.75  # times the promised misses


class Scope(NamedTuple):
    """What is needed of an alert's monitor."""

    series: frozenset[int]
    period_days: int
    same_fault_days: int


def with_incidents(alerts: Sequence[Alert], scopes: Mapping[str, Scope]) -> list[Alert]:
    """Alerts on coverage, past and open, each with its `incident`. `scopes` are by monitor."""
    standing = [a for a in alerts if a.diagnosis and a.ending != WITHDRAWN and a.monitor in scopes]
    standing.sort(key=lambda alert: _precedence(alert, scopes[alert.monitor]))
    places = leaders([_onset(alert, scopes[alert.monitor]) for alert in standing])
    led_by = {alert.id: standing[place].id for alert, place in zip(standing, places, strict=True)}
    return [replace(alert, incident=led_by.get(alert.id, alert.id)) for alert in alerts]


def _precedence(alert: Alert, scope: Scope) -> tuple[bool, float, str, int]:
    diagnosis = Diagnosis.from_json(alert.diagnosis)
    days = diagnosis.until - diagnosis.began + scope.period_days
    fit = strength(diagnosis.rows, diagnosis.misses, 1 - (alert.level or 0), days)
    return alert.pool is None, -fit, alert.name, alert.fired_on


def _onset(alert: Alert, scope: Scope) -> Onset:
    """The day that a fault began is a guess, but it had begun when it fired.

    A pool most of whose tracks fail badly also explains those that are slow to show it.
    """
    diagnosis, margin = Diagnosis.from_json(alert.diagnosis), scope.same_fault_days // 2
    if not alert.pool:
        return Onset(
            scope.series, alert.model or "", diagnosis.began - margin, alert.fired_on + margin
        )
    is_bad = diagnosis.misses >= _BAD * (1 - (alert.level or 0)) * diagnosis.rows
    is_shared = not 0 < len(diagnosis.carried_by) <= len(scope.series) / 2
    last_day = alert.last_fired_on if is_bad and is_shared else alert.fired_on
    return Onset(scope.series, None, diagnosis.began - margin, last_day + margin)
