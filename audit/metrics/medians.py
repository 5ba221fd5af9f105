"""A band's median, which stands in for a point forecast. It is stored as a track of its own."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from .. import frames
from ..store.catalog import INTERVAL, QUANTILE, Catalog, Track
from ..store.rows import FORECAST_KEY
from ..store.spans import Spans


def _is_median(track: Track) -> bool:
    return track.kind == QUANTILE and track.level == 0.5


def _family(track: Track) -> tuple[int, str, str]:
    return track.series_id, track.model, track.horizon


def median_tracks(catalog: Catalog, tracks: Iterable[Track]) -> dict[int, int]:
    """By id, the median's track of each of these bands that has one."""
    medians = {_family(t): t.id for t in catalog.tracks.values() if _is_median(t) and t.live}
    bands = (track for track in tracks if track.kind == INTERVAL) if medians else ()
    return {band.id: medians[_family(band)] for band in bands if _family(band) in medians}


def median_spans(catalog: Catalog, spans: Spans) -> Spans:
    """The same days of the bands' medians."""
    medians = median_tracks(catalog, catalog.tracks_in(spans.owner))
    owner = catalog.per_track(spans.owner, lambda track: medians.get(track.id, 0))
    return Spans.merged(*(column[owner > 0] for column in (owner, spans.first, spans.last)))


def with_bands(catalog: Catalog, spans: Spans) -> Spans:
    """Also the same days of the medians' bands, whose figures change with them."""
    changed = spans.of_tracks(catalog, _is_median)
    if not len(changed):
        return spans
    bands = defaultdict(list)
    for track in catalog.audited_tracks():
        if track.rows:
            bands[_family(track)].append(track.id)
    of_bands = Spans.listed(
        (band, first, last)
        for median, first, last in changed.to_frame().itertuples(index=False)
        for band in bands[_family(catalog.tracks[median])]
    )
    return Spans.union(spans, of_bands.logged(catalog))


def with_medians(catalog: Catalog, forecasts: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """The forecasts, with the `median` of each that has one among the other rows."""
    medians = median_tracks(catalog, catalog.tracks_in(forecasts["track"]))
    if not medians or others.empty:
        return forecasts
    track = catalog.per_track(forecasts["track"], lambda t: medians.get(t.id, 0))
    keys = frames.only(forecasts, *FORECAST_KEY).assign(track=track)
    place = frames.match(keys, others, FORECAST_KEY)
    return frames.assign(forecasts, {"median": frames.matched("median", others["lower"], place)})
