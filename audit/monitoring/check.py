"""The reading half of a check: advance every monitor that has work, and say what has changed."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sqlalchemy as sa

from ..alerts import episodes as reconciling
from ..alerts import staleness as freshness
from ..alerts.diagnosis import Case, diagnose
from ..legacy import rollups
from ..settings.policy import Policy
from ..store import events
from ..store.alerts import WITHDRAWN, Alert, alerts
from ..store.catalog import Catalog
from ..store.monitors import SavedMonitor, State, last_check, monitors, states
from ..store.spans import FIRST_DAY, LAST_DAY
from ..text.states import HOURS, ZERO_WIDTH, members_words
from . import states as assessment
from .checkpoints import Progress, advance
from .counts import DAY, Counts, unit_counts
from .monitors import Unit, carried_tracks, pool_units, track_key, track_unit

_UNITS_PER_PASS = 2000
_NOT_GROUPS = {*HOURS, ZERO_WIDTH}


@dataclass
class Findings:
    """What a check has to write, as of the sequence number `seq`."""

    seq: int
    earlier: dict[str, State]
    states: dict[str, State] = field(default_factory=dict)
    monitors: list[SavedMonitor] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)


def survey(
    connection: sa.Connection, policy: Policy, now: int, *, catalog: Catalog | None = None
) -> Findings:
    return _Survey(connection, catalog or Catalog.read(connection), policy, now).run()


def replay(
    connection: sa.Connection,
    catalog: Catalog,
    units: Sequence[Unit],
    before: dict[str, Progress],
    *,
    policy: Policy,
    now: int,
    carried: Container[int | None],
) -> Iterator[list[tuple[Unit, Progress]]]:
    """Advance tracks, or pools, from their progress. Tracks come back with any new labels."""
    firsts = [before[unit.key].settled + 1 for unit in units]
    for batch in unit_counts(connection, catalog, units, firsts):
        pasts = [before[unit.key] for unit, _ in batch]
        batch = [
            (_relabelled(catalog, unit, counts, past, policy), counts)
            for (unit, counts), past in zip(batch, pasts, strict=True)
        ]
        after = advance(catalog, batch, pasts, now, carried=carried)
        yield [(unit, progress) for (unit, _), progress in zip(batch, after, strict=True)]


def groups_among(slices: Sequence[str]) -> list[str]:
    return [name for name in slices if name not in _NOT_GROUPS]


def _relabelled(
    catalog: Catalog, unit: Unit, counts: Counts, past: Progress, policy: Policy
) -> Unit:
    if unit.pool or len(counts.names) <= len(_NOT_GROUPS):
        return unit
    seen = {counts.names[code] for code in np.unique(counts.cells[0]).tolist()}
    return track_unit(catalog, unit.tracks[0], groups_among([*seen | {*past.slices}]), policy)


class _Survey:
    def __init__(
        self, connection: sa.Connection, catalog: Catalog, policy: Policy, now: int
    ) -> None:
        self.connection, self.catalog, self.policy, self.now = connection, catalog, policy, now
        self.carried = carried_tracks(self.catalog)
        last = last_check(connection)
        self.changed = rollups.changed_since(connection, last.seq if last else 0)
        self.earlier = {state.key: state for state in states.read(connection)}
        self.found = Findings(events.head(connection)[0], self.earlier)
        self.recorded = alerts.read(connection)
        self.alerts: dict[str, list[Alert]] = defaultdict(list)
        for alert in self.recorded:
            self.alerts[alert.monitor].append(alert)
        self.ids = itertools.count(alerts.next_id(connection))

    def run(self) -> Findings:
        catalog, current = self.catalog, self.found.states
        known = {key: state.groups for key, state in self.earlier.items()}
        tracks = self._update(
            [
                track_unit(catalog, track, known.get(track_key(track), ()), self.policy)
                for track in catalog.audited_tracks()
            ]
        )
        if tracks:
            own = [current[unit.key] for unit in tracks]
            current |= {s.key: s for s in freshness.with_freshness(catalog, tracks, own, self.now)}
        outages = freshness.data_alerts(self.recorded, current, self.ids, self.now)
        groups = {key: state.groups for key, state in current.items()}
        for pool in self._update(pool_units(catalog, tracks, groups, self.policy)):
            current[pool.key] = freshness.pool_freshness(pool, current[pool.key], current)
        for key in self.earlier.keys() - current.keys():
            for alert in self.alerts[key]:
                self.found.alerts.append(reconciling.withdrawn(alert, alert.last_fired_on))
        self.found.alerts += outages
        return self.found

    def _update(self, units: list[Unit]) -> list[Unit]:
        """Find each unit's state, advancing only those that have work."""
        latest = {unit.key: unit for unit in units}
        self.found.states |= {key: self.earlier[key] for key in latest if key in self.earlier}
        working = [unit for unit in units if self._has_work(unit)]
        for start in range(0, len(working), _UNITS_PER_PASS):
            some = working[start : start + _UNITS_PER_PASS]
            before = self._resume(some)
            for batch in replay(
                self.connection,
                self.catalog,
                some,
                before,
                policy=self.policy,
                now=self.now,
                carried=self.carried,
            ):
                self._take(batch)
                latest |= {unit.key: unit for unit, _ in batch}
        return list(latest.values())

    def _changed_from(self, unit: Unit) -> int:
        return min(self.changed.get(track.id, LAST_DAY) for track in unit.tracks)

    def _has_work(self, unit: Unit) -> bool:
        state = self.earlier.get(unit.key)
        return (
            state is None
            or self._changed_from(unit) < LAST_DAY
            or (state.members, state.rules, state.labels)
            != (unit.members, unit.rules.signature, unit.labels)
            or (state.revisit_at is not None and state.revisit_at <= self.now)
            or any(a.id == state.alert_id and not a.is_open for a in self.alerts.get(unit.key, ()))
        )

    def _resume(self, units: Sequence[Unit]) -> dict[str, Progress]:
        """A unit starts over if what changed lies before its saved point."""
        before = {unit.key: Progress() for unit in units}
        by_key = {unit.key: unit for unit in units}
        for saved in monitors.get(self.connection, list(by_key)):
            unit = by_key[saved.key]
            same = self.earlier[unit.key].members == unit.members
            if same and self._changed_from(unit) > saved.settled:
                before[unit.key] = Progress.load(saved)
        return before

    def _take(self, batch: Sequence[tuple[Unit, Progress]]) -> None:
        self._update_alerts(batch)
        units = [unit for unit, _ in batch]
        assessed = assessment.assess(
            units, [progress.history for _, progress in batch], self.alerts
        )
        assessed = assessment.note_counts(self.connection, self.catalog, assessed)
        for (unit, progress), state in zip(batch, assessed, strict=True):
            self.found.monitors.append(progress.saved(unit.key))
            self.found.states[unit.key] = replace(
                state,
                reason=self._reason(unit, state),
                groups=groups_among(progress.slices),
                members=unit.members,
                rules=unit.rules.signature,
                revisit_at=progress.closes_at,
            )

    def _reason(self, unit: Unit, state: State) -> str:
        if not unit.pool or state.state != "alert":
            return state.reason
        members = [self.found.states[track_key(track)] for track in unit.tracks]
        failing = [one.labels["series"] for one in members if one.state == "alert"]
        return f"{state.reason} {members_words(len(members), failing)}"

    def _update_alerts(self, batch: Sequence[tuple[Unit, Progress]]) -> None:
        recorded = {alert.id: alert for unit, _ in batch for alert in self.alerts[unit.key]}
        latest: dict[int, Alert] = {}
        cases = []
        for unit, progress in batch:
            own = self.alerts[unit.key]
            if not own and not progress.signals:
                continue
            found = reconciling.unit_episodes(unit, progress.signals, own)
            today = int(progress.history[DAY].max(initial=FIRST_DAY))
            own = reconciling.reconcile(unit, found, own, today=today, ids=self.ids, now=self.now)
            for alert in own:
                latest[alert.id] = alert
                if _needs_diagnosis(alert, recorded.get(alert.id), self._changed_from(unit)):
                    cases.append(Case(unit, alert, progress.history, own))
            self.alerts[unit.key] = []
        latest |= {alert.id: alert for alert in diagnose(self.connection, self.catalog, cases)}
        for alert in latest.values():
            self.alerts[alert.monitor].append(alert)
            if alert != recorded.get(alert.id):
                self.found.alerts.append(alert)


def _needs_diagnosis(alert: Alert, before: Alert | None, changed_from: int) -> bool:
    if before is None or alert.ending == WITHDRAWN or alert.dismissed_on is not None:
        return before is None
    facts = [(a.fired_on, a.last_fired_on, a.whole, a.slices, a.is_open) for a in (alert, before)]
    return facts[0] != facts[1] or changed_from <= alert.last_fired_on or not before.diagnosis
