"""Keeping the roll-ups equal to the rows, and reading them.

A cell has `track`, `day`, `hour` (if hourly), `group`, `actual_group`, `outcome`, `count` and SUMS.
A daily one is stored with MARKS too.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..schedules.due import skipped_targets
from ..series import schedule
from ..series.history import observe_again
from ..stats import outcomes
from ..store import events, exclusions
from ..store import rollups as stored
from ..store.catalog import SET, Catalog, Track
from ..store.exclusions import Exclusion
from ..store.rollups import CELL_KEY
from ..store.row_source import in_place_source, read_targets
from ..store.rows import FORECAST_KEY
from ..store.spans import NO_SPANS, Spans
from ..times import HOUR
from . import medians, scoring
from .aggregate import cell_columns
from .day_marks import MARKS, marks
from .definitions import COUNTS, SUMS
from .written_dates import excluded_spans

_BATCH_ROWS = 500_000


def to_cells(rows: pd.DataFrame, *, hourly: bool, also: Sequence[str] = ()) -> pd.DataFrame:
    """Add up scored rows, or finer cells. They come sorted by their key, which `also` extends."""
    key = [name for name in (*CELL_KEY, *also) if hourly or name != "hour"]
    return frames.sum_by(cell_columns(rows, key), key, ["count", *SUMS])


def marked_days(rows: pd.DataFrame, sums: Sequence[str] = ()) -> pd.DataFrame:
    """The daily cells of scored rows in the order of `to_cells`, with MARKS and these sums."""
    key = [name for name in CELL_KEY if name != "hour"]
    return frames.sum_by(cell_columns(rows, key) | marks(rows), key, ["count", *sums, *MARKS])


def _stored_sums(*, hourly: bool) -> list[str]:
    return [*SUMS] if hourly else [*SUMS, *MARKS]


def read_cells(
    connection: sa.Connection, spans: Spans, *, hourly: bool = False, sums: Sequence[str] = ()
) -> pd.DataFrame:
    """The cells in spans of tracks, sorted by track and day, with these `sums` or else SUMS."""
    return stored.read(connection, spans, sums or [*SUMS], hourly=hourly)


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
        by_day = to_cells(by_hour, hourly=False)
        if "count" in rows:  # a source that is audited in place gives cells, and no rows to mark
            unmarked = frames.assign(by_day, dict.fromkeys(MARKS, math.nan))
            return Rollups(spans, by_hour, unmarked, frames.empty())
        marked = marked_days(rows)
        by_day = frames.assign(by_day, {name: marked[name].to_numpy() for name in MARKS})
        return Rollups(spans, by_hour, by_day, _exceptional_outcomes(catalog, rows))

    def save(self, connection: sa.Connection, catalog: Catalog) -> None:
        for cells, hourly in ((self.by_hour, True), (self.by_day, False)):
            stored.replace(
                connection, self.spans, cells, _stored_sums(hourly=hourly), hourly=hourly
            )
        stored.replace_outcomes(connection, catalog, self.spans, self.exceptional_outcomes)


def replace(
    connection: sa.Connection, catalog: Catalog, spans: Spans, rows: pd.DataFrame, seq: int
) -> None:
    (rolled_up := Rollups.of(catalog, spans, rows)).save(connection, catalog)
    stored.note_changes(connection, rolled_up.spans, seq)


class Backlog:
    """Days of stored tracks whose roll-ups are out of date.

    The files of one command often touch the same days, which are then recomputed only once.
    """

    def __init__(self) -> None:
        self.spans = NO_SPANS

    def add(self, connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int) -> None:
        spans = spans.take(catalog.are_audited(spans.owner))
        stored.note_changes(connection, spans, seq)
        self.spans = Spans.union(self.spans, spans)

    def rebuild(self, connection: sa.Connection, catalog: Catalog) -> None:
        spans, self.spans = self.spans.of_tracks(catalog, lambda track: track.rows), NO_SPANS
        for batch in spans.in_batches(catalog):
            rows = scoring.scored_rows(connection, catalog, batch)
            Rollups.of(catalog, batch, rows).save(connection, catalog)


def rebuild(connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int) -> None:
    """Recompute spans of tracks from their rows, wherever those are."""
    for source, part in medians.with_bands(catalog, spans).by_source(catalog).items():
        if source:
            in_place_source(connection, source).rescore(connection, part.extent(), seq)
        else:
            (backlog := Backlog()).add(connection, catalog, part, seq)
            backlog.rebuild(connection, catalog)


def rebuild_remaining(connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int) -> None:
    """`rebuild`, for days on which tracks may have lost rows, or even all that they had."""
    if not len(spans):
        return
    spans = medians.with_bands(catalog, spans)
    stored.clear(connection, spans.of_tracks(catalog, lambda track: not track.rows), seq)
    rebuild(connection, catalog, spans.of_tracks(catalog, lambda track: track.rows), seq)


def recount_skipped(connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int) -> None:
    """For days whose rows stand, but on which other targets are due. No source is asked."""
    spans = spans.take(catalog.are_audited(spans.owner))
    if not len(spans := spans.logged(catalog)):
        return
    stored.note_changes(connection, spans, seq)
    in_place = spans.of_tracks(catalog, lambda track: catalog.owner(track).source)
    rebuild(connection, catalog, spans.without(in_place.owner), seq)
    for batch in in_place.in_days(catalog):
        replace_skipped(connection, catalog, batch, seq)


def replace_skipped(connection: sa.Connection, catalog: Catalog, spans: Spans, seq: int) -> None:
    """Replace only the cells of skipped targets, for tracks that are audited in place."""
    gaps = skipped_targets(catalog, spans, read_targets(connection, catalog, spans))
    gaps = scoring.as_missing(gaps)
    gaps = scoring.with_day_and_exclusions(catalog, gaps, exclusions.standing(connection))
    daily = read_cells(connection, spans)
    with_gaps = {*gaps["track"], *daily["track"][daily["outcome"] >= outcomes.MISSING]}
    spans = spans.only(with_gaps)
    cells = read_cells(connection, spans, hourly=True)
    cells = frames.concat([cells[cells["outcome"] < outcomes.MISSING], to_cells(gaps, hourly=True)])
    replace(connection, catalog, spans, cells, seq)


def rescore_exclusion(connection: sa.Connection, catalog: Catalog, exclusion: Exclusion) -> None:
    """Recompute the days of an exclusion that the newest event added or revoked."""
    spans = excluded_spans(catalog, exclusion).logged(catalog)
    rebuild(connection, catalog, spans, events.head(connection)[0])


def excluded_rows(connection: sa.Connection, catalog: Catalog, exclusion: Exclusion) -> int:
    """How many rows an exclusion in force covers, from the cells of the hours that it touches."""
    count, spans = 0, excluded_spans(catalog, exclusion).logged(catalog)
    for cells in scan_cells(connection, catalog, spans, hourly=True):
        cells = frames.keep(cells, COUNTS["excluded"][cells["outcome"]])
        wall = (cells["day"] * 24 + cells["hour"]) * HOUR
        hours = catalog.track_calendars(cells["track"]).instants(wall)
        covered = scoring.is_excluded(catalog, cells.assign(target_time=hours), exclusion, HOUR - 1)
        count += int(cells["count"][covered].sum())
    return count


def recompute_tracks(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track], seq: int
) -> None:
    """Derive the tracks' schedules and roll-ups afresh from their rows."""
    spans = Spans.of(catalog, tracks).with_margin()
    stored.clear(connection, spans, seq)
    observe_again(connection, catalog, spans)
    with_rows = [track for track in catalog.tracks_in(spans.owner) if track.rows]
    moved = schedule.derive(connection, catalog)
    # A median may have lost rows that its bands have.
    emptied = medians.with_bands(catalog, spans).without(spans.owner)
    rebuild(connection, catalog, Spans.union(Spans.of(catalog, with_rows), emptied), seq)
    recount_skipped(connection, catalog, moved.without(spans.owner), seq)


