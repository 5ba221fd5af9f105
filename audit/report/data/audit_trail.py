"""What the store recorded around the period: policy, input, alerts, corrections and checks."""

import json
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any, TypeVar

import sqlalchemy as sa

from ...actors import Actor
from ...alerts.listing import alert_row
from ...corrections.impact import receipts
from ...corrections.listing import subject_of
from ...labels import TRACK_KEYS, Where
from ...store import corrections, events, exclusions, explanations, loads, reports
from ...store.alerts import Alert, alerts
from ...store.events import Event
from ...store.reports import POLICY_EVENT
from ...store.spans import LAST_DAY
from ...text.export import records
from ...times import DAY
from .discretion import Discretion
from .record import AlertEntry, CorrectionEntry, ExclusionEntry, Explanation, LoadEntry, LogEntry
from .schema import from_json_rows, json_names
from .scope import bears_on
from .snapshot import Snapshot
from .terms import key_of, title_of

Entry = TypeVar("Entry")

_MOST_SOURCES = 3
_POLICIES = {POLICY_EVENT: "Verdicts", "policy.changed": "Monitoring"}
_DATA_EVENTS = {
    "load.added": "Load {id} was added, from {source} (new rows: {loaded:,})",
    "load.undone": "Load {id}, from {source}, was undone",
    "exclusion.added": "Exclusion {id} was added, for {starts} to {ends}",
    "exclusion.revoked": "Exclusion {id} was revoked",
    "track.retired": "The tracks with {scope} were retired",
    "track.reinstated": "The tracks with {scope} were reinstated",
}


def policy_changes(
    connection: sa.Connection,
    discretion: Discretion,
    current: dict[str, Any],
    actor: Actor,
    now: int,
) -> list[LogEntry]:
    """Each recorded policy, as what it changed.

    The `current` policy for verdicts is logged only with the report, so that a failed report
    leaves no event. It is listed here as that event will be.
    """
    pending = Event(0, now, POLICY_EVENT, actor.name, actor.verified, {"policy": current}, "")
    latest: dict[str, Mapping[str, Any]] = {}
    entries = []
    for event in [*events.read(connection, kinds=list(_POLICIES)), pending]:
        new, old = discretion.policy(event.data["policy"]), latest.get(event.type)
        latest[event.type] = new
        changes = [
            f"{name} = {_setting(value)}" + (f" (was {_setting(old.get(name))})" if old else "")
            for name, value in sorted(new.items())
            if (value != old.get(name) if old else value != [])
        ]
        if changes:
            what = f"{'Changed' if old else 'Set'}: {'; '.join(changes)}"
            entries.append(_log_entry(event, what, policy=_POLICIES[event.type]))
    return entries


def _setting(value: object) -> str:
    return "default" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def input_record(connection: sa.Connection, discretion: Discretion) -> dict[str, Any]:
    """The record's fields on loads: their sources, their counts, and those that had trouble."""
    newest_first, troubled = loads.read(connection)[::-1], []
    changes = reports.changes_after(connection, 0, LAST_DAY) if discretion.others else []
    selected = {seq for seq, track in changes if track in discretion.ids}
    shared = {seq for seq, track in changes if track in discretion.others}
    named = [load for load in newest_first if load.seq in selected or not discretion.others]
    for load in named:
        if (undone := load.undone_seq is not None) or load.rejected:
            rejected = () if load.seq in shared else loads.rejected_rows(connection, load.id, 1)
            reason = next((row.reason for row in rejected), None)
            troubled.append(_entry(LoadEntry, vars(load), undone=undone, first_reason=reason))
    standing = [load for load in newest_first if load.undone_seq is None]
    # Without the issuer's folders.
    files = (PureWindowsPath(load.source).name for load in named if load.undone_seq is None)
    sources = list(dict.fromkeys(files))
    names = ("loaded", "duplicate", "rejected")
    counts = {name: sum(getattr(load, name) for load in standing) for name in names}
    return {
        "sources": len(sources),
        "source_examples": sources[:_MOST_SOURCES],
        "input_rows": counts | {"loads": len(standing)},
        "loads": troubled,
    }


def exclusion_register(snapshot: Snapshot, discretion: Discretion) -> list[ExclusionEntry]:
    """The exclusions that bear on the report, or did until they were revoked."""
    return [
        _entry(
            ExclusionEntry,
            vars(made),
            scope=str(Where.parse(discretion.narrowed(made.scope.values))),
            revoked=bool(made.revoked_seq),
        )
        for made in exclusions.read(snapshot.connection)
        if bears_on(snapshot.catalog, made, snapshot.tracks, *snapshot.terms.days)
        or any(made.id == standing.id for standing in snapshot.terms.exclusions)
    ]


def period_explanations(snapshot: Snapshot, start: int, end: int) -> list[Explanation]:
    places = {track.id: place for place, track in enumerate(snapshot.tracks)}
    given = explanations.read(snapshot.connection, snapshot.catalog)
    # A week or month that is dated by its last day may begin before the period.
    earliest = start - DAY * snapshot.catalog.per_track(
        given["track"], lambda track: snapshot.catalog.period_of(track).days - 1
    )
    given = given[
        given["track"].isin(places) & (given["first"] < end) & (given["last"] >= earliest)
    ]
    given = given.assign(track=given["track"].map(places))
    return from_json_rows(Explanation, records(given.set_axis([*json_names(Explanation)], axis=1)))


