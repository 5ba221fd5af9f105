"""What a report is about: with its rows and their history, all that the figures depend on."""

import json
from functools import cached_property
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator, Field

from ... import times, zones
from ...gates import Gate
from ...labels import TRACK_KEYS, Where
from ...metrics.selection import Selection
from ...metrics.written_dates import BY_NEWEST_PERIOD
from ...periods import Period, timeline_text
from ...schedules.calendar import parse_calendar
from ...settings.costs import Cost
from ...stats.weak_spots import Term
from ...store.catalog import Catalog, Series, Track
from ...store.exclusions import Exclusion
from ...store.schedules import ALL_TRAITS, FOREVER, Schedule, Stretch, as_text
from ...store.spans import FIRST_DAY, LAST_DAY
from ...text.names import subject_name
from .schema import JsonModel, as_json, json_names, json_row

TrackKey = tuple[str, str, str, float]  # series, model, horizon and level


def _checked_day(text: str) -> str:
    times.day_number(text)
    return text


DayText = Annotated[str, AfterValidator(_checked_day)]


DayRange = Annotated[list[DayText], Field(min_length=2, max_length=2)]
Instant = Annotated[int, Field(ge=-FOREVER, le=FOREVER)]
CalendarText = Annotated[str, AfterValidator(lambda text: parse_calendar(text, files=False))]
GateText = Annotated[str, AfterValidator(lambda text: str(Gate.parse(text)))]


def _checked_offsets(offsets: list[list[int]]) -> list[list[int]]:
    instants, easts = zip(*offsets, strict=True)
    if (
        sorted({*instants}) != [*instants]
        or len({*easts}) > 99
        or max(map(abs, easts)) >= times.DAY
    ):
        raise ValueError("these are no zone's offsets")
    return offsets


# See `zones.Offsets`.
Offsets = Annotated[list[list[Instant]], AfterValidator(_checked_offsets)]
# A yearly period that a report holds may begin or end this long outside the report's own days.
_CLOCK_MARGIN = 400


@json_row
class StretchTerms:
    """See `Stretch`."""

    start: Instant
    end: Instant
    step: int = Field(gt=0, le=FOREVER)
    local: bool
    origin: Instant
    habits: int = Field(ge=0, le=ALL_TRAITS)


@json_row
class PeriodTerms:
    start: int  # on the series' clock
    period: str
    last_days: Literal[True] | None = None


@json_row
class SpotTerm:
    """See `Term`."""

    feature: str
    relation: Literal[">", "<=", "in"]
    values: list[float] = Field(min_length=1, max_length=24)

    @staticmethod
    def of(term: Term) -> "SpotTerm":
        values = [*map(float, term.values)]
        return SpotTerm(feature=term.feature, relation=term.relation, values=values)

    @property
    def term(self) -> Term:
        return Term(self.feature, self.relation, self.values)


Spot = Annotated[list[SpotTerm], Field(min_length=1, max_length=2)]


@json_row
class TrackTerms:
    series: str
    model: str
    horizon: str
    level: float = Field(gt=0, lt=1)
    kind: Literal["interval", "set"]
    lower_quantile: float | None
    upper_quantile: float | None
    unit: str | None
    zone: str
    period: str
    step: int = Field(ge=0, lt=2**40)  # periods between targets
    weekends: bool
    nowcasts: bool
    served: bool
    labels: dict[str, str]
    tolerance: float = Field(ge=0, le=1)
    # What was due in the period. Without a schedule, a single grid of `step` periods was.
    schedule: list[StretchTerms] | None = None
    retired: list[DayRange] | None = None  # the days on which nothing was
    calendar: CalendarText | None = None
    last_days: Literal[True] | None = None  # its weeks or months are dated by their last day
    first_week: DayText | None = None  # for such weeks, the start of one that ends on `since`
    usual_date: Annotated[int, Field(ge=1, le=31)] | None = None  # if its months' date floats
    gate: GateText | None = None
    resample: Literal["mean", "sum"] | None = None
    periods: list[PeriodTerms] | None = None  # if `period` is only the newest of several
    weak_spots: Annotated[list[Spot], Field(max_length=20)] | None = None

    @property
    def key(self) -> TrackKey:
        return self.series, self.model, self.horizon, self.level

    @property
    def is_dated_by_newest_period(self) -> bool:
        """As reports were before their `periods` said which are dated by their last day."""
        return bool(self.last_days and self.periods and not any(p.last_days for p in self.periods))

    def as_track(self, number: int = 0, series_id: int = 0) -> Track:
        facts = {name: getattr(self, name) for name in TRACK_FACTS}
        return Track(number, series_id, **facts, **self.dues())

    def series_facts(self) -> dict[str, Any]:
        """Fields of `Series`. `resample` is not one, since rows.csv has the actuals added up."""
        timeline = tuple((p.start, Period.parse(p.period)) for p in self.periods or ())
        ended = [Period.parse(p.period) for p in self.periods or () if p.last_days]
        if self.last_days and not ended:
            ended = [Period.parse(self.period)]
        return {
            "declared": json.dumps({BY_NEWEST_PERIOD: self.is_dated_by_newest_period}),
            "period": self.period,
            "period_changes": timeline_text(timeline),
            "unit": self.unit,
            "holidays": self.calendar,
            "week_end": any(period.is_fixed for period in ended) or None,
            "month_ends": not all(period.is_fixed for period in ended),
            "usual_date": self.usual_date,
            "gate": self.gate,
        }

    def dues(self) -> dict[str, Any]:
        """The `schedule` and `retirements` of a track that owes what these terms say."""
        stretches = tuple(Stretch(**as_json(stretch)) for stretch in self.schedule or ())
        return {
            "schedule": "" if self.schedule is None else as_text(Schedule(0, 0, stretches)),
            "retirements": json.dumps([[*map(times.day_number, r)] for r in self.retired or ()]),
        }

    @property
    def title(self) -> str:
        return title_of(self.key)


