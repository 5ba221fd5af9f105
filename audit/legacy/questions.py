"""Coverage asked of the store: from roll-ups where they suffice, else from the rows."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..stats.design_effect import HISTORY_PERIODS
from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from . import rollups, scoring
from .keys import Selection, check_keys
from .pieces import series_in_order
from .scoring import PRESENT, Viewpoint
from .selection import TRACK_KEYS
from .summary import summarise

DEFAULT_KEYS = ("series", "model", "horizon")

Moment = datetime | date | str | None


def viewpoint_as_of(catalog: Catalog, as_of: Moment, *, raw: bool = False) -> Viewpoint:
    """A time without an offset is local to each series, and a date stands for its end."""
    if as_of is None:
        return Viewpoint(raw=raw)
    zones = {"UTC", *(series.zone for series in catalog.series.values())}
    instant = {zone: times.parse_moment(as_of, zone, day_ends=True) for zone in zones}
    by_series = [0, *(instant[series.zone] for series in catalog.series.values())]
    return Viewpoint(as_of=np.array(by_series), raw=raw)


def with_level(by: Sequence[str]) -> list[str]:
    """Levels are never pooled. The level follows the track's other keys."""
    if "level" in by:
        return list(by)
    place = max((i + 1 for i, key in enumerate(by) if key in DEFAULT_KEYS), default=len(by))
    return [*by[:place], "level", *by[place:]]


def spans_with_history(catalog: Catalog, tracks: Sequence[Track], selection: Selection) -> Spans:
    """The selected days, and the trailing periods before them that the intervals rest on."""
    spans = Spans.of(catalog, tracks, None, selection.last)
    if selection.first is None:
        return spans
    period_days = catalog.of_tracks(spans.owner)(lambda t: catalog.owner(t).calendar.period.days)
    history = np.minimum(selection.first, spans.last + 1 - HISTORY_PERIODS * period_days)
    spans = Spans(spans.owner, np.maximum(spans.first, history), spans.last)
    return spans.take(spans.last >= selection.first)


def coverage(
    connection: sa.Connection,
    catalog: Catalog,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint = PRESENT,
    *,
    ignore_exclusions: bool = False,
) -> Iterator[pd.DataFrame]:
    """The table in pieces, of which there are several only if `by` starts with the series."""
    check_keys(catalog, by, "--by")
    spans = spans_with_history(catalog, selection.tracks(catalog), selection)
    asked = {*by, *selection.row_keys}
    by_width = "width_bin" in asked
    from_rows = by_width or not viewpoint.is_present
    may_be_long = "series" in by[:1] and not {*by} <= {*TRACK_KEYS}
    for lot in series_in_order(catalog, spans) if may_be_long else [spans]:
        yield summarise(
            catalog,
            scoring.scan(connection, catalog, lot, viewpoint, whole_series=by_width)
            if from_rows
            else rollups.scan_cells(connection, catalog, lot, hourly="hour" in asked),
            with_level(by),
            selection,
            whole_series=by_width or not from_rows,
            ignore_exclusions=ignore_exclusions,
        )
