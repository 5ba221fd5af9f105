"""Running the monitors, reading what they found, and delivering notifications."""

from typing import Any

import pandas as pd

from ..actors import Role
from ..errors import CovauditError
from ..labels import Conditions
from ..store.monitors import last_check
from .sources import pull_sources
from .standing import StandingActions, parse_labels


class CheckActions(StandingActions):
    def check(self, *, where: Conditions = None) -> pd.DataFrame:
        """Sync, advance every monitor, open and resolve alerts, deliver, and return `status`.

        `where` narrows only what is returned. A source, follow-up step or delivery that fails does
        not stop the check: it is listed in `checks`, and the heartbeat is withheld.
        """
        self.run_check()
        return self.status(where=where)

    def run_check(self) -> list[CovauditError]:
        """`check` without its table. Returns the errors that it carried on past."""
        from ..corrections.auto_propose import upkeep
        from ..monitoring.check import run_check
        from ..report.schedule import keep_schedules

        self._require(Role.OPERATOR, "run a check")
        store, settings = self.store, self.settings
        return run_check(
            store,
            settings,
            actor=self.actor,
            clock=self.now,
            sync_sources=lambda: [e for pull in pull_sources(self) if (e := pull.named_error)],
            keep_up_corrections=lambda: upkeep(store, settings.corrections, now=self.now()),
            issue_scheduled_reports=lambda: keep_schedules(
                store, settings.reports, config=self.config, actor=self.actor, clock=self.now
            ),
        )

    def rehearse(self, *, where: Conditions = None, **changes: Any) -> pd.DataFrame:
        """Replay the whole log under the policy, with `changes` to it, and count the pages."""
        from ..monitoring.rehearsal import rehearse

        policy = self.settings.policy.changed(changes)
        with self.store.read() as connection:
            return rehearse(connection, policy, parse_labels(connection, where), self.now())

    def deliver(self, *, at_once: bool = False) -> int:
        """Send what is due, or `at_once` all, and return how many have not got through."""
        from ..notifications.dispatch import deliver

        self._require(Role.OPERATOR, "send notifications")
        return deliver(self.store, self.settings, self.now(), at_once=at_once)

    def deliveries(self, *, failed: bool = False, limit: int | None = None) -> pd.DataFrame:
        """Messages, newest first. With `failed`, only those that their route is owed."""
        from ..notifications.listing import message_table

        with self.store.read() as connection:
            return message_table(connection, self.settings.routes, failed=failed, limit=limit)

    def delivery_failures(self) -> list[str]:
        """A sentence on each route that is failing now."""
        from ..notifications.listing import route_failures

        if not self.settings.routes or not self.store.exists():
            return []
        with self.store.read() as connection:
            return route_failures(connection, self.settings.routes, self.now())

    def check_problems(self) -> list[str]:
        """The last check's, but for delivery: a retry may have mended that since."""
        from ..notifications.dispatch import UNDELIVERED

        with self.store.read() as connection:
            check = last_check(connection)
        return [problem for problem in check.problems if problem != UNDELIVERED] if check else []

    def send_test(self, route: str | None = None) -> pd.DataFrame:
        """Send a test message to one route, or to each."""
        from ..notifications.dispatch import send_tests

        self._require(Role.OPERATOR, "send a test message")
        return send_tests(self.settings.routes, route, self.now())
