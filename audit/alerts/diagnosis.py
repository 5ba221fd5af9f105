"""Each alert's diagnosis, from the rows between the fault's onset and its latest bad period."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array
from ..errors import CovauditError
from ..metrics import rollups, scoring
from ..metrics.aggregate import daily_misses
from ..metrics.costs import costs_of, currency_of, with_miss_totals
from ..metrics.definitions import COUNTS
from ..metrics.groups import group_values
from ..outlook.weak_spots import behind_fault
from ..stats import diagnosis as patterns
from ..stats.diagnosis import Diagnosis
from ..stats.outcomes import is_active
from ..stats.period_counts import PeriodCounts
from ..stats.rolling import onset
from ..stats.slices import Slice
from ..store.alerts import RECOVERED, WITHDRAWN, Alert
from ..store.catalog import Catalog, Series, Track
from ..store.spans import LAST_DAY, Spans
from ..text.alerts import diagnosis_words

# How many periods before the first firing a fault may have begun
LOOK_BACK = 90
_WITHOUT_ROWS = (
    "Coverage is too low. Its source gave no rows, so a diagnosis follows with the next data."
)


@dataclass(frozen=True)
class Fault:
    """An alert to diagnose, with what is needed of its monitor."""

    alert: Alert
    monitor_alerts: Sequence[Alert]
    history: PeriodCounts
    alpha: float
    period_days: int
    window: int
    has_tails: bool
    floor: float
    tracks: Sequence[Track]
    group: Slice | None  # where a pool holds only such rows of its tracks

    def first_day(self) -> int:
        """When a whole monitor's fault began, or the earliest that a slice's can have."""
        fired_on = self.alert.fired_on
        recoveries = [alert.ended_on for alert in self.monitor_alerts if alert.ending == RECOVERED]
        earliest = max(
            [fired_on - LOOK_BACK * self.period_days]
            + [day + 1 for day in recoveries if day and day < fired_on]
        )
        lead_up = self.history.between(earliest, fired_on)
        if not len(lead_up):
            return fired_on
        if not self.alert.whole:
            return earliest
        return int(lead_up.day[onset(lead_up.rows, lead_up.misses, self.alpha)])

    def last_day(self) -> int:
        """The latest firing, or for an open alert the end of a later stretch under the floor.

        A fault may go on, or turn to the other side, for days before it fires again.
        """
        fired_on = self.alert.last_fired_on
        if not (self.alert.whole and self.alert.is_open):
            return fired_on
        later = self.history.between(fired_on + 1, LAST_DAY)
        excess = (later.misses - (1 - self.floor) * later.rows).cumsum()
        return int(later.day[excess.argmax()]) if (excess > 0).any() else fired_on

    def needs_diagnosis(self, before: Alert | None, first_changed_day: int) -> bool:
        """Whether the alert is new, or it or the rows under it have changed."""
        alert = self.alert
        if before is None or alert.ending == WITHDRAWN or alert.dismissed_on is not None:
            return before is None
        facts = [
            (a.fired_on, a.last_fired_on, a.whole, a.slices, a.is_open) for a in (alert, before)
        ]
        if facts[0] != facts[1] or not before.diagnosis:
            return True
        until = Diagnosis.from_json(before.diagnosis).until
        return until != self.last_day() or first_changed_day <= until


def diagnose(
    connection: sa.Connection, catalog: Catalog, faults: Sequence[Fault], group_keys: Sequence[str]
) -> list[Alert]:
    """The faults' alerts, each with its diagnosis and its summary."""
    diagnosed, by_source = [], defaultdict(list)
    for fault in faults:
        if fault.alert.track_id is None:
            diagnosed.append(_with_diagnosis(fault.alert, _of_pool(connection, catalog, fault)))
        else:
            by_source[catalog.owner(catalog.tracks[fault.alert.track_id]).source].append(fault)
    for same_source in by_source.values():
        try:
            diagnosed += list(_of_tracks(connection, catalog, same_source, group_keys))
        except CovauditError:  # the source that holds the rows is away, which must silence nothing
            for fault in same_source:
                diagnosed.append(replace(fault.alert, summary=_WITHOUT_ROWS, diagnosis={}))
    return diagnosed


def _with_diagnosis(alert: Alert, diagnosis: Diagnosis) -> Alert:
    summary = diagnosis_words(diagnosis, alert.level or 0)
    return replace(alert, summary=summary, diagnosis=diagnosis.to_json())


