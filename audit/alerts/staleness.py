"""Data alerts. The tracks that are overdue from one day share one, until the last is back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from ..labels import TRACK_KEYS, shared_labels
from ..store.alerts import DATA, MERGED, RECOVERED, RETIRED, WITHDRAWN, Alert, subject_of
from ..store.monitors import State
from ..text.names import subject_name
from ..text.states import outage_words

_EITHER = "forecasts or actuals"
_track_of = itemgetter(*TRACK_KEYS)


class Hints(NamedTuple):
    """Other causes than a broken feed, by track id."""

    successors: Mapping[int, str]  # a model that carries on where the track has stopped
    may_rest: Collection[int]  # those that rest at weekends, and whose holidays are not known


def data_alerts(
    alerts: Iterable[Alert],
    tracks: Mapping[str, State],
    hints: Hints,
    ids: Iterator[int],
    now: int,
) -> list[Alert]:
    """The data alerts that change or open.

    Which are open follows from the tracks as they are now. An alert goes on with the earliest
    outage among its tracks, and a later one splits off within its incident, paging nobody.
    An alert that a person resolved still claims its tracks, so a dead feed stays quiet.
    """
    recorded = {a.id: a for a in alerts if a.kind == DATA and a.waiting}
    claimant = {key: alert for alert in recorded.values() for key in alert.waiting}
    outages, dismissed = defaultdict(list), defaultdict(list)
    for state in tracks.values():
        if state.overdue and (alert := claimant.get(state.key)) and not alert.is_open:
            dismissed[alert.id].append(state)
        elif state.overdue and state.overdue_since is not None:
            outages[state.overdue_since].append(state)

    latest = {i: _waiting_for(recorded[i], states, hints) for i, states in dismissed.items()}
    for since, states in sorted(outages.items()):
        former = sorted({claimant[state.key].id for state in states if state.key in claimant})
        if free := [id_ for id_ in former if id_ not in latest]:
            alert = recorded[free[0]]
        elif former:
            parent = latest[former[0]]
            latest[parent.id] = parent = replace(parent, incident=parent.incident or parent.id)
            days = {"fired_on": since, "last_fired_on": since, "recorded_at": now}
            alert = replace(parent, id=next(ids), labels=[], **days)  # type: ignore[arg-type]
        else:
            alert = Alert(next(ids), DATA, "", "", [], since, since, now)
        latest[alert.id] = _waiting_for(alert, states, hints)
    for id_ in recorded.keys() - latest.keys():
        members = [tracks[key] for key in recorded[id_].waiting if key in tracks]
        latest[id_] = _resolved(recorded[id_], members)
    return [alert for id_, alert in sorted(latest.items()) if alert != recorded.get(id_)]


def _waiting_for(alert: Alert, states: Sequence[State], hints: Hints) -> Alert:
    """The alert with these tracks overdue. The labels of its earlier ones follow theirs."""
    states = sorted(states, key=lambda state: state.key)
    tracks = [state.labels for state in states]
    waiting = set(map(_track_of, tracks))
    causes = {state.overdue for state in states if state.overdue}
    what = causes.pop() if len(causes) == 1 else _EITHER
    since = min(state.overdue_since or alert.fired_on for state in states)
    summary = outage_words(what, since, [labels["series"] for labels in tracks])
    if pairs := {(s.model, new) for s in states if (new := hints.successors.get(s.track_id or 0))}:
        old, new = min(pairs)
        summary += f" {new} carries on: if {old} has ended, retire it."
    elif what != "actuals" and all(state.track_id in hints.may_rest for state in states):
        summary += " If that was a holiday, give the series a calendar."
    return replace(
        _named(alert, tracks, states[0].track_id),
        labels=tracks + [labels for labels in alert.labels if _track_of(labels) not in waiting],
        summary=summary,
        diagnosis={"overdue": what},
        waiting=[state.key for state in states],
    )


def _resolved(alert: Alert, members: Sequence[State]) -> Alert:
    """Its tracks are fresh again, retired, in another alert, or else gone from the store."""
    ending = RETIRED if all(state.state == RETIRED for state in members) else RECOVERED
    ending = MERGED if any(state.overdue for state in members) else ending
    series = [labels["series"] for labels in alert.labels]
    return replace(
        _named(alert, alert.labels, alert.track_id),
        waiting=[],
        ended_on=max([alert.fired_on, *(s.as_of for s in members if s.as_of is not None)]),
        ending=ending if members else WITHDRAWN,
        summary=outage_words(alert.diagnosis.get("overdue", _EITHER), alert.fired_on, series),
    )


def _named(alert: Alert, tracks: Sequence[Mapping[str, str]], first_id: int | None) -> Alert:
    shared = shared_labels(tracks)
    series = {labels["series"] for labels in tracks}
    return replace(
        alert,
        name=subject_name(shared) if len(series) == 1 else f"{len(series):,} series",
        **subject_of(shared, first_id if len(tracks) == 1 else None),
    )
