"""The reading half of a check: advance every monitor that has work, and say what has changed."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from ..alerts import lifecycle
from ..alerts.diagnosis import Fault, diagnose, needs_diagnosis
from ..alerts.staleness import data_alerts
from ..settings.policy import Policy
from ..stats.checkpoints import Checkpoint
from ..stats.slices import groups_among
from ..store import events, rollups
from ..store.alerts import COVERAGE, Alert, alerts
from ..store.catalog import Catalog
from ..store.monitors import SavedCheckpoint, State, checkpoints, last_check, states
from ..store.spans import FIRST_DAY, LAST_DAY
from ..text.states import members_words
from . import freshness
from .checkpoints import from_record, replay, to_record
from .monitors import (
    Monitor,
    monitored_groups,
    pool_monitors,
    pooled_tracks,
    track_key,
    track_monitor,
)
from .states import alerts_by_monitor, assess, note_whole_numbers

_MONITORS_PER_PASS = 2000


@dataclass
class Evaluation:
    """What a check has to write, as of the event `seq`. States are by monitor key."""

    seq: int
    states: dict[str, State] = field(default_factory=dict)  # of every monitor
    last_recorded: dict[str, str] = field(default_factory=dict)  # "ok", "slip" and so on
    changed: set[str] = field(default_factory=set)  # the keys of the states to write
    checkpoints: list[SavedCheckpoint] = field(default_factory=list)  # those that advanced
    alerts: list[Alert] = field(default_factory=list)  # those that are new or changed


def evaluate(
    connection: sa.Connection, policy: Policy, now: int, *, catalog: Catalog | None = None
) -> Evaluation:
    """What a check would find now. Nothing is written."""
    return _Evaluator(connection, catalog or Catalog.read(connection), policy, now).run()


class _Evaluator:
    def __init__(
        self, connection: sa.Connection, catalog: Catalog, policy: Policy, now: int
    ) -> None:
        self.connection, self.catalog, self.policy, self.now = connection, catalog, policy, now
        last = last_check(connection)
        self.first_changed_days = rollups.changed_since(connection, last.seq if last else 0)
        self.previous = {state.key: state for state in states.read(connection)}
        self.result = Evaluation(events.head(connection)[0])
        self.result.last_recorded = {key: state.state for key, state in self.previous.items()}
        self.recorded = {alert.id: alert for alert in alerts.read(connection)}
        self.alerts = alerts_by_monitor(self.recorded.values())  # kept up to date
        self.ids = itertools.count(alerts.next_id(connection))

    def run(self) -> Evaluation:
        catalog, policy, current = self.catalog, self.policy, self.result.states
        groups = defaultdict(list, {key: state.groups for key, state in self.previous.items()})
        audited = catalog.audited_tracks()
        tracks = [track_monitor(catalog, t, groups[track_key(t)], policy) for t in audited]
        tracks = self._update(tracks)
        self.result.changed |= freshness.update_tracks(catalog, tracks, current, self.now)
        outages = data_alerts(self.recorded.values(), current, self.ids, self.now)

        groups |= {key: state.groups for key, state in current.items()}
        for pool in self._update(pool_monitors(catalog, tracks, groups, policy)):
            if freshness.update_pool(pool, current):
                self.result.changed.add(pool.key)

        for key in self.previous.keys() - current.keys():
            self.result.alerts += [lifecycle.withdraw(a, a.last_fired_on) for a in self.alerts[key]]
        self.result.alerts += outages
        return self.result

    def _update(self, monitors: list[Monitor]) -> list[Monitor]:
        """Find each monitor's state. Returns the monitors, with any labels that new rows gave."""
        by_key = {monitor.key: monitor for monitor in monitors}
        self.result.states |= {key: self.previous[key] for key in by_key if key in self.previous}
        working = [monitor for monitor in monitors if self._has_work(monitor)]
        connection, catalog = self.connection, self.catalog
        pooled = pooled_tracks(catalog) if working and not working[0].pool else set()
        for start in range(0, len(working), _MONITORS_PER_PASS):
            part = working[start : start + _MONITORS_PER_PASS]
            saved = self._valid_checkpoints(part)
            for batch in replay(connection, catalog, part, saved, pooled, self.policy, self.now):
                self._update_alerts(batch)
                self._update_states(batch)
                by_key |= {monitor.key: monitor for monitor, _ in batch}
        return list(by_key.values())

    def _first_changed_day(self, monitor: Monitor) -> int:
        return min(self.first_changed_days.get(track.id, LAST_DAY) for track in monitor.tracks)

    def _has_work(self, monitor: Monitor) -> bool:
        """It is new, its rows or rules changed, a period is due, or a person closed its alert."""
        state = self.previous.get(monitor.key)
        return (
            state is None
            or self._first_changed_day(monitor) < LAST_DAY
            or (state.members, state.rules, state.labels)
            != (monitor.members, monitor.rules.signature, monitor.labels)
            or (state.revisit_at is not None and state.revisit_at <= self.now)
            or (state.alert_id is not None and not self.recorded[state.alert_id].is_open)
        )

    def _valid_checkpoints(self, monitors: Sequence[Monitor]) -> dict[str, Checkpoint]:
        """A monitor starts over if its members have changed, or rows before its checkpoint."""
        by_key = {monitor.key: monitor for monitor in monitors}
        return {
            saved.key: from_record(saved)
            for saved in checkpoints.get(self.connection, list(by_key))
            if self.previous[saved.key].members == by_key[saved.key].members
            and self._first_changed_day(by_key[saved.key]) > saved.settled
        }

    def _update_alerts(self, batch: Sequence[tuple[Monitor, Checkpoint]]) -> None:
        updated: dict[int, Alert] = {}
        faults = []
        for monitor, checkpoint in batch:
            if not self.alerts.get(monitor.key) and not checkpoint.signals:
                continue
            about = (monitor.key, monitor.name, [monitor.labels])
            reconciled = lifecycle.reconcile(
                self.alerts.pop(monitor.key, []),
                checkpoint.signals,
                Alert(0, COVERAGE, *about, 0, 0, self.now, **monitor.subject),
                self.ids,
                same_fault_days=monitor.same_fault_days,
                today=int(checkpoint.history.day.max(initial=FIRST_DAY)),
            )
            updated |= {alert.id: alert for alert in reconciled}
            changed_from = self._first_changed_day(monitor)
            faults += [
                Fault(
                    alert,
                    reconciled,
                    checkpoint.history,
                    alpha=1 - monitor.level,
                    period_days=monitor.period_days,
                    window=monitor.rules.window,
                    has_tails=monitor.has_tails,
                )
                for alert in reconciled
                if needs_diagnosis(alert, self.recorded.get(alert.id), changed_from)
            ]
        diagnosed = diagnose(self.connection, self.catalog, faults, monitored_groups(self.catalog))
        for alert in (updated | {alert.id: alert for alert in diagnosed}).values():
            self.alerts[alert.monitor].append(alert)
            if alert != self.recorded.get(alert.id):
                self.result.alerts.append(alert)

    def _update_states(self, batch: Sequence[tuple[Monitor, Checkpoint]]) -> None:
        histories = [checkpoint.history for _, checkpoint in batch]
        assessed = assess([monitor for monitor, _ in batch], histories, self.alerts)
        note_whole_numbers(self.connection, self.catalog, assessed)
        for (monitor, checkpoint), state in zip(batch, assessed, strict=True):
            state.groups, state.revisit_at = groups_among(checkpoint.slices), checkpoint.closes_at
            if monitor.pool and state.state == "alert":
                members = [self.result.states[track_key(track)] for track in monitor.tracks]
                failing = [member.labels["series"] for member in members if member.state == "alert"]
                state.reason += f" {members_words(len(members), failing)}"
            self.result.states[monitor.key] = state
            self.result.changed.add(monitor.key)
            self.result.checkpoints.append(to_record(monitor.key, checkpoint))
