"""Each track's figures over a trailing window of local days."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..errors import InputError
from ..labels import TRACK_KEYS
from ..store.catalog import Catalog
from ..store.spans import day_line
from . import aggregate, rollups
from .coverage import series_in_order
from .definitions import ROW_METRICS
from .keys import KeyEncoder
from .selection import Selection

_LEADING = (
    "n",
    "picp",
    "picp_active",
    "mpiw",
    "picp_low",
    "picp_high",
    "n_active",
    "below",
    "above",
)
COLUMNS = tuple(dict.fromkeys((*_LEADING, *ROW_METRICS)))
_LONGEST_WINDOW = 36_600


def window_days(window: str | int) -> int:
    text = str(window).strip()
    seconds = times.parse_duration(f"{text}d" if text.isdecimal() else text)
    if seconds % times.DAY or not 0 < seconds <= _LONGEST_WINDOW * times.DAY:
        raise InputError(f"A window is a whole number of days, such as 7d or 4w, not {window!r}.")
    return seconds // times.DAY


def rolling(
    connection: sa.Connection, catalog: Catalog, days: int, selection: Selection
) -> Iterator[pd.DataFrame]:
    """One row per track and day on which it had a forecast due, in pieces."""
    if "width_bin" in selection.row_keys:
        raise InputError("rolling cannot select on width_bin. Use `coverage --by day` instead.")
    spans = selection.spans_with_history(catalog, days_before=days - 1)
    for piece in series_in_order(catalog, spans):
        cells = rollups.read_cells(connection, piece, hourly="hour" in selection.row_keys)
        cells = selection.filter(catalog, cells)
        totals = _window_totals(aggregate.add_up(cells, ["track", "day"]), days)
        totals = selection.without_history(catalog, totals)
        totals["unit_code"] = aggregate.UnitCodes(catalog).of_tracks(totals["track"])
        effects = aggregate.design_effects(aggregate.daily_misses(cells, ["track"]), ["track"])
        table = aggregate.summarise(totals, ["track", "day"], effects)
        encoder = KeyEncoder(catalog, [*TRACK_KEYS, "day"])
        yield encoder.decode(encoder.encode(table)[[*encoder.columns, *COLUMNS]])


def _window_totals(daily: pd.DataFrame, days: int) -> pd.DataFrame:
    """Each day's totals replaced by those of its window. `daily` is sorted by track and day."""
    place = day_line(daily["track"], daily["day"])
    starts = np.searchsorted(place, place - days, side="right")
    # Each window is added up by itself: a running total would let a huge width blur later ones.
    edges = np.column_stack([starts, np.arange(1, len(starts) + 1)]).ravel()
    return daily.assign(
        **{
            name: np.add.reduceat(np.append(daily[name], 0), edges)[::2]
            for name in aggregate.TOTALS
        }
    )
