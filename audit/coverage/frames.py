"""Coverage of a DataFrame, by the rules of a load but without a store."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..columns import Columns
from ..ingest.loader import refuse_if_unfit
from ..ingest.parsed import Options
from ..ingest.placing import Placer
from ..ingest.rejections import Ledger
from ..ingest.sifting import sift_actuals, sift_forecasts
from ..ingest.sources import frame_source
from ..ingest.staging import Batch, Names
from ..store import schedule, scoring
from ..store.catalog import QUANTILE, Catalog
from ..store.rows import FORECAST_FACTS
from ..store.spans import Spans
from ..store.versions import ordered_versions
from .keys import Selection, check_keys
from .questions import spans_with_history, with_level
from .summary import summarise


def frame_coverage(
    frame: pd.DataFrame, by: Sequence[str], selection: Selection, options: Options
) -> pd.DataFrame:
    catalog = Catalog()
    rows = list(_scored(catalog, frame, options))
    check_keys(catalog, by, "by")
    history = spans_with_history(catalog, selection.tracks(catalog), selection)
    chosen = (part.take(history.holds(part["track"], part["day"])) for part in rows)
    return summarise(catalog, chosen, with_level(by), selection, whole_series=True)


def _scored(catalog: Catalog, frame: pd.DataFrame, options: Options) -> Iterator[Columns]:
    source, names = frame_source(frame, options), Names()
    chunks = list(source.chunks)
    ledger = Ledger(catalog, [chunk.rejected for chunk in chunks if not chunk.rejected.empty])
    batch = Batch(
        Columns.concat(names.encode(chunk.forecasts) for chunk in chunks),
        Columns.concat(names.encode(chunk.actuals) for chunk in chunks),
    )
    placed = Placer(catalog, source.name, names, source.reading, options, ledger).place(batch)
    forecasts = sift_forecasts(placed.forecasts, Columns(), ledger)
    actuals = sift_actuals(
        placed.actuals, Columns(), ledger, without=forecasts.refused_lines, changes=False
    )
    refuse_if_unfit(source.name, len(frame), source.reading, ledger, strict=options.strict)
    if (rejected := ledger.rejected()).size:
        warnings.warn(
            f"{rejected.size:,} of {len(frame):,} rows were rejected and are not counted. "
            f"Row {rejected['line'][0]}: {rejected['reason'][0]}",
            stacklevel=4,
        )
    new = forecasts.new.only(*FORECAST_FACTS)
    new = new.take(catalog.of_tracks(new["track"])(lambda track: track.kind != QUANTILE, bool))
    schedule.observe(catalog, new)
    spans = Spans.of(catalog, [track for track in catalog.audited_tracks() if track.rows])
    loaded = Columns(actuals.new, load=np.zeros(actuals.new.size, np.int64))
    versions = ordered_versions(catalog, loaded, np.zeros(1, np.int64))
    yield scoring.score(catalog, new, schedule.skipped_targets(catalog, spans, new), versions, ())
