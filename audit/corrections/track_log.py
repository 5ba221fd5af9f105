"""A track's logged rows in the form that the correction methods take."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import log2

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..arrays import Array, Bools, Floats, Ints, batches, combine, ranges, run_starts
from ..columns import Columns
from ..conformal.bands import Bands
from ..conformal.feedback import Categories, Timeline
from ..conformal.sets import BY_CLASS, Sets
from ..conformal.stretches import Stretches
from ..errors import InputError
from ..legacy import scoring
from ..legacy.rows import read_forecasts
from ..legacy.selection import group_codes
from ..stats import outcomes
from ..store import exclusions
from ..store.alerts import COVERAGE, IS_OPEN, alerts
from ..store.catalog import SET, Catalog, Series, Track
from ..store.spans import BATCH_ROWS, FIRST_DAY, LAST_DAY, Spans
from ..times import DAY, HOUR, NO_TIME

CLOCK_KEYS = ("hour", "weekday")
_NUMERALS = tuple(map(str, range(24)))
_DATA_FAULTS = ("collapsed", "crossed", "stuck", "scale")
# Class-by-row tables are dense. This is far above any set that an operator reads.
LARGEST_SET_TABLE = 30_000_000


@dataclass(frozen=True)
class TrackLog:
    """`rows` are scored on their raw bounds; `versions` are all those of the series' actuals."""

    catalog: Catalog
    track: Track
    rows: Columns
    versions: Columns
    lead: int | None = None  # seconds, for rows without an issue time
    fault: int | None = None  # an open alert that looks like bad data, not like a bad band
    stretches: Stretches | None = None  # those that `rows` are for, if not the whole history

    @property
    def series(self) -> Series:
        return self.catalog.owner(self.track)

    @property
    def step(self) -> int:
        """Seconds between the track's targets."""
        return _step(self.series, self.track)

    @cached_property
    def issued_at(self) -> Ints:
        """Without an issue time, sub-daily forecasts count as issued at the start of the day
        before, and coarser ones at the start of their period."""
        logged, assumed = self.rows["issued_at"], self.rows["target_time"]
        if self.lead is not None:
            assumed = assumed - self.lead
        elif self.series.calendar.period.sub_daily and (logged == NO_TIME).any():
            assumed = times.from_wall((self.rows["day"] - 1) * DAY, self.series.zone)
        return np.where(logged == NO_TIME, assumed, logged)

    @cached_property
    def timeline(self) -> Timeline:
        """Late and excluded rows are corrected like any other, but teach nothing."""
        rows, versions = self.rows, self.versions
        keys = zip(
            rows.key("target_time", "case"), versions.key("target_time", "case"), strict=True
        )
        key = combine([np.concatenate(pair) for pair in keys])
        order = np.argsort(key[rows.size :], kind="stable")
        first, last = (
            np.searchsorted(key[rows.size :][order], key[: rows.size], side)
            for side in ("left", "right")
        )
        row, found = ranges(first, (last - first) * outcomes.is_scored(rows["outcome"]))
        version = order[found]
        known = versions["known"][version]
        if not run_starts(row).all():  # a version cannot be in force before one that it replaces
            known = pd.Series(known).groupby(row).cummax().to_numpy()
        return Timeline.of(
            target_time=rows["target_time"],
            issued_at=self.issued_at,
            period_end=self.series.calendar.shift(rows["target_time"], 1),
            row=row,
            known_at=known,
            actual=self._actuals(version),
        )

    @cached_property
    def labels(self) -> Array:
        """For a set track, each version's class."""
        return scoring.class_labels(self.versions)

    def _actuals(self, version: Ints) -> Floats:
        if self.track.kind != SET:
            return self.versions["actual"][version]
        place = class_places(self.sets, self.labels[version])
        return np.where(place < 0, np.nan, place)

    @cached_property
    def sets(self) -> Sets:
        return sets_of(self.rows, self.track.level, self.labels)

    def key(self, name: str) -> Categories:
        """What was known of a row when it was issued. A group that came with the actual is not."""
        if name in CLOCK_KEYS:
            return clock_keys(self.rows["day"] * DAY + self.rows["hour"] * HOUR)[name]
        codes, names = group_codes(self.catalog, self.rows.only("track", "group"), name)
        return Categories(codes - 1, [str(text) for text in names[1:]])

    def keys(self, *names: str | None) -> dict[str, Categories]:
        wanted = {*CLOCK_KEYS, *names} - {BY_CLASS if self.track.kind == SET else None}
        return {name: self.key(name) for name in wanted if name}


def _step(series: Series, track: Track) -> int:
    return series.calendar.period.seconds * max(track.step, 1)


