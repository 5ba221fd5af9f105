"""Stored corrections as people and services read them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import sqlalchemy as sa

from ..conformal.recipe import Recipe
from ..deferred import pd
from ..errors import InputError
from ..labels import TRACK_KEYS, Conditions
from ..periods import Period
from ..store import corrections as records
from ..store import events
from ..store.catalog import Catalog, Track
from ..store.corrections import STANDING, STATUSES, Correction, Revision
from ..text.names import subject_name
from ..text.numbers import counted
from ..times import instant_text

_RECIPE = ("method", "by", "aci", "separate_tails")
_TIMES = ("proposed_at", "approved_at", "closed_at", "expires_at")
_FIELDS = ("origin", "alert_id", "proposed_by", "approved_by", "closed_by", "note", "track_id")
_LEADING = ("id", *TRACK_KEYS, "status", *_RECIPE, "revision", "tag", "suggestion")
_TIMELINE = ("id", "at", "step", "revision", "actor", "note")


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
    """Those that hold a matching track and have this status now, or any if it is None."""
    if status not in (None, *STATUSES):
        raise InputError(f"{status!r} is not a status. Choose from {', '.join(STATUSES)}.")
    corrections = records.read(connection, statuses=[status] if status in STANDING else ())
    if where:
        from ..metrics.selection import Selection

        tracks = {track.id for track in Selection.parse(where).tracks(catalog)}
        corrections = [c for c in corrections if not tracks.isdisjoint(c.track_ids)]
    return [correction for correction in corrections if status in (None, correction.status_at(now))]


def live_tracks(catalog: Catalog, correction: Correction) -> list[Track]:
    return [track for id_ in correction.track_ids if (track := catalog.tracks[id_]).live]


def shared_keys(catalog: Catalog, track_ids: Sequence[int]) -> dict[str, Any]:
    """The keys of one track. Of several, those that differ are None."""
    first, *others = (catalog.track_keys(catalog.tracks[id_]) for id_ in track_ids)
    return {k: v if all(other[k] == v for other in others) else None for k, v in first.items()}


def subject_of(catalog: Catalog, correction: Correction) -> str:
    """Such as "North, gbm, 90%", or for a pool "1,000 tracks of ets, horizon 1, 90%"."""
    keys = shared_keys(catalog, correction.track_ids)
    name = subject_name({key: str(value) for key, value in keys.items() if value is not None})
    return f"{counted(len(correction.members), 'track')} of {name}" if correction.pool else name


def replay_options(correction: Correction) -> dict[str, Any]:
    """What to give `recalibrate` to replay exactly this correction."""
    lead = None if correction.lead is None else f"{correction.lead}s"
    return correction.recipe | {"by": correction.recipe["by"] or "none", "lead": lead}


def _other_options(correction: Correction) -> str | None:
    """Those that are not the default, such as "window=48, only=7 8, lead=1h"."""
    given = {
        field.name: value
        for field in fields(Recipe)
        if (value := correction.recipe.get(field.name, field.default)) != field.default
        and field.name not in ("method", "by", "pooled")
    }
    if correction.lead is not None:
        given["lead"] = Period(correction.lead) if correction.lead else "0s"
    if "only" in given:
        given["only"] = " ".join(given["only"])
    return ", ".join(k if v is True else f"{k}={v}" for k, v in given.items()) or None


def correction_table(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction], now: int
) -> pd.DataFrame:
    """A row for each, with the figures of its last replay as a proposal."""
    from ..text.metrics import BAND_MEANS

    names = ("picp", *BAND_MEANS, "cost")
    figures = [f"{name}_{side}" for name in names for side in ("before", "after")]
    evidence = ("recommended", "reason", *figures)
    revisions = records.newest_revisions(connection, corrections)
    rows = [
        {
            **vars(correction),
            **shared_keys(catalog, correction.track_ids),
            **{name: correction.recipe.get(name, False) for name in _RECIPE},
            **{name: correction.evidence.get(name) for name in evidence},
            **{name: (at := getattr(correction, name)) and instant_text(at) for name in _TIMES},
            "status": correction.status_at(now),
            "tag": correction.tag,
            "suggestion": revision.suggestion,
            "options": _other_options(correction),
            "tracks": len(correction.track_ids),
        }
        for correction, revision in zip(corrections, revisions, strict=True)
    ]
    columns = [*_LEADING, *evidence, *_TIMES, *_FIELDS, "options", "pool", "tracks"]
    table = pd.DataFrame(rows, columns=columns)
    return table.astype({"alert_id": "Int64", "track_id": "Int64"})


def document(catalog: Catalog, correction: Correction, revision: Revision) -> dict[str, Any]:
    """All that a service needs to apply a correction: the same for polling and in webhooks."""
    tracks = [
        {**catalog.track_keys(track), "timezone": catalog.owner(track).zone}
        for track in map(catalog.tracks.__getitem__, correction.track_ids)
    ]
    return {
        "id": correction.id,
        "revision": revision.number,
        "tag": revision.tag,
        "status": correction.status,
        **shared_keys(catalog, correction.track_ids),
        "method": correction.recipe["method"],
        "by": correction.recipe["by"],
        "timezone": None if correction.pool else tracks[0]["timezone"],
        "pool": correction.pool,
        "tracks": tracks,
        "suggestion": revision.suggestion,
        "approved_at": correction.approved_at and instant_text(correction.approved_at),
        "revised_at": instant_text(revision.created_at),
        "expires_at": correction.expires_at and instant_text(correction.expires_at),
        "needs": revision.needs,
        "rule": revision.rule,
    }


def timeline(connection: sa.Connection, corrections: Sequence[Correction]) -> pd.DataFrame:
    """Every step but the routine revisions, oldest first, each with its own note."""
    notes: dict[int, str | None] = dict.fromkeys(correction.id for correction in corrections)
    rows = []
    for event in events.read(connection, kinds=[f"correction.{step}" for step in STATUSES]):
        facts, note = event.data, event.data["note"]
        if facts["id"] in notes:
            # Releases up to 0.2.0, whose events name no pool, copied a note into the next step.
            copied = "pool" not in facts and note == notes[facts["id"]]
            notes[facts["id"]], step = note, event.type.removeprefix("correction.")
            when = facts["id"], instant_text(event.at), step, facts["revision"], event.actor
            rows.append((*when, None if copied else note))
    return pd.DataFrame(rows, columns=list(_TIMELINE))
