"""manifest.json: what the issuer's store attests. It is sealed, but the rows cannot confirm it.

All that varies between two issues of the same data is here, so that results.json does not vary.
"""

from typing import Any, Literal

from pydantic import Field

from ...times import HOUR
from .schema import JsonModel, json_row
from .terms import Offsets

# A daily check may run a little late without leaving a gap.
LONGEST_PAUSE = 36 * HOUR


@json_row
class LogEntry:
    at: int
    actor: str
    verified: bool
    what: str
    policy: str | None = None  # which policy, if it was one that changed


@json_row
class LoadEntry:
    id: int
    source: str
    loaded_at: int
    loaded: int
    duplicate: int
    rejected: int
    undone: bool
    first_reason: str | None


@json_row
class ExclusionEntry:
    id: int
    starts: str
    ends: str
    reason: str
    author: str
    created_at: int
    scope: str
    revoked: bool


@json_row
class AlertEntry:
    id: int
    kind: str
    name: str
    slice: str | None
    fired_on: str
    resolved_on: str | None
    resolution: str | None
    summary: str
    recorded_at: int


@json_row
class CorrectionEntry:
    id: int
    track: str
    method: str
    status: str
    alert: int | None
    basis: str | None
    effect: str | None


@json_row
class MonitoringGap:
    from_: int
    to: int


@json_row
class FigureChange:
    track: str
    figure: str  # a figure's name, which may be followed by a space and a month
    before: int | float | str | None
    after: int | float | str | None


@json_row
class ChangeCause:
    track: str
    cause: str
    rows: int | None


@json_row
class RevisedActual:
    track: str
    target: str
    before: str
    after: str
    was: str  # the row's outcome
    now: str


@json_row
class Explanation:
    track: int  # its place in the terms
    first: int  # the first and the last target that were explained
    last: int
    note: str
    author: str
    verified: bool
    at: int


class Restatement(JsonModel):
    report: int
    issued_at: int
    manifest_sha256: str
    changes: list[FigureChange]
    causes: list[ChangeCause]
    revisions: list[RevisedActual]
    events: list[LogEntry]


class ReportRecord(JsonModel):
    number: int
    issued_at: int
    preparer: str
    preparer_verified: bool
    organisation: str | None
    software: dict[str, str]
    public_key: str | None
    seq: int
    event_head: str
    period_ends_at: int
    final: bool
    unselected: int  # tracks that the selection does not match
    unselected_examples: list[str] | None = None  # format 1 named some
    idle: int  # selected tracks with nothing due
    idle_examples: list[str]
    filtered_out: int
    policy: dict[str, Any]
    policy_changes: list[LogEntry]
    sources: int
    source_examples: list[str]
    input_rows: dict[str, int]
    loads: list[LoadEntry]
    exclusions: list[ExclusionEntry]
    alerts: list[AlertEntry]
    actions: list[LogEntry]
    corrections: list[CorrectionEntry]
    checks: int
    gaps: list[MonitoringGap]
    restatement: Restatement | None
    explanations: list[Explanation] = Field(default_factory=list)
    clock_offsets: Offsets | None = None  # of the zone that these times are shown in


class Manifest(JsonModel):
    format: Literal["covaudit-report-1", "covaudit-report-2"] = "covaudit-report-2"
    files: dict[str, str]  # SHA-256 by name
    record: ReportRecord
