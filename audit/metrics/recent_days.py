"""The newest days of some tracks, for a heatmap and sparklines."""

from collections.abc import Mapping

import pandas as pd
import sqlalchemy as sa

from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from . import aggregate, rollups

SHOWN_PERIODS = 56


def recent_days(
    connection: sa.Connection, catalog: Catalog, ends: Mapping[int, int]
) -> pd.DataFrame:
    """Per track and day up to its end: active rows `n`, hits `covered`, and a period's `days`."""

    def period_days(track: Track) -> int:
        return catalog.period_of(track).days

    spans = Spans.listed(
        (id_, last + 1 - SHOWN_PERIODS * period_days(catalog.tracks[id_]), last)
        for id_, last in ends.items()
    )
    daily = aggregate.daily_misses(rollups.read_cells(connection, spans), ["track"])
    return pd.DataFrame(
        {
            "track_id": daily["track"],
            "day": daily["day"].to_numpy().astype("datetime64[D]"),
            "days": catalog.per_track(daily["track"], period_days),
            "n": daily["rows"],
            "covered": daily["rows"] - daily["misses"],
        }
    )
