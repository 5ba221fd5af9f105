"""Query parameters and response bodies. A route takes the keywords of the action that answers it.

A body's model lists the fields that will stay; it may have more. Tables can be long, so they
are not passed through these models row by row. The tests check real answers against them.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from covaudit.labels import TRACK_KEYS
from covaudit.metrics.definitions import METRICS, Format
from covaudit.text.metrics import HEADLINE_METRICS

MOST_ROWS = 200_000

Flag = Annotated[bool, BeforeValidator(lambda value: True if value == "" else value)]

_DESCRIPTIONS = {
    "against": "A model. Each other one gains its difference from it, and a verdict.",
    "all": "Resolved ones too.",
    "as_of": "Use only what was known at this time.",
    "by": "Keys, joined by commas or repeated.",
    "common": "Keep only the targets and quantiles that all models gave.",
    "day": "As it stood at the end of this local day.",
    "last": "How many of the newest observations. By default 250.",
    "period": "2024, 2024-Q1, 2024-01 or 2024-W05, or a length such as month for the newest.",
    "pooled": "The pools in place of the tracks.",
    "raw": "Score the raw bounds where served ones are logged.",
    "reliability": "The share of actuals that each margin must hold.",
    "replay": "Each past day as it looked at issue, with its `picp`.",
    "since": "The first local day.",
    "unexplained": "Only those still to explain.",
    "until": "The last local day.",
}
_PAGING_HEADERS = {
    "X-Total-Count": "The rows of the whole answer.",
    "Link": 'The next page, as rel="next". Absent on the last.',
    "ETag": "Send it as If-None-Match to get 304 while nothing has changed.",
}


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, given: dict[str, Any]) -> dict[str, Any]:
        """`as-of`, as the command has it, is `as_of`."""
        return {name.replace("-", "_"): value for name, value in given.items()}


class TrackQuery(Parameters):
    where: list[str] = []
    """KEY=VALUE, for a track's key or any group. Repeatable."""
    series: list[str] = []
    """Short for `where=series=...`, as are model, horizon and level."""
    model: list[str] = []
    horizon: list[str] = []
    level: list[str] = []

    def keywords(self) -> dict[str, Any]:
        """What to call the action with."""
        shorthands = [f"{key}={value}" for key in TRACK_KEYS for value in getattr(self, key)]
        given = self.model_dump(exclude=set(TableQuery.model_fields), exclude_defaults=True)
        return given | {"where": [*self.where, *shorthands]}


class TableQuery(TrackQuery):
    limit: int | None = Field(default=None, ge=1, le=MOST_ROWS)
    """Rows on a page. Without it, the answer is whole or an error, never cut short."""
    offset: int = Field(default=0, ge=0, le=10**12)
    snapshot: str | None = None
    """Set by the `Link` header, so that pages of different answers are never mixed."""
    format: Literal["json", "csv"] = "json"


class RevisionQuery(Parameters):
    revision: int | None = None
    """By default the newest."""


def table_query(action: Callable[..., object]) -> type[TableQuery]:
    """`TableQuery` with a parameter for each of the action's other keywords.

    All but flags are passed on as text, which every action parses and refuses in its own words.
    """
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(action).parameters.items():
        if name in ("self", "where"):
            continue
        default = [] if name == "by" else parameter.default
        kind = {bool: Flag, list: list[str], str: str}.get(type(default), str | None)
        fields[name] = kind, Field(default, description=_DESCRIPTIONS.get(name))
    return create_model(f"{action.__name__.title()}Query", __base__=TableQuery, **fields)


class Error(BaseModel):
    error: str


class Body(BaseModel):
    model_config = ConfigDict(extra="allow")


class TrackBody(Body):
    series: str | None
    model: str | None
    horizon: str | None
    level: float | None


class StatusRow(TrackBody):
    state: str
    stale: bool
    picp_recent: float | None
    reason: str
    as_of: str | None
    checked_at: str | None


class SeriesRow(Body):
    series: str
    timezone: str
    period: str
    unit: str | None
    stamps: str
    calendar: str | None
    declared: str


class TrackRow(TrackBody):
    first_day: str
    last_day: str
    retired_on: str | None


class CompareRow(Body):
    n: int
    wis: float | None


class QuantileRow(Body):
    quantile: float
    n: int
    under: float
    at_most: float
    pinball: float | None
    off: bool


class ReserveRow(TrackBody):
    n: int
    up_needed: float | None
    down_needed: float | None
    up_held: float | None
    down_held: float | None


class ReviewRow(TrackBody):
    period: str
    floor: float
    delivered: bool | None
    n: int
    picp_active: float | None
    cost: float | None


class BacktestRow(TrackBody):
    zone: str | None
    n: int
    exceptions: int
    kupiec: float | None
    kupiec_p: float | None
    christoffersen: float | None
    christoffersen_p: float | None


class ExceptionRow(TrackBody):
    id: str
    first: str
    last: str
    misses: int
    size: float | None
    status: str
    explanation: str | None
    explained_by: str | None


class WeakSpotRow(TrackBody):
    condition: str
    n: int
    picp: float
    picp_low: float
    picp_high: float
    picp_elsewhere: float
    known_at_issue: bool


class OutlookRow(TrackBody):
    day: str
    expected_coverage: float | None
    at_risk: bool
    reason: str | None


class OutlookScoreRow(Body):
    level: float
    at_risk: bool
    days: int
    n: int
    picp: float


class AlertRow(TrackBody):
    id: int
    kind: str
    slice: str | None
    fired_on: str
    resolved_on: str | None
    status: str


class AlertStep(Body):
    alert: int
    at: str
    step: str
    actor: str
    note: str | None


class CorrectionBody(TrackBody):
    id: int
    revision: int
    status: str


class CorrectionRow(CorrectionBody):
    method: str


class CorrectionWithRule(CorrectionBody):
    pool: str | None
    tracks: list[TrackBody]
    needs: list[str]
    rule: dict[str, Any] | None


def _metric_fields(names: Iterable[str]) -> dict[str, Any]:
    return {
        metric.name: (
            (int if metric.format is Format.COUNT else float) | None,
            Field(title=metric.label, description=metric.description),
        )
        for metric in map(METRICS.__getitem__, names)
    }


CoverageRow = create_model(
    "CoverageRow", __base__=Body, level=float | None, **_metric_fields(METRICS)
)
RollingRow = create_model(
    "RollingRow",
    __base__=TrackBody,
    day=str,
    **_metric_fields(["n", *HEADLINE_METRICS]),
)


def table_response(row: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    """A page of such rows, as JSON or CSV."""
    headers = {
        name: {"description": text, "schema": {"type": "string"}}
        for name, text in _PAGING_HEADERS.items()
    }
    model = list[row]  # type: ignore[valid-type]
    return {200: {"model": model, "content": {"text/csv": {}}, "headers": headers}}
