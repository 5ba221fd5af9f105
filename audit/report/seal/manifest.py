"""manifest.json: the files' checksums, and the record of who issued the report and what went on.

All that varies between two issues of the same data is here, so that results.json does not vary.
"""

import platform
from importlib.metadata import version
from typing import Any, Literal

from pydantic import InstanceOf

from ..data.terms import Part

FONTS = "noto-cjk-sans-jp-regular"
# Whatever shapes a byte of the HTML or the PDF.
_SOFTWARE = ("covaudit", "altair", "vl-convert-python", "typst", FONTS)

# Checked in place, since a copy of a large fleet's restatement would be hundreds of MB.
Table = list[InstanceOf[dict[str, Any]]]


class Restatement(Part):
    report: int
    issued_at: int
    manifest_sha256: str
    changes: Table  # track, figure, before, after
    causes: Table  # track, cause, rows
    revisions: Table  # track, target, before, after, was, now
    events: Table  # at, actor, what


class Record(Part):
    """What the store attests. It is sealed, but cannot be recomputed from the rows."""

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
    unselected: int
    unselected_examples: list[str]
    idle: int
    idle_examples: list[str]
    filtered_out: int
    policy: dict[str, Any]
    policy_changes: Table
    sources: int
    source_examples: list[str]
    input_rows: dict[str, int]
    loads: Table
    exclusions: Table
    alerts: Table
    actions: Table
    corrections: Table
    checks: int
    gaps: Table
    restatement: Restatement | None


class Manifest(Part):
    format: Literal["covaudit-report-1"] = "covaudit-report-1"
    files: dict[str, str]  # SHA-256 by name
    record: Record

    def content(self) -> dict[str, Any]:
        """Unlike `model_dump`, it makes no copy of the tables, which may be long."""
        restatement = self.record.restatement and dict(self.record.restatement)
        return dict(self, record=dict(self.record, restatement=restatement))


def installed_software() -> dict[str, str]:
    versions = {name: version(name) for name in _SOFTWARE}
    return versions | {"platform": f"{platform.system()} {platform.machine()}"}