def _of_pool(connection: sa.Connection, catalog: Catalog, fault: Fault) -> Diagnosis:
    """From its counts alone, since a pool's series have different units."""
    began, until = fault.first_day(), fault.last_day()
    counts = fault.history.between(began, until)
    above = int(counts.above.sum()) if fault.has_tails else None
    rows, misses = int(counts.rows.sum()), int(counts.misses.sum())
    diagnosis = Diagnosis(began, until, rows, misses, above=above)
    lately = max(began, until - 2 * fault.window * fault.period_days)
    cells = rollups.read_cells(connection, Spans.of(catalog, fault.tracks, lately, until))
    if fault.group:
        key, value = fault.group
        cells = frames.keep(cells, group_values(catalog, cells, key) == value)
    tracks = frames.sum_columns(daily_misses(cells, ["track"]), ["track"], ["rows", "misses"])
    worst = patterns.carriers(tracks["rows"], tracks["misses"], fault.alpha, fault.floor)
    diagnosis.carried_by = tracks["track"][worst].tolist()
    return diagnosis


def _of_tracks(
    connection: sa.Connection, catalog: Catalog, faults: Sequence[Fault], group_keys: Sequence[str]
) -> Iterator[Alert]:
    wanted = pd.DataFrame(
        [(fault.alert.track_id, fault.first_day(), fault.last_day()) for fault in faults],
        columns=["track", "first", "last"],
    )
    spans = Spans.merged(wanted["track"], wanted["first"], wanted["last"])
    costs = costs_of(connection)
    for rows in scoring.scan(connection, catalog, spans, whole_series=True, features=True):
        rows = with_miss_totals(catalog, frames.keep(rows, COUNTS["n"][rows["outcome"]]), costs)
        groups = {key: group_values(catalog, rows, key) for key in group_keys}
        records = patterns.fault_rows(rows, *scoring.audited_bounds(rows), groups)
        has_features = frames.select(rows, "features", "actual_features").notna().any(axis=1)
        with_features = set(rows["track"][has_features].unique())
        positions = rows.groupby("track").indices
        for fault, (track, first, last) in zip(faults, wanted.to_numpy().tolist(), strict=True):
            if track in positions:
                days = records["day"][positions[track]]
                in_fault = records[positions[track][(days >= first) & (days <= last)]]
                series = catalog.owner(catalog.tracks[track])
                diagnosis = _of_track(fault, series, in_fault, groups)
                diagnosis.currency = currency_of(catalog, costs, catalog.tracks[track])
                if track in with_features:
                    diagnosis.weak_spot = _weak_spot(connection, catalog, fault, track)
                yield _with_diagnosis(fault.alert, diagnosis)


def _weak_spot(connection: sa.Connection, catalog: Catalog, fault: Fault, track: int) -> str:
    """As of the first firing. The search reads years of rows, so an alert has only one."""
    known: str | None = fault.alert.diagnosis.get("weak_spot")
    days = fault.first_day(), fault.alert.fired_on
    return behind_fault(connection, catalog, track, *days) if known is None else known


def _of_track(
    fault: Fault, series: Series, rows: Array, groups: Mapping[str, pd.Categorical]
) -> Diagnosis:
    """`rows` are `fault_rows`, in order of time."""
    alert, until = fault.alert, fault.last_day()
    worst: list[str] = []
    # An alert that a person resolved may be reopened by zero-width rows alone.
    if alert.whole and (active := is_active(rows["outcome"])).any():
        rows = rows[active]
    else:
        worst, rows = patterns.worst_slices(rows, groups, alert.slices, fault.alpha)
        rows = patterns.since_onset(rows, alert.fired_on, fault.alpha)
    began, misses = int(rows["day"][0]), int(rows["missed"].sum())
    diagnosis = Diagnosis(began, until, len(rows), misses, slices=worst, unit=series.unit)
    if alert.whole:
        if alert.is_open and fault.has_tails:
            lately = patterns.changed_lately(rows, fault.window * fault.period_days, fault.alpha)
            if lately is not None:
                rows, diagnosis.lately_misses = lately, int(lately["missed"].sum())
                diagnosis.lately_from = int(lately["day"][0])
        if series.calendar.period.sub_daily:
            diagnosis.hours = patterns.concentrated_hours(rows)
        diagnosis.groups = patterns.concentrated_groups(rows, groups)
    if fault.has_tails:
        diagnosis.describe_misses(rows, fault.alpha)
    return diagnosis
