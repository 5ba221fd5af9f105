"""Pulling from the `[[sources]]` of the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
import sqlalchemy as sa

from ..actors import Role
from ..errors import CovauditError, InputError
from ..store import watermarks
from ..store.catalog import Catalog
from .loads import LoadActions, Progress

if TYPE_CHECKING:
    from ..ingest.loading.loader import Outcome
    from ..pushdown.source import InPlace
    from ..settings.sources import SourceSettings


@dataclass(frozen=True)
class Pulled:
    """With neither an outcome nor an error, the source had nothing new."""

    name: str
    outcome: "Outcome | None" = None
    error: CovauditError | None = None


def pull_table(pulls: Sequence[Pulled]) -> pd.DataFrame:
    rows = []
    for pull in pulls:
        load = pull.outcome.load if pull.outcome else None
        counts = (load.loaded, load.duplicate, load.rejected, load.id) if load else (0, 0, 0, None)
        rows.append((pull.name, *counts, pull.error and str(pull.error)))
    columns = ["source", "loaded", "duplicate", "rejected", "load", "error"]
    return pd.DataFrame(rows, columns=columns).astype({"load": "Int64"})


class SourceActions(LoadActions):
    def _in_place(self, name: str) -> "InPlace":
        from ..pushdown.source import InPlace

        for entry in self.settings.sources:
            if entry.name == name and entry.in_place:
                return InPlace(entry, entry.options)
        raise InputError(
            f"This needs rows that are audited in place in the source {name!r}, which the settings "
            "do not have. Give --config, or add it to [[sources]] with in_place = true."
        )

    def sync(self, *names: str) -> pd.DataFrame:
        """Pull what is new from the named sources, or from all. A failure is in `error`."""
        return pull_table(self.pull(*names))

    def pull(self, *names: str, progress: Progress = lambda what, share: None) -> list[Pulled]:
        """Each source is a load of its own, so one that fails does not hold up the others."""
        self._require(Role.OPERATOR, "load data")
        entries = {entry.name: entry for entry in self.settings.sources}
        if unknown := [name for name in names if name not in entries]:
            known = ", ".join(entries) or "none"
            raise InputError(
                f"There is no source named {unknown[0]!r}. The settings have: {known}."
            )
        pulls = []
        for name in names or entries:
            try:
                pulls.append(Pulled(name, self._pull_one(entries[name], progress)))
            except CovauditError as error:
                pulls.append(Pulled(name, error=error))
        return pulls

    def _pull_one(self, entry: "SourceSettings", progress: Progress) -> "Outcome | None":
        from ..ingest.sql.sync import NothingNewError, Pull

        if entry.in_place:
            source = self._in_place(entry.name)
            return source.sync(self.store, actor=self.actor, now=self.now(), progress=progress)
        options = entry.options
        newest, last = None, None
        if self.store.exists():
            with self.store.read() as connection:
                newest = watermarks.newest_load(connection, entry.name)
                last = watermarks.current(connection, entry.name)
        pull = Pull(entry, options, last)

        def record(connection: sa.Connection, _: Catalog, outcome: "Outcome") -> None:
            # A sync that finished meanwhile may have read newer values than this one did.
            overtaken = watermarks.newest_load(connection, entry.name) != newest
            if overtaken or watermarks.current(connection, entry.name) != last:
                raise NothingNewError
            watermarks.record(connection, entry.name, outcome.load.id, pull.watermark)

        try:
            return self.load([pull.source], options, progress=progress, after=record)[0]
        except NothingNewError:
            return None
