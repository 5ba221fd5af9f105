"""A source that is audited in place: syncing it, and giving its rows as a `RowSource`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import pandas as pd
import sqlalchemy as sa

from ..actors import Actor
from ..errors import InputError
from ..ingest.faults import Feed
from ..ingest.loading.result import LoadResult, Progress
from ..ingest.loading.spill import spill_file
from ..ingest.sources import naming
from ..ingest.sql.sync import definition_of, open_database
from ..metrics.definitions import SUMS
from ..settings.load_options import LoadOptions
from ..settings.sources import SourceSettings
from ..store import exclusions, in_place, loads
from ..store.catalog import QUANTILE, Catalog
from ..store.engine import Store
from ..store.in_place import ALL_DAYS, Days, SyncState
from ..store.spans import Spans
from ..times import DAY
from .cells import MixedHorizonsError
from .changes import SourceChanges, digest, find_changes
from .dialects import DIALECTS
from .fetching import RowFetcher
from .queries import RowQueries
from .refresh import PeriodChangedError, Refresh
from .rejections import BandFate
from .rollups import HORIZON_GROUPINGS
from .table import InPlaceTable

Transaction = Callable[[], AbstractContextManager[sa.Connection]]


class InPlace:
    """Each `connection` is the store's. The source is connected to for one request at a time."""

    def __init__(self, entry: SourceSettings, options: LoadOptions) -> None:
        self._entry, self._options = entry, options
        self.features = options.feature_names
        self._database = open_database(entry)
        self._definition = definition_of(entry, self._database)
        self._title = f"{entry.name}: {self._database.name}"

    def sync(
        self, store: Store, *, actor: Actor, now: int, progress: Progress
    ) -> LoadResult | None:
        """Recompute the days whose rows have changed, as one load. None if none have."""
        reading = store.read if store.exists() else store.rehearse
        save = partial(self._save_as_load, actor=actor, now=now)
        report = partial(progress, f"Computing in {self._title}")
        return self._refresh(reading, store.write, save, progress=report)

    def rescore(self, connection: sa.Connection, days: Days, seq: int) -> None:
        """Recompute these days, changed or not, within the caller's transaction."""

        def save(_: sa.Connection, refresh: Refresh) -> None:
            refresh.write(connection, seq)
            # Rows that had changed are left for the next sync to record as a load.
            state, changed = refresh.changes.state, refresh.changes.changed
            digests = state.digests | dict.fromkeys(changed, "")
            bounds = in_place.last_sync(connection, state.name).bounds
            in_place.sources.save(connection, [replace(state, digests=digests, bounds=bounds)])

        with naming(self._title):
            self._last_sync(connection)
        transaction = nullcontext(connection)
        self._refresh(lambda: transaction, lambda: transaction, save, forced=days)

    def forecasts(
        self, connection: sa.Connection, catalog: Catalog, spans: Spans, columns: Sequence[str]
    ) -> pd.DataFrame:
        with self._fetcher(connection, catalog) as fetcher:
            return fetcher.forecasts(spans, columns)

    def actuals(
        self, connection: sa.Connection, catalog: Catalog, spans: Spans, columns: Sequence[str]
    ) -> pd.DataFrame:
        with self._fetcher(connection, catalog) as fetcher:
            return fetcher.actuals(spans)

    def _refresh(
        self,
        reading: Transaction,
        writing: Transaction,
        save: Callable[[sa.Connection, Refresh], LoadResult | None],
        *,
        forced: Days | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> LoadResult | None:
        """The engine works between the two transactions, so that it holds no writer up."""

        def basis(connection: sa.Connection) -> tuple[SyncState, list[exclusions.Exclusion]]:
            return in_place.last_sync(connection, self._entry.name), exclusions.standing(connection)

        groupings = iter(HORIZON_GROUPINGS)
        grouping = next(groupings)
        while True:
            with reading() as connection:
                (last, excluded), catalog = basis(connection), Catalog.read(connection)
            try:
                with spill_file() as spill, naming(self._title):
                    with self._table() as table:
                        if (changes := self._changes(table, last, forced)) is None:
                            return None
                        queries = RowQueries(table, changes.state)
                        refresh = Refresh(queries, changes, excluded, spill)
                        refresh.compute(catalog, grouping, progress)
                    with writing() as connection:
                        # Another sync, an undo or an exclusion may have come meanwhile.
                        if basis(connection) == (last, excluded):
                            return save(connection, refresh)
            except MixedHorizonsError:
                grouping = next(groupings)
            except PeriodChangedError:
                forced = ALL_DAYS

    def _definition_of(self, table: InPlaceTable) -> str:
        """A new metric means reading afresh. So does a new lone quantile, since tracks are found
        by their band's place."""
        named = (band for band in table.mapping.bands if band.quantiles)
        lone = [b.quantiles for b in named if b.level in (0, 1) or not (b.lower and b.upper)]
        return f"{self._definition}:{digest((lone, list(SUMS)))}"

    def _changes(
        self, table: InPlaceTable, last: SyncState, forced: Days | None
    ) -> SourceChanges | None:
        """With a trusted watermark, only the days from its earliest new row on are looked at."""
        entry, days, definition = self._entry, forced or ALL_DAYS, self._definition_of(table)
        if entry.watermark and not (forced or entry.verify):
            start, edge = table.edges(entry.watermark, entry.overlap, last.edge)
            if start is not None and last.definition == definition:
                earliest = f"min({table.seconds(table.target_column)})"
                [[[stamp]]] = table.since(earliest, entry.watermark, start)
                if stamp is None:
                    return None
                days = int(table.local_days([stamp])[0]), ALL_DAYS[1]
            last = replace(last, edge=edge)
        changes = find_changes(table, last, definition, days, forced=bool(forced))
        return changes if forced or changes.changed or changes.days else None

    def _save_as_load(
        self, connection: sa.Connection, refresh: Refresh, *, actor: Actor, now: int
    ) -> LoadResult:
        state, days = refresh.changes.state, refresh.changes.days
        checksum = digest(sorted(state.digests.items()))
        load = loads.begin(connection, self._title, checksum, actor=actor, now=now)
        catalog, fates = refresh.write(connection, load.seq)
        counted, rejected = fates.counts[BandFate.COUNTED], fates.rejected_rows()
        duplicate = fates.counts[BandFate.DUPLICATE]
        load = replace(load, loaded=counted, duplicate=duplicate, rejected=fates.rejected)
        loads.finish(connection, load, rejected, actor=actor)
        in_place.sources.save(connection, [replace(state, loads=[*state.loads, load.id])])
        reading = refresh.queries.table.reading
        result = LoadResult(
            load=load,
            reading=replace(reading, notes=[*reading.notes, refresh.changes.note()]),
            skipped=0,
            rejected=rejected,
            regrouped=0,
            series=in_place.series_of(catalog, state.name),
            tracks=[t for t in in_place.tracks_of(catalog, state.name) if t.kind != QUANTILE],
            forecasts=counted,
            actuals=0,
            first_day=min(days, default=None),
            last_day=max(days, default=None),
            findings=refresh.changes.findings(),
        )
        Feed.of_source(state.name).note_rejections(connection, result)
        return result

    @contextmanager
    def _table(self) -> Iterator[InPlaceTable]:
        if self._database.backend not in DIALECTS:
            raise InputError(
                "is not in PostgreSQL or Trino, the engines that can audit in place. "
                "Set in_place = false to load its rows."
            )
        with self._database.connected() as connection:
            yield InPlaceTable(connection, self._database.select(connection), self._options)

    @contextmanager
    def _fetcher(self, connection: sa.Connection, catalog: Catalog) -> Iterator[RowFetcher]:
        with naming(self._title):
            last = self._last_sync(connection)
            with self._table() as table:
                queries = RowQueries(table, last, seconds_ahead=366 * DAY)  # for rows added since
                yield RowFetcher(queries, connection, catalog, last.loads[-1])

    def _last_sync(self, connection: sa.Connection) -> SyncState:
        last = in_place.last_sync(connection, self._entry.name)
        if not last.definition.startswith(self._definition):
            raise InputError("has other settings than at its last sync. Run `covaudit sync`.")
        return last
