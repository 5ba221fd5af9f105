"""Each track's figures over a trailing window of local days."""

from collections.abc import Iterator

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..errors import InputError
from ..labels import TRACK_KEYS
from ..stats.windows import window_sums
from ..store.catalog import Catalog
from ..store.spans import Spans, day_line
from ..threads import mapped
from . import aggregate, rollups, scoring
from .costs import costs_of, needs_features, with_totals
from .coverage import series_in_order
from .definitions import METRICS, ROW_METRICS, WEIGHTED_METRICS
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
_ADDED_UP = [name for name in METRICS if name in ROW_METRICS or name in WEIGHTED_METRICS]
COLUMNS = (*dict.fromkeys((*_LEADING, *_ADDED_UP)), "energy_unit", "currency")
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
    costs = costs_of(connection)

    def read(piece: Spans) -> pd.DataFrame:
        if needs_features(catalog, costs, catalog.tracks_in(piece.owner)):
            return scoring.scored_rows(connection, catalog, piece, features=True)
        return rollups.read_cells(connection, piece, hourly="hour" in selection.row_keys)

    def table_of(cells: pd.DataFrame) -> pd.DataFrame:
        cells = with_totals(catalog, selection.filter(catalog, cells), costs)
        totals = _window_totals(aggregate.add_up(cells, ["track", "day"]), days)
        units = aggregate.UnitCodes(catalog, costs)
        totals = units.encode(selection.without_history(catalog, totals))
        effects = aggregate.design_effects(aggregate.daily_misses(cells, ["track"]), ["track"])
        table = aggregate.summarise(totals, ["track", "day"], effects)
        table = frames.assign(table, units.names(table, totals, ["track", "day"]))
        encoder = KeyEncoder(catalog, [*TRACK_KEYS, "day"])
        return encoder.decode(encoder.encode(table)[[*encoder.columns, *COLUMNS]])

    return mapped(table_of, map(read, series_in_order(catalog, spans, lines_per_day=1)))


def _window_totals(daily: pd.DataFrame, days: int) -> pd.DataFrame:
    """Each day's totals replaced by those of its window. `daily` is sorted by track and day."""
    totals = frames.arrays(daily, *aggregate.TOTALS)
    return frames.assign(daily, window_sums(totals, day_line(daily["track"], daily["day"]), days))
