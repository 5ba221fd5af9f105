"""Reading rows in batches when their `width_bin` depends on all of a track's widths."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import pandas as pd
import sqlalchemy as sa

from ..labels import Where
from ..stats.width_bins import WidthEdges
from ..store.catalog import Catalog
from ..store.spans import Spans
from .keys import tracks_and_widths
from .scoring import PRESENT, Viewpoint, scored_rows
from .selection import Selection


def scan_for_keys(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    selection: Selection,
    by: Sequence[str] = (),
    viewpoint: Viewpoint = PRESENT,
    *,
    features: bool = False,
) -> Iterator[pd.DataFrame]:
    """`scoring.scan`, in batches that the selection can filter and any of `by` can split."""
    read = partial(scored_rows, connection, catalog, viewpoint=viewpoint, features=features)
    if "width_bin" in {*by, *selection.row_keys}:
        return scan_with_width_bins(catalog, spans, selection, read)
    return map(read, spans.in_batches(catalog))


def scan_with_width_bins(
    catalog: Catalog, spans: Spans, selection: Selection, read: Callable[[Spans], pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    """`read` for each batch. A series that takes several is read twice: first for the edges of
    its bins, and then with each row's `width_bin`. Any other batch holds all that its bins need."""
    # A condition on `width_bin` cuts into fifths the rows that the conditions before it left.
    earlier = takewhile(lambda item: item[0] != "width_bin", selection.where.values.items())
    binned = replace(selection, where=Where.parse(dict(earlier)))
    for whole_series in spans.in_batches(catalog, whole_series=True):
        if len(batches := [*whole_series.in_batches(catalog)]) == 1:
            yield read(whole_series)
            continue
        edges = WidthEdges.of(tracks_and_widths(binned.filter(catalog, read(b))) for b in batches)
        for rows in map(read, batches):
            yield rows.assign(width_bin=edges.bins(*tracks_and_widths(rows)))
