"""Loading logs, and taking loads back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..actors import Role
from ..errors import InputError
from ..legacy import history, loads
from ..settings.load_options import LoadOptions
from ..store.catalog import Catalog
from .base import Actions

if TYPE_CHECKING:
    from ..ingest.loading.loader import Outcome
    from ..ingest.parsed import Source

Input = pd.DataFrame | str | Path | Sequence[str | Path]
# Told what is being done, and how much of it is done where that is known.
Progress = Callable[[str, float | None], None]
# Called inside the load's transaction, after each source is written.
AfterLoad = Callable[[sa.Connection, Catalog, "Outcome"], None]

_COUNTS = ("loaded", "duplicate", "rejected")
# Forecasts. A real load looks at a few for grave mistakes only, so that it stays quick.
_DRY_RUN_EXAMINES, _LOAD_EXAMINES = 1_000_000, 10_000


parse_options = LoadOptions.parse  # COMPAT


def open_sources(
    source: Input, options: LoadOptions, *, table: str | None = None, query: str | None = None
) -> list["Source"]:
    from ..ingest import sources

    if isinstance(source, pd.DataFrame):
        return [sources.frame_source(source, options)]
    places = [source] if isinstance(source, str | PathLike | IOBase) else list(source)
    if not all(isinstance(place, str | PathLike) for place in places):
        raise InputError("Give one DataFrame, or paths. Join several DataFrames with pd.concat.")
    if table is None and query is None and not any("://" in str(place) for place in places):
        return sources.file_sources(places, options)
    if len(places) != 1 or (table is None) == (query is None):
        raise InputError("To load from a database, give its URL and one of --table and --query.")
    return [sources.sql_source(str(places[0]), options, table=table, query=query)]


def load_table(outcomes: Sequence["Outcome"], *, dry_run: bool = False) -> pd.DataFrame:
    """One row per source."""
    return pd.DataFrame(
        [
            (
                one.load.source,
                *(getattr(one.load, name) for name in _COUNTS),
                one.skipped,
                None if dry_run else one.load.id,
                " ".join(finding.message for finding in one.findings) or None,
            )
            for one in outcomes
        ],
        columns=["source", *_COUNTS, "skipped", "load", "findings"],
    )


class LoadActions(Actions):
    def ingest(
        self,
        source: Input,
        *,
        table: str | None = None,
        query: str | None = None,
        dry_run: bool = False,
        **declared: Any,
    ) -> pd.DataFrame:
        """Load a DataFrame, files, folders, or a table or query at a database URL.

        Takes the command's options as keywords: `map`, `set`, `group`, `timezone` and so on.
        """
        options = LoadOptions.parse(**declared)
        opened = open_sources(source, options, table=table, query=query)
        return load_table(self.load(opened, options, dry_run=dry_run), dry_run=dry_run)

    def load(
        self,
        sources: Sequence["Source"],
        options: LoadOptions,
        *,
        dry_run: bool = False,
        progress: Progress = lambda what, share: None,
        after: AfterLoad | None = None,
    ) -> list["Outcome"]:
        """Load opened sources, all or none. Each becomes a load of its own."""
        from ..ingest.loading.loader import Loader
        from ..ingest.loading.sanity_checks import examine
        from ..ingest.loading.spill import scratch_file
        from ..ingest.loading.staging import Staged

        self._require(Role.OPERATOR, "load data")
        outcomes = []
        with scratch_file() as scratch:
            staged = [Staged(source, scratch, progress) for source in sources]
            with self.store.rehearse() if dry_run else self.store.write() as connection:
                catalog = Catalog.read(connection)
                for one in staged:
                    loader = Loader(connection, catalog, one, options)
                    outcomes.append(loader.run(actor=self.actor, now=self.now(), progress=progress))
                    if after:
                        after(connection, catalog, outcomes[-1])
                most_rows = _DRY_RUN_EXAMINES if dry_run else _LOAD_EXAMINES
                found = examine(connection, catalog, outcomes, most_rows=most_rows)
        findings = [finding for finding in found if dry_run or finding.grave]
        return [*outcomes[:-1], *(replace(last, findings=findings) for last in outcomes[-1:])]

    def loads(self) -> pd.DataFrame:
        with self.store.read() as connection:
            found = loads.read(connection)
        return pd.DataFrame(
            [
                (
                    *(load.id, load.source, times.instant_text(load.loaded_at), load.actor),
                    *(getattr(load, name) for name in _COUNTS),
                    *("standing" if load.undone_seq is None else "undone", load.checksum),
                )
                for load in found
            ],
            columns=["id", "source", "loaded_at", "actor", *_COUNTS, "status", "checksum"],
        )

    def rejected_rows(self, load: int, *, limit: int | None = None) -> pd.DataFrame:
        with self.store.read() as connection:
            rows = loads.rejected_rows(connection, loads.get(connection, int(load)).id, limit)
        return pd.DataFrame(rows, columns=["line", "reason", "text"])

    def undo(self, load: int, *, reason: str = "") -> None:
        """Void a load. Rows that another standing load supplied too stay."""
        self._require(Role.OPERATOR, "undo a load")
        with self._changing() as (connection, _):
            history.undo(connection, int(load), reason=reason, actor=self.actor, now=self.now())
