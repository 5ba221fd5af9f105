"""What every group of actions shares: the store, the settings, the actor and the clock."""

import copy
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa

from ..actors import Actor, Role
from ..errors import ForbiddenError, InputError
from ..store import events
from ..store.catalog import Catalog
from ..store.changes import GuardedStore, Subject
from ..store.engine import Store

if TYPE_CHECKING:
    from ..pushdown.source import InPlace
    from ..settings.file import Settings

__all__ = ["DEFAULT_CONFIG", "DEFAULT_STORE", "Actions", "Subject"]

DEFAULT_STORE = "covaudit.db"
DEFAULT_CONFIG = "covaudit.toml"


class Actions:
    """The base of each group of actions. `Audit` joins them.

    An action checks the role, parses its arguments, opens a transaction and calls the engine.
    """

    def __init__(
        self,
        store: str | Path | None = None,
        *,
        config: str | Path | None = None,
        actor: Actor | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.store = Store(store or os.environ.get("COVAUDIT_STORE") or DEFAULT_STORE)
        self.store.fetch_rows_with(self._in_place)
        self.store.price_with(lambda: self.settings.costs if self.config else ())
        self.store.after_migration = _derive_anew
        config = config or os.environ.get("COVAUDIT_CONFIG")
        path = Path(config or DEFAULT_CONFIG)
        self.config = path.absolute() if config or path.exists() else None
        self.actor = actor or Actor.local()
        self.clock = clock
        self._catalogs: dict[tuple[int, str], Catalog] = {}
        if self.config:
            self.settings  # noqa: B018 (a mistake in the file should stop every command alike)

    @cached_property
    def settings(self) -> "Settings":
        from ..settings.file import read_settings

        return read_settings(self.config)

    def acting_as(self, actor: Actor) -> Self:
        """The same store and settings, with another name and role."""
        other = copy.copy(self)
        other.actor = actor
        return other

    def unless_changed(self, version: int, *subjects: Subject) -> Self:
        """For one action, which raises ChangedError if a subject has changed since `version()`.

        As in `audit.unless_changed(seen, Subject("alert", id=3)).resolve(3)`.
        """
        other = copy.copy(self)
        other.store = guarded = GuardedStore(self.store, version, subjects)
        if self.store.exists():  # at once too, so that no long work is done in vain
            with self.store.read() as connection:
                guarded.refuse_if_changed(connection)
        return other

    def now(self) -> int:
        return int(self.clock())

    def has_store(self) -> bool:
        """False until something is first written."""
        return self.store.exists()

    def version(self) -> int:
        """A number that grows with every logged change; 0 without a store."""
        if not self.store.exists():
            return 0
        with self.store.read() as connection:
            return events.head(connection)[0]

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require(self, role: Role, action: str) -> None:
        if self.actor.role < role:
            raise ForbiddenError(
                f"{self.actor.name} has the {self.actor.role.name.lower()} role and may not "
                f"{action}. That takes the {role.name.lower()} role."
            )

    @contextmanager
    def _reading(self) -> Iterator[tuple[sa.Connection, Catalog]]:
        """One snapshot and its catalog, which is shared between calls and must not be changed."""
        with self.store.read() as connection:
            head = events.head(connection)
            catalog = self._catalogs.get(head) or Catalog.read(connection)
            self._catalogs.clear()
            self._catalogs[head] = catalog
            yield connection, catalog

    @contextmanager
    def _changing(self) -> Iterator[tuple[sa.Connection, Catalog]]:
        """A write transaction on a store that must exist already."""
        with self.store.read():
            pass
        with self.store.write() as connection:
            yield connection, Catalog.read(connection)

    def _in_place(self, name: str) -> "InPlace":
        """The source of that name in the settings."""
        from ..pushdown.source import InPlace

        for entry in self.settings.sources:
            if entry.name == name and entry.in_place:
                return InPlace(entry, entry.options)
        raise InputError(
            f"This needs rows that are audited in place in the source {name!r}, which the settings "
            "do not have. Give --config, or add it to [[sources]] with in_place = true."
        )


def _derive_anew(connection: sa.Connection) -> None:
    from ..metrics import integrity, rollups  # only an upgrade pays for this import

    rollups.add_new_sums(connection)
    integrity.follow_zone_rules(connection, int(time.time()))
