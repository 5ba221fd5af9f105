"""The series, tracks and group values that rows refer to by number."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from ..array_types import Array, Bools, Ints, Vector
from ..deferred import np
from ..periods import Calendar, Calendars, Period, Timeline, parse_timeline, period_at
from . import bulk, renames
from .id_columns import IdLookup, distinct_ids, map_items

INTERVAL, QUANTILE, SET = "interval", "quantile", "set"

_labels: Callable[[str], dict[str, str]] = cache(json.loads)
_declarations: Callable[[str], dict[str, Any]] = lru_cache(maxsize=1024)(json.loads)
_clock: Callable[[Any], tuple[str, str, str]] = attrgetter("zone", "period", "period_changes")


@cache
def _calendar(zone: str, period: str, changes: str) -> Calendar:
    return Calendar(zone, Period.parse(period), parse_timeline(changes))


def as_text(labels: Mapping[str, str]) -> str:
    """The text for `Series.groups`."""
    return json.dumps(labels, sort_keys=True) if labels else "{}"


# The facts of a series that say which period a date stands for.
DATING_FACTS = ("week_end", "month_ends", "usual_date")


class Series(NamedTuple):
    """Its facts follow from `declared` and its rows: see series/facts.py."""

    id: int
    name: str
    live: bool = True  # false once every load that supplied it is undone
    zone: str = "UTC"
    period: str = "1d"  # the newest
    period_changes: str = ""  # a `Timeline`, if it has had several periods
    actual_periods: str = ""  # a `Timeline`, if its actuals are finer than that
    unit: str | None = None
    week_end: int | None = None  # the weekday, if its weeks are dated by their last day
    month_ends: bool = False  # its months or uneven periods are dated by their last day
    usual_date: int | None = None  # if its months' date floats: see series/floating_dates.py
    horizon_schemes: str = "{}"  # by model: see series/horizon.py
    holidays: str | None = None  # its calendar: see schedules/calendar.py
    resample: str | None = None  # how finer actuals add up: "mean" or "sum"
    gate: str | None = None
    declared: str = "{}"  # see series/declarations.py
    has_cases: bool = False
    last_actual: int | None = None
    groups: str = "{}"
    source: str | None = None  # the source that holds its rows, if it is audited in place

    @property
    def calendar(self) -> Calendar:
        return _calendar(self.zone, self.period, self.period_changes)

    @property
    def actual_timeline(self) -> Timeline:
        """The periods of its actuals, which are never longer than its own."""
        if not self.actual_periods:
            return self.calendar.timeline
        both = self.calendar.timeline, parse_timeline(self.actual_periods)
        starts = sorted({start for line in both for start, _ in line})
        return tuple((at, min(period_at(line, at) for line in both)) for at in starts)

    @property
    def actual_calendar(self) -> Calendar:
        if not self.resample:
            return self.calendar
        return Calendar(self.zone, self.actual_timeline[-1][1], self.actual_timeline)

    @property
    def declarations(self) -> Mapping[str, Any]:
        return _declarations(self.declared)

    @property
    def schemes(self) -> Mapping[str, str]:
        return _declarations(self.horizon_schemes)

    @property
    def days_resampled(self) -> int:
        """How many days after its own a forecast takes its actuals from."""
        return max(period.days for _, period in self.calendar.timeline) if self.resample else 0

    @property
    def dated_by_last_day(self) -> bool:
        """Whether its weeks or months were dated by their last day, though kept by the first."""
        return self.week_end is not None or self.month_ends

    def dates_last_day(self, period: Period) -> bool:
        """`dated_by_last_day`, for one of the periods that it has had."""
        is_dated = self.week_end is not None if period.is_fixed else self.month_ends
        return is_dated and period.days > 1

    @property
    def labels(self) -> Mapping[str, str]:
        """The columns that make up the series' name, which serve as groups too."""
        return _labels(self.groups)


class Track(NamedTuple):
    """A median or unpaired quantile is kept as a track of kind QUANTILE, used by WIS alone."""

    id: int
    series_id: int
    model: str
    horizon: str  # "" if there is none
    level: float
    kind: str = INTERVAL
    lower_quantile: float | None = None
    upper_quantile: float | None = None
    live: bool = True
    nowcasts: bool = False
    has_served: bool = False
    # What its forecasts show of its schedule:
    rows: int = 0
    first_target: int = 0
    last_target: int = 0
    step: int = 0  # periods between targets; 0 with a single one
    hours: int = 0  # one bit for each local hour that it has forecast
    weekends: bool = False
    schedule: str = ""  # see schedules.py
    retirements: str = "[]"  # see retirements.py

    @property
    def one_sided(self) -> bool:
        return self.lower_quantile == 0 or self.upper_quantile == 1

    @property
    def key(self) -> tuple[int, str, str, float, bool]:
        return self.series_id, self.model, self.horizon, self.level, self.kind == QUANTILE


def _table_of(name: str, record: type) -> sa.TableClause:
    fields = record.__annotations__.items()
    return sa.table(name, *(sa.column(f, sa.Boolean() if of is bool else None) for f, of in fields))


