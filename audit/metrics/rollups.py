"""Keeping the roll-ups equal to the rows, and reading them.

A cell has `track`, `day`, `hour` (if hourly), `group`, `actual_group`, `outcome`, `count` and SUMS.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools
from ..series.history import observe_again
from ..stats import outcomes
from ..store import events
from ..store import rollups as stored
from ..store.catalog import Catalog, Track
from ..store.exclusions import Exclusion
from ..store.rollups import CELL_KEY
from ..store.row_source import in_place_source
from ..store.rows import FORECAST_KEY
from ..store.spans import Spans
from ..times import DAY
from . import scoring
from .aggregate import cell_columns
from .definitions import SUMS

_BATCH_ROWS = 500_000


def to_cells(rows: pd.DataFrame, *, hourly: bool) -> pd.DataFrame:
    """Add up scored rows, or finer cells. The cells are sorted by their key."""
    key = [name for name in CELL_KEY if hourly or name != "hour"]
    return frames.sum_by(cell_columns(rows, key), key, ["count", *SUMS])


def read_cells(connection: sa.Connection, spans: Spans, *, hourly: bool = False) -> pd.DataFrame:
    """The cells in spans of tracks, sorted by track and day."""
    return stored.read(connection, spans, list(SUMS), hourly=hourly)


def scan_cells(
    connection: sa.Connection, catalog: Catalog, spans: Spans, *, hourly: bool = False
) -> Iterator[pd.DataFrame]:
    """`read_cells` in batches of bounded size, each holding whole series."""
    for batch in spans.in_batches(catalog, rows=_BATCH_ROWS, whole_series=True):
        yield read_cells(connection, batch, hourly=hourly)


@dataclass(frozen=True)
class Rollups:
    """All that is derived for some spans of tracks."""

    spans: Spans
    by_hour: pd.DataFrame
    by_day: pd.DataFrame
    exceptional_outcomes: pd.DataFrame

    @staticmethod
    def of(catalog: Catalog, spans: Spans, rows: pd.DataFrame) -> "Rollups":
        """`rows` are all the spans' scored rows, or their hourly cells."""
        is_band = catalog.are_audited(spans.owner)
        if not is_band.all():
            spans = spans.take(is_band)
            rows = frames.keep(rows, rows["track"].isin(spans.owner))
        by_hour = to_cells(rows, hourly=True)
        # A source that is audited in place gives cells, and has no rows in the view.
        exceptional = frames.empty() if "count" in rows else _exceptional_outcomes(catalog, rows)
        return Rollups(spans, by_hour, to_cells(by_hour, hourly=False), exceptional)

    def save(self, connection: sa.Connection, catalog: Catalog, seq: int) -> None:
        stored.replace(connection, self.spans, self.by_hour, list(SUMS), hourly=True)
        stored.replace(connection, self.spans, self.by_day, list(SUMS), hourly=False)
        stored.replace_outcomes(connection, catalog, self.spans, self.exceptional_outcomes)
        stored.note_changes(connection, self.spans, seq)


def replace(
    connection: sa.Connection, catalog: Catalog, spans: Spans, rows: pd.DataFrame, seq: int
) -> None:
    Rollups.of(catalog, spans, rows).save(connection, catalog, seq)


def rebuild(connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int) -> None:
    """Recompute spans of tracks from their rows, wherever those are."""
    sources = catalog.per_track(spans.owner, lambda t: catalog.owner(t).source or "", object)
    is_band = catalog.are_audited(spans.owner)
    for batch in spans.take(is_band & (sources == "")).in_batches(catalog):
        replace(connection, catalog, batch, scoring.scored_rows(connection, catalog, batch), seq)
    for name in filter(None, pd.unique(sources)):
        part = spans.take(sources == name)
        days = int(part.first.min()), int(part.last.max())
        in_place_source(connection, name).rescore(connection, days, seq)


def rescore_exclusion(connection: sa.Connection, catalog: Catalog, exclusion: Exclusion) -> None:
    """Recompute the days of an exclusion that the newest event added or revoked."""
    first, last = (instant // DAY for instant in exclusion.window("UTC"))
    tracks = [t for t in catalog.audited_tracks() if exclusion.scope.allows(catalog.labels(t))]
    spans = Spans.of(catalog, tracks, first - 1, last + 1)
    rebuild(connection, catalog, spans, events.head(connection)[0])


def recompute_tracks(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track], seq: int
) -> None:
    """Derive the tracks' schedules and roll-ups afresh from their rows."""
    spans = Spans.of(catalog, tracks).with_margin()
    stored.clear(connection, spans, seq)
    observe_again(connection, catalog, spans)
    with_rows = [track for track in catalog.tracks_in(spans.owner) if track.rows]
    rebuild(connection, catalog, Spans.of(catalog, with_rows), seq)


def add_new_sums(connection: sa.Connection) -> None:
    """After a migration, recompute the tracks whose roll-ups were written without some of SUMS.

    A source that is audited in place may be away, so it is left to its next sync.
    """
    catalog, outdated = Catalog.read(connection), stored.with_other_sums(connection, list(SUMS))
    tracks = [track for track in catalog.audited_tracks() if track.id in outdated]
    spans = Spans.of(catalog, [track for track in tracks if not catalog.owner(track).source])
    rebuild(connection, catalog, spans, events.head(connection)[0])


def _is_exceptional(catalog: Catalog, rows: pd.DataFrame) -> Bools:
    """Late and excluded forecasts, and sets: their outcome does not follow from their bounds."""
    is_set = catalog.are_sets(rows["track"])
    outcome = rows["outcome"].to_numpy()
    return np.asarray((outcome < outcomes.MISSING) & ((outcome >= outcomes.LATE) | is_set))


def _exceptional_outcomes(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    if not (is_exceptional := _is_exceptional(catalog, rows)).any():
        return frames.empty()
    rows = frames.only(rows, *FORECAST_KEY, "outcome")[is_exceptional]
    is_set = catalog.are_sets(rows["track"])
    return rows.assign(outcome=scoring.outcome_words(rows["outcome"], is_set))
