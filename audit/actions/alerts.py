"""The lifecycle of alerts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pandas as pd

from .. import times
from ..actors import Role
from ..errors import InputError
from ..legacy.selection import Conditions, Where
from ..store.alerts import COVERAGE, DATA, IS_OPEN, alerts, silences, standing_silences
from ..store.locks import turn
from .checks import CheckActions

if TYPE_CHECKING:
    import sqlalchemy as sa

    from ..alerts.lifecycle import Desk


class AlertActions(CheckActions):
    def alerts(self, *, where: Conditions = None, all: bool = False) -> pd.DataFrame:
        """Open alerts, or `all`. A data alert matches `where` if any of its tracks does."""
        from ..monitoring.status import alert_labels, alert_table, selects

        with self.store.read() as connection:
            found = alerts.read(connection, *[] if all else [IS_OPEN])
            if (chosen := self._alert_labels(connection, where)).values:
                found = [a for a in found if any(selects(chosen, own) for own in alert_labels(a))]
            return alert_table(found, standing_silences(connection, self.now()))

    def acknowledge(self, *ids: int, note: str = "") -> None:
        """Say that someone is on it, which stops its reminders and escalations."""
        with self._desk("acknowledge an alert") as desk:
            for alert in dict.fromkeys(ids):
                desk.acknowledge(int(alert), note)

    def resolve(self, *ids: int, note: str = "") -> None:
        """Close an alert by hand. The track's state and the routes follow at the next check."""
        with self._desk("resolve an alert") as desk:
            for alert in dict.fromkeys(ids):
                desk.resolve(int(alert), note)

    def silence(
        self,
        alert: int | None = None,
        *,
        where: Conditions = None,
        reason: str,
        lasts: str | None = None,
        until: str | None = None,
    ) -> int:
        """Mute one alert, or all that match, for a while. Returns the silence's id."""
        from ..alerts.lifecycle import find

        if (lasts is None) == (until is None):
            raise InputError("A silence needs one end. Give --for 2d, or --until a time.")
        if until is None:
            ends_at = self.now() + times.parse_duration(lasts or "")
        else:
            ends_at = times.parse_moment(until, "UTC", day_ends=True)
        with self._desk("silence alerts") as desk:
            matcher = dict(self._alert_labels(desk.connection, where).values)
            if alert is not None:
                matcher["id"] = (str(find(desk.connection, int(alert)).id),)
            return desk.silence(matcher, ends_at, reason).id

    def unsilence(self, silence: int) -> None:
        with self._desk("end a silence") as desk:
            desk.unsilence(int(silence))

    def silences(self, *, all: bool = False) -> pd.DataFrame:
        """The silences in force, or `all`."""
        from ..monitoring.listings import silence_table

        with self.store.read() as connection:
            now = self.now()
            found = silences.read(connection) if all else standing_silences(connection, now)
        return silence_table(found, now)

    def discard(self, *messages: str) -> None:
        """Give up on messages that their receiver will never take."""
        with self.store.read():
            pass
        with turn(self.store, "delivery"), self._desk("discard a message") as desk:
            for message in dict.fromkeys(messages):
                desk.discard(message)

    def _alert_labels(self, connection: "sa.Connection", where: Conditions) -> Where:
        chosen = self._labels(connection, where, also=["kind", "id", "pool"])
        if not {*chosen.values.get("kind", ())} <= {COVERAGE, DATA}:
            raise InputError(f"An alert's kind is {COVERAGE} or {DATA}.")
        return chosen

    @contextmanager
    def _desk(self, action: str) -> Iterator["Desk"]:
        from ..alerts.lifecycle import Desk

        self._require(Role.OPERATOR, action)
        with self._changing() as (connection, _):
            yield Desk(connection, self.actor, self.now())
