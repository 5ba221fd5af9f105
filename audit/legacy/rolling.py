"""Each track's figures over a trailing window of local days."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..arrays import Ints, combine, number
from ..columns import Columns
from ..errors import InputError
from ..store.catalog import Catalog
from ..store.spans import FIRST_DAY, day_line
from . import figures, rollups
from .keys import Selection
from .pieces import series_in_order
from .questions import spans_with_history
from .selection import TRACK_KEYS
from .splitter import FLAVOUR, Splitter

_COLUMNS = (
    *("n", "picp", "picp_active", "mpiw", "picp_low", "picp_high", "n_active", "below", "above"),
    "interval_score",
)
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
    first = None if selection.first is None else selection.first - days + 1
    reach = Selection(selection.where, first, selection.last)
    spans = spans_with_history(catalog, selection.tracks(catalog), reach)
    for lot in series_in_order(catalog, spans):
        cells = rollups.read_cells(connection, lot, hourly="hour" in selection.row_keys)
        yield _windows(catalog, selection.filter(catalog, cells), days, selection.first)


def _windows(catalog: Catalog, cells: Columns, days: int, first: int | None) -> pd.DataFrame:
    splitter = Splitter(catalog, [*TRACK_KEYS, "day"], figures.flavours(catalog))
    cell, codes = splitter.split(cells)
    track, firsts = number(combine(codes.key(*TRACK_KEYS)))
    evidence = figures.daily_evidence(track[cell], cells)
    effect, freedom = figures.design_effects(evidence, len(firsts))
    sums = _trailing(figures.totals(cell, codes.size, cells), track, codes["day"], days)
    sums["sets"] = figures.is_set(codes[FLAVOUR])
    shown = codes["day"] >= (FIRST_DAY if first is None else first)
    codes, track = codes.take(shown), track[shown]
    found = figures.figures(sums.take(shown), codes[FLAVOUR], effect[track], freedom[track])
    return splitter.table(codes, {name: found[name] for name in _COLUMNS})


def _trailing(sums: Columns, track: Ints, day: Ints, days: int) -> Columns:
    """Window sums over rows sorted by track and day."""
    position = day_line(track, day)
    start = np.searchsorted(position, position - days, side="right")
    # Each window is added up by itself: a running total would let a huge width blur later ones.
    edges = np.column_stack([start, np.arange(1, len(start) + 1)]).ravel()
    if not len(edges):
        return sums
    return Columns({k: np.add.reduceat(np.append(v, 0), edges)[::2] for k, v in sums.items()})
