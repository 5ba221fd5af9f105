"""Exclusions on arrays."""

from collections.abc import Sequence

import numpy as np

from .. import times
from ..arrays import Bools
from ..columns import Columns
from ..store.catalog import Catalog, Spread, Track
from ..store.exclusions import Exclusion
from .selection import TRACK_KEYS, where_rows


def excluded(
    catalog: Catalog, tracks: Spread[Track], rows: Columns, exclusions: Sequence[Exclusion]
) -> Bools:
    """Which rows any of the exclusions covers."""
    result = np.zeros(rows.size, bool)
    target = rows["target_time"]
    for exclusion in exclusions:
        first, last = exclusion.window("UTC")
        near = np.flatnonzero((target >= first - times.DAY) & (target <= last + times.DAY))
        if not len(near):
            continue
        admitted = np.array([exclusion.scope.admits(catalog, track) for track in tracks.items])
        near = near[admitted[tracks.codes[near]]]
        candidates = rows.only("track", "target_time", "group", "actual_group").take(near)
        groups = [key for key in exclusion.scope.values if key not in TRACK_KEYS]
        inside = where_rows(exclusion.scope, catalog, candidates, groups)
        by_zone = catalog.of_tracks(candidates["track"]).split(lambda t: catalog.owner(t).zone)
        for zone, part in by_zone:
            first, last = exclusion.window(zone)
            inside[part] &= (target[near[part]] >= first) & (target[near[part]] <= last)
        result[near[inside]] = True
    return result
