"""Reading tracks' logs for replay, many at a time and a long one in stretches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log2
from operator import attrgetter

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..conformal.recipe import BY_CLASS
from ..conformal.stretches import Stretches
from ..metrics import rollups
from ..metrics.costs import Costs, costs_of, with_weights
from ..metrics.groups import group_values, row_group_keys
from ..metrics.scoring import actual_days, actual_versions, class_labels, read_forecasts, score
from ..metrics.series_rules import resampled
from ..metrics.versions import newest_versions
from ..stats.outcomes import is_scored
from ..store import exclusions
from ..store.alerts import COVERAGE, IS_OPEN, alerts
from ..store.catalog import SET, Catalog, Track
from ..store.rows import ACTUAL_KEY
from ..store.spans import BATCH_ROWS, FIRST_DAY, LAST_DAY, Spans
from ..times import DAY, to_wall
from .track_log import TrackLog, TrackRows, target_step

_READ = ("probabilities", "scale", "correction", "features")  # besides what scoring reads
# A batch goes without those of these that it has no value for, which halves it.
_OF_FORECASTS = ("issued_at", "group", "point", "scale", "correction", "features")
_OF_VERSIONS = ("version", "known_at", "group", "features")
_DATA_FAULTS = ("collapsed", "crossed", "stuck", "scale")

# For each track, the stretches to read. None is its whole history.
Wanted = Mapping[Track, Stretches | None]


def stretches_of(catalog: Catalog, track: Track, window: int | None = None) -> Stretches:
    """All of a track's stretches, whose lead-ins hold `window` scores."""
    series = catalog.owner(track)
    instants = track.first_target, track.last_target, series.last_actual or 0
    first, last, newest = (to_wall(pd.Series(instants), series.zone) // DAY).tolist()
    step = target_step(series, track)
    # Cases and vintages per target, rounded so that new rows do not move the stretches.
    targets = (track.last_target - track.first_target) / step + 1
    per_target = 2.0 ** round(log2(max(track.rows, 1) / targets))
    return Stretches.of(
        (first, last),
        newest,
        period=max(step // DAY, 1),
        rows_per_day=per_target * DAY / step,
        window=window,
    )


def spans_of(catalog: Catalog, wanted: Wanted) -> Spans:
    """The days that `read_logs` reads of each track."""
    spans = Spans.of(catalog, list(wanted))
    days = {
        track.id: part.days if part else (FIRST_DAY, LAST_DAY) for track, part in wanted.items()
    }
    first, last = catalog.per_track(spans.owner, lambda track: days[track.id]).T
    return Spans(spans.owner, spans.first.clip(min=first), spans.last.clip(max=last))


@dataclass(frozen=True)
class LogBatch:
    """All that the store says of some tracks. Its log needs no connection, so another process can
    work on it."""

    parts: Mapping[int, Stretches]
    forecasts: pd.DataFrame
    versions: pd.DataFrame
    exclusions: Sequence[exclusions.Exclusion]
    faults: Mapping[int | None, int]
    fleet: int
    costs: Costs

    def only(self, tracks: Sequence[Track]) -> "LogBatch":
        forecasts, versions = self.forecasts, self.versions
        return replace(
            self,
            forecasts=frames.keep(forecasts, forecasts["track"].isin([t.id for t in tracks])),
            versions=frames.keep(versions, versions["series"].isin([t.series_id for t in tracks])),
        )

    def log(self, catalog: Catalog) -> TrackLog:
        """Of those of its tracks that have rows."""
        forecasts = frames.with_columns(self.forecasts, *_OF_FORECASTS)
        versions = self.versions
        rows = score(catalog, forecasts, versions, self.exclusions, raw=True)
        rows = with_weights(catalog, rows, self.costs)
        tracks = catalog.tracks_in(rows["track"])
        labels = {
            series: class_labels(versions[versions["series"] == series]).tolist()
            for series in {track.series_id for track in tracks if track.kind == SET}
        }
        actuals = TrackRows(_versions_by_row(catalog, rows, versions))
        rows = frames.compact(rows.drop(columns="known"))
        facts = self.faults, self.parts, self.fleet, self.costs
        return TrackLog(catalog, tracks, TrackRows(rows), actuals, labels, *facts)


class LogReader:
    def __init__(self, connection: sa.Connection, catalog: Catalog) -> None:
        self._connection, self._catalog = connection, catalog
        self._exclusions = exclusions.standing(connection, None)
        self._faults, self._fleet = data_faults(connection), len(catalog.audited_tracks())

    def logs(self, wanted: Wanted) -> Iterator[TrackLog]:
        """A log for each batch of the wanted tracks."""
        if not wanted:
            return
        catalog = self._catalog
        parts = {track.id: part for track, part in wanted.items() if part}
        for batch in spans_of(catalog, wanted).in_batches(catalog, whole_series=True):
            # One series with many long tracks would not fit in memory.
            for spans in map(batch.take, frames.batch_slices(batch.sizes(catalog), 2 * BATCH_ROWS)):
                yield self.batch(spans, parts).log(catalog)

    def batch(self, spans: Spans, parts: Mapping[int, Stretches]) -> LogBatch:
        connection, catalog = self._connection, self._catalog
        days = actual_days(catalog, spans)
        versions = actual_versions(connection, catalog, days, also=["features"])
        rows = read_forecasts(connection, catalog, spans, also=_READ)
        facts = self._exclusions, self._faults, self._fleet, costs_of(connection)
        rows = _without_blanks(rows, _OF_FORECASTS)
        return LogBatch(parts, rows, _without_blanks(versions, _OF_VERSIONS), *facts)


def _without_blanks(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    def is_blank(name: str) -> bool:
        blank = frames.COLUMNS[name].blank
        return bool((rows[name].isna() if pd.isna(blank) else rows[name] == blank).all())

    return rows.drop(columns=[name for name in names if name in rows and is_blank(name)])


def read_logs(connection: sa.Connection, catalog: Catalog, wanted: Wanted) -> Iterator[TrackLog]:
    """The log of each wanted track that has rows there."""
    for log in LogReader(connection, catalog).logs(wanted) if wanted else ():
        yield from log.each()


def _versions_by_row(catalog: Catalog, rows: pd.DataFrame, versions: pd.DataFrame) -> pd.DataFrame:
    """`TrackLog.actuals` for all tracks. Late and excluded rows get none, so they teach nothing."""
    key = [name for name in ACTUAL_KEY if name != "case" or name in rows or name in versions]
    scored = frames.only(rows, "track", *key).assign(
        series=catalog.series_ids(rows["track"]), row=rows.groupby("track").cumcount()
    )
    scored = frames.with_columns(frames.keep(scored, is_scored(rows["outcome"])), *key)
    versions = frames.with_columns(
        _with_resampled(catalog, rows, versions), *key, "known", "actual"
    )
    versions = frames.only(versions, *key, "known", "actual", "label")
    actuals = scored.merge(versions.reset_index(names="age"), on=key).drop(columns=key)
    if len(actuals) > len(scored):  # a version cannot be in force before one that it replaces
        actuals = frames.sort_by(actuals, ["track", "row", "age"])
        actuals["known"] = actuals.groupby(["track", "row"])["known"].cummax()
    return actuals.drop(columns="age")


def _with_resampled(catalog: Catalog, rows: pd.DataFrame, versions: pd.DataFrame) -> pd.DataFrame:
    """For a series that resamples, each period's total in place of its readings. It is known
    once the last of them stands."""
    if not any(series.resample for series in catalog.series_in(versions["series"])):
        return versions
    adds_up = catalog.per_series(versions["series"], attrgetter("resample"), bool)
    totals = resampled(catalog, rows, newest_versions(frames.keep(versions, adds_up)))
    return frames.concat([frames.keep(versions, ~adds_up), totals])


def data_faults(connection: sa.Connection) -> dict[int | None, int]:
    """By track, the open alert whose diagnosis is a fault of the data."""
    return {
        alert.track_id: alert.id
        for alert in alerts.read(connection, IS_OPEN, alerts.c.kind == COVERAGE)
        if alert.diagnosis.get("cause") in _DATA_FAULTS
    }


def varying_keys(connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track]) -> list[str]:
    """The keys that vary among the tracks' forecasts, so that a correction can go by them."""
    cells = rollups.read_cells(connection, Spans.of(catalog, tracks))[["track", "group"]]
    periods = [catalog.period_of(track) for track in tracks]
    several_hours = any(track.hours.bit_count() > 1 for track in tracks)
    groups = sorted(row_group_keys(catalog) - {"set_size"})
    varies = {
        BY_CLASS: any(track.kind == SET for track in tracks),
        "hour": several_hours and any(period.sub_daily for period in periods),
        **{key: True for key in groups if len(group_values(catalog, cells, key).categories) > 1},
        "weekday": any(period.days == 1 for period in periods),
    }
    return [key for key in varies if varies[key]]
