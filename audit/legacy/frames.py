"""Coverage of a DataFrame, by the rules of a load but without a store."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from ..arrays import constant
from ..columns import Columns
from ..errors import InputError
from ..ingest.loading.deduplicate import sift_actuals, sift_forecasts
from ..ingest.loading.rejections import Ledger, refuse_if_unfit
from ..ingest.loading.resolve_keys import Placer
from ..ingest.loading.spill import Scratch
from ..ingest.loading.staging import Batch, Staged
from ..ingest.parsed import Options, Source
from ..ingest.sources import frame_source
from ..store.catalog import QUANTILE, Catalog
from ..store.spans import Spans
from . import rollups, schedule, scoring
from .keys import Selection, check_keys
from .panels import Panel, find_panel
from .questions import spans_with_history, with_level
from .rows import ACTUAL_FACTS, FORECAST_FACTS
from .summary import summarise
from .twins import Twins
from .versions import ordered_versions

Counted = tuple[Catalog, Iterable[Columns]]  # rows or cells, in batches of whole series


def frame_coverage(
    frame: pd.DataFrame, by: Sequence[str], selection: Selection, options: Options
) -> pd.DataFrame:
    asked = {*by, *selection.row_keys}
    panel = None if "width_bin" in asked else find_panel(frame, options)
    counted = panel and _count_panel(panel, options, hourly="hour" in asked)
    catalog, parts = counted or _count_rows(frame_source(frame, options), options, asked)
    check_keys(catalog, by, "by")
    if selection != Selection.parse():
        spans = spans_with_history(catalog, selection.tracks(catalog), selection)
        parts = (part.take(spans.holds(part["track"], part["day"])) for part in parts)
    return summarise(catalog, parts, with_level(by), selection, whole_series=True)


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


def _count_panel(panel: Panel, options: Options, *, hourly: bool) -> Counted | None:
    """None unless every row is sound: what is said of the others depends on the whole frame."""
    families = {family.names[0]: family for family in panel.families}
    parts, firsts = [], {}
    try:
        load = _Load(panel.stand_in, options)
        catalog = load.catalog
        for rows in load.scored_rows():
            tracks = catalog.of_tracks(rows["track"])
            for name, own in tracks.split(lambda t: (n := catalog.owner(t).name) in families and n):
                if name:
                    firsts[name] = rows.take(own)
                else:
                    parts.append(rollups.to_cells(rows.take(own), hourly=hourly))
    except InputError:
        return None
    if load.ledger.rejected().size or load.staged.skipped or len(firsts) < len(families):
        return None
    twins = [Twins(catalog, panel, families[name], firsts[name], hourly=hourly) for name in firsts]
    if not all(one.is_sound() for one in twins):
        return None
    return catalog, chain(parts, *(one.cells() for one in twins))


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
