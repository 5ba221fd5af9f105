"""Data alerts on what a feed's loads rejected, doubted or refused. A feed has one open at most.

It resolves when none of its faults lasts. Once a person has resolved it, only a new fault opens
another. Its `diagnosis` holds the feed, the ids of its first and last fault, and sample rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from ..labels import shared_labels
from ..store import loads
from ..store.alerts import DATA, RECOVERED, Alert, subject_of
from ..store.catalog import Catalog
from ..store.load_faults import DOUBTED, REFUSED, REJECTED, LoadFault, faults
from ..store.monitors import State
from ..text.numbers import counted
from ..times import DAY

_SHOWN_ROWS, _SHOWN_DOUBTS = 10, 2


def fault_alerts(
    connection: sa.Connection,
    catalog: Catalog,
    alerts: Iterable[Alert],
    tracks: Mapping[str, State],
    ids: Iterator[int],
    now: int,
) -> list[Alert]:
    """The alerts that change or open."""
    recorded = [alert for alert in alerts if "feed" in alert.diagnosis]
    told = max((alert.diagnosis["last_fault"] for alert in recorded), default=0)
    open_alerts = {alert.diagnosis["feed"]: alert for alert in recorded if alert.is_open}
    starts = {feed: alert.diagnosis["first_fault"] for feed, alert in open_alerts.items()}
    lasting = defaultdict(list)
    if candidates := faults.read(connection, faults.c.id >= min([told + 1, *starts.values()])):
        undone = {load.id for load in loads.read(connection) if load.undone_seq is not None}
        for fault in candidates:
            # A fault that ran out between two checks is still told once.
            is_new = fault.id > told and not fault.mended
            goes_on = fault.id >= starts.get(fault.feed, told + 1) and fault.lasts(now)
            if (is_new or goes_on) and fault.load_id not in undone:
                lasting[fault.feed].append(fault)

    changed = [
        replace(alert, ended_on=max(now // DAY, alert.fired_on), ending=RECOVERED)
        for feed, alert in open_alerts.items()
        if feed not in lasting
    ]
    for feed, of_feed in lasting.items():
        day, about = of_feed[0].at // DAY, {"feed": feed, "first_fault": of_feed[0].id}
        alert = open_alerts.get(feed)
        alert = alert or Alert(next(ids), DATA, "", feed, [], day, day, now, diagnosis=about)
        series = {series_id for fault in of_feed for series_id in fault.series_ids}
        of_series = {track.id for track in catalog.audited_tracks() if track.series_id in series}
        labels = [state.labels for state in tracks.values() if state.track_id in of_series]
        if (latest := _describing(alert, of_feed, labels or [{}])) != alert:
            changed.append(latest)
    return changed


def _describing(alert: Alert, lasting: Sequence[LoadFault], labels: list[dict[str, str]]) -> Alert:
    """`labels` are those of the tracks that the faulty loads fed, for routes and silences."""
    shared = shared_labels(labels)
    newest_first = sorted(lasting, key=lambda fault: -fault.id)
    rows = [sample for fault in newest_first for sample in fault.samples][:_SHOWN_ROWS]
    last = max(newest_first[0].id, alert.diagnosis.get("last_fault", 0))
    return replace(
        alert,
        labels=labels,
        last_fired_on=max(alert.last_fired_on, newest_first[0].at // DAY),
        summary=" ".join(_sentences(newest_first)),
        diagnosis=alert.diagnosis | {"last_fault": last, "rows": "\n".join(rows) or None},
        **subject_of(shared, None),
    )


def _sentences(newest_first: Sequence[LoadFault]) -> Iterator[str]:
    refused, rejected, doubted = (
        [fault for fault in newest_first if fault.kind == kind]
        for kind in (REFUSED, REJECTED, DOUBTED)
    )
    if refused:
        yield f"A load was refused whole. {refused[0].reason}"
    if rejected:
        rows, newest = counted(sum(fault.row_count for fault in rejected), "row"), rejected[0]
        where = "in" if len(rejected) == 1 else f"in {len(rejected):,} loads, last in"
        yield f"Rejected {rows} {where} load {newest.load_id}. One is {newest.reason.rstrip('.')}."
    for doubt in doubted[:_SHOWN_DOUBTS]:
        yield f"Load {doubt.load_id} is in doubt. {doubt.reason}"
