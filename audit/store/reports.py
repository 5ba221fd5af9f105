"""The register of issued reports."""

import zlib
from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa

from ..actors import Actor
from ..errors import InputError
from . import events, schema
from .records import Records


@dataclass(frozen=True)
class Report:
    id: int
    seq: int  # the state of the store that it describes
    issued_at: int
    preparer: str
    since: str
    until: str
    selection: dict[str, list[str]]
    verdicts: dict[str, int]
    final: bool
    scheduled: bool
    supersedes: int | None
    signer: str | None
    manifest_sha256: str


@dataclass(frozen=True)
class Contents:
    """What a rebuild is held to, and what a later report is restated against."""

    id: int
    results: bytes
    manifest: bytes
    signature: bytes | None


reports = Records("reports", Report)
_contents = Records("report_contents", Contents)


def file_name(number: int, since: str, until: str) -> str:
    return f"coverage-report-{number}_{since}_{until}.zip"


def add(connection: sa.Connection, report: Report, contents: Contents, *, actor: Actor) -> None:
    reports.save(connection, [report])
    _contents.save(connection, [replace(contents, results=zlib.compress(contents.results))])
    events.append(connection, "report.issued", asdict(report), actor=actor, now=report.issued_at)


def contents_of(connection: sa.Connection, report_id: int) -> Contents:
    found = 0 < report_id < 2**31 and _contents.get(connection, [report_id])
    if not found:
        raise InputError(f"There is no report {report_id}. `covaudit reports list` shows them.")
    return replace(found[0], results=zlib.decompress(found[0].results))


def newest_of(
    connection: sa.Connection, since: str, until: str, selection: dict[str, list[str]]
) -> Report | None:
    """The report that stands for a period and a selection."""
    same_period = reports.read(connection, reports.c.since == since, reports.c.until == until)
    return next((one for one in reversed(same_period) if one.selection == selection), None)


def changes_after(connection: sa.Connection, seq: int, last_day: int) -> list[tuple[int, int]]:
    """Each later event, with a track whose figures up to that day it may have changed."""
    table = schema.changes
    query = sa.select(table.c.seq, table.c.track_id)
    found = connection.execute(query.where(table.c.seq > seq, table.c.first_day <= last_day))
    return [(row.seq, row.track_id) for row in found]
