"""Bringing a source's roll-ups up to date: ask its engine first, then write under the lock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pandas as pd
import sqlalchemy as sa

from ..ingest.loading.spill import Spill
from ..series.in_place import clear, forget_settings
from ..store import in_place
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from ..store.spans import Spans
from ..times import DAY
from .cells import CellResolver
from .changes import SourceChanges
from .checksums import NO_DAY
from .instants import SqlClock
from .queries import RowQueries
from .rejections import REASONS, Fate, FateCounts
from .rollups import EngineCells, compute_cells
from .table import InPlaceTable
from .writing import DayWriter


class PeriodChangedError(Exception):
    """The days that were not recomputed may now score differently."""


class Refresh:
    """Keeps what the engine computes in `spill` until it is written."""

    def __init__(
        self,
        table: InPlaceTable,
        changes: SourceChanges,
        exclusions: Sequence[Exclusion],
        spill: Spill,
    ) -> None:
        self.changes, self._source = changes, changes.state.name
        self.queries = RowQueries(table, changes.levels, SqlClock(table.zone, *changes.state.reach))
        self._exclusions, self._spill = exclusions, spill
        self._results: list[tuple[EngineCells, Callable[[], pd.DataFrame]]] = []

    def compute(
        self, catalog: Catalog, grouping: Sequence[str], progress: Callable[[float], None]
    ) -> None:
        """`grouping` is one of `HORIZON_GROUPINGS`."""
        windows = (exclusion.window(self.queries.table.zone) for exclusion in self._exclusions)
        edges = sorted({edge for first, last in windows for edge in (first, last + 1)})
        ranges = list(self.changes.checksums.queries(set(self.changes.days)))
        for place, days in enumerate(ranges):
            progress(place / len(ranges))
            near = [edge for edge in edges if days[0] - 1 <= edge // DAY <= days[1] + 1]
            result = compute_cells(self.queries, days, grouping, near)
            if place == 0 and len(ranges) > 1:  # a mistake in the settings should show at once
                trial = self._resolver(catalog.copy())
                trial.update_calendars([result])
                trial.resolve(result)
            recall = self._spill.keep(result.cells)
            self._results.append((replace(result, cells=pd.DataFrame()), recall))

    def write(self, connection: sa.Connection, seq: int) -> tuple[Catalog, FateCounts]:
        """The errors that ask for another attempt come before anything is written."""
        changes, catalog = self.changes, Catalog.read(connection)
        before = catalog.copy()
        resolver = self._resolver(catalog)
        resolver.update_calendars(self._recalled())
        earlier_series = [] if changes.from_scratch else in_place.series_of(before, self._source)
        if any(series.period != catalog.series[series.id].period for series in earlier_series):
            raise PeriodChangedError
        resolved = [
            (result.days, [*map(self._spill.keep, resolver.resolve(result))])
            for result in self._recalled()
        ]
        self._check(resolver.fates)
        if changes.from_scratch:
            spans = Spans.of(before, in_place.tracks_of(before, self._source)).with_margin()
            clear(connection, catalog, self._source, spans, seq)
        writer = DayWriter(connection, catalog, self._source, self._exclusions, seq)
        for days, (recall_cells, recall_targets) in resolved:
            writer.write(days, recall_cells(), recall_targets())
        writer.finish(changes.forced)
        in_place.save_spellings(connection, resolver.spellings, replace=changes.from_scratch)
        return catalog, resolver.fates

    def _recalled(self) -> Iterator[EngineCells]:
        return (replace(result, cells=recall()) for result, recall in self._results)

    def _resolver(self, catalog: Catalog) -> CellResolver:
        if self.changes.new_settings:
            forget_settings(catalog, self._source)
        return CellResolver(self.queries, catalog, self._source, self._exclusions)

    def _check(self, fates: FateCounts) -> None:
        changes, without_target = self.changes, self.changes.checksums.rows_without_target
        if without_target and (changes.from_scratch or NO_DAY in changes.changed):
            fates.counts[Fate.NO_TARGET] = without_target
            fates.examples.append((REASONS[Fate.NO_TARGET], f"{without_target:,} rows"))
        strict = self.queries.table.options.strict
        fates.refuse_if_unfit(whole_table=changes.from_scratch, strict=strict)
