"""Running the monitors, reading what they found, and delivering notifications."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..actors import Role
from ..errors import CovauditError, InputError
from ..labels import TRACK_KEYS, Conditions, Where
from ..metrics.groups import group_keys
from ..metrics.selection import Day, Selection
from ..store.catalog import Catalog
from ..store.monitors import checks, last_check
from .base import Actions
from .sources import pull_sources


class CheckActions(Actions):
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

    def status(
        self, *, where: Conditions = None, day: Day = None, pooled: bool = False
    ) -> pd.DataFrame:
        """Each track, or each pooled monitor, as the last check found it, worst first.

        Before the first check, as one would find it. With `day`, as it stood at that day's end.
        """
        return self._status_tables(where, day, [pooled])[0]

    def status_and_pools(self, *, where: Conditions = None, day: Day = None) -> list[pd.DataFrame]:
        """`status` of the tracks and of the pools, from one look at the store."""
        return self._status_tables(where, day, [False, True])

    def checks(self, *, limit: int | None = None) -> pd.DataFrame:
        """The runs of `check`, newest first. One that was cut short has no `finished_at`."""
        from ..monitoring.status import check_table

        with self.store.read() as connection:
            return check_table(checks.read(connection, order=checks.c.id.desc(), limit=limit))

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

    def _status_tables(
        self, where: Conditions, day: Day, pooled: Sequence[bool]
    ) -> list[pd.DataFrame]:
        from ..monitoring.status import read_status

        with self.store.read() as connection:
            return read_status(
                connection,
                self.settings.policy,
                parse_labels(connection, where, also=["pool"]),
                day=None if day is None else times.day_number(day),
                pooled=pooled,
                now=self.now(),
            )


def parse_labels(connection: sa.Connection, where: Conditions, also: Sequence[str] = ()) -> Where:
    """Conditions on the tracks' labels, or on those named in `also`. Typos are refused."""
    chosen = Where.parse(where)
    if named := {key: values for key, values in chosen.values.items() if key not in also}:
        catalog = Catalog.read(connection)
        keys = [*TRACK_KEYS, *group_keys(catalog), *also]
        if unknown := [key for key in named if key not in keys]:
            raise InputError(f"There is no label {unknown[0]!r}. Use {', '.join(keys)}.")
        Selection(Where(named)).tracks(catalog)
    return chosen
