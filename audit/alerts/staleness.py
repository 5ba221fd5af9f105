"""Data alerts. One fires when tracks become overdue, and resolves when the last of them is back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

from ..labels import TRACK_KEYS
from ..store.alerts import DATA, RECOVERED, RETIRED, WITHDRAWN, Alert, subject_of
from ..store.monitors import State
from ..text.states import outage_words, subject_name

_EITHER = "forecasts or actuals"
_track_of = itemgetter(*TRACK_KEYS)


def data_alerts(
    alerts: Iterable[Alert],
    tracks: Mapping[str, State],
    successors: Mapping[int, str],
    ids: Iterator[int],
    now: int,
) -> list[Alert]:
    """The data alerts that change or open. Tracks whose data stopped together share one.

    An alert that a person resolved still claims its tracks, so a dead feed stays quiet.
    `successors` names, by track id, a model that carries on where that track has stopped.
    """
    recorded = [alert for alert in alerts if alert.kind == DATA and alert.waiting]
    claimed = {key for alert in recorded for key in alert.waiting}
    outages = defaultdict(list)
    for state in tracks.values():
        if state.overdue and state.overdue_since is not None and state.key not in claimed:
            outages[state.overdue_since].append(state)

    changed = []
    for alert in recorded:
        members = [tracks[key] for key in alert.waiting if key in tracks]
        if waiting := [state for state in members if state.overdue]:
            # Feeds that stop hours apart become overdue in different checks.
            joining = outages.pop(alert.fired_on, []) if alert.is_open else []
            if (latest := _waiting_for(alert, waiting + joining, successors)) != alert:
                changed.append(latest)
        else:
            changed.append(_resolved(alert, members))
    return changed + [
        _waiting_for(Alert(next(ids), DATA, "", "", [], since, since, now), states, successors)
        for since, states in outages.items()
    ]


def _waiting_for(alert: Alert, states: Sequence[State], successors: Mapping[int, str]) -> Alert:
    """The alert with these tracks overdue. It keeps the labels of those that have come back."""
    known = set(map(_track_of, alert.labels))
    tracks = alert.labels + [s.labels for s in states if _track_of(s.labels) not in known]
    shared = {k: v for k, v in tracks[0].items() if all(labels.get(k) == v for labels in tracks)}
    series = {labels["series"] for labels in tracks}
    causes = {state.overdue for state in states if state.overdue}
    what = causes.pop() if len(causes) == 1 else _EITHER
    names = [state.labels["series"] for state in states]
    # Data may have come since it fired, and then have stopped again.
    since = min(state.overdue_since or alert.fired_on for state in states)
    summary = outage_words(what, since, names, len(tracks))
    if pairs := {(s.model, new) for s in states if (new := successors.get(s.track_id or 0))}:
        old, new = min(pairs)
        summary += f" {new} carries on: if {old} has ended, retire it."
    return replace(
        alert,
        name=subject_name(shared) if len(series) == 1 else f"{len(series):,} series",
        labels=tracks,
        summary=summary,
        diagnosis={"overdue": what},
        **subject_of(shared, states[0].track_id if len(tracks) == 1 else None),
        waiting=[state.key for state in states],
    )


def _resolved(alert: Alert, members: Sequence[State]) -> Alert:
    """Its tracks are fresh again, retired, or else gone from the store."""
    ending = RETIRED if all(state.state == RETIRED for state in members) else RECOVERED
    series = [labels["series"] for labels in alert.labels]
    what = alert.diagnosis.get("overdue", _EITHER)
    return replace(
        alert,
        waiting=[],
        ended_on=max([alert.fired_on, *(s.as_of for s in members if s.as_of is not None)]),
        ending=ending if members else WITHDRAWN,
        summary=outage_words(what, alert.fired_on, series, len(series)),
    )
