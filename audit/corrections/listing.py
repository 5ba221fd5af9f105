"""Stored corrections as people and services read them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ..errors import InputError
from ..labels import TRACK_KEYS, Conditions
from ..metrics.definitions import ROW_METRICS
from ..metrics.selection import Selection
from ..store import corrections as records
from ..store.catalog import Catalog
from ..store.corrections import STANDING, STATUSES, Correction, Revision
from ..times import instant_text

_RECIPE = ("method", "by", "aci")
_FIGURES = [f"{name}_{side}" for name in ("picp", *ROW_METRICS) for side in ("before", "after")]
_EVIDENCE = ("recommended", "reason", *_FIGURES)
_TIMES = ("proposed_at", "approved_at", "closed_at", "expires_at")
_FIELDS = ("origin", "alert_id", "proposed_by", "approved_by", "closed_by", "note", "track_id")
_LEADING = ("id", *TRACK_KEYS, "status", *_RECIPE, "revision", "tag", "suggestion")
COLUMNS = (*_LEADING, *_EVIDENCE, *_TIMES, *_FIELDS)


def get_correction(connection: sa.Connection, correction_id: int) -> Correction:
    stored = 0 < correction_id < 2**31 and records.corrections.get(connection, [correction_id])
    if not stored:
        raise InputError(
            f"There is no correction {correction_id}. `covaudit corrections list` shows them."
        )
    return stored[0]


def get_revision(
    connection: sa.Connection, correction: Correction, number: int | None = None
) -> Revision:
    """The newest, if no number is given."""
    if number is not None and not 1 <= number <= correction.revision:
        raise InputError(f"Correction {correction.id} has revisions 1 to {correction.revision}.")
    wanted = replace(correction, revision=number or correction.revision)
    return records.newest_revisions(connection, [wanted])[0]


def select_corrections(
    connection: sa.Connection, catalog: Catalog, where: Conditions, status: str | None, now: int
) -> list[Correction]:
    """Those of the matching tracks that have this status now, or any if it is None."""
    if status not in (None, *STATUSES):
        raise InputError(f"{status!r} is not a status. Choose from {', '.join(STATUSES)}.")
    corrections = records.read(connection, statuses=[status] if status in STANDING else ())
    if where:
        tracks = {track.id for track in Selection.parse(where).tracks(catalog)}
        corrections = [correction for correction in corrections if correction.track_id in tracks]
    return [correction for correction in corrections if status in (None, correction.status_at(now))]


def correction_table(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction], now: int
) -> pd.DataFrame:
    """A row of `COLUMNS` for each, with the figures of its replay when it was proposed."""
    revisions = records.newest_revisions(connection, corrections)
    rows = [
        {
            **vars(correction),
            **catalog.track_keys(catalog.tracks[correction.track_id]),
            **{name: correction.recipe[name] for name in _RECIPE},
            **{name: correction.evidence.get(name) for name in _EVIDENCE},
            **{name: (at := getattr(correction, name)) and instant_text(at) for name in _TIMES},
            "status": correction.status_at(now),
            "tag": correction.tag,
            "suggestion": revision.suggestion,
        }
        for correction, revision in zip(corrections, revisions, strict=True)
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"alert_id": "Int64"})


def document(catalog: Catalog, correction: Correction, revision: Revision) -> dict[str, Any]:
    """All that a service needs to apply a correction: the same for polling and in webhooks."""
    track = catalog.tracks[correction.track_id]
    return {
        "id": correction.id,
        "revision": revision.number,
        "tag": revision.tag,
        "status": correction.status,
        **catalog.track_keys(track),
        "method": correction.recipe["method"],
        "by": correction.recipe["by"],
        "timezone": catalog.owner(track).zone,
        "suggestion": revision.suggestion,
        "approved_at": correction.approved_at and instant_text(correction.approved_at),
        "revised_at": instant_text(revision.created_at),
        "expires_at": correction.expires_at and instant_text(correction.expires_at),
        "rule": revision.rule,
    }
