"""What people do about alerts. Each act is written to the event log with it."""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from .. import times
from ..actors import Actor
from ..errors import Command, InputError, OptionError
from ..labels import Where
from ..store import events, outbox
from ..store.alerts import Alert, Silence, alerts, silences, silences_in_force
from ..store.monitors import states

LONGEST_NOTE = 2000
LONGEST_SILENCE = 366 * times.DAY


def _find(connection: sa.Connection, number: int) -> Alert:
    if not 0 < number < alerts.next_id(connection):
        raise OptionError(
            f"There is no alert {number}.", "{} shows them.", Command("alerts list --all")
        )
    return alerts.get(connection, [number])[0]


@dataclass(frozen=True)
class Responder:
    """A person who acts on alerts, silences and messages, within one transaction."""

    connection: sa.Connection
    actor: Actor
    now: int

    def acknowledge(self, number: int, note: str) -> None:
        """The alert's own `note` is that of whoever is on it. Its timeline has the others."""
        alert, name = self._open(number), self.actor.name
        shown = checked_text(note) or (alert.note if alert.acknowledged_by == name else None)
        alert = replace(alert, acknowledged_at=self.now, acknowledged_by=name, note=shown)
        self._save("alert.acknowledged", alert, note)

    def resolve(self, number: int, note: str) -> None:
        """If the fault lasts, the monitor's next firing opens a new alert."""
        alert = self._open(number)
        days = [state.as_of for state in states.get(self.connection, [alert.monitor])]
        day = max(day for day in (alert.last_fired_on, *days) if day is not None)
        alert = replace(alert, dismissed_on=day, dismissed_by=self.actor.name)
        self._save("alert.dismissed", alert, note)

    def silence(self, where: Where, alert: int | None, ends_at: int, reason: str) -> int:
        """Mute the alerts that meet the conditions and, if it is given, have that id."""
        matcher = dict(where.values)
        if alert is not None:
            matcher["id"] = (str(_find(self.connection, alert).id),)
        if not matcher:
            raise InputError("Say what to silence: an alert's id, or --where series=north.")
        if not (reason := checked_text(reason)):
            raise InputError("A silence needs a reason, which the event log keeps. Give one.")
        if not self.now < ends_at <= self.now + LONGEST_SILENCE:
            raise InputError("A silence must end in the future, and within a year. Try 2d.")
        number = silences.next_id(self.connection)
        silence = Silence(number, matcher, self.now, ends_at, reason, self.actor.name)
        silences.save(self.connection, [silence])
        end = times.instant_text(ends_at)
        self._log("silence.added", id=number, reason=reason, matcher=matcher, ends_at=end)
        return number

    def unsilence(self, number: int) -> None:
        in_force = {silence.id: silence for silence in silences_in_force(self.connection, self.now)}
        if number not in in_force:
            raise InputError(
                f"No silence {number} is in force. `covaudit alerts silences` shows those that are."
            )
        silences.save(self.connection, [replace(in_force[number], ends_at=self.now)])
        self._log("silence.ended", id=number)

    def discard(self, message_id: str) -> None:
        waiting = {message.id: message for message in outbox.undelivered(self.connection)}
        if (message := waiting.get(message_id)) is None:
            raise InputError(
                f"No message {message_id!r} is waiting. `covaudit alerts deliveries --failed` "
                "shows those that are."
            )
        outbox.messages.delete(self.connection, [message.id])
        self._log("message.discarded", id=message.id, route=message.route, title=message.title)

    def _open(self, number: int) -> Alert:
        if not (alert := _find(self.connection, number)).is_open:
            raise InputError(f"Alert {number} is already resolved.")
        return alert

    def _save(self, kind: str, alert: Alert, note: str) -> None:
        alerts.save(self.connection, [alert])
        self._log(kind, id=alert.id, name=alert.name, note=checked_text(note))

    def _log(self, kind: str, **facts: object) -> None:
        events.append(self.connection, kind, facts, actor=self.actor, now=self.now)


def checked_text(text: str) -> str:
    if len(text) > LONGEST_NOTE or "\0" in text:
        raise InputError(f"A note or reason is plain text of at most {LONGEST_NOTE:,} characters.")
    return text.strip()
