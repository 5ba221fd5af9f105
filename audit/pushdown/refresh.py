"""Bringing a source's roll-ups up to date: ask its engine first, then write under the lock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import pandas as pd
import sqlalchemy as sa

from ..ingest.loading.spill import Spill
from ..series.evidence import Evidence
from ..series.horizon import horizons_differ
from ..series.in_place import clear, forget_settings
from ..store import facts, in_place
from ..store.catalog import Catalog, Series
from ..store.exclusions import Exclusion
from ..store.in_place import Days
from ..store.spans import Spans
from ..times import DAY
from .cells import CellResolver
from .changes import NO_DAY, SourceChanges
from .queries import RowQueries
from .rejections import REASONS, BandFate, FateCounts
from .rollups import compute_cells
from .table import Key
from .writing import DayWriter


class PeriodChangedError(Exception):
    """The days that were not recomputed may now score differently."""


def _scores_otherwise(old: Series, new: Series) -> bool:
    return horizons_differ(old, new) or old.calendar != new.calendar


@dataclass
class Refresh:
    queries: RowQueries
    changes: SourceChanges
    exclusions: Sequence[Exclusion]
    spill: Spill  # keeps the engine's cells until they are written
    _results: dict[Days, tuple[list[Key], Callable[[], pd.DataFrame]]] = field(default_factory=dict)

    def compute(
        self, catalog: Catalog, grouping: Sequence[str], progress: Callable[[float], None]
    ) -> None:
        """`grouping` is one of `HORIZON_GROUPINGS`."""
        windows = (exclusion.window(self.queries.table.zone) for exclusion in self.exclusions)
        edges = sorted({edge for first, last in windows for edge in (first, last + 1)})
        ranges = list(self.changes.ranges())
        for place, days in enumerate(ranges):
            progress(place / len(ranges))
            near = [edge for edge in edges if days[0] - 1 <= edge // DAY <= days[1] + 1]
            keys, cells = compute_cells(self.queries, days, grouping, near)
            self._results[days] = keys, self.spill.keep(cells)
            if place == 0 and len(ranges) > 1:  # a mistake in the settings should show at once
                self._resolver(catalog.copy(), Evidence()).resolve(keys, cells)

    def write(self, connection: sa.Connection, seq: int) -> tuple[Catalog, FateCounts]:
        """The errors that ask for another attempt come before anything is written."""
        changes, source = self.changes, self.queries.source
        catalog = Catalog.read(connection)
        before = catalog.copy()
        evidence = Evidence(partial(facts.read_evidence, connection))
        if changes.from_scratch:
            evidence.forget([series.id for series in in_place.series_of(before, source)])
        resolver = self._resolver(catalog, evidence)
        earlier_series = [] if changes.from_scratch else in_place.series_of(before, source)
        if any(_scores_otherwise(series, catalog.series[series.id]) for series in earlier_series):
            raise PeriodChangedError
        resolved = {
            days: [self.spill.keep(part) for part in resolver.resolve(keys, recall())]
            for days, (keys, recall) in self._results.items()
        }
        self._check(resolver.fates)
        if changes.from_scratch:
            spans = Spans.of(before, in_place.tracks_of(before, source)).with_margin()
            clear(connection, catalog, source, spans, seq)
        writer = DayWriter(connection, catalog, source, seq)
        for days, (recall_cells, recall_targets) in resolved.items():
            writer.write(days, recall_cells(), recall_targets())
        writer.finish([*resolved, changes.forced] if changes.forced else [*resolved])
        in_place.save_spellings(connection, resolver.spellings, replace=changes.from_scratch)
        facts.save_evidence(connection, evidence.changed_texts())
        return catalog, resolver.fates

    def _resolver(self, catalog: Catalog, evidence: Evidence) -> CellResolver:
        """With the series' facts brought up to date from the cells computed so far."""
        if self.changes.new_settings:
            forget_settings(catalog, self.queries.source)
        resolver = CellResolver(self.queries, catalog, self.exclusions)
        for keys, recall in self._results.values():
            resolver.update_facts(evidence, keys, recall())
        return resolver

    def _check(self, fates: FateCounts) -> None:
        changes = self.changes
        if NO_DAY in changes.state.digests and (changes.from_scratch or NO_DAY in changes.changed):
            fates.counts[BandFate.NO_TARGET] = count = int(changes.state.digests[NO_DAY])
            fates.examples.append((REASONS[BandFate.NO_TARGET], f"{count:,} rows"))
        strict = self.queries.table.options.strict
        fates.refuse_if_unfit(whole_table=changes.from_scratch, strict=strict)
