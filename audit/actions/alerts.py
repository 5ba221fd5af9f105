"""Listing alerts and responding to them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pandas as pd

from .. import times
from ..actors import Role
from ..errors import InputError
from ..labels import Conditions
from ..store.alerts import silences, silences_in_force
from ..store.locks import job_lock
from .standing import StandingActions, parse_alert_labels

if TYPE_CHECKING:
    from ..alerts.responses import Responder


class AlertActions(StandingActions):
    def alert_timeline(self, *, where: Conditions = None) -> pd.DataFrame:
        """Each step of the alerts that match, such as {"id": 7}: who, when, and their note."""
        from ..alerts.timeline import timeline

        chosen = set(self.alerts(where=where, all=True)["id"])
        with self.store.read() as connection:
            return timeline(connection, chosen)

    def acknowledge(self, *ids: int, note: str = "") -> None:
        """Say that someone is on it, which stops its reminders and escalations."""
        with self._responding("acknowledge an alert") as responder:
            for alert in dict.fromkeys(ids):
                responder.acknowledge(int(alert), note)

    def resolve(self, *ids: int, note: str = "") -> None:
        """Close an alert by hand. The track's state and the routes follow at the next check."""
        with self._responding("resolve an alert") as responder:
            for alert in dict.fromkeys(ids):
                responder.resolve(int(alert), note)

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
        if (lasts is None) == (until is None):
            raise InputError("A silence needs one end. Give --for 2d, or --until a time.")
        if until is None:
            ends_at = self.now() + times.parse_duration(lasts or "")
        else:
            ends_at = times.parse_moment(until, "UTC", day_ends=True)
        with self._responding("silence alerts") as responder:
            chosen = parse_alert_labels(responder.connection, where)
            number = None if alert is None else int(alert)
            return responder.silence(chosen, number, ends_at, reason)

    def unsilence(self, silence: int) -> None:
        """End a silence early."""
        with self._responding("end a silence") as responder:
            responder.unsilence(int(silence))

    def silences(self, *, all: bool = False) -> pd.DataFrame:
        """The silences in force, or `all`."""
        from ..alerts.silencing import silence_table

        with self.store.read() as connection:
            now = self.now()
            listed = silences.read(connection) if all else silences_in_force(connection, now)
            return silence_table(connection, listed, now)

    def discard(self, *messages: str) -> None:
        """Give up on messages that their receiver will never take."""
        with self.store.read():  # says so if there is no store, before a lock is left beside it
            pass
        with job_lock(self.store, "delivery"), self._responding("discard a message") as responder:
            for message in dict.fromkeys(messages):
                responder.discard(message)

    @contextmanager
    def _responding(self, action: str) -> Iterator["Responder"]:
        from ..alerts.responses import Responder

        self._require(Role.OPERATOR, action)
        with self._changing() as (connection, _):
            yield Responder(connection, self.actor, self.now())