def add_new_sums(connection: sa.Connection) -> None:
    """After a migration, recompute the tracks whose roll-ups were written without some of SUMS.

    A source that is audited in place may be away, so it is left to its next sync.
    """
    catalog = Catalog.read(connection)
    outdated = stored.with_other_sums(connection, _stored_sums(hourly=False), hourly=False)
    tracks = [track for track in catalog.audited_tracks() if track.id in outdated]
    spans = Spans.of(catalog, [track for track in tracks if not catalog.owner(track).source])
    rebuild(connection, catalog, spans, events.head(connection)[0])


def _is_exceptional(catalog: Catalog, rows: pd.DataFrame) -> pd.Series:
    """The forecasts whose outcome does not follow from their bounds and one stored actual."""

    def has_own_rule(track: Track) -> bool:
        series = catalog.owner(track)
        return track.kind == SET or bool(series.gate or series.resample)

    outcome, by_rule = rows["outcome"], catalog.per_track(rows["track"], has_own_rule, bool)
    return (outcome < outcomes.MISSING) & ((outcome >= outcomes.LATE) | by_rule)


def _exceptional_outcomes(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    if not (is_exceptional := _is_exceptional(catalog, rows)).any():
        return frames.empty()
    rows = frames.only(rows, *FORECAST_KEY, "outcome", "actual")[is_exceptional]
    is_set = catalog.are_sets(rows["track"])
    return rows.assign(outcome=scoring.outcome_words(rows["outcome"], is_set))
