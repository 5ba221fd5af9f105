"""Pulling from the `[[sources]]` of the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ..actors import Role
from ..errors import CovauditError, InputError
from ..ingest.loading.result import LoadResult, Progress
from .base import Actions

if TYPE_CHECKING:
    from ..pushdown.source import InPlace
    from ..settings.sources import SourceSettings


@dataclass(frozen=True)
class Pulled:
    """What syncing one source did. With neither a result nor an error, it had nothing new."""

    name: str
    result: LoadResult | None = None
    error: CovauditError | None = None

    @property
    def named_error(self) -> CovauditError | None:
        """The error, starting with the source's name. One about its rows does so already."""
        if self.error is None or str(self.error).startswith(f"{self.name}: "):
            return self.error
        return type(self.error)(f"{self.name}: {self.error}")


def pull_sources(
    actions: Actions, names: Sequence[str] = (), progress: Progress = lambda what, share: None
) -> list[Pulled]:
    """Sync the named sources, or all. Each is a load of its own, so a failure holds up no other."""
    entries = {entry.name: entry for entry in actions.settings.sources}
    if unknown := [name for name in names if name not in entries]:
        known = ", ".join(entries) or "none"
        raise InputError(f"There is no source named {unknown[0]!r}. The settings have: {known}.")
    pulls = []
    for name in names or entries:
        try:
            pulls.append(Pulled(name, _sync(actions, entries[name], progress)))
        except CovauditError as error:
            pulls.append(Pulled(name, error=error))
    return pulls


def _sync(actions: Actions, entry: "SourceSettings", progress: Progress) -> LoadResult | None:
    store, actor = actions.store, actions.actor
    if entry.in_place:
        from ..pushdown.source import InPlace

        source = InPlace(entry, entry.options)
        return source.sync(store, actor=actor, now=actions.now(), progress=progress)
    from ..ingest.sql.sync import sync_source

    return sync_source(store, entry, actor=actor, now=actions.now, progress=progress)


def pull_table(pulls: Sequence[Pulled]) -> pd.DataFrame:
    """What `sync` returns: one row per source."""
    rows = []
    for pull in pulls:
        load = pull.result.load if pull.result else None
        counts = (load.loaded, load.duplicate, load.rejected, load.id) if load else (0, 0, 0, None)
        rows.append((pull.name, *counts, pull.error and str(pull.error)))
    columns = ["source", "loaded", "duplicate", "rejected", "load", "error"]
    return pd.DataFrame(rows, columns=columns).astype({"load": "Int64"})


class SourceActions(Actions):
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
        """`sync`, with each source's full result."""
        self._require(Role.OPERATOR, "load data")
        return pull_sources(self, names, progress)