# What a track's terms and the store's own track have in common.
TRACK_FACTS = [name for name in json_names(TrackTerms) if name in Track._fields]
TRACK_FACTS.remove("schedule")
STRETCH_FACTS = list(json_names(StretchTerms))


class ExclusionTerms(JsonModel):
    id: int
    scope: dict[str, list[str]]
    since: str
    until: str
    reason: str
    last_days: Literal[True] | None = None  # so do its own days

    def as_exclusion(self) -> Exclusion:
        covers = Where.parse(self.scope), self.since, self.until
        return Exclusion(self.id, 0, *covers, self.reason, "", 0, None, bool(self.last_days))


class Terms(JsonModel):
    since: DayText
    until: DayText
    where: dict[str, list[str]]
    due_until: int | None  # a track that has stopped owes no target after this instant
    least_scored: float
    backtest_hour: int
    track_pages: int = Field(ge=1, le=200)
    against: str | None = None  # the model that others are compared with
    lone_quantiles: Literal[True] | None = None  # the comparison leaves some out
    # The optional columns of rows.csv
    cases: bool
    served: bool
    sets: bool
    points: bool = False
    medians: bool = False
    features: list[str] = Field(default_factory=list)
    groups: list[str]
    costs: list[Cost] = Field(default_factory=list)
    exclusions: list[ExclusionTerms]
    tracks: list[TrackTerms] = Field(min_length=1)
    # By zone, as its rules were when the report was issued
    offsets: dict[str, Offsets] = Field(default_factory=dict)

    def with_fields(self, **changes: Any) -> "Terms":
        """Unlike `model_copy`, this checks them and keeps nothing that was cached."""
        return Terms.model_validate(as_json(self) | changes)

    @property
    def first(self) -> int:
        return times.day_number(self.since)

    @property
    def last(self) -> int:
        return times.day_number(self.until)

    @property
    def days(self) -> tuple[int, int]:
        return self.first, self.last

    @property
    def price_columns(self) -> dict[str, str]:
        """For each price that a feature gives, its column in rows.csv."""
        prices = (price for cost in self.costs for price in cost.prices.items())
        return {side: f"price_{side}" for side, price in prices if isinstance(price, str)}

    @property
    def feature_columns(self) -> dict[str, str]:
        """For each feature that a weak spot names, its column in rows.csv."""
        return {name: f"feature:{name}" for name in self.features}

    @property
    def clock_zone(self) -> str:
        """That of the times which belong to no series."""
        used = {track.zone for track in self.tracks}
        return used.pop() if len(used) == 1 else "UTC"

    @property
    def clock_days(self) -> tuple[int, int]:
        """The days for which `offsets` are given."""
        return max(self.first - _CLOCK_MARGIN, FIRST_DAY), min(self.last + _CLOCK_MARGIN, LAST_DAY)

    @cached_property
    def _sealed_zones(self) -> dict[str, str]:
        return {name: zones.sealed(name, offsets) for name, offsets in self.offsets.items()}

    def sealed_zone(self, name: str) -> str:
        return self._sealed_zones.get(name, name)

    @cached_property
    def selection(self) -> Selection:
        as_written = any(track.last_days or track.usual_date for track in self.tracks)
        return Selection(Where.parse(self.where), *self.days, as_written)

    @cached_property
    def numbers(self) -> dict[TrackKey, int]:
        """Each track's place in `tracks`."""
        return {track.key: number for number, track in enumerate(self.tracks)}

    @cached_property
    def track_table(self) -> pd.DataFrame:
        """The tracks' keys and tolerances, indexed by their places."""
        rows = [(*track.key, track.tolerance) for track in self.tracks]
        return pd.DataFrame(rows, columns=[*TRACK_KEYS, "tolerance"]).rename_axis("track")

    @cached_property
    def catalog(self) -> Catalog:
        """A catalog whose track ids are places in `tracks`, so that no id of a store shows."""
        series: dict[str, Series] = {}
        tracks = []
        for number, track in enumerate(self.tracks):
            facts = track.series_facts()
            facts["zone"] = self.sealed_zone(track.zone)
            owner = Series(len(series) + 1, track.series, groups=json.dumps(track.labels), **facts)
            tracks.append(track.as_track(number, series.setdefault(track.series, owner).id))
        return Catalog(list(series.values()), tracks)

    def standing_exclusions(self) -> list[Exclusion]:
        return [exclusion.as_exclusion() for exclusion in self.exclusions]


def key_of(catalog: Catalog, track: Track) -> TrackKey:
    return catalog.owner(track).name, track.model, track.horizon, track.level


def title_of(key: TrackKey) -> str:
    series, model, horizon, level = key
    return subject_name({"series": series, "model": model, "horizon": horizon, "level": str(level)})
