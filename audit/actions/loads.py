"""Loading logs, and taking loads back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .. import times
from ..actors import Role
from ..ingest.loading.result import AfterLoad, LoadResult, Progress
from ..settings.load_options import LoadOptions
from ..store import loads
from .base import Actions
from .series import apply_settings, in_settings

if TYPE_CHECKING:
    from ..ingest.parsed import Source

__all__ = ["Input", "LoadActions", "LoadResult", "load_table"]

Input = pd.DataFrame | str | Path | Sequence[str | Path]

_COUNTS = ("loaded", "duplicate", "rejected", "revised")


def load_table(results: Sequence[LoadResult], *, dry_run: bool = False) -> pd.DataFrame:
    """What `ingest` returns: one row per source."""
    rows = [
        vars(result.load)
        | {
            "skipped": result.skipped,
            "load": None if dry_run else result.load.id,
            "findings": " ".join(finding.message for finding in result.findings) or None,
        }
        for result in results
    ]
    return pd.DataFrame(rows, columns=["source", *_COUNTS, "skipped", "load", "findings"])


def for_upload(options: LoadOptions) -> LoadOptions:
    """Whoever sends a file's bytes may not name a file on this machine as the calendar."""
    if not options.calendar:
        return options
    from ..schedules.calendar import parse_calendar

    return replace(options, calendar=parse_calendar(options.calendar, files=False))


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
        """Load a DataFrame, files, folders, or a `table` or `query` at a database URL.

        Takes the command's options as keywords: `map`, `set`, `group`, `timezone` and so on.
        `dry_run` writes nothing, and looks for likely mistakes. Returns each source's counts.
        """
        from ..ingest import sources

        options = LoadOptions.parse(**declared)
        opened = sources.open_sources(source, options, table=table, query=query)
        return load_table(self.load(opened, options, dry_run=dry_run), dry_run=dry_run)

    def load(
        self,
        sources: Sequence["Source"],
        options: LoadOptions,
        *,
        dry_run: bool = False,
        progress: Progress = lambda what, share: None,
        after: AfterLoad | None = None,
    ) -> list[LoadResult]:
        """Load opened sources, all or none. Each becomes a load of its own."""
        from ..ingest.loading.pipeline import load_sources

        self._require(Role.OPERATOR, "load data")
        if not dry_run:
            apply_settings(self)
        return load_sources(
            self.store,
            sources,
            options,
            actor=self.actor,
            now=self.now,
            in_settings=in_settings(self),
            dry_run=dry_run,
            progress=progress,
            after=after,
        )

    def load_upload(
        self,
        data: bytes,
        name: str,
        options: LoadOptions,
        *,
        dry_run: bool = False,
        check: Callable[[LoadResult], None] = lambda result: None,
    ) -> LoadResult:
        """Load a file's bytes under a name. If `check` raises, the load is rolled back."""
        from ..ingest.sources import bytes_source

        options = for_upload(options)
        source = bytes_source(data, name, options)
        return self.load(
            [source], options, dry_run=dry_run, after=lambda _, __, result: check(result)
        )[0]

    def preview_upload(self, data: bytes, name: str, options: LoadOptions) -> pd.DataFrame:
        """The first rows of a file's bytes as text, before any column has a role."""
        from ..ingest.sources import first_rows

        return first_rows(data, name, options)

    def loads(self) -> pd.DataFrame:
        """Every load, standing or undone, with its counts."""
        with self.store.read() as connection:
            rows = [vars(load).copy() for load in loads.read(connection)]
        for row in rows:
            row["loaded_at"] = times.instant_text(row["loaded_at"])
            row["status"] = "standing" if row["undone_seq"] is None else "undone"
        columns = ["id", "source", "loaded_at", "actor", *_COUNTS, "status", "checksum"]
        return pd.DataFrame(rows, columns=columns)

    def rejected_rows(self, load: int, *, limit: int | None = None) -> pd.DataFrame:
        """A load's rejected rows, or the first `limit` of them, each with its reason."""
        with self.store.read() as connection:
            rows = loads.rejected_rows(connection, loads.get(connection, int(load)).id, limit)
        return pd.DataFrame(rows, columns=["line", "reason", "text"])

    def undo(self, load: int, *, reason: str = "") -> None:
        """Void a load. Rows that another standing load supplied too stay."""
        from ..ingest.loading.undo import undo_load

        self._require(Role.OPERATOR, "undo a load")
        with self._changing() as (connection, _):
            undo_load(connection, int(load), reason=reason, actor=self.actor, now=self.now())
