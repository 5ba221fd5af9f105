"""Refusing a write when what it is about has changed since its author looked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from .. import times
from ..errors import ChangedError
from . import events
from .engine import Store
from .events import Event


class Subject:
    """What an action is about, as the event log names it.

    `Subject("alert", id=[3, 4])` stands for the "alert." events of those two alerts, and
    `Subject("exclusion")` for those of any exclusion. A fact is one value or a list of them.
    """

    def __init__(self, kind: str, **facts: object) -> None:
        self.kind = kind
        self.facts = {name: v if isinstance(v, list) else [v] for name, v in facts.items()}

    def __repr__(self) -> str:
        return f"Subject({self.kind!r}, {self.facts})"

    def is_changed_by(self, event: Event) -> bool:
        return event.type.startswith(f"{self.kind}.") and all(
            event.data[name] in values for name, values in self.facts.items() if name in event.data
        )


class GuardedStore(Store):
    """The same store. Its next write is refused if a subject has changed since `version`."""

    def __init__(self, store: Store, version: int, subjects: Sequence[Subject]) -> None:
        vars(self).update(vars(store))
        self._version, self._subjects = version, subjects

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with super().write() as connection:
            self.refuse_if_changed(connection)  # under the writer's lock, so nobody comes between
            yield connection
        self._subjects = ()

    def refuse_if_changed(self, connection: sa.Connection) -> None:
        kinds = [f"{subject.kind}." for subject in self._subjects]
        later = list(events.read(connection, kinds=kinds, after=self._version)) if kinds else []
        for event in reversed(later):
            if any(subject.is_changed_by(event) for subject in self._subjects):
                raise ChangedError(_change_words(event))


def _change_words(event: Event) -> str:
    kind, _, step = event.type.partition(".")
    name = f"{kind} {event.data.get('id', '')}".strip().capitalize()
    when = times.instant_text(event.at)[:16].replace("T", " ")
    return (
        f"{name} has changed since you looked ({step.replace('_', ' ')}: {event.actor}, {when} "
        "UTC). Nothing was done. Look again, and repeat this if it still applies."
    )
