"""What the store recorded around the period: policy, input, alerts, corrections and checks."""

import json
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

from ... import times
from ...corrections.impact import receipt, receipt_stretches
from ...corrections.track_log import read_logs
from ...legacy import loads
from ...legacy.selection import TRACK_KEYS
from ...monitoring.status import alert_facts
from ...store import corrections, events, exclusions
from ...store.alerts import Alert, alerts
from ...store.events import Event
from ...store.monitors import checks
from ...store.reports import POLICY_EVENT
from ..seal.manifest import Table
from .scope import bears_on
from .snapshot import Snapshot
from .terms import names_of, title_of

_POLICIES = {POLICY_EVENT: "Verdicts", "policy.changed": "Monitoring"}
# A daily check may run a little late without leaving a gap.
LONGEST_PAUSE = 36 * times.HOUR
_BY_PEOPLE = ("alert.acknowledged", "alert.dismissed")


def policy_changes(snapshot: Snapshot, unlogged: Event | None) -> Table:
    """Each recorded policy, as what it changed. `unlogged` is one that this report records."""
    logged = list(events.read(snapshot.connection, kinds=list(_POLICIES)))
    before: dict[str, Mapping[str, Any]] = {}
    found = []
    for event in [*logged, *([unlogged] if unlogged else [])]:
        now, old = event.data["policy"], before.get(event.type)
        before[event.type] = now
        changes = [
            f"{name} = {_setting(value)}" + (f" (was {_setting(old.get(name))})" if old else "")
            for name, value in sorted(now.items())
            if (value != old.get(name) if old else value != [])
        ]
        if changes:
            what = f"{'Changed' if old else 'Set'}: {'; '.join(changes)}"
            found.append(_line(event, what) | {"policy": _POLICIES[event.type]})
    return found


def _setting(value: object) -> str:
    return "default" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def input_rows(snapshot: Snapshot) -> tuple[dict[str, int], Table]:
    """The counts of all standing loads, and the loads that had rejected rows or were undone."""
    every = loads.read(snapshot.connection)
    standing = [load for load in every if load.undone_seq is None]
    names = ("loaded", "duplicate", "rejected")
    counts = {name: sum(getattr(load, name) for load in standing) for name in names}
    return counts | {"loads": len(standing)}, [
        {name: getattr(load, name) for name in ("id", "source", "loaded_at", *names)}
        | {
            "undone": load.undone_seq is not None,
            "first_reason": next(
                (row.reason for row in loads.rejected_rows(snapshot.connection, load.id, 1)), None
            ),
        }
        for load in reversed(every)
        if load.rejected or load.undone_seq is not None
    ]


def sources(snapshot: Snapshot) -> list[str]:
    """What the store was loaded from, newest first, without the issuer's folders."""
    standing = (load for load in loads.read(snapshot.connection) if load.undone_seq is None)
    return list(dict.fromkeys([PureWindowsPath(load.source).name for load in standing][::-1]))


def exclusion_register(snapshot: Snapshot) -> Table:
    """Revoked exclusions are listed too."""
    terms, standing = snapshot.terms, {one.id for one in snapshot.terms.exclusions}
    return [
        {
            name: getattr(one, name)
            for name in ("id", "starts", "ends", "reason", "author", "created_at")
        }
        | {"scope": str(one.scope), "revoked": one.revoked_seq is not None}
        for one in exclusions.read(snapshot.connection)
        if one.id in standing
        or (
            one.revoked_seq
            and bears_on(snapshot.catalog, one, snapshot.tracks, terms.first, terms.last)
        )
    ]


