"""The table of `coverage`: from roll-ups where they suffice, else from the rows."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from functools import partial

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..labels import TRACK_KEYS, natural
from ..stats import outcomes
from ..store.catalog import Catalog
from ..store.rollups import CELL_KEY
from ..store.spans import Spans
from ..threads import mapped
from . import aggregate, rollups, scoring
from .costs import Costs, costs_of, needs_features, with_totals
from .definitions import METRICS, SUMS
from .feature_keys import FeatureKeys
from .features import logged, with_lead_in
from .groups import row_group_keys
from .keys import DATE_KEYS, Bins, KeyEncoder, code_column, with_level
from .scoring import PRESENT, Viewpoint
from .selection import Selection
from .width_scan import scan_with_width_bins

DEFAULT_KEYS = ("series", "model", "horizon")
# Renamed with a comma, which no key can hold.
INTERVAL_INPUTS = {name: f",{name}" for name in ("covered_active", "effect", "freedom")}
_PIECE_ROWS = 400_000
_LINE_WEIGHT = 4  # a line of a table takes as much memory as so many rows' cells

Moment = datetime | date | str | None


def viewpoint_as_of(catalog: Catalog, as_of: Moment, *, raw: bool = False) -> Viewpoint:
    """A time without an offset is local to each series, and a date stands for its end."""
    if as_of is None:
        return Viewpoint(raw=raw)
    zones = {"UTC", *(series.zone for series in catalog.series.values())}
    instants = {zone: times.parse_moment(as_of, zone, day_ends=True) for zone in zones}
    return Viewpoint(as_of=instants, raw=raw)


def coverage(
    connection: sa.Connection,
    catalog: Catalog,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint = PRESENT,
    *,
    ignore_exclusions: bool = False,
    intervals: bool = True,
) -> Iterator[pd.DataFrame]:
    """The table in pieces, of which there are several only if `by` starts with the series.

    Leaving out the confidence `intervals` spares reading the history that they rest on.
    """
    by_feature = FeatureKeys.of_store(connection, catalog, by)
    asked = {*by, *selection.row_keys}
    by_width, costs = "width_bin" in asked, costs_of(connection)
    with_history = intervals or by_width or by_feature.names  # bins are cut on it too
    spans = selection.spans_with_history(catalog) if with_history else selection.spans(catalog)
    features = needs_features(catalog, costs, catalog.tracks_in(spans.owner))
    features |= bool(by_feature.names)

    def read_rows(piece: Spans, batch: Spans) -> pd.DataFrame:
        wider = with_lead_in(catalog, batch).inside(piece) if by_feature.names else batch
        rows = scoring.scored_rows(connection, catalog, wider, viewpoint, features=features)
        rows = by_feature.with_values(rows)
        return frames.keep(rows, batch.holds(rows["track"], rows["day"]))

    def scan(piece: Spans) -> Iterator[pd.DataFrame]:
        return map(partial(read_rows, piece), piece.in_batches(catalog))

    bins = by_feature.bins(scan(spans) if by_feature.names else ())
    from_rows = by_width or features or not viewpoint.is_present
    whole = not from_rows or not _cuts_a_series(catalog, spans)

    def read(piece: Spans) -> Iterator[pd.DataFrame]:
        if by_width:
            return scan_with_width_bins(catalog, piece, selection, partial(read_rows, piece))
        if from_rows:
            return scan(piece)
        return rollups.scan_cells(connection, catalog, piece, hourly="hour" in asked)

    def table_of(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
        if ignore_exclusions:
            batches = map(without_exclusions, batches)
        table = coverage_table(
            catalog, batches, by, selection, costs, bins=bins, whole_series=whole
        )
        return table if intervals else table.drop(columns=["picp_low", "picp_high"])

    may_be_long = "series" in by[:1] and not {*by} <= {*TRACK_KEYS}
    lines_per_day = bool({*by} & {*DATE_KEYS}) * (24 if {*by} - {*TRACK_KEYS, *DATE_KEYS} else 1)
    pieces = map(read, series_in_order(catalog, spans, lines_per_day) if may_be_long else [spans])
    if may_be_long and not from_rows:  # a piece's cells are few enough to hold while others print
        return mapped(table_of, map(list, pieces))
    return map(table_of, pieces)


def _cuts_a_series(catalog: Catalog, spans: Spans) -> bool:
    whole_series = spans.in_batches(catalog, whole_series=True)
    return any(len([*batch.in_batches(catalog)]) > 1 for batch in whole_series)


def without_exclusions(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(outcome=(rows["outcome"] | outcomes.EXCLUDED) ^ outcomes.EXCLUDED)


def coverage_of_batches(
    catalog: Catalog, batches: Iterable[pd.DataFrame], by: Sequence[str], selection: Selection
) -> pd.DataFrame:
    """`coverage` of a log that is in no store. Each batch of rows or cells has whole series."""
    batches = list(batches)
    by_feature = FeatureKeys(
        catalog, by, lambda _: [name for rows in batches for name in logged(rows).columns]
    )
    batches = [*map(by_feature.with_values, batches)]
    bins = by_feature.bins(batches)
    if selection != Selection.parse():
        spans = selection.spans_with_history(catalog)
        batches = (frames.keep(rows, spans.holds(rows["track"], rows["day"])) for rows in batches)
    return coverage_table(catalog, batches, by, selection, bins=bins, whole_series=True)


def coverage_table(
    catalog: Catalog,
    batches: Iterable[pd.DataFrame],
    by: Sequence[str],
    selection: Selection,
    costs: Costs = (),
    *,
    bins: Bins | None = None,
    whole_series: bool = False,
    interval_inputs: bool = False,
) -> pd.DataFrame:
    """One row per level and combination of keys, from batches of scored rows or cells.

    The batches may reach back before the selection's first day: that history only informs the
    intervals. `whole_series` promises that no series is spread over two batches. `interval_inputs`
    adds the columns of INTERVAL_INPUTS, from which an interval at another confidence follows.
    """
    by = with_level(by)
    encoder, units = KeyEncoder(catalog, by, bins), aggregate.UnitCodes(catalog, costs)
    # One day or month says too little about runs of misses, so it borrows from all of them.
    undated = [code_column(key) for key in by if key not in DATE_KEYS]
    batch_settles_effects = whole_series and "series" in by
    # A skipped target has no groups or width of its own.
    splits_rows = (row_group_keys(catalog) | {"width_bin", *(bins or ())}) & {
        *by,
        *selection.row_keys,
    }

    def encoded(rows: pd.DataFrame) -> pd.DataFrame:
        if splits_rows:
            rows = frames.keep(rows, rows["outcome"] < outcomes.MISSING)
        rows = selection.filter(catalog, rows)
        return units.encode(encoder.encode(rows))

    def reduced(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        daily = aggregate.daily_misses(rows, undated)
        rows = with_totals(catalog, selection.without_history(catalog, rows), costs)
        totals = aggregate.add_up(rows, [*encoder.columns, *units.COLUMNS])
        return totals, aggregate.design_effects(daily, undated) if batch_settles_effects else daily

    parts = list(mapped(reduced, map(encoded, batches)))
    parts = parts or [reduced(encoded(frames.empty(*CELL_KEY, *SUMS)))]
    totals, effects = map(frames.concat, zip(*parts, strict=True))
    if not batch_settles_effects:
        effects = aggregate.design_effects(aggregate.pool_days(effects, undated), undated)
    table = aggregate.summarise(totals, encoder.columns, effects)
    if splits_rows:
        table["missing"] = pd.array([None] * len(table), "Int64")
    names = units.names(table, totals, encoder.columns)
    names = {name: column for name, column in names.items() if name not in by}  # a user's group
    figures = frames.assign(frames.only(table, *encoder.columns, *METRICS), names)
    if interval_inputs:
        figures = figures.assign(**{new: table[name] for name, new in INTERVAL_INPUTS.items()})
    return encoder.decode(figures)


def series_in_order(catalog: Catalog, spans: Spans, lines_per_day: int) -> Iterator[Spans]:
    """Spans of tracks in pieces of whole series, which follow in their names' order.

    A table by series can be longer than memory allows, so it is made and printed piece by piece.
    """
    series, rows = catalog.series_ids(spans.owner), pd.Series(spans.sizes(catalog))
    lines = rows.clip(upper=(spans.last - spans.first + 1) * lines_per_day)
    sizes = (rows + _LINE_WEIGHT * lines).groupby(series).sum()
    if sizes.sum() <= _PIECE_ROWS:
        yield spans
        return
    sizes = sizes.loc[sorted(sizes.index, key=lambda id_: natural(catalog.series[id_].name))]
    for piece in frames.batch_slices(sizes, _PIECE_ROWS):
        yield spans.take(pd.Index(series).isin(sizes.index[piece]))
