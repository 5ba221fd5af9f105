"""Alerts as every interface shows them, in tables of declared columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..labels import Labels, Where, matches
from ..store.alerts import (
    DATA,
    LAPSED,
    MERGED,
    OVERTAKEN,
    RECOVERED,
    RETIRED,
    WITHDRAWN,
    Alert,
    Silence,
)
from ..text.dates import iso_day, iso_time
from ..text.listings import Listing

_RESOLUTIONS = {
    RECOVERED: "recovered",
    LAPSED: "lapsed, since such rows no longer occur",
    OVERTAKEN: "taken over by an alert on the whole track",
    MERGED: "merged into the alert on other data that is overdue from the same day",
    WITHDRAWN: "withdrawn, since the data no longer shows it",
    RETIRED: "ended, since its track was retired",
}


class ListedAlert(NamedTuple):
    """A row of `alerts list`, and what a webhook is told of an alert."""

    id: int
    kind: str
    series: str | None
    model: str | None
    horizon: str | None
    level: float | None
    slice: str | None
    fired_on: str
    resolved_on: str | None
    status: str
    name: str
    summary: str
    began: str | None
    cause: str | None
    typical_distance: float | None
    slices: str | None
    firings: int
    last_fired_on: str
    resolution: str | None
    recorded_at: str
    acknowledged_at: str | None
    acknowledged_by: str | None
    note: str | None
    pool: str | None
    track_id: int | None
    feed: str | None  # the source or the token, if the alert is on its loads
    rows: str | None  # the first of those that a load rejected or doubted, one to a line
    incident: int | None  # the id of the alert that leads those with the same cause
    silence: int | None  # the id of the one that mutes it


def alert_row(alert: Alert, silences: Sequence[Silence] = ()) -> ListedAlert:
    # What is no field of the alert is one of its diagnosis, or is set below.
    row: dict[str, Any] = {
        k: getattr(alert, k, alert.diagnosis.get(k)) for k in ListedAlert._fields
    }
    row |= {name: iso_day(row[name]) for name in ("fired_on", "resolved_on", "last_fired_on")}
    row |= {name: iso_time(row[name]) for name in ("recorded_at", "acknowledged_at")}
    by_hand = alert.dismissed_by and f"resolved by {alert.dismissed_by}"
    row["resolution"] = by_hand or _RESOLUTIONS.get(alert.ending or "")
    silence = silence_of(alert.label_sets, silences) if silences and alert.is_open else None
    row["status"], row["silence"] = _status(alert, silence), silence and silence.id
    row["rows"] = row["rows"] if alert.kind == DATA else None  # else the diagnosis counts them
    row["slices"] = ", ".join(alert.slices) or None
    return ListedAlert(**row)


def alert_listing(
    alerts: Sequence[Alert], silences: Sequence[Silence], where: Where | None = None
) -> Listing[ListedAlert]:
    """Open alerts first, then the newest. A data alert matches if any of its tracks does."""
    if where and where.values:
        alerts = [a for a in alerts if any(matches(where.values, ls) for ls in a.label_sets)]
    ordered = sorted(alerts, key=lambda alert: (not alert.is_open, -alert.fired_on, alert.id))
    return Listing(ListedAlert, [alert_row(alert, silences) for alert in ordered])


def silence_of(label_sets: Sequence[Labels], silences: Sequence[Silence]) -> Silence | None:
    """A silence that mutes this. What is about several tracks is muted only if each of them is."""
    found = None
    for labels in label_sets:
        if not (found := next((s for s in silences if matches(s.matcher, labels)), None)):
            break
    return found


def _status(alert: Alert, silence: Silence | None) -> str:
    if not alert.is_open:
        return "resolved"
    if silence:
        return "silenced"
    return "firing" if alert.acknowledged_at is None else "acknowledged"
