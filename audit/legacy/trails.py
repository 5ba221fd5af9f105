"""The newest days of some tracks, for a heatmap and sparklines."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..store.catalog import Catalog
from ..store.spans import Spans
from . import figures, rollups

SHOWN_PERIODS = 56


def trails(connection: sa.Connection, catalog: Catalog, ends: Mapping[int, int]) -> pd.DataFrame:
    """Per track and day up to its end: active rows `n`, hits `covered`, and a period's `days`."""
    ids = np.array(sorted(ends), np.int64)
    last = np.array([ends[track] for track in ids.tolist()], np.int64)
    span = catalog.of_tracks(ids)(lambda track: catalog.owner(track).calendar.period.days)
    cells = rollups.read_cells(connection, Spans(ids, last + 1 - SHOWN_PERIODS * span, last))
    daily = figures.daily_evidence(cells["track"], cells)
    daily = daily.take(daily["rows"] > 0)
    return pd.DataFrame(
        {
            "track_id": daily["cell"],
            "day": daily["day"].astype("datetime64[D]"),
            "days": span[np.searchsorted(ids, daily["cell"])],
            "n": daily["rows"].astype(np.int64),
            "covered": (daily["rows"] - daily["misses"]).astype(np.int64),
        }
    )
