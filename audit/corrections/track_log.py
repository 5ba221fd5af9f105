"""Tracks' logged rows, and the one place where they become the arrays that a replay takes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import inf

import pandas as pd

from .. import frames, times
from ..array_types import Array, Bools, Floats, Ints
from ..conformal.bands import Bands
from ..conformal.feedback import Categories, Timeline
from ..conformal.leads import Lead, lead_of
from ..conformal.recipe import BY_CLASS
from ..conformal.sets import Sets
from ..conformal.side_by_side import Membership
from ..conformal.stretches import Stretches
from ..metrics import features
from ..metrics.costs import Costs, currency_of
from ..metrics.groups import group_values
from ..metrics.scoring import class_labels
from ..stats import outcomes
from ..stats.counts import FEWEST_COUNTS, are_count_series
from ..store.catalog import SET, Catalog, Series, Track
from ..times import DAY, NO_TIME

CLOCK_KEYS = ("hour", "weekday")
_ALL = slice(None)
_NUMERALS = tuple(map(str, range(24)))


def target_step(series: Series, track: Track) -> int:
    """Seconds between a track's targets."""
    return series.calendar.period.seconds * max(track.step, 1)


def is_given(values: Floats) -> Bools:
    """Neither blank nor infinite."""
    return abs(values) < inf


