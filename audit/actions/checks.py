"""Running the monitors, reading what they found, and delivering notifications."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..actors import Role
from ..errors import CovauditError, InputError
from ..legacy.keys import Day, Selection, group_keys
from ..legacy.selection import TRACK_KEYS, Conditions, Where
from ..store import monitors, outbox
from ..store.catalog import Catalog
from ..store.locks import turn
from .sources import SourceActions


class CheckActions(SourceActions):
    def check(self, *, where: Conditions = None) -> pd.DataFrame:
        """Sync, advance every monitor, open and resolve alerts, deliver, and return `status`.

        `where` narrows only what is returned. A source or a follow-up step that fails does not
        stop the check: it is listed in `checks`, and the heartbeat is withheld.
        """
        self.run_check()
        return self.status(where=where)

    def run_check(self) -> list[CovauditError]:
        """`check` without its table. Returns the errors that it carried on past."""
        from ..monitoring.check import survey
        from ..monitoring.recording import record

        self._require(Role.OPERATOR, "run a check")
        errors = [
            type(pull.error)(f"{pull.name}: {str(pull.error).removeprefix(f'{pull.name}: ')}")
            for pull in self.pull()
            if pull.error
        ]
        if errors and not self.store.exists():
            raise errors[0]
        with self.store.read():  # says so if there is no store, before a lock is left beside it
            pass
        with turn(self.store, "check"):
            now = self.now()
            with self.store.read() as connection:
                found = survey(connection, self.settings.policy, now)
            with self.store.write() as connection:
                check = record(connection, found, self.settings, actor=self.actor, now=now)
            del found
            try:
                self._follow_up()
            except CovauditError as error:
                errors.append(error)
            finally:
                undelivered = self.deliver()
            problems = [*map(str, errors), *self._beat(sound=not errors, undelivered=undelivered)]
            with self.store.write() as connection:
                finished = replace(check, finished_at=self.now(), problems=problems)
                monitors.checks.save(connection, [finished])
        return errors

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

    def _status_tables(
        self, where: Conditions, day: Day, kinds: Sequence[bool]
    ) -> list[pd.DataFrame]:
        from ..monitoring.check import survey
        from ..monitoring.status import status_table

        policy = self.settings.policy
        with self.store.read() as connection:
            chosen = self._labels(connection, where, also=["pool"])
            last = monitors.last_check(connection)
            if day is None and last is None:
                found = [[*survey(connection, policy, self.now()).states.values()]] * len(kinds)
            elif day is None:
                found = [monitors.states.read(connection, *[monitors.IS_POOL] * k) for k in kinds]
            else:
                from ..monitoring.rehearsal import states_on

                then = partial(states_on, connection, times.day_number(day), policy, chosen)
                catalog = Catalog.read(connection)
                found = [then(pooled=pooled, catalog=catalog) for pooled in kinds]
        checked_at = last.started_at if last else None
        return [
            status_table(states, chosen, pooled=pooled, checked_at=checked_at)
            for states, pooled in zip(found, kinds, strict=True)
        ]

    def checks(self, *, limit: int | None = None) -> pd.DataFrame:
        """The runs of `check`, newest first. One that was cut short has no `finished_at`."""
        from ..monitoring.listings import check_table

        table = monitors.checks
        with self.store.read() as connection:
            return check_table(table.read(connection, order=table.c.id.desc(), limit=limit))

    def rehearse(self, *, where: Conditions = None, **changes: Any) -> pd.DataFrame:
        """Replay the whole log under the policy, with `changes` to it, and count the pages."""
        from ..monitoring.rehearsal import rehearse

        policy = self.settings.policy.changed(changes)
        with self.store.read() as connection:
            return rehearse(connection, policy, self._labels(connection, where), self.now())

    def deliver(self, *, at_once: bool = False) -> int:
        """Send what is due, or `at_once` all, and return how many messages still wait."""
        from ..notifications.dispatch import deliver

        self._require(Role.OPERATOR, "send notifications")
        return deliver(self.store, self.settings.routes, self.now(), at_once=at_once)

    def deliveries(self, *, failed: bool = False, limit: int | None = None) -> pd.DataFrame:
        """Messages, newest first. With `failed`, only those that still wait for their route."""
        from ..monitoring.listings import message_table

        table = outbox.messages
        conditions = [table.c.delivered_at.is_(None)]
        if self.settings.routes:
            conditions.append(table.c.route.in_([route.key for route in self.settings.routes]))
        with self.store.read() as connection:
            found = table.read(
                connection, *conditions * failed, order=table.c.position.desc(), limit=limit
            )
        return message_table(found, self.settings.routes)

    def send_test(self, route: str | None = None) -> pd.DataFrame:
        """Send a test message to one route, or to each."""
        from ..notifications.dispatch import send_test

        self._require(Role.OPERATOR, "send a test message")
        routes = {one.key: one for one in self.settings.routes}
        if not routes or route not in (None, *routes):
            raise InputError(
                f"There is no route named {route!r}. The settings have: {', '.join(routes)}."
                if routes
                else "The settings have no [[routes]]. Add one to covaudit.toml, or give --config."
            )
        sent = {
            name: send_test(routes[name], self.now()) for name in ([route] if route else routes)
        }
        rows = [(name, not failure, failure and failure.reason) for name, failure in sent.items()]
        return pd.DataFrame(rows, columns=["route", "delivered", "error"])

    def _beat(self, *, sound: bool, undelivered: int) -> list[str]:
        """The heartbeat says that alerts can be relied on, so any problem withholds it."""
        from ..notifications.channels import ping

        if undelivered:
            return [
                f"{undelivered:,} of the notifications could not be delivered, and will be tried "
                "again. The list of deliveries says why."
            ]
        if sound and self.settings.heartbeat and (failure := ping(self.settings.heartbeat)):
            return [f"The heartbeat failed. {failure.reason}"]
        return []

    def _labels(
        self, connection: sa.Connection, where: Conditions, *, also: Sequence[str] = ()
    ) -> Where:
        """Conditions on labels, with typos refused."""
        chosen = Where.parse(where)
        if named := {key: values for key, values in chosen.values.items() if key not in also}:
            catalog = Catalog.read(connection)
            keys = [*TRACK_KEYS, *group_keys(catalog), *also]
            if unknown := [key for key in named if key not in keys]:
                raise InputError(f"There is no label {unknown[0]!r}. Use {', '.join(keys)}.")
            Selection(Where(named)).tracks(catalog)
        return chosen
