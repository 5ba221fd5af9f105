"""What a report is about: with its rows and their history, all that the figures depend on."""

import json
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.dataclasses import dataclass

from ... import times
from ...legacy.selection import Where
from ...store.catalog import Catalog, Series, Track
from ...store.exclusions import Exclusion
from ...text.states import subject_name

Names = tuple[str, str, str, float]
# What a track's terms and the store's own track have in common.
TRACK_FACTS = (
    *("model", "horizon", "level", "kind", "lower_quantile", "upper_quantile"),
    *("step", "weekends", "nowcasts"),
)


def _day(text: str) -> str:
    times.day_number(text)
    return text


Day = Annotated[str, AfterValidator(_day)]


class Part(BaseModel):
    """A part of a bundle, which is checked as it is read."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


# A model would take eight times the memory, which counts in a fleet of 50,000.
@dataclass(
    frozen=True, slots=True, kw_only=True, config=ConfigDict(extra="forbid", allow_inf_nan=False)
)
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

    @property
    def names(self) -> Names:
        return self.series, self.model, self.horizon, self.level

    @property
    def title(self) -> str:
        return title_of(self.names)


class ExclusionTerms(Part):
    id: int
    scope: dict[str, list[str]]
    since: str
    until: str
    reason: str


class Terms(Part):
    since: Day
    until: Day
    where: dict[str, list[str]]
    due_until: int | None  # a track that has stopped owes no target after this instant
    least_scored: float
    backtest_hour: int
    track_pages: int = Field(ge=1, le=200)
    # The optional columns of rows.csv
    cases: bool
    served: bool
    sets: bool
    groups: list[str]
    exclusions: list[ExclusionTerms]
    tracks: list[TrackTerms] = Field(min_length=1)

    @property
    def first(self) -> int:
        return times.day_number(self.since)

    @property
    def last(self) -> int:
        return times.day_number(self.until)

    @cached_property
    def numbers(self) -> dict[Names, int]:
        return {track.names: number for number, track in enumerate(self.tracks)}

    def catalog(self) -> Catalog:
        """A catalog whose track ids are places in `tracks`, so that no id of a store shows."""
        series: dict[str, Series] = {}
        tracks = []
        for number, one in enumerate(self.tracks):
            owner = Series(
                len(series) + 1,
                one.series,
                zone=one.zone,
                period=one.period,
                unit=one.unit,
                groups=json.dumps(one.labels),
            )
            facts = {name: getattr(one, name) for name in TRACK_FACTS}
            tracks.append(Track(number, series.setdefault(one.series, owner).id, **facts))
        return Catalog(list(series.values()), tracks)

    def standing(self) -> list[Exclusion]:
        return [
            Exclusion(one.id, 0, Where.parse(one.scope), one.since, one.until, "", "", 0, None)
            for one in self.exclusions
        ]


def names_of(catalog: Catalog, track: Track) -> Names:
    return catalog.owner(track).name, track.model, track.horizon, track.level


def title_of(names: Names) -> str:
    series, model, horizon, level = names
    return subject_name({"series": series, "model": model, "horizon": horizon, "level": str(level)})