class _Columns:
    """A frame whose columns become arrays once, since on short tracks pandas' cost per call would
    outweigh the replay."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.array = cache(lambda name: frames.select(frame, name)[name].to_numpy())

    @cached_property
    def features(self) -> dict[str, Floats]:
        if "features" not in self.frame or self.frame["features"].isna().all():
            return {}
        return {str(name): each.to_numpy() for name, each in features.logged(self.frame).items()}


class TrackRows:
    """Some rows of a frame that many tracks share."""

    def __init__(self, table: pd.DataFrame | _Columns, positions: slice | Ints = _ALL) -> None:
        self._table = table if isinstance(table, _Columns) else _Columns(table)
        self._positions, self._arrays = positions, dict[str, Array]()

    def at(self, positions: slice | Ints) -> "TrackRows":
        """Other rows of the same frame."""
        return TrackRows(self._table, positions)

    def of_tracks(self, ids: Sequence[int]) -> "TrackRows":
        """The frame must be sorted by track."""
        track = self._table.array("track")
        starts, stops = track.searchsorted(ids), track.searchsorted(ids, "right")
        if (starts[1:] == stops[:-1]).all():
            return self.at(slice(starts[0], stops[-1]))
        return self.at(frames.expand_ranges(starts, stops - 1)[1])

    def frame(self, *names: str) -> pd.DataFrame:
        """By default with all its columns."""
        frame = self._table.frame
        return (frames.only(frame, *names) if names else frame).iloc[self._positions]

    @cached_property
    def features(self) -> dict[str, Floats]:
        """Those that some of the rows were issued with."""
        columns = {name: column[self._positions] for name, column in self._table.features.items()}
        return {name: values for name, values in columns.items() if is_given(values).any()}

    def __getitem__(self, column: str) -> Array:
        """Blank if the frame lacks the column."""
        if column not in self._arrays:
            self._arrays[column] = self._table.array(column)[self._positions]
        return self._arrays[column]

    def __contains__(self, column: str) -> bool:
        return column in self._table.frame

    def __len__(self) -> int:
        return len(self["track"])


@dataclass(frozen=True)
class TrackLog:
    """The log of one track, or of several in order of id. Only those of one `replay_key` can be
    replayed together, and the first then stands for all.

    `rows` are forecasts with their local `day` and `hour`, scored on their raw bounds. `actuals`
    has each version of the scored rows' actuals, oldest first: the `row`'s position within its
    `track`, when it was `known`, and its `actual` or `label`. New forecasts have none.
    """

    catalog: Catalog
    tracks: Sequence[Track]
    rows: TrackRows
    actuals: TrackRows = field(default_factory=lambda: TrackRows(frames.empty()))
    # By series, for sets: the classes that its actuals name.
    labels: Mapping[int, Sequence[str]] = field(default_factory=dict)
    # By track: an open alert that looks like bad data, not like a bad band.
    faults: Mapping[int | None, int] = field(default_factory=dict)
    # By track: the stretches that its rows are for, if not its whole history.
    parts: Mapping[int, Stretches] = field(default_factory=dict)
    fleet: int = 1  # how many tracks the store has, any of which a verdict might have picked
    costs: Costs = ()
    lead: int | None = None  # seconds, for rows without an issue time

    def take(self, tracks: Sequence[Track]) -> "TrackLog":
        """The log of some of its tracks."""
        if len(tracks) == len(self.tracks):
            return self
        tracks = sorted(tracks)
        ids = [track.id for track in tracks]
        rows, actuals = self.rows.of_tracks(ids), self.actuals.of_tracks(ids)
        return replace(self, tracks=tracks, rows=rows, actuals=actuals)

    def each(self) -> Iterator["TrackLog"]:
        return (self.take([track]) for track in self.tracks)

    def replay_keys(self) -> list[Hashable]:
        """Per track, the facts that a replay reads. Tracks with equal keys can share one."""

        def replay_key(track: Track, counts: bool, assumes_lead: bool) -> Hashable:
            series = self.catalog.owner(track)
            band = track.kind, track.level, track.lower_quantile, track.upper_quantile
            clock = series.zone, series.period, series.period_changes, max(track.step, 1)
            amounts = series.unit, currency_of(self.catalog, self.costs, track), counts
            return track.model, track.horizon, band, clock, amounts, assumes_lead

        without_issue_time = self.per_track(self["issued_at"] == NO_TIME) > 0
        return list(
            map(replay_key, self.tracks, self._counts.tolist(), without_issue_time.tolist())
        )

    @cached_property
    def _of_rows(self) -> Membership:
        return Membership(self["track"], [track.id for track in self.tracks])

    @cached_property
    def _of_actuals(self) -> Membership:
        return Membership(self.actuals["track"], [track.id for track in self.tracks])

    @property
    def member(self) -> Ints:
        """Per row, its track's place in `tracks`."""
        return self._of_rows.member

    def per_track(self, values: Array) -> Floats:
        """Each track's sum of a value per row."""
        return self._of_rows.sums(values)

    @property
    def sizes(self) -> Ints:
        """Each track's number of rows."""
        return self._of_rows.sizes

    @property
    def track(self) -> Track:
        return self.tracks[0]

    @property
    def stretches(self) -> Stretches | None:
        return self.parts.get(self.track.id)

    @property
    def currency(self) -> str | None:
        """Of the prices that `rows` carry."""
        return currency_of(self.catalog, self.costs, self.track)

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
        targets = self.series.calendar, self["target_time"], self["day"]
        return self.assumed_lead.fill_in(self["issued_at"], *targets)

    @cached_property
    def usual_leads(self) -> Floats:
        """Per track, the mean seconds from a forecast's issue to the end of its period."""
        ahead = self.per_track(self["target_time"] - self.issued_at) / self.sizes
        return ahead + self.series.calendar.period.seconds

    def with_lead(self, lead: int | None) -> "TrackLog":
        return self if lead == self.lead else replace(self, lead=lead)

    def end_of(self, day: int) -> int:
        """The instant at which a local day ends."""
        return int(times.from_wall(pd.Series([(day + 1) * DAY]), self.series.zone)[0])

    @cached_property
    def timeline(self) -> Timeline:
        actual = self.actuals["actual"]
        if self.has_sets:
            actual = self._sets.codes(class_labels(self.actuals.frame()))
        return Timeline.of(
            target_time=self["target_time"],
            issued_at=self.issued_at,
            period_end=self.series.calendar.shift(self["target_time"], 1),
            row=self.actuals["row"] + self._of_rows.starts[self._of_actuals.member],
            known_at=self.actuals["known"],
            actual=actual,
        )

    @cached_property
    def whole_actuals(self) -> Bools:
        """Per track, whether its actuals are counts, however few they are."""
        return are_count_series(self.actuals["actual"], self._of_actuals.member, len(self.tracks))

    @property
    def versions(self) -> Ints:
        """Each track's number of versions of actuals."""
        return self._of_actuals.sizes

    @property
    def _counts(self) -> Bools:
        return self.whole_actuals & (self.versions >= FEWEST_COUNTS)

    def only_zeros(self) -> Bools:
        """Per track, whether it has no actual but 0."""
        return self._of_actuals.sums(abs(self.actuals["actual"]) > 0) < 1

    def with_features(self) -> Bools:
        """Per track, whether any of its rows has a feature."""
        given = (self.per_track(is_given(values)) for values in self.rows.features.values())
        return sum(given, 0.0 * self.sizes) > 0

    def bands(self, *keys: str) -> Bands:
        """The raw bands, with the clock keys and the named groups for a rule to look up."""
        point, scale = (self[name] if name in self.rows else None for name in ("point", "scale"))
        by_key = {name: self.key(name) for name in (*CLOCK_KEYS, *keys)}
        band = self["lower"], self["upper"], *self.quantiles
        return Bands(*band, point, scale, by_key, bool(self._counts[0]), self.rows.features)

    def sets(self, *keys: str) -> Sets:
        """The raw sets, with the named keys for a rule to look up."""
        by_key = {name: self.key(name) for name in keys if name != BY_CLASS}
        return replace(self._sets, keys=by_key)

    @property
    def classes(self) -> Sequence[str]:
        return self._sets.classes

    def key(self, name: str) -> Categories:
        """What was known of a row when it was issued. A group that came with the actual is not."""
        if name == "hour":
            return Categories(self["hour"].astype("int8"), _NUMERALS)
        if name == "weekday":
            return Categories(times.weekday(self["day"]).astype("int8"), _NUMERALS[:7])
        values = group_values(self.catalog, self.rows.frame("track", "group"), name)
        by_name = Categories(values.codes.astype("int64"), list(values.categories))
        return by_name.in_order_of(self["track"])

    @cached_property
    def _sets(self) -> Sets:
        labels = self.labels.get(self.track.series_id, ())
        return Sets.parse(self["prediction_set"], self["probabilities"], labels, self.track.level)