def period_alerts(snapshot: Snapshot, discretion: Discretion) -> list[AlertEntry]:
    """The alerts that were open on some day of the period, on its tracks or on pools of them."""
    terms, ids = snapshot.terms, {track.id for track in snapshot.tracks}
    labelled = list(map(snapshot.catalog.labels, snapshot.tracks))
    keys = {tuple(labels[key] for key in TRACK_KEYS) for labels in labelled}

    def concerns_report(alert: Alert) -> bool:
        if alert.track_id is not None:
            return alert.track_id in ids
        if alert.pool is None:
            return any(tuple(map(labels.get, TRACK_KEYS)) in keys for labels in alert.labels)
        pool = alert.labels[0].items()
        return any(all(labels.get(k, v) == v for k, v in pool) for labels in labelled)

    relevant = [
        alert
        for alert in alerts.read(snapshot.connection, alerts.c.fired_on <= terms.last)
        if (alert.resolved_on is None or alert.resolved_on >= terms.first)
        and concerns_report(alert)
    ]

    def entry(alert: Alert) -> AlertEntry:
        facts = alert_row(alert)._asdict()
        if discretion.others and alert.track_id is None:
            named = {tuple(map(labels.get, TRACK_KEYS)) for labels in alert.labels}
            if alert.pool or named - keys:
                facts["summary"] = "It may concern other tracks too, so its finding is left out."
        return _entry(AlertEntry, facts, recorded_at=alert.recorded_at)

    return [*map(entry, sorted(relevant, key=lambda alert: (alert.fired_on, alert.id)))]


def period_corrections(
    snapshot: Snapshot, alert_ids: set[int], start: int, end: int
) -> list[CorrectionEntry]:
    """Those that answered one of the period's alerts, or were proposed or in force during it."""
    catalog, track_ids = snapshot.catalog, {track.id for track in snapshot.tracks}

    def in_force(correction: corrections.Correction) -> bool:
        began, ended = correction.starts_after, correction.ends_with or end
        return began is not None and began < end and ended >= start

    relevant = [
        c
        for c in corrections.read(snapshot.connection)
        if not track_ids.isdisjoint(c.track_ids)
        and (c.alert_id in alert_ids or start <= c.proposed_at < end or in_force(c))
    ]
    receipt_of = {r.id: r for r in receipts(snapshot.connection, catalog, relevant)}
    return [
        CorrectionEntry(
            id=correction.id,
            track=title_of(key_of(catalog, catalog.tracks[correction.track_id]))
            if correction.track_id
            else subject_of(catalog, correction),
            method=correction.recipe["method"],
            status=correction.status,
            alert=correction.alert_id,
            basis=receipt.basis if (receipt := receipt_of.get(correction.id)) else None,
            effect=receipt.effect if receipt else None,
        )
        for correction in relevant
    ]


def actions(
    connection: sa.Connection,
    discretion: Discretion,
    alert_ids: set[int],
    correction_ids: set[int],
    start: int,
) -> list[LogEntry]:
    """Who did what about some alerts and corrections, and their silences since `start`."""
    kinds = ["alert.acknowledged", "alert.dismissed", "correction.", "silence."]
    entries, silences = [], set()
    for event in events.read(connection, kinds=kinds):
        kind, step = event.type.split(".")
        number = event.data.get("id")
        if (matcher := event.data.get("matcher")) and discretion.concerns(matcher):
            named = {*matcher.get("id", ()), *matcher.get("incident", ())}
            if not (discretion.others and named and named.isdisjoint(map(str, alert_ids))):
                silences.add(number)
        relevant = {
            "alert": number in alert_ids,
            "correction": number in correction_ids and step != "updated",
            "silence": event.at >= start and number in silences,
        }
        if relevant[kind]:
            what = f"{kind.title()} {number} {step.replace('dismissed', 'resolved by hand')}"
            entries.append(_log_entry(event, what))
    return entries


def retirements(snapshot: Snapshot, discretion: Discretion) -> list[LogEntry]:
    """Who retired or reinstated the tracks that owe nothing on some of the period's days."""
    pairs = zip(snapshot.tracks, snapshot.terms.tracks, strict=True)
    ids = {track.id for track, terms in pairs if terms.retired}
    return [
        _log_entry(event, _change_words(event, discretion))
        for event in events.read(snapshot.connection, kinds=["track."])
        if not ids.isdisjoint(event.data["tracks"])
    ]


def data_changes(
    connection: sa.Connection, discretion: Discretion, after: int, among: set[int]
) -> list[LogEntry]:
    """The loads and exclusions among some sequence numbers, in words."""
    return [
        _log_entry(event, _change_words(event, discretion))
        for event in events.read(connection, kinds=list(_DATA_EVENTS), after=after)
        if event.seq in among
    ]


def _change_words(event: Event, discretion: Discretion) -> str:
    if discretion.others.intersection(event.data.get("tracks", ())):
        return f"Some of these tracks, with others, were {event.type.removeprefix('track.')}"
    return _DATA_EVENTS[event.type].format_map(event.data)


def _log_entry(event: Event, what: str, policy: str | None = None) -> LogEntry:
    if note := event.data.get("note") or event.data.get("reason"):
        what = f"{what}: {note}"
    verified = event.actor_verified
    return LogEntry(at=event.at, actor=event.actor, verified=verified, what=what, policy=policy)


def _entry(cls: type[Entry], facts: Mapping[str, Any], **others: Any) -> Entry:
    """An entry whose fields are the `others`, and for the rest the facts of the same names."""
    return cls(**{name: facts[name] for name in json_names(cls) if name not in others}, **others)
