"""The register of issued reports."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import sqlalchemy as sa

from ..actors import Actor
from ..errors import InputError
from ..labels import Where
from . import events, renames, schema
from .records import Records

POLICY_EVENT, _COUNTERSIGNED = "report.policy", "report.countersigned"


@dataclass(frozen=True)
class Report:
    id: int
    seq: int  # the state of the store that it describes
    issued_at: int
    preparer: str
    since: str
    until: str
    selection: dict[str, list[str]]
    verdicts: dict[str, int]  # and from format 2 on, how many delivered and fell short
    final: bool
    scheduled: bool
    supersedes: int | None
    signer: str | None
    manifest_sha256: str


@dataclass(frozen=True)
class ReportFiles:
    """A report's zip without its rows, which the store holds anyway."""

    id: int
    files: bytes


reports = Records("reports", Report)
_contents = Records("report_contents", ReportFiles)


def file_name(number: int, since: str, until: str) -> str:
    return f"coverage-report-{number}_{since}_{until}.zip"


def add(connection: sa.Connection, report: Report, files: bytes, *, actor: Actor) -> None:
    reports.save(connection, [report])
    _contents.save(connection, [ReportFiles(report.id, files)])
    events.append(connection, "report.issued", asdict(report), actor=actor, now=report.issued_at)


def files_of(connection: sa.Connection, report_id: int) -> ZipFile:
    stored = 0 < report_id < 2**31 and _contents.get(connection, [report_id])
    if not stored:
        raise InputError(f"There is no report {report_id}. `covaudit reports list` shows them.")
    return ZipFile(BytesIO(stored[0].files))


def countersign(
    connection: sa.Connection, report_id: int, signed: dict[str, Any], *, actor: Actor, now: int
) -> None:
    data = {"id": report_id, "countersignature": signed}
    events.append(connection, _COUNTERSIGNED, data, actor=actor, now=now)


def countersignatures(connection: sa.Connection) -> defaultdict[int, list[dict[str, Any]]]:
    """By report, oldest first."""
    signed = defaultdict(list)
    for event in events.read(connection, kinds=[_COUNTERSIGNED]):
        signed[event.data["id"]].append(event.data["countersignature"])
    return signed


def log_policy(
    connection: sa.Connection, policy: dict[str, Any], *, actor: Actor, now: int
) -> None:
    """Record the policy for verdicts whenever it differs from the last recorded."""
    logged = [event.data["policy"] for event in events.read(connection, kinds=[POLICY_EVENT])]
    if logged[-1:] != [policy]:
        events.append(connection, POLICY_EVENT, {"policy": policy}, actor=actor, now=now)


def newest_of(
    connection: sa.Connection, since: str, until: str, selection: dict[str, list[str]]
) -> Report | None:
    """The report that stands for a period and a selection."""
    same_period = reports.read(connection, reports.c.since == since, reports.c.until == until)
    for report in reversed(same_period):
        since_then = renames.read(connection, after=report.seq)
        selected = renames.follow(Where.parse(report.selection), since_then)
        if {key: sorted(values) for key, values in selected.values.items()} == selection:
            return report
    return None


def changes_after(connection: sa.Connection, seq: int, last_day: int) -> list[tuple[int, int]]:
    """Each later event, with a track whose figures up to that day it may have changed."""
    table = schema.changes
    query = sa.select(table.c.seq, table.c.track_id)
    changes = connection.execute(query.where(table.c.seq > seq, table.c.first_day <= last_day))
    return [(row.seq, row.track_id) for row in changes]