SERIES_TABLE, _TRACKS_TABLE = _table_of("series", Series), _table_of("tracks", Track)
_GROUPS_TABLE = sa.table("group_values", sa.column("id"), sa.column("labels"))

Item = TypeVar("Item", Series, Track)


class Catalog:
    """Held in memory. New numbers are given out here, which is safe under the writer's lock."""

    def __init__(
        self,
        series: Sequence[Series] = (),
        tracks: Sequence[Track] = (),
        groups: Sequence[tuple[int, str]] = (),
        renamed: Mapping[tuple[str, str], str] | None = None,
    ) -> None:
        self._renamed = renamed or {}
        self.series = {item.id: item for item in series}
        self.tracks = {item.id: item for item in tracks}
        self.groups = {0: "{}", **dict(groups)}
        self._unsaved: dict[type, set[int]] = {Series: set(), Track: set()}
        self._saved_groups = len(self.groups)
        self.unscheduled: set[int] = set()  # the tracks whose schedules must be derived afresh
        self._owners, self._clock_codes = IdLookup(self.tracks), IdLookup(self.series)
        self._clocks: dict[tuple[str, str, str], int] = {}

    @staticmethod
    def read(connection: sa.Connection) -> "Catalog":
        def rows(table: sa.TableClause) -> Sequence[Any]:
            return connection.execute(sa.select(table).order_by(table.c.id)).all()

        return Catalog(
            [Series(*row) for row in rows(SERIES_TABLE)],
            [Track(*row) for row in rows(_TRACKS_TABLE)],
            [tuple(row) for row in rows(_GROUPS_TABLE)],
            renames.current_names(renames.read(connection)),
        )

    @staticmethod
    def declaring(connection: sa.Connection, fact: str) -> "Catalog":
        """Only the series that may have this fact declared, without tracks. Never save it."""
        query = sa.select(SERIES_TABLE).where(SERIES_TABLE.c.declared.like(f'%"{fact}"%'))
        series = [Series(*row) for row in connection.execute(query)]
        return Catalog(series, renamed=renames.current_names(renames.read(connection)))

    def copy(self) -> "Catalog":
        """For trying changes on. Never save it."""
        series, tracks = [*self.series.values()], [*self.tracks.values()]
        return Catalog(series, tracks, [*self.groups.items()], self._renamed)

    def only(self, tracks: Sequence[Track]) -> "Catalog":
        """For reading these tracks' rows. Never save it."""
        return Catalog([*map(self.owner, tracks)], tracks, [*self.groups.items()], self._renamed)

    def save(self, connection: sa.Connection) -> None:
        for kind, table, items in (
            (Series, SERIES_TABLE, self.series),
            (Track, _TRACKS_TABLE, self.tracks),
        ):
            rows = [items[item] for item in sorted(self._unsaved[kind])]
            bulk.upsert(connection, table, ["id"], rows)
            self._unsaved[kind].clear()
        new_groups = [(i, self.groups[i]) for i in range(self._saved_groups, len(self.groups))]
        bulk.upsert(connection, _GROUPS_TABLE, ["id"], new_groups)
        self._saved_groups = len(self.groups)

    def owner(self, item: Series | Track) -> Series:
        return item if isinstance(item, Series) else self.series[item.series_id]

    def period_of(self, track: Track) -> Period:
        """The newest period of the track's series."""
        return self.series[track.series_id].calendar.period

    def group_labels(self, group: int) -> Mapping[str, str]:
        return _labels(self.groups[group])

    def labels(self, track: Track) -> dict[str, str]:
        """What conditions on a track are matched against: its keys and its series' groups."""
        series = self.series[track.series_id]
        keys = {"series": series.name, "model": track.model, "horizon": track.horizon}
        return {**series.labels, **keys, "level": str(track.level)}

    def track_keys(self, track: Track) -> dict[str, str | float | None]:
        """How a track is named in every table."""
        return {
            "series": self.owner(track).name,
            "model": track.model,
            "horizon": track.horizon or None,
            "level": track.level,
        }

    def tracks_in(self, ids: Vector) -> list[Track]:
        """The distinct tracks of a column of ids, in the order of their ids."""
        return [*map(self.tracks.__getitem__, distinct_ids(ids))]

    def series_in(self, ids: Vector) -> list[Series]:
        return [*map(self.series.__getitem__, distinct_ids(ids))]

    def per_track(self, ids: Vector, value: Callable[[Track], Any], dtype: Any = "int64") -> Array:
        """`value(track)` for each row of a column of ids, computed once for each distinct track."""
        return map_items(ids, self.tracks.__getitem__, value, dtype)

    def per_series(
        self, ids: Vector, value: Callable[[Series], Any], dtype: Any = "int64"
    ) -> Array:
        return map_items(ids, self.series.__getitem__, value, dtype)

    def any_series_has(self, fact: str) -> bool:
        """Lets a caller skip the rules for a rare fact, such as a gate."""
        return any(map(attrgetter(fact), self.series.values()))

    def are_sets(self, track_ids: Vector) -> Bools:
        return self.per_track(track_ids, lambda track: track.kind == SET, bool)

    def are_audited(self, track_ids: Vector) -> Bools:
        """Which tracks promise a coverage: all but lone quantiles."""
        return self.per_track(track_ids, lambda track: track.kind != QUANTILE, bool)

    def series_ids(self, track_ids: Vector) -> Ints:
        return self._owner_ids().take(np.asarray(track_ids, np.int64))

    def _owner_ids(self) -> Ints:
        return self._owners.numbers(lambda ids: [self.tracks[id_].series_id for id_ in ids])

    def calendars(self, series_ids: Vector) -> Calendars:
        return self._calendars(series_ids, self._clocks_by_series())

    def track_calendars(self, track_ids: Vector) -> Calendars:
        return self._calendars(track_ids, self._clocks_by_series()[self._owner_ids()])

    def _clocks_by_series(self) -> Ints:
        def codes(ids: list[int]) -> list[int]:
            clocks = map(_clock, map(self.series.__getitem__, ids))
            return [self._clocks.setdefault(clock, len(self._clocks)) for clock in clocks]

        return self._clock_codes.numbers(codes)

    def _calendars(self, ids: Vector, code_by_id: Ints) -> Calendars:
        ids = np.asarray(ids, np.int64)
        codes = code_by_id[ids.min() : ids.max() + 1] if len(ids) else ids
        if len(distinct := distinct_ids(codes)) > 1:
            distinct = distinct_ids(codes := code_by_id.take(ids))
        clocks = list(self._clocks)
        return Calendars({code: _calendar(*clocks[code]) for code in distinct}, codes)

    def audited_tracks(self) -> list[Track]:
        """Every track that promises a coverage."""
        return [track for track in self.tracks.values() if track.live and track.kind != QUANTILE]

    def current_name(self, key: str, name: str) -> str:
        """What a series or a model is called now, for a source that still uses a former name."""
        return self._renamed.get((key, name), name)

    def series_named(self, name: str) -> Series:
        """The series of that name, which is added if it is new."""
        name = self.current_name("series", name)
        if name not in self._series_ids:
            self._series_ids[name] = self._put(Series(len(self.series) + 1, name)).id
        return self.series[self._series_ids[name]]

    def track_like(self, track: Track) -> Track:
        """The track with the same key, or else this one, numbered and added."""
        if self._renamed:
            track = track._replace(model=self.current_name("model", track.model))
        new_id = len(self.tracks) + 1
        track_id = self._track_ids.setdefault(track.key, new_id)
        if track_id != new_id:
            return self.tracks[track_id]
        if self._former_retirements and (kept := self._former_retirements.get(self._named(track))):
            track = track._replace(retirements=kept)
        return self._put(Track(new_id, *track[1:]))

    @cached_property
    def _former_retirements(self) -> dict[tuple[object, ...], str]:
        """The retirements of tracks whose rows were all undone, which hold if they return."""
        return {self._named(t): t.retirements for t in self.tracks.values() if not t.live}

    def _named(self, track: Track) -> tuple[object, ...]:
        return self.owner(track).name, *track.key[1:]

    def group_id(self, labels: Mapping[str, str]) -> int:
        text = json.dumps(labels, sort_keys=True, ensure_ascii=False)
        group = self._group_ids.setdefault(text, len(self.groups))
        self.groups[group] = text
        return group

    def update(self, item: Item, **changes: Any) -> Item:
        changed = item._replace(**changes)
        if changed == item:
            return item
        if changes.get("live") is False:
            if isinstance(item, Series):
                self._series_ids.pop(item.name)
            else:
                self._track_ids.pop(item.key)
        elif "name" in changes and isinstance(item, Series):
            self._series_ids[changes["name"]] = self._series_ids.pop(item.name)
        return self._put(changed)

    def update_all(self, items: Sequence[Item], **columns: Iterable[Any]) -> None:
        """`update`, with a value for each item in each column. Not for their keys, nor `live`."""
        if not items:
            return
        kind = type(items[0])
        fields = dict(zip(kind._fields, zip(*items, strict=True), strict=True)) | columns
        for old, new in zip(
            items, map(kind._make, zip(*fields.values(), strict=True)), strict=True
        ):
            if new != old:
                self._put(new)

    def _put(self, item: Item) -> Item:
        if isinstance(item, Series):
            self.series[item.id] = item
            self._clock_codes.outdated.add(item.id)
        else:
            self.tracks[item.id] = item
            self._owners.outdated.add(item.id)
        self._unsaved[type(item)].add(item.id)
        return item

    @cached_property
    def _series_ids(self) -> dict[str, int]:
        return {item.name: item.id for item in self.series.values() if item.live}

    @cached_property
    def _track_ids(self) -> dict[tuple[int, str, str, float, bool], int]:
        return {item.key: item.id for item in self.tracks.values() if item.live}

    @cached_property
    def _group_ids(self) -> dict[str, int]:
        return {text: group for group, text in self.groups.items()}
