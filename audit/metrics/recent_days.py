"""The newest days of some tracks, for a heatmap and sparklines."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..array_types import Ints, Vector
from ..store.catalog import Catalog
from ..store.spans import Spans
from . import aggregate, rollups

SHOWN_PERIODS = 56


def recent_days(
    connection: sa.Connection, catalog: Catalog, ends: Mapping[int, int]
) -> pd.DataFrame:
    """Per track and day up to its end: active rows `n`, hits `covered`, and a period's `days`."""

    def period_days(tracks: Vector) -> Ints:
        return catalog.per_track(tracks, lambda track: catalog.owner(track).calendar.period.days)

    ids, last = np.array(sorted(ends.items()), np.int64).reshape(-1, 2).T
    spans = Spans(ids, last + 1 - SHOWN_PERIODS * period_days(ids), last)
    daily = aggregate.daily_misses(rollups.read_cells(connection, spans), ["track"])
    return pd.DataFrame(
        {
            "track_id": daily["track"],
            "day": daily["day"].to_numpy().astype("datetime64[D]"),
            "days": period_days(daily["track"]),
            "n": daily["rows"],
            "covered": daily["rows"] - daily["misses"],
        }
    )
