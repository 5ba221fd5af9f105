"""A source that is audited in place: syncing it, and answering the store's requests for rows."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import TypeVar

import numpy as np
import sqlalchemy as sa

from ..actors import Actor
from ..columns import Columns
from ..errors import InputError
from ..ingest.loading.loader import Outcome
from ..ingest.loading.spill import scratch_file
from ..ingest.parsed import Options
from ..ingest.readers.header import require
from ..ingest.sources import naming
from ..ingest.sql.sync import definition_of, open_database
from ..legacy import in_place, loads, rollups
from ..legacy.in_place import Synced
from ..settings.sources import SourceSettings
from ..stats import outcomes
from ..store import exclusions
from ..store.catalog import QUANTILE, Catalog
from ..store.engine import Store
from ..store.spans import Spans
from ..times import DAY, parse_duration
from .checksums import digest, first_day
from .clock import Clock
from .deduplicate import Fate
from .dialects import ENGINES
from .fetching import CHANGED, Fetcher, Spellings
from .levels import Shares
from .refresh import ALL_DAYS, PeriodChangedError, Refresh
from .resolve_keys import Tally, TooCoarseError
from .rollups import Vintages
from .table import Table

Result = TypeVar("Result")
Transaction = Callable[[], AbstractContextManager[sa.Connection]]
Write = Callable[[int], Tally]  # takes the sequence number of the change


@dataclass(frozen=True)
class _Attempt:
    days: tuple[int, int] | None  # None: those that the watermark points to
    forced: bool
    vintages: Vintages = Vintages.ISSUE


class InPlace:
    def __init__(self, entry: SourceSettings, options: Options) -> None:
        self._entry, self._options = entry, options
        self._database = open_database(entry)
        self._definition = definition_of(entry, self._database)
        self._name = f"{entry.name}: {self._database.name}"

    @contextmanager
    def _table(self) -> Iterator[Table]:
        if self._database.backend not in ENGINES:
            raise InputError(
                "is not in PostgreSQL or Trino, the engines that can audit in place. "
                "Set in_place = false to load its rows."
            )
        with self._database.connected() as connection:
            yield Table(connection, self._database.select(connection), self._options)

    def sync(
        self, store: Store, *, actor: Actor, now: int, progress: Callable[[str, float], None]
    ) -> Outcome | None:
        """Recompute the days whose rows have changed, as one load. None if none have."""

        def record(
            connection: sa.Connection, catalog: Catalog, refresh: Refresh, write: Write
        ) -> Outcome:
            checksum = digest(sorted(refresh.synced.digests.items()))
            load = loads.begin(connection, self._name, checksum, actor=actor, now=now)
            tally = write(load.seq)
            repeated = tally.fates[Fate.REPEATED]
            load = replace(load, loaded=tally.counted, duplicate=repeated, rejected=tally.rejected)
            reason, text = np.array(tally.examples, object).reshape(-1, 2).T
            rejected = Columns(line=np.arange(len(text)) + 1, reason=reason, text=text)
            loads.finish(connection, load, rejected, actor=actor)
            synced = replace(refresh.synced, loads=[*refresh.synced.loads, load.id])
            in_place.sources.save(connection, [synced])
            series = in_place.series_of(catalog, synced.name)
            tracks = [t for t in in_place.tracks_of(catalog, synced.name) if t.kind != QUANTILE]
            ends = min(refresh.days, default=None), max(refresh.days, default=None)
            return Outcome(
                load, refresh.reading, 0, rejected, 0, series, tracks, tally.counted, 0, *ends
            )

        return self._update(
            store.read if store.exists() else store.rehearse,
            store.write,
            _Attempt(None, forced=False),
            record,
            lambda share: progress(f"Computing in {self._name}", share),
        )

    def rescore(self, connection: sa.Connection, days: tuple[int, int], seq: int) -> None:
        def record(_: sa.Connection, __: Catalog, refresh: Refresh, write: Write) -> None:
            write(seq)
            # What else had changed is left for the next sync to record as a load.
            digests = refresh.synced.digests | dict.fromkeys(refresh.changed, "")
            in_place.sources.save(connection, [replace(refresh.synced, digests=digests)])

        def same() -> AbstractContextManager[sa.Connection]:
            return nullcontext(connection)

        with naming(self._name):
            self._last_sync(connection)
        self._update(same, same, _Attempt(days, forced=True), record, lambda share: None)

    def _update(
        self,
        reading: Transaction,
        writing: Transaction,
        attempt: _Attempt,
        record: Callable[[sa.Connection, Catalog, Refresh, Write], Result],
        progress: Callable[[float], None],
    ) -> Result | None:
        name = self._entry.name
        while True:
            with reading() as connection:
                last, catalog = in_place.last_sync(connection, name), Catalog.read(connection)
                standing = exclusions.standing(connection)
            try:
                with scratch_file() as scratch, naming(self._name):
                    with self._table() as table:
                        days, edge = self._narrowed(table, last, attempt.days)
                        if days is None:
                            return None
                        since = replace(last, edge=edge)
                        refresh = Refresh(
                            table, since, self._definition, days, forced=attempt.forced
                        )
                        if not refresh.is_needed:
                            return None
                        refresh.compute(catalog, standing, attempt.vintages, scratch, progress)
                    with writing() as connection:
                        # Another sync, an undo or an exclusion may have come meanwhile.
                        found = (
                            in_place.last_sync(connection, name),
                            exclusions.standing(connection),
                        )
                        if found == (last, standing):
                            catalog = Catalog.read(connection)
                            write = partial(refresh.write, connection, catalog, standing, scratch)
                            return record(connection, catalog, refresh, write)
            except TooCoarseError:
                finer = list(Vintages)[list(Vintages).index(attempt.vintages) + 1]
                attempt = replace(attempt, vintages=finer)
            except PeriodChangedError:
                attempt = replace(attempt, days=ALL_DAYS, forced=True)

    def _narrowed(
        self, table: Table, last: Synced, days: tuple[int, int] | None
    ) -> tuple[tuple[int, int] | None, str | None]:
        """The days to look at, and the watermark's next edge. `verify` looks at them all."""
        entry = self._entry
        if days or entry.verify or not entry.watermark:
            return days or ALL_DAYS, last.edge
        column = table.column(require(entry.watermark, table.plan.header, "watermark"))
        edge = table.edge(column, timedelta(seconds=parse_duration(entry.overlap)))
        if not last.edge or last.definition != self._definition:
            return ALL_DAYS, edge
        first = first_day(table, f"{column} >= {last.edge} OR {column} IS NULL")
        return None if first is None else (first, ALL_DAYS[1]), edge

    def forecasts(self, connection: sa.Connection, catalog: Catalog, spans: Spans) -> Columns:
        tracks = np.unique(spans.owner).tolist()
        spellings = {s.track_id: s.spellings for s in in_place.spellings.get(connection, tracks)}
        cells = rollups.read_cells(connection, spans)
        counted = np.bincount(
            cells["track"], cells["count"] * (cells["outcome"] < outcomes.MISSING)
        )
        with self._fetcher(connection, catalog) as (fetcher, load):
            rows = fetcher.forecasts(spans, spellings)
            if (np.bincount(rows["track"], minlength=len(counted))[: len(counted)] < counted).any():
                raise InputError(CHANGED)
        return Columns(rows, load=np.full(rows.size, load))

    def actuals(self, connection: sa.Connection, catalog: Catalog, spans: Spans) -> Columns:
        wanted = set(spans.owner.tolist())
        tracks = [t.id for t in catalog.tracks.values() if t.live and t.series_id in wanted]
        spellings: Spellings = {series: [] for series in wanted}
        for found in in_place.spellings.get(connection, tracks):
            spellings[catalog.tracks[found.track_id].series_id].extend(found.spellings)
        with self._fetcher(connection, catalog) as (fetcher, load):
            rows = fetcher.actuals(spans, spellings)
        return Columns(rows, load=np.full(rows.size, load))

    @contextmanager
    def _fetcher(
        self, connection: sa.Connection, catalog: Catalog
    ) -> Iterator[tuple[Fetcher, int]]:
        with naming(self._name):
            last = self._last_sync(connection)
            with self._table() as table:
                clock = Clock(table.zone, last.reach[0], last.reach[1] + 366 * DAY)
                shares = Shares(table, last.shares)
                yield Fetcher(table, shares, clock, catalog, last.name), last.loads[-1]

    def _last_sync(self, connection: sa.Connection) -> Synced:
        last = in_place.last_sync(connection, self._entry.name)
        if last.definition != self._definition:
            raise InputError("has other settings than at its last sync. Run `covaudit sync`.")
        return last
