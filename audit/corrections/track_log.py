"""A track's logged rows, and the one place where they become the arrays that a replay takes."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Array, Bools, Floats, Ints, Vector
from ..conformal.bands import Bands
from ..conformal.feedback import Categories, Timeline
from ..conformal.leads import Lead, lead_of
from ..conformal.recipe import BY_CLASS
from ..conformal.sets import Sets
from ..conformal.stretches import Stretches
from ..errors import InputError
from ..metrics import features
from ..metrics.groups import group_values
from ..metrics.scoring import class_labels
from ..stats import outcomes
from ..stats.counts import is_count_series
from ..store.catalog import SET, Catalog, Series, Track
from ..times import DAY, NO_TIME

FEWEST_COUNTS = 10  # a few whole numbers may be chance
FEWEST_JOINED = 5  # fewer logs are sooner worked on apart
CLOCK_KEYS = ("hour", "weekday")
_NUMERALS = tuple(map(str, range(24)))
# Class-by-row tables are dense. This is far above any set that an operator reads.
LARGEST_SET_TABLE = 30_000_000


def target_step(series: Series, track: Track) -> int:
    """Seconds between a track's targets."""
    return series.calendar.period.seconds * max(track.step, 1)


def are_counts(actuals: Floats) -> bool:
    return len(actuals) >= FEWEST_COUNTS and is_count_series(actuals)


@dataclass(frozen=True)
class TrackRows:
    """One track's rows within a frame of many. Each column becomes an array once for all of them,
    since on short tracks pandas' cost per call would outweigh the replay."""

    batch: pd.DataFrame
    positions: slice = field(default_factory=lambda: slice(None))
    _arrays: dict[str, Array] = field(default_factory=dict)
    _features: dict[str, Floats] = field(default_factory=dict)

    def by_track(self, tracks: Ints) -> dict[int, "TrackRows"]:
        """Each track's part of a batch that is sorted by track."""
        starts, stops = (self["track"].searchsorted(tracks + after) for after in (0, 1))
        return {
            track: TrackRows(self.batch, slice(start, stop), self._arrays, self._features)
            for track, start, stop in zip(
                tracks.tolist(), starts.tolist(), stops.tolist(), strict=True
            )
        }

    @staticmethod
    def joined(parts: Sequence["TrackRows"]) -> "TrackRows":
        """One after the other, in a batch of their own."""
        pieces = []
        for _, of_batch in groupby(parts, lambda part: id(part.batch)):
            run = list(of_batch)
            size = len(run[0].batch)
            starts, stops, _ = np.array([part.positions.indices(size) for part in run]).T
            gaps = starts - np.append(0, (stops - starts).cumsum()[:-1])
            pieces.append(
                run[0].batch.take(np.arange(sum(stops - starts)) + gaps.repeat(stops - starts))
            )
        return TrackRows(frames.concat(pieces).reset_index(drop=True))

    @property
    def frame(self) -> pd.DataFrame:
        return self.batch.iloc[self.positions]

    @cached_property
    def features(self) -> dict[str, Floats]:
        """Those that some of the rows were issued with."""
        if "features" not in self.batch.columns:
            return {}
        if not self._features and pd.notna(self["features"]).any():
            for name, column in features.logged(self.batch).items():
                self._features[str(name)] = column.to_numpy()
        own = {name: column[self.positions] for name, column in self._features.items()}
        return {name: values for name, values in own.items() if np.isfinite(values).any()}

    def __getitem__(self, column: str) -> Array:
        """Blank if the frame lacks the column."""
        if column not in self._arrays:
            self._arrays[column] = frames.with_columns(self.batch, column)[column].to_numpy()
        return self._arrays[column][self.positions]

    def __contains__(self, column: str) -> bool:
        return column in self.batch.columns

    def __len__(self) -> int:
        return len(self["track"])


