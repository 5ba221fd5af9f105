"""The bodies of the responses. Each model lists the fields that will stay; a body may have more.

Tables can be long, so they are not passed through these models row by row. The tests check
real answers against them.
"""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from covaudit.metrics.definitions import METRICS, ROW_METRICS, Format

Responses = dict[int | str, dict[str, Any]]

_PAGING_HEADERS = {
    "X-Total-Count": "The rows of the whole answer.",
    "Link": 'The next page, as rel="next". Absent on the last.',
    "ETag": "Send it as If-None-Match to get 304 while nothing has changed.",
}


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


class CompareRow(Body):
    n: int
    wis: float | None


class AlertRow(TrackBody):
    id: int
    kind: str
    slice: str | None
    fired_on: str
    resolved_on: str | None
    status: str


class CorrectionBody(TrackBody):
    id: int
    revision: int
    status: str


class CorrectionRow(CorrectionBody):
    method: str


class CorrectionWithRule(CorrectionBody):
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
    **_metric_fields(["n", "picp", "picp_active", *ROW_METRICS]),
)


def table_response(row: type[BaseModel]) -> Responses:
    """A page of such rows, as JSON or CSV."""
    headers = {
        name: {"description": text, "schema": {"type": "string"}}
        for name, text in _PAGING_HEADERS.items()
    }
    model = list[row]  # type: ignore[valid-type]
    return {200: {"model": model, "content": {"text/csv": {}}, "headers": headers}}
