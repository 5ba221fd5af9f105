"""Pulling from the `[[sources]]` of the settings."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ..actors import Role
from ..errors import CovauditError, InputError, NoStoreError, UnreachableError
from ..ingest.loading.result import LoadResult, Progress
from ..store import in_place, synced
from ..store.catalog import Catalog
from .base import Actions
from .series import apply_settings, in_settings

if TYPE_CHECKING:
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
        if self.error is None or self.error.source:
            return self.error
        return self.error.about(self.name, ": ")


def pull_sources(
    actions: Actions, names: Sequence[str] = (), progress: Progress = lambda what, share: None
) -> list[Pulled]:
    """Sync the named sources, or all. Each is a load of its own, so a failure holds up no other."""
    entries = {entry.name: entry for entry in actions.settings.sources}
    if unknown := [name for name in names if name not in entries]:
        known = ", ".join(entries) or "none"
        raise InputError(f"There is no source named {unknown[0]!r}. The settings have: {known}.")
    pulls = []
    apply_settings(actions)
    for name in names or entries:
        try:
            pulls.append(Pulled(name, _sync(actions, entries[name], progress)))
        except CovauditError as error:
            pulls.append(Pulled(name, error=error))
    # Afterwards, since a later source may have made the store.
    for pull in pulls:
        with suppress(NoStoreError, UnreachableError):  # the pulls' own errors then say so
            _note_outcome(actions, pull)
    return pulls


def _note_outcome(actions: Actions, pull: Pulled) -> None:
    """A source that is away is no refusal: its rows can still come, and staleness tells of it."""
    from ..ingest.faults import Feed

    store, feed = actions.store, Feed.of_source(pull.name)
    if pull.result and pull.result.findings:
        with store.write() as connection:
            feed.note_doubts(connection, pull.result)
    if pull.error is None:
        feed.note_acceptance(store)
    elif isinstance(pull.error, InputError):
        with store.read() as connection:
            catalog = Catalog.read(connection)
            series = synced.last_sync(connection, pull.name).series_ids
            series += [item.id for item in in_place.series_of(catalog, pull.name)]
        feed.note_refusal(store, pull.error, actions.now(), series)


def _sync(actions: Actions, entry: "SourceSettings", progress: Progress) -> LoadResult | None:
    store, actor = actions.store, actions.actor
    if entry.in_place:
        from ..pushdown.source import InPlace

        source = InPlace(entry, entry.options)
        return source.sync(store, actor=actor, now=actions.now(), progress=progress)
    from ..ingest.sql.sync import sync_source

    return sync_source(
        store,
        entry,
        actor=actor,
        now=actions.now,
        progress=progress,
        in_settings=in_settings(actions),
    )


def pull_table(pulls: Sequence[Pulled]) -> pd.DataFrame:
    """What `sync` returns: one row per source."""
    rows = []
    for pull in pulls:
        load = pull.result.load if pull.result else None
        counts = (
            (load.loaded, load.duplicate, load.rejected, load.revised, load.id)
            if load
            else (0, 0, 0, 0, None)
        )
        rows.append((pull.name, *counts, pull.error and str(pull.error)))
    columns = ["source", "loaded", "duplicate", "rejected", "revised", "load", "error"]
    return pd.DataFrame(rows, columns=columns).astype({"load": "Int64"})


class SourceActions(Actions):
    def note_post(self, route: str, outcome: LoadResult | CovauditError) -> None:
        """Keep what a POST rejected, doubted or refused, for the next check to alert on."""
        from ..ingest.faults import Feed

        self._require(Role.OPERATOR, "load data")
        feed = Feed(f"{route} by {self.actor.name}", is_synced=False)
        if isinstance(outcome, CovauditError):
            feed.note_refusal(self.store, outcome, self.now())
        elif len(outcome.rejected) or outcome.findings:
            with self.store.write() as connection:
                feed.note_rejections(connection, outcome)
                feed.note_doubts(connection, outcome)

    def sync(self, *names: str) -> pd.DataFrame:
        """Pull what is new from the named sources, or from all. A failure is in `error`."""
        return pull_table(self.pull(*names))

    def pull(self, *names: str, progress: Progress = lambda what, share: None) -> list[Pulled]:
        """`sync`, with each source's full result."""
        self._require(Role.OPERATOR, "load data")
        return pull_sources(self, names, progress)
