"""Answering for a few series at a time, since a table can be longer than memory allows."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ..arrays import batches
from ..store.catalog import Catalog
from ..store.spans import Spans
from .keys import natural

_PIECE_ROWS = 150_000


def series_in_order(catalog: Catalog, spans: Spans) -> Iterator[Spans]:
    """Spans of tracks in at least one lot of whole series, which follow in their names' order."""
    series = catalog.of_series(catalog.of_tracks(spans.owner)(lambda track: track.series_id))
    sizes = np.bincount(series.codes, spans.sizes(catalog)).astype(np.int64)
    if sizes.sum() <= _PIECE_ROWS:
        yield spans
        return
    order = np.array(sorted(range(len(sizes)), key=lambda at: natural(series.items[at].name)))
    for lot in batches(sizes[order], _PIECE_ROWS):
        yield spans.take(np.isin(series.codes, order[lot]))


def joined(pieces: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table, with the types that it would have had if made at once."""
    tables = list(pieces)
    tables = [table for table in tables if len(table)] or tables[:1]
    if len(tables) == 1:
        return tables[0]
    whole = pd.concat(tables, ignore_index=True)
    # A key that one piece has only blanks for is not yet known there to be text.
    return whole.infer_objects()