@dataclass(frozen=True)
class TrackLog:
    """`rows` are forecasts with their local `day` and `hour`, scored on their raw bounds.

    `actuals` has each version of the scored rows' actuals, oldest first: the `row`'s position,
    when it was `known`, and its `actual` or `label`. New forecasts have none.
    """

    catalog: Catalog
    track: Track
    rows: TrackRows
    actuals: TrackRows | None = None
    labels: Sequence[str] = ()  # for sets, the classes that the series' actuals name
    lead: int | None = None  # seconds, for rows without an issue time
    fault: int | None = None  # an open alert that looks like bad data, not like a bad band
    stretches: Stretches | None = None  # those that `rows` are for, if not the whole history
    fleet: int = 1  # how many tracks the store has, any of which a verdict might have picked
    currency: str | None = None  # of the prices that `rows` carry
    parts: Sequence["TrackLog"] = ()  # if it is joined from several tracks' logs

    @staticmethod
    def joined(logs: Sequence["TrackLog"]) -> "TrackLog":
        """Logs of one `likeness`, whose rows can then be worked on at once."""
        if len(logs) == 1:
            return logs[0]
        of_logs = [log.actuals for log in logs if log.actuals is not None]
        actuals, sizes = TrackRows.joined(of_logs), [len(log.rows) for log in logs]
        row = actuals["row"] + np.repeat(np.cumsum([0, *sizes[:-1]]), [*map(len, of_logs)])
        return replace(
            logs[0],
            rows=TrackRows.joined([log.rows for log in logs]),
            actuals=TrackRows(frames.assign(actuals.batch, {"row": row})),
            fault=None,
            parts=logs,
        )

    @cached_property
    def likeness(self) -> Hashable:
        """All that is read from its track and series, but for the series' name and labels."""
        track, series = self.track, self.series
        band = track.kind, track.level, track.lower_quantile, track.upper_quantile
        clock = series.zone, series.period, series.period_changes, max(track.step, 1), self.lead
        return track.model, track.horizon, band, clock, series.unit, self.currency, self._counts

    @property
    def members(self) -> Sequence["TrackLog"]:
        """Each track's own log."""
        return self.parts or [self]

    @cached_property
    def member(self) -> Ints:
        """Per row, its place in `members`."""
        return np.arange(len(self.members)).repeat([len(log.rows) for log in self.members])

    def __getitem__(self, column: str) -> Array:
        return self.rows[column]

    @property
    def series(self) -> Series:
        return self.catalog.owner(self.track)

    @property
    def has_sets(self) -> bool:
        return self.track.kind == SET

    @property
    def step(self) -> int:
        return target_step(self.series, self.track)

    @property
    def quantiles(self) -> tuple[float, float]:
        return float(self.track.lower_quantile or 0), float(self.track.upper_quantile or 1)

    @cached_property
    def scored(self) -> Bools:
        return outcomes.is_scored(self["outcome"])

    @cached_property
    def active(self) -> Bools:
        return outcomes.is_active(self["outcome"])

    @cached_property
    def assumed_lead(self) -> Lead:
        """That of the rows without an issue time."""
        if (self["issued_at"] != NO_TIME).all():
            return Lead(0, "logged")
        if self.lead is not None:
            return Lead(self.lead, "given")
        return lead_of(self.track.horizon, self.series.calendar.period)

    @cached_property
    def issued_at(self) -> Ints:
        logged = self["issued_at"]
        assumed = self.assumed_lead.issue_times(
            self.series.calendar, self["target_time"], self["day"]
        )
        return np.where(logged == NO_TIME, assumed, logged)

    @cached_property
    def usual_lead(self) -> float:
        """Mean seconds from a forecast's issue to the end of its period."""
        ahead = (self["target_time"] - self.issued_at).mean()
        return float(ahead) + self.series.calendar.period.seconds

    def with_lead(self, lead: int | None) -> "TrackLog":
        return self if lead == self.lead else replace(self, lead=lead)

    @property
    def known_actuals(self) -> Floats:
        """Every version of them."""
        return np.empty(0) if self.actuals is None else self.actuals["actual"]

    def end_of(self, day: int) -> int:
        """The instant at which a local day ends."""
        return int(times.from_wall(np.array([(day + 1) * DAY]), self.series.zone)[0])

    @cached_property
    def timeline(self) -> Timeline:
        assert self.actuals is not None
        if self.has_sets:
            code = self.class_codes(class_labels(self.actuals.frame))
            actual = np.where(code < 0, np.nan, code)
        else:
            actual = self.actuals["actual"]
        return Timeline.of(
            target_time=self["target_time"],
            issued_at=self.issued_at,
            period_end=self.series.calendar.shift(self["target_time"], 1),
            row=self.actuals["row"],
            known_at=self.actuals["known"],
            actual=actual,
        )

    @cached_property
    def _counts(self) -> bool:
        if self.parts:
            return self.parts[0]._counts
        return are_counts(self.known_actuals)

    def bands(self, *keys: str) -> Bands:
        """The raw bands, with the clock keys and the named groups for a rule to look up."""
        point, scale = (self[name] if name in self.rows else None for name in ("point", "scale"))
        by_key = {name: self.key(name) for name in (*CLOCK_KEYS, *keys)}
        band = self["lower"], self["upper"], *self.quantiles
        return Bands(*band, point, scale, by_key, self._counts, self.rows.features)

    def sets(self, *keys: str) -> Sets:
        """The raw sets, with the named keys for a rule to look up."""
        by_key = {name: self.key(name) for name in keys if name != BY_CLASS}
        return Sets(*self._class_tables, self.track.level, by_key)

    @property
    def classes(self) -> Sequence[str]:
        return self._class_tables[0]

    def class_codes(self, labels: Vector) -> Ints:
        """Each label's position among the classes, or -1."""
        return pd.Index(list(self.classes), dtype=object).get_indexer(pd.Index(labels))

    def key(self, name: str) -> Categories:
        """What was known of a row when it was issued. A group that came with the actual is not."""
        if name == "hour":
            return Categories(self["hour"], _NUMERALS)
        if name == "weekday":
            return Categories(times.weekday(self["day"]), _NUMERALS[:7])
        if self.parts:
            return Categories.joined([log.key(name) for log in self.parts])
        if name in self.series.labels:
            return Categories(np.zeros(len(self.rows), np.int64), [self.series.labels[name]])
        values = group_values(self.catalog, frames.only(self.rows.frame, "track", "group"), name)
        return Categories(values.codes.astype(np.int64), list(values.categories))

    @cached_property
    def _class_tables(self) -> tuple[list[str], Array, Array]:
        """Every class that is named; then by row and class, membership and probability."""

        def decoded(column: str) -> tuple[Array, list[Any]]:
            codes, texts = pd.factorize(self[column])
            return codes, [json.loads(text) for text in texts]

        (set_of, sets), (table_of, tables) = decoded("prediction_set"), decoded("probabilities")
        named = {*self.labels, *(name for names in (*sets, *tables) for name in names)}
        classes = sorted(named - {None})
        if len(self.rows) * len(classes) > LARGEST_SET_TABLE:
            raise InputError(
                f"{len(self.rows):,} sets over {len(classes):,} classes are too many to replay. "
                "Split the log into series, or merge rare classes."
            )
        column_of = {name: column for column, name in enumerate(classes)}
        # One spare row at the end serves the rows that have none, whose code is -1.
        members = np.zeros((len(sets) + 1, max(len(classes), 1)), bool)
        probabilities = np.full((len(tables) + 1, members.shape[1]), np.nan)
        for row, names in enumerate(sets):
            members[row, [column_of[name] for name in names]] = True
        for row, table in enumerate(tables):
            probabilities[row, [column_of[name] for name in table]] = list(table.values())
        return classes, members[set_of], probabilities[table_of]
