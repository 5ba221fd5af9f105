"""KEY=VALUE conditions, as selections and exclusions use them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints, number
from ..columns import Columns
from ..labels import TRACK_KEYS as TRACK_KEYS
from ..labels import Conditions as Conditions
from ..labels import Where as Where
from ..store.catalog import Catalog, Track


def where_rows(self: Where, catalog: Catalog, rows: Columns, keys: Sequence[str]) -> Bools:
    """Which rows or cells meet the conditions on the given group keys."""
    kept = np.ones(rows.size, bool)
    for key in keys:
        codes, labels = group_codes(catalog, rows, key)
        kept &= np.array([(label or "") in self.values[key] for label in labels], bool)[codes]
    return kept


def track_value(catalog: Catalog, track: Track, key: str) -> str | float | None:
    """A key's value where the track alone settles it."""
    series = catalog.series[track.series_id]
    if key == "series":
        return series.name
    if key in TRACK_KEYS:
        value: str | float = getattr(track, key)
        return value
    return series.labels.get(key)


def row_group_keys(catalog: Catalog) -> set[str]:
    """The groups that may vary from row to row."""
    return {key for group in catalog.groups for key in catalog.group_labels(group)}


def series_group_keys(catalog: Catalog) -> set[str]:
    return {key for series in catalog.series.values() if series.live for key in series.labels}


def group_codes(catalog: Catalog, rows: Columns, key: str) -> tuple[Ints, list[str | None]]:
    """Each row's value of a group, as codes into labels; code 0 is None.

    The value comes from the series, else from the forecast, else from the actual.
    """
    tracks = catalog.of_tracks(rows["track"])
    sources = [(tracks.codes, [catalog.owner(track).labels.get(key) for track in tracks.items])]
    for name in ("group", "actual_group"):
        ids = rows.optional(name)
        codes, firsts = number(ids)
        sources.append((codes, [catalog.group_labels(g).get(key) for g in ids[firsts].tolist()]))
    labels = pd.Index(sorted({v for _, values in sources for v in values if v is not None}))
    result = np.zeros(rows.size, np.int64)
    for codes, values in sources:
        if any(value is not None for value in values):
            found = (labels.get_indexer(pd.Index(values, dtype=object)) + 1)[codes]
            result = np.where(result > 0, result, found)
    return result, [None, *labels]
