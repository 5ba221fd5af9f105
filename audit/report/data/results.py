"""What results.json holds. To change a field is to make a new format.

Fields that format 2 added have a default, so that a restatement can read a report of format 1.
"""

from typing import Annotated, Any

from pydantic import Field, InstanceOf, PlainValidator, TypeAdapter

from ...levels import DIGITS
from ...metrics.definitions import METRICS
from .packed import Packed, PackedList
from .schema import JsonModel, WithLaterMetrics, as_json, json_names, json_row
from .terms import SpotTerm, Terms
from .verdicts import VERDICTS


@json_row
class SliceFigures(WithLaterMetrics):
    """A track in the month or week that starts on `from_`, or in one hour or group `value`."""

    from_: str | None = None
    value: str | None = None
    n: int
    covered: int
    picp: float | None
    n_active: int
    picp_active: float | None
    picp_low: float | None
    picp_high: float | None
    mpiw: float | None
    under: bool | None = None  # clearly under the level; dates are not tested


_SLICES = TypeAdapter(list[SliceFigures])


def _packed_slices(slices: Any) -> Packed:
    """A fleet's months would outweigh the rest of its results, and few of them are laid out."""
    if isinstance(slices, Packed):
        return slices
    return Packed([*map(as_json, _SLICES.validate_python(slices))])


@json_row
class AlternativeFigures(WithLaterMetrics):
    """A track with its excluded rows counted, or with its raw bounds judged."""

    n: int
    covered: int
    picp: float | None
    n_active: int
    picp_active: float | None
    mpiw: float | None
    interval_score: float | None


@json_row
class Backtests:
    """`n01` counts the hits that a miss followed, and so on. `lr` is a likelihood ratio."""

    n: int
    misses: int
    n00: int
    n01: int
    n10: int
    n11: int
    kupiec_lr: float | None
    kupiec_p: float | None
    independence_lr: float | None
    independence_p: float | None
    conditional_coverage_lr: float | None
    conditional_coverage_p: float | None
    zone: str | None


@json_row
class MissRun:
    """Consecutive targets with misses."""

    first: str
    last: str
    targets: int
    misses: int
    above: int | None
    largest: float | None  # distance outside the band
    size: int | float | None  # the summed distance or, for sets, the misses
    energy: float | None = None  # `size` over time, for a rate
    bound: float | None = None  # these two are of the row that lay furthest out
    actual: float | None = None

    @property
    def side(self) -> str:
        return "above" if self.above == self.misses else "both" if self.above else "below"


@json_row
class Observation:
    day: str
    lower: float | None
    upper: float | None
    actual: float | None
    missed: bool


@json_row
class TrackDetails:
    """What only a track with a page of its own gets."""

    weeks: list[SliceFigures] | None
    hours: list[SliceFigures] | None
    groups: dict[str, list[SliceFigures]]
    episodes: list[MissRun]
    observations: list[Observation] | None = None


@json_row
class SpotFigures:
    """The period's active rows that meet the terms of a weak spot."""

    terms: list[SpotTerm]
    n: int
    picp: float
    picp_low: float | None
    picp_high: float | None
    picp_elsewhere: float


@json_row
class ModelComparison:
    """A line of `compare --against`, for one series or for all."""

    series: str | None = None
    model: str
    n: int
    wis: float | None
    wis_against: float | None
    difference: float | None
    difference_low: float | None
    difference_high: float | None
    skill: float | None
    verdict: str


@json_row
class TrackResult(WithLaterMetrics):
    series: str
    model: str
    horizon: str | None
    level: float
    n: int
    covered: int
    below: int | None
    above: int | None
    picp: float | None
    picp_low: float | None
    picp_high: float | None
    mpiw: float | None
    interval_score: float | None
    picp_active: float | None
    n_active: int
    zero_width: int
    crossed: int
    unbounded: int
    pending: int
    late: int
    excluded: int
    missing: int
    covered_active: int
    below_active: int | None
    above_active: int | None
    due: int
    scored_share: float | None
    floor: float
    design_effect: float
    freedom: float
    observations: float  # how many independent rows the active ones are worth
    all_rows_low: float | None  # the interval with the zero-width rows, if there are any
    all_rows_high: float | None
    delivered: bool | None = None  # its floor, unless it has no rows to judge
    chance_low: float | None = None  # the interval that the verdict rests on
    chance_high: float | None = None
    chance_observations: float | None = None
    past_periods: int | None = None  # the healthy ones that told its width; 0 if too few did
    verdict: str
    ground: str  # which rule of `verdicts.judge` decided
    smallest_shortfall: float | None
    likely_shortfall: float | None
    without_exclusions: AlternativeFigures | None
    raw_bounds: AlternativeFigures | None
    backtests: Backtests
    backtests_at_hour: Backtests | None
    months: Annotated[Packed, PlainValidator(_packed_slices)]  # see `by_month`
    page: TrackDetails | None
    exception_count: int | None = None
    exceptions: list[MissRun] | None = None  # if it has a page, or its misses are itemised
    weak_spots: list[SpotFigures] | None = None

    @property
    def by_month(self) -> list[SliceFigures]:
        return _SLICES.validate_python(self.months.unpack())

    @property
    def rank(self) -> tuple[int, int, float]:
        """Sorts the worst first: by delivery and verdict, then by the distance to the floor."""
        shortfall = 0.0
        if self.picp is not None and self.picp_active is not None:
            shortfall = (self.floor - min(self.picp, self.picp_active)) / (1 - self.level)
        delivery = (False, None, True).index(self.delivered)
        return delivery, VERDICTS.index(self.verdict), -round(shortfall, DIGITS)


@json_row
class PooledCoverage:
    """Tracks of one level together. It has just the labels that they were pooled by."""

    series: str | None = None
    model: str | None = None
    horizon: str | None = None
    value: str | None = None
    level: float
    n_active: int
    covered_active: int
    picp_active: float | None
    picp_low: float | None
    picp_high: float | None
    tracks: int | None = None
    under: bool | None = None
    from_: str | None = None


@json_row
class ExclusionEffect:
    """What an exclusion left out, and when the first of those rows' periods ended."""

    id: int
    first_outcome_at: int | None
    rows: int
    hits: int
    misses: int


class Totals(JsonModel):
    """What was due, and then the parts that add up to it."""

    due: int
    n: int
    pending: int
    missing: int
    late: int
    excluded: int


class Results(JsonModel):
    deliveries: dict[str, int] = Field(default_factory=dict)
    verdicts: dict[str, int]
    totals: Totals
    tracks: list[TrackResult]  # in the order of the terms' tracks
    levels: list[PooledCoverage]
    months: list[PooledCoverage]
    reliability: list[PooledCoverage]
    groups: dict[str, list[PooledCoverage]]
    exclusions: list[ExclusionEffect]
    comparison: list[ModelComparison] | None = None
    rows_sha256: str
    terms: Terms
    # Each is a `DailyHistory` as JSON, and is checked by `carried_history`.
    history: InstanceOf[PackedList] | InstanceOf[list[Any]]


def later_metrics() -> list[str]:
    """The metrics that `TrackResult` does not declare. A new report holds them all."""
    return [name for name in METRICS if name not in json_names(TrackResult)]


def later_metrics_in(stated: Any) -> list[str]:
    """Those that a parsed results.json holds: the ones that there were when it was issued."""
    first = next(iter(stated["tracks"]), ())
    return [name for name in later_metrics() if name in first]
