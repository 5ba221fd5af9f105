"""Series whose dates all lie several of their inferred periods apart.

Such are fortnights, and the first few months of a log that does not yet show its period. A value
may then be the total of the whole gap, and so is not owed before that is over.
"""

from collections import defaultdict
from itertools import pairwise

from ..store.catalog import Catalog, Track


def long_gaps(catalog: Catalog) -> dict[int, int]:
    """By track of such a series, the least gap in seconds that the tracks' extents show."""
    tracks = catalog.audited_tracks()
    dense, by_series = {t.series_id for t in tracks if t.step == 1}, defaultdict(list)
    for track in tracks:
        if track.series_id not in dense and track.rows:
            by_series[track.series_id].append(track)
    return {
        track.id: gap
        for of_series in by_series.values()
        if (gap := _long_gap(catalog, of_series))
        for track in of_series
    }


def _long_gap(catalog: Catalog, tracks: list[Track]) -> int:
    series = catalog.owner(tracks[0])
    period = series.calendar.period
    if period.sub_daily or "period" in series.declarations:
        return 0
    dates = {
        at
        for t in tracks
        for at in (t.first_target, t.first_target + t.step * period.seconds, t.last_target)
    }
    gaps = (round((b - a) / period.seconds) for a, b in pairwise(sorted(dates)))
    least = min(filter(None, gaps), default=0)
    return least * period.seconds if least > 1 else 0
