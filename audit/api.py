"""The functions of the `covaudit` namespace."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from .actions.audit import Audit
from .labels import TRACK_KEYS, Conditions
from .metrics.coverage import DEFAULT_KEYS, coverage_of_batches
from .metrics.features import OF_THE_BAND
from .metrics.keys import ROW_KEYS, parse_keys
from .metrics.rollups import to_cells
from .metrics.selection import Day, Selection
from .settings.load_options import LoadOptions


def open(store: str | Path | None = None, *, config: str | Path | None = None) -> Audit:
    """Open a store by path or SQLAlchemy URL. It is created on the first write."""
    return Audit(store, config=config)


def coverage(
    frame: pd.DataFrame,
    by: str | Iterable[str] | None = None,
    *,
    where: Conditions = None,
    since: Day = None,
    until: Day = None,
    **declared: Any,
) -> pd.DataFrame:
    """Coverage of a DataFrame by any keys or columns, without a store.

    The rows are counted as a load would count them, and rejected ones are warned of.

    Args:
        frame: Forecasts with their actuals, in any layout that `ingest` reads.
        by: Keys such as "series,hour", or columns of the frame. By default, each track.
        where: Conditions, such as {"series": "north"}.
        since: The first local day to count, such as "2024-01-01".
        until: The last one.
        **declared: The keywords of `Audit.ingest`: `map`, `set`, `timezone` and so on.

    Returns:
        One row per level and combination of keys, with the columns of `covaudit coverage`.
        `picp` is the share of actuals with lower <= actual <= upper.
    """
    from .ingest.loading.pipeline import score_source
    from .ingest.sources import frame_source

    keys, selection = parse_keys(by, DEFAULT_KEYS), Selection.parse(where, since, until)
    asked = dict.fromkeys((*keys, *selection.row_keys))
    groups = [key for key in asked if key in frame and key not in (*TRACK_KEYS, *ROW_KEYS)]
    options = LoadOptions.parse(**declared)
    features = set(options.feature_names)
    options = options.with_groups(*(key for key in groups if key not in features))
    needs_rows = not asked.keys().isdisjoint({"width_bin", *OF_THE_BAND, *features})

    def reduce(rows: pd.DataFrame) -> pd.DataFrame:
        return rows if needs_rows else to_cells(rows, hourly="hour" in asked)

    catalog, batches = score_source(frame_source(frame, options), options, reduce)
    return coverage_of_batches(catalog, batches, keys, selection)