def stretches_of(catalog: Catalog, track: Track, window: int | None = None) -> Stretches:
    series = catalog.owner(track)
    instants = np.array([track.first_target, track.last_target, series.last_actual or 0])
    first, last, newest = (times.to_wall(instants, series.zone) // DAY).tolist()
    step = _step(series, track)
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


def spans_of(catalog: Catalog, tracks: Sequence[Track], parts: Mapping[int, Stretches]) -> Spans:
    """The tracks' days, cut to the stretches that `parts` names for some of them."""
    spans = Spans.of(catalog, tracks)
    first, last = np.transpose(
        [parts[id_].days if id_ in parts else (FIRST_DAY, LAST_DAY) for id_ in spans.owner.tolist()]
    )
    return Spans(spans.owner, spans.first.clip(min=first), spans.last.clip(max=last))


def read_logs(
    connection: sa.Connection,
    catalog: Catalog,
    tracks: Sequence[Track],
    parts: Mapping[int, Stretches] | None = None,
) -> Iterator[TrackLog]:
    """Each track's whole history, or its stretches in `parts`, read many tracks at a time."""
    if not tracks:
        return
    parts = parts or {}
    standing, faults = exclusions.standing(connection, None), data_faults(connection)
    for together in spans_of(catalog, tracks, parts).in_batches(catalog, whole_series=True):
        # One series with many long tracks would not fit in memory.
        for spans in map(together.take, batches(together.sizes(catalog), 2 * BATCH_ROWS)):
            forecasts = read_forecasts(connection, catalog, spans, details=True)
            versions = scoring.actual_versions(connection, catalog, spans.by_series(catalog))
            rows = scoring.score(catalog, forecasts, Columns(), versions, standing, raw=True)
            for track in catalog.of_tracks(spans.owner).items:
                own = _run_of(rows, "track", track.id)
                if own.size:
                    known = _run_of(versions, "series", track.series_id)
                    fault, part = faults.get(track.id), parts.get(track.id)
                    yield TrackLog(catalog, track, own, known, fault=fault, stretches=part)


def data_faults(connection: sa.Connection) -> dict[int | None, int]:
    """By track, the open alert whose diagnosis is a fault of the data."""
    found = alerts.read(connection, IS_OPEN, alerts.c.kind == COVERAGE)
    return {one.track_id: one.id for one in found if one.diagnosis.get("cause") in _DATA_FAULTS}


def _run_of(rows: Columns, column: str, value: int) -> Columns:
    return rows.take(slice(*np.searchsorted(rows[column], [value, value + 1])))


def clock_keys(wall: Ints) -> dict[str, Categories]:
    return {
        "hour": Categories(wall // HOUR % 24, _NUMERALS),
        "weekday": Categories(times.weekday(wall // DAY), _NUMERALS[:7]),
    }


def quantiles_of(track: Track) -> tuple[float, float]:
    return float(track.lower_quantile or 0), float(track.upper_quantile or 1)


def bands_of(rows: Columns, track: Track, keys: dict[str, Categories]) -> Bands:
    bounds = rows["lower"], rows["upper"]
    return Bands(*bounds, *quantiles_of(track), rows.get("point"), rows.get("scale"), keys)


def sets_of(
    rows: Columns,
    level: float,
    labels: Array | Sequence[str] = (),
    keys: dict[str, Categories] | None = None,
) -> Sets:
    """Logged sets and probabilities as tables with a column for every class that is named."""
    set_of, set_texts = pd.factorize(rows["prediction_set"])
    table_of, table_texts = pd.factorize(rows.optional("probabilities", object))
    offered = [json.loads(text) for text in set_texts]
    tables = [json.loads(text) for text in table_texts]
    classes = sorted({*labels, *(name for names in (*offered, *tables) for name in names)} - {None})
    if rows.size * len(classes) > LARGEST_SET_TABLE:
        raise InputError(
            f"{rows.size:,} sets over {len(classes):,} classes are too many to replay. "
            "Split the log into series, or merge rare classes."
        )
    place = {name: column for column, name in enumerate(classes)}
    # One spare row at the end serves the rows that have none, whose code is -1.
    members = np.zeros((len(offered) + 1, max(len(classes), 1)), bool)
    probabilities = np.full((len(tables) + 1, members.shape[1]), np.nan)
    for row, names in enumerate(offered):
        members[row, [place[name] for name in names]] = True
    for row, table in enumerate(tables):
        probabilities[row, [place[name] for name in table]] = list(table.values())
    return Sets(classes, members[set_of], probabilities[table_of], level, keys or {})


def class_places(sets: Sets, labels: Array) -> Ints:
    """Each label's position among the classes, or -1."""
    return pd.Index(list(sets.classes), dtype=object).get_indexer(pd.Index(labels))


def set_texts(classes: Sequence[str], members: Bools) -> Array:
    """Each row's set as the JSON list that a log holds."""
    distinct, which = np.unique(members, axis=0, return_inverse=True)
    texts = [json.dumps(list(compress(classes, row)), ensure_ascii=False) for row in distinct]
    return np.array(texts, object)[which]
