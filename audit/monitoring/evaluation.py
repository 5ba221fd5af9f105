"""The reading half of a check: advance every monitor that has work, and say what has changed."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
import sqlalchemy as sa

from ..alerts import lifecycle
from ..alerts.diagnosis import Fault, diagnose
from ..alerts.incidents import Scope, with_incidents
from ..alerts.load_faults import fault_alerts
from ..alerts.staleness import Hints, data_alerts
from ..settings.policy import Policy
from ..stats.checkpoints import Checkpoint
from ..stats.diagnosis import MOST_CARRIERS, carriers
from ..stats.episodes import WHOLE
from ..stats.fleet_budget import FleetBudget
from ..stats.slices import groups_among, in_order
from ..stats.state_names import SHORT_STATES
from ..store import events, rollups
from ..store.alerts import COVERAGE, RETIRED, Alert, alerts
from ..store.catalog import Catalog
from ..store.monitors import SavedCheckpoint, State, checkpoints, last_check, states
from ..store.retirements import retired_tracks
from ..store.spans import FIRST_DAY, LAST_DAY
from ..text.alerts import members_words, small_misses_words
from . import freshness
from .budget import fleet_budget
from .checkpoints import from_record, replay, to_record
from .monitors import (
    Monitor,
    monitored_groups,
    pool_monitors,
    pooled_tracks,
    recorded_groups,
    track_key,
    track_monitors,
)
from .states import alerts_by_monitor, assess
from .succession import successors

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
    carriers: dict[str, list[int]] = field(default_factory=dict)  # of changed pools: track ids
    budget: FleetBudget = field(default_factory=lambda: FleetBudget([]))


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
        self.result = Evaluation(events.head(connection)[0], budget=fleet_budget(catalog, policy))
        day = self.result.budget.first_difference(FleetBudget(last.cautions if last else []))
        self.budget_changed_on = LAST_DAY if day is None else day
        self.result.last_recorded = {key: state.state for key, state in self.previous.items()}
        self.recorded = {alert.id: alert for alert in alerts.read(connection)}
        self.alerts = alerts_by_monitor(self.recorded.values())  # kept up to date
        self.retired = retired_tracks(catalog, now)
        self.ids = itertools.count(alerts.next_id(connection))

    def run(self) -> Evaluation:
        catalog, policy, current = self.catalog, self.policy, self.result.states
        groups = recorded_groups(self.previous.values())
        tracks = self._update(track_monitors(catalog, catalog.audited_tracks(), groups, policy))
        self.result.changed |= freshness.update_tracks(
            self.connection, catalog, tracks, current, self.now
        )
        recorded = self.recorded.values()
        any_overdue = any(state.overdue for state in current.values())
        hints = Hints({}, ())
        if any_overdue:
            hints = Hints(successors(catalog, self.now), freshness.may_rest_on_holidays(catalog))
        outages = data_alerts(recorded, current, hints, self.ids, self.now)
        outages += fault_alerts(self.connection, catalog, recorded, current, self.ids, self.now)

        groups |= recorded_groups(current.values())
        pools = self._update(pool_monitors(catalog, tracks, groups, policy))
        for pool in pools:
            if freshness.update_pool(pool, current):
                self.result.changed.add(pool.key)

        for key in self.previous.keys() - current.keys():
            self.alerts[key] = [lifecycle.withdraw(a, a.last_fired_on) for a in self.alerts[key]]
        self._update_incidents([*tracks, *pools])
        self.result.alerts += outages
        return self.result

    def _update(self, monitors: list[Monitor]) -> list[Monitor]:
        """Find each monitor's state. Returns the monitors, with any labels that new rows gave."""
        by_key = {monitor.key: monitor for monitor in monitors}
        self.result.states |= {key: self.previous[key] for key in by_key if key in self.previous}
        working = [monitor for monitor in monitors if self._has_work(monitor)]
        connection, catalog, budget = self.connection, self.catalog, self.result.budget
        pooled = pooled_tracks(catalog) if working and not working[0].pool else set()
        for start in range(0, len(working), _MONITORS_PER_PASS):
            part = working[start : start + _MONITORS_PER_PASS]
            saved = self._valid_checkpoints(part)
            batches = replay(
                connection, catalog, part, saved, pooled, self.policy, budget, self.now
            )
            for batch in batches:
                self._update_alerts(batch)
                self._update_states(batch)
                by_key |= {monitor.key: monitor for monitor, _ in batch}
        return list(by_key.values())

    def _first_changed_day(self, monitor: Monitor) -> int:
        return min(self.first_changed_days.get(track.id, LAST_DAY) for track in monitor.tracks)

    def _has_work(self, monitor: Monitor) -> bool:
        """It is new, its rows, rules or budget changed, a period is due, or a person acted."""
        state = self.previous.get(monitor.key)
        return (
            state is None
            or self._first_changed_day(monitor) < LAST_DAY
            or (state.as_of is not None and self.budget_changed_on <= state.as_of)
            or (state.members, state.rules, state.labels)
            != (monitor.members, monitor.rules.signature, monitor.labels)
            or (state.state == RETIRED) != (monitor.retired_on(self.retired) is not None)
            or (state.state == RETIRED and any(a.is_open for a in self.alerts[monitor.key]))
            or (state.revisit_at is not None and state.revisit_at <= self.now)
            or (state.alert_id is not None and not self.recorded[state.alert_id].is_open)
        )

    def _valid_checkpoints(self, monitors: Sequence[Monitor]) -> dict[str, Checkpoint]:
        """A monitor starts over if its members have changed, or what its checkpoint rests on."""
        by_key = {monitor.key: monitor for monitor in monitors}
        return {
            saved.key: from_record(saved)
            for saved in checkpoints.get(self.connection, list(by_key))
            if self.previous[saved.key].members == by_key[saved.key].members
            and self._first_changed_day(by_key[saved.key]) > saved.settled
            and self.budget_changed_on > saved.settled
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
            reconciled = [lifecycle.retire(a, monitor.retired_on(self.retired)) for a in reconciled]
            updated |= {alert.id: alert for alert in reconciled}
            changed_from = self._first_changed_day(monitor)
            its_faults = (
                Fault(
                    alert,
                    reconciled,
                    checkpoint.history,
                    alpha=1 - monitor.level,
                    period_days=monitor.period_days,
                    window=monitor.rules.window,
                    has_tails=monitor.has_tails,
                    floor=monitor.floor,
                    tracks=monitor.tracks,
                    group=monitor.group,
                )
                for alert in reconciled
            )
            faults += [
                fault
                for fault in its_faults
                if fault.needs_diagnosis(self.recorded.get(fault.alert.id), changed_from)
            ]
        diagnosed = diagnose(self.connection, self.catalog, faults, monitored_groups(self.catalog))
        for alert in (updated | {alert.id: alert for alert in diagnosed}).values():
            self.alerts[alert.monitor].append(alert)

    def _update_states(self, batch: Sequence[tuple[Monitor, Checkpoint]]) -> None:
        histories = [checkpoint.history for _, checkpoint in batch]
        assessed = assess([monitor for monitor, _ in batch], histories, self.alerts)
        for (monitor, checkpoint), state in zip(batch, assessed, strict=True):
            state.groups, state.revisit_at = groups_among(checkpoint.slices), checkpoint.closes_at
            if monitor.retired_on(self.retired) is not None:
                state.state, state.alert_id, state.incident = RETIRED, None, None
            elif monitor.pool and state.state == "alert":
                members = [self.result.states[track_key(track)] for track in monitor.tracks]
                state.reason += f" {members_words(members)}"
            elif state.state != "alert" and (small := checkpoint.with_small_misses):
                state.slice = None if WHOLE in small else ", ".join(in_order(small))
                state.reason += f" {small_misses_words(small)}"
            if monitor.pool:
                self.result.carriers[monitor.key] = self._carriers(monitor, state)
            self.result.states[monitor.key] = state
            self.result.changed.add(monitor.key)
            saved = to_record(monitor.key, checkpoint, self.alerts[monitor.key])
            self.result.checkpoints.append(saved)

    def _carriers(self, pool: Monitor, state: State) -> list[int]:
        """The few tracks that put a pool in its state, or none if that is widely shared."""
        members = [self.result.states[track_key(track)] for track in pool.tracks]
        if state.state == "slip":
            rows = pd.Series([member.n_recent for member in members]).to_numpy()
            misses = rows * [1 - (member.picp_recent or 0) for member in members]
            worst = carriers(rows, misses, 1 - pool.level, pool.floor)
            return [pool.tracks[position].id for position in worst]
        alike = {"narrow": SHORT_STATES, "wide": ("wide",)}.get(state.state, ())
        ids = [t.id for t, m in zip(pool.tracks, members, strict=True) if m.state in alike]
        return ids if len(ids) <= MOST_CARRIERS else []

    def _update_incidents(self, monitors: Sequence[Monitor]) -> None:
        """Group the alerts on coverage, and list those that differ from what is recorded."""
        coverage = [a for group in self.alerts.values() for a in group if a.kind == COVERAGE]
        alerting = {alert.monitor for alert in coverage}
        scopes = {
            m.key: Scope(frozenset(t.series_id for t in m.tracks), m.period_days, m.same_fault_days)
            for m in monitors
            if m.key in alerting
        }
        for alert in with_incidents(coverage, scopes):
            if alert != self.recorded.get(alert.id):
                self.result.alerts.append(alert)
            state = self.result.states.get(alert.monitor)
            if state and state.alert_id == alert.id and state.incident != alert.incident:
                state.incident = alert.incident
                self.result.changed.add(state.key)
