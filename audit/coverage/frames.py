"""Coverage of a DataFrame, by the rules of a load but without a store."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import constant
from ..columns import Columns
from ..ingest.loader import refuse_if_unfit
from ..ingest.parsed import Options
from ..ingest.placing import Placer
from ..ingest.rejections import Ledger
from ..ingest.sifting import sift_actuals, sift_forecasts
from ..ingest.sources import frame_source
from ..ingest.staging import Batch, Scratch, Staged
from ..store import rollups, schedule, scoring
from ..store.catalog import QUANTILE, Catalog
from ..store.rows import ACTUAL_FACTS, FORECAST_FACTS
from ..store.spans import Spans
from ..store.versions import ordered_versions
from .keys import Selection, check_keys
from .questions import spans_with_history, with_level
from .summary import summarise


def frame_coverage(
    frame: pd.DataFrame, by: Sequence[str], selection: Selection, options: Options
) -> pd.DataFrame:
    catalog = Catalog()
    staged = Staged(frame_source(frame, options), Scratch(), lambda what, share: None)
    ledger = Ledger(catalog, staged.rejected)
    placer = Placer(catalog, staged.name, staged.names, staged.reading, options, ledger)
    asked = {*by, *selection.row_keys}
    parts = []
    for batch, _ in staged.batches(whole_series=True):
        rows = _scored(catalog, placer.place(batch), ledger)
        parts.append(
            rows if "width_bin" in asked else rollups.to_cells(rows, hourly="hour" in asked)
        )
    refuse_if_unfit(staged.name, staged.rows, staged.reading, ledger, strict=options.strict)
    if (rejected := ledger.rejected()).size:
        warnings.warn(
            f"{rejected.size:,} of {staged.rows:,} rows were rejected and are not counted. "
            f"Row {rejected['line'][0]}: {rejected['reason'][0]}",
            stacklevel=4,
        )
    check_keys(catalog, by, "by")
    spans = spans_with_history(catalog, selection.tracks(catalog), selection)
    chosen = (part.take(spans.holds(part["track"], part["day"])) for part in parts)
    return summarise(catalog, chosen, with_level(by), selection, whole_series=True)


def _scored(catalog: Catalog, placed: Batch, ledger: Ledger) -> Columns:
    forecasts = sift_forecasts(placed.forecasts, Columns(), ledger)
    refused = forecasts.refused_lines
    actuals = sift_actuals(placed.actuals, Columns(), ledger, without=refused, changes=False).new
    new = forecasts.new.only(*FORECAST_FACTS)
    new = new.take(catalog.of_tracks(new["track"])(lambda track: track.kind != QUANTILE, bool))
    schedule.observe(catalog, new)
    spans = Spans.of(catalog, catalog.of_tracks(new["track"]).items)
    actuals = Columns(actuals.only(*ACTUAL_FACTS), load=constant(0, actuals.size))
    versions = ordered_versions(catalog, actuals, np.zeros(1, np.int64))
    return scoring.score(catalog, new, schedule.skipped_targets(catalog, spans, new), versions, ())