def period_alerts(snapshot: Snapshot) -> Table:
    """The alerts that were open on some day of the period, on its tracks or on pools of them."""
    terms = snapshot.terms
    ids = {track.id for track in snapshot.tracks}
    own = [t.labels | dict(zip(TRACK_KEYS, map(str, t.names), strict=True)) for t in terms.tracks]
    keys = {tuple(labels[key] for key in TRACK_KEYS) for labels in own}

    def concerns(alert: Alert) -> bool:
        if alert.track_id is not None:
            return alert.track_id in ids
        if alert.pool is None:
            return any(tuple(map(labels.get, TRACK_KEYS)) in keys for labels in alert.labels)
        return any(all(one.get(k, v) == v for k, v in alert.labels[0].items()) for one in own)

    overlapping = (
        alert
        for alert in alerts.read(snapshot.connection, alerts.c.fired_on <= terms.last)
        if alert.resolved_on is None or alert.resolved_on >= terms.first
    )
    found = sorted(filter(concerns, overlapping), key=lambda alert: (alert.fired_on, alert.id))
    shown = ("id", "kind", "name", "slice", "fired_on", "resolved_on", "resolution", "summary")
    return [
        {name: facts[name] for name in shown} | {"recorded_at": alert.recorded_at}
        for alert, facts in ((alert, alert_facts(alert, ())) for alert in found)
    ]


def period_corrections(snapshot: Snapshot, alert_ids: set[int], start: int, end: int) -> Table:
    """Those that answered one of the period's alerts, or were proposed or in force during it."""
    ids = {track.id for track in snapshot.tracks}
    found = [
        one
        for one in corrections.read(snapshot.connection)
        if one.track_id in ids
        and (
            one.alert_id in alert_ids
            or start <= one.proposed_at < end
            or (
                one.starts_after is not None
                and one.starts_after < end
                and (one.ends_with or end) >= start
            )
        )
    ]
    approved: dict[int, list[corrections.Correction]] = {}
    for one in found:
        if one.approved_at is not None:
            approved.setdefault(one.track_id, []).append(one)
    catalog = snapshot.catalog
    tracks, parts = [catalog.tracks[t] for t in approved], receipt_stretches(catalog, approved)
    receipts = {
        one.id: receipt(log, one).summary
        for log in read_logs(snapshot.connection, catalog, tracks, parts)
        for one in approved[log.track.id]
    }
    return [
        {
            "id": one.id,
            "track": title_of(names_of(catalog, catalog.tracks[one.track_id])),
            "method": one.recipe["method"],
            "status": one.status,
            "alert": one.alert_id,
            "basis": receipts.get(one.id, {}).get("basis"),
            "effect": receipts.get(one.id, {}).get("effect"),
        }
        for one in found
    ]


def actions(snapshot: Snapshot, alert_ids: set[int], correction_ids: set[int], start: int) -> Table:
    """Who did what about those alerts and corrections, and every silence since the period began."""
    found = []
    for event in events.read(snapshot.connection, kinds=[*_BY_PEOPLE, "correction.", "silence."]):
        kind, step = event.type.split(".")
        number = event.data.get("id")
        relevant = {
            "alert": number in alert_ids,
            "correction": number in correction_ids and step != "updated",
            "silence": event.at >= start,
        }
        if relevant[kind]:
            note = event.data.get("note") or event.data.get("reason")
            what = f"{kind.title()} {number} {step.replace('dismissed', 'resolved by hand')}"
            found.append(_line(event, f"{what}: {note}" if note else what))
    return found


def monitoring_gaps(snapshot: Snapshot, start: int, end: int) -> tuple[int, Table]:
    """How many checks ran between two instants, and the long stretches in which none did."""
    ran = checks.read(snapshot.connection, checks.c.started_at.between(start, end))
    edges = pairwise([start, *sorted(check.started_at for check in ran), end])
    return len(ran), [{"from": a, "to": b} for a, b in edges if b - a > LONGEST_PAUSE]


def data_changes(found: Iterator[Event]) -> Table:
    """Loads and exclusions, in words."""
    words = {
        "load.added": "Load {id} was added, from {source} (new rows: {loaded:,})",
        "load.undone": "Load {id}, from {source}, was undone",
        "exclusion.added": "Exclusion {id} was added, for {starts} to {ends}",
        "exclusion.revoked": "Exclusion {id} was revoked",
    }
    lines = []
    for event in found:
        what, reason = words[event.type].format_map(event.data), event.data.get("reason")
        lines.append(_line(event, f"{what}: {reason}" if reason else what))
    return lines


def _line(event: Event, what: str) -> dict[str, Any]:
    return {"at": event.at, "actor": event.actor, "verified": event.actor_verified, "what": what}
