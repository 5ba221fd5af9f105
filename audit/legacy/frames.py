"""Coverage of a DataFrame, by the rules of a load but without a store."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from ..arrays import constant
from ..columns import Columns
from ..ingest.loading.deduplicate import sift_actuals, sift_forecasts
from ..ingest.loading.rejections import Ledger, refuse_if_unfit
from ..ingest.loading.resolve_keys import Placer
from ..ingest.loading.spill import Scratch
from ..ingest.loading.staging import Batch, Staged
from ..ingest.parsed import Options, Source
from ..ingest.sources import frame_source
from ..metrics.coverage import coverage_of_batches
from ..store.catalog import QUANTILE, Catalog
from ..store.spans import Spans
from . import rollups, schedule, scoring
from .keys import Selection
from .rows import ACTUAL_FACTS, FORECAST_FACTS
from .versions import ordered_versions

Counted = tuple[Catalog, Iterable[Columns]]  # rows or cells, in batches of whole series


def frame_coverage(
    frame: pd.DataFrame, by: Sequence[str], selection: Selection, options: Options
) -> pd.DataFrame:
    asked = {*by, *selection.row_keys}
    catalog, parts = _count_rows(frame_source(frame, options), options, asked)
    return coverage_of_batches(catalog, [pd.DataFrame(p) for p in parts], by, selection)


def _count_rows(source: Source, options: Options, asked: set[str]) -> Counted:
    load = _Load(source, options)
    parts = [
        rows if "width_bin" in asked else rollups.to_cells(rows, hourly="hour" in asked)
        for rows in load.scored_rows()
    ]
    staged = load.staged
    refuse_if_unfit(staged.name, staged.rows, staged.reading, load.ledger, strict=options.strict)
    if (rejected := load.ledger.rejected()).size:
        warnings.warn(
            f"{rejected.size:,} of {staged.rows:,} rows were rejected and are not counted. "
            f"Row {rejected['line'][0]}: {rejected['reason'][0]}",
            stacklevel=5,
        )
    return load.catalog, parts


class _Load:
    """A load that writes nothing."""

    def __init__(self, source: Source, options: Options) -> None:
        self.catalog = Catalog()
        self.staged = staged = Staged(source, Scratch(), lambda what, share: None)
        self.ledger = Ledger(self.catalog, staged.rejected)
        self._placer = Placer(
            self.catalog, staged.name, staged.names, staged.reading, options, self.ledger
        )

    def scored_rows(self) -> Iterator[Columns]:
        for batch, _ in self.staged.batches(whole_series=True):
            yield self._scored(self._placer.place(batch))

    def _scored(self, placed: Batch) -> Columns:
        catalog, ledger = self.catalog, self.ledger
        forecasts = sift_forecasts(placed.forecasts, Columns(), ledger)
        refused = forecasts.refused_lines
        sifted = sift_actuals(placed.actuals, Columns(), ledger, without=refused, changes=False)
        new = forecasts.new.only(*FORECAST_FACTS)
        new = new.take(catalog.of_tracks(new["track"])(lambda track: track.kind != QUANTILE, bool))
        schedule.observe(catalog, new)
        spans = Spans.of(catalog, catalog.of_tracks(new["track"]).items)
        actuals = Columns(sifted.new.only(*ACTUAL_FACTS), load=constant(0, sifted.new.size))
        versions = ordered_versions(catalog, actuals, np.zeros(1, np.int64))
        skipped = schedule.skipped_targets(catalog, spans, new)
        return scoring.score(catalog, new, skipped, versions, ())
