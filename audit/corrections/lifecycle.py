"""A correction's life: proposed, kept current, approved, revised, and ended in one of five ways.

Every step is written with its event and its notification in one transaction.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from ..actors import Actor
from ..errors import ChangedError, InputError
from ..settings.corrections import CorrectionRules, Corrections
from ..store import corrections as records
from ..store import events, outbox
from ..store.catalog import Catalog
from ..store.corrections import (
    APPROVED,
    DECLINED,
    EXPIRED,
    PROPOSED,
    REVOKED,
    STANDING,
    SUPERSEDED,
    WITHDRAWN,
    Correction,
    Revision,
)
from ..store.retirements import retired_tracks
from ..store.schedules import schedule_of
from ..text.numbers import counted
from ..times import parse_duration
from .drafts import RETIRED_REFUSAL, Draft
from .listing import document, get_correction, get_revision, live_tracks, subject_of
from .requests import alert_labels


@dataclass(frozen=True)
class Lifecycle:
    """The steps, within one write transaction."""

    connection: sa.Connection
    catalog: Catalog
    settings: Corrections
    actor: Actor
    now: int

    def rules(self, track_ids: Sequence[int]) -> list[CorrectionRules]:
        return [self.settings.rules(labels) for labels in self._labels(track_ids)]

    def _labels(self, track_ids: Sequence[int]) -> list[dict[str, str]]:
        tracks = [self.catalog.tracks[id_] for id_ in track_ids]
        return list(alert_labels(self.connection, self.catalog, tracks).values())

    @cached_property
    def _retired(self) -> set[int]:
        return set(retired_tracks(self.catalog, self.now))

    def get(self, correction_id: int) -> Correction:
        return get_correction(self.connection, correction_id)

    def standing(self, track_ids: Sequence[int], *, pooled: bool) -> list[Correction]:
        """Those that a new one would take the place of: a track's own, or overlapping pools."""
        track_id = records.corrections.c.track_id
        same_kind = track_id.is_(None) if pooled else track_id == track_ids[0]
        standing = records.read(self.connection, same_kind, statuses=STANDING)
        return [other for other in standing if not {*track_ids}.isdisjoint(other.track_ids)]

    def waiting(self, correction_id: int, revision: int | None) -> Correction:
        """The proposal, if it still waits, and at this revision if one is given."""
        correction = self.get(correction_id)
        if (status := correction.status_at(self.now)) != PROPOSED:
            raise _status_changed(correction, status)
        if get_revision(self.connection, correction, revision).number != correction.revision:
            raise ChangedError(
                f"Correction {correction.id} has changed since revision {revision}, so nothing was "
                f"done. Revision {correction.revision} says: "
                f"{get_revision(self.connection, correction).suggestion}"
            )
        return correction

    def propose(
        self, draft: Draft, *, origin: str, alert_id: int | None = None, note: str | None = None
    ) -> Correction:
        """A new proposal replaces the waiting one, unless it is the same again."""
        recipe = asdict(draft.recipe)
        for waiting in self.standing(draft.track_ids, pooled=bool(draft.pool)):
            if waiting.status == PROPOSED:
                rule = get_revision(self.connection, waiting).rule
                same = (waiting.recipe, waiting.track_ids, rule, waiting.status_at(self.now))
                repeated = same == (recipe, draft.track_ids, draft.rule, PROPOSED)
                if repeated and note in (None, waiting.note):
                    return waiting
                self.close(waiting, SUPERSEDED)
        lasts = min(parse_duration(rules.proposals_last) for rules in self.rules(draft.track_ids))
        correction = Correction(
            id=records.corrections.next_id(self.connection),
            track_id=None if draft.pool else draft.track_ids[0],
            pool=draft.pool,
            members=draft.track_ids if draft.pool else [],
            recipe=recipe,
            lead=draft.lead,
            origin=origin,
            alert_id=alert_id,
            evidence=draft.evidence,
            proposed_by=self.actor.name,
            proposed_at=self.now,
            note=note,
            expires_at=self.now + lasts,
            checked_seq=draft.seq,
        )
        records.corrections.save(self.connection, [correction])
        self._record(PROPOSED, correction, self._add_revision(correction, draft))
        return correction

    def approve(
        self, proposal: Correction, *, note: str | None = None, lasts: str | None = None
    ) -> Correction:
        """Put a waiting proposal in force, with the rule that it has."""
        if self._retired.issuperset(proposal.track_ids):
            raise InputError(RETIRED_REFUSAL)
        for earlier in self.standing(proposal.track_ids, pooled=bool(proposal.pool)):
            if earlier.status == APPROVED:
                members = {track.id for track in live_tracks(self.catalog, earlier)}
                left_out = members - self._retired - {*proposal.track_ids}
                if left_out and earlier.in_force(self.now):
                    raise InputError(
                        f"Correction {proposal.id} would replace correction {earlier.id}, and "
                        f"leave {counted(len(left_out), 'track')} of that one uncorrected. "
                        f"If that is meant, revoke correction {earlier.id} first."
                    )
                self.close(earlier, SUPERSEDED)
        terms = [lasts] if lasts else [r.approvals_last for r in self.rules(proposal.track_ids)]
        ends = [self.now + parse_duration(term) for term in terms if term]
        approved = self._update(
            proposal,
            status=APPROVED,
            approved_by=self.actor.name,
            approved_at=self.now,
            note=note,
            expires_at=min(ends, default=None),
            starts_after=self._newest_target(proposal),
        )
        self._record(APPROVED, approved, get_revision(self.connection, approved))
        return approved

    def revise(self, correction: Correction, draft: Draft | None) -> Correction:
        """Bring the figures up to date. Only a new rule makes a revision."""
        if not draft or correction.status not in STANDING or draft.seq <= correction.checked_seq:
            return correction
        if correction.status == PROPOSED:
            withdrawn = draft.withdraws(correction)
            correction = self._update(correction, evidence=correction.evidence | draft.evidence)
            if withdrawn:
                return self.close(correction, WITHDRAWN, draft.evidence["reason"])
        if draft.rule is None:
            return self.close(correction, EXPIRED, draft.evidence["reason"])
        current = get_revision(self.connection, correction)
        if (current.rule, current.needs) == (draft.rule, draft.needs):
            return self._update(correction, checked_seq=draft.seq)
        revised = self._update(correction, checked_seq=draft.seq, revision=correction.revision + 1)
        self._record("updated", revised, self._add_revision(revised, draft))
        return revised

    def revoke(self, correction: Correction, note: str | None) -> Correction:
        """End it on a person's word. A proposal is then declined."""
        if (status := correction.status_at(self.now)) not in STANDING:
            raise _status_changed(correction, status)
        return self.close(correction, DECLINED if status == PROPOSED else REVOKED, note)

    def close(self, correction: Correction, status: str, note: str | None = None) -> Correction:
        closed = self._update(
            correction,
            status=status,
            closed_by=self.actor.name,
            closed_at=self.now,
            note=note,
            ends_with=self._newest_target(correction) if correction.status == APPROVED else None,
        )
        self._record(status, closed, get_revision(self.connection, closed))
        return closed

    def _update(self, correction: Correction, **changes: Any) -> Correction:
        return records.update(self.connection, correction, **changes)

    def _newest_target(self, correction: Correction) -> int:
        tracks = map(self.catalog.tracks.__getitem__, correction.track_ids)
        return max(schedule_of(self.catalog, track).last for track in tracks)

    def _add_revision(self, correction: Correction, draft: Draft) -> Revision:
        assert draft.rule is not None
        revision = Revision(
            tag=correction.tag,
            correction_id=correction.id,
            number=correction.revision,
            created_at=self.now,
            suggestion=draft.evidence["suggestion"],
            rule=draft.rule,
            needs=draft.needs,
        )
        records.revisions.save(self.connection, [revision])
        return revision

    def _record(self, step: str, correction: Correction, revision: Revision) -> None:
        """Log a step as an event, and post its notification."""
        data = document(self.catalog, correction, revision)
        rule_json = json.dumps(revision.rule, sort_keys=True).encode()
        facts = {key: value for key, value in data.items() if key not in ("rule", "tracks")} | {
            "track_id": correction.track_id,
            "members": correction.members,
            "alert_id": correction.alert_id,
            "note": None if step == "updated" else correction.note,
            "rule_sha256": hashlib.sha256(rule_json).hexdigest(),
        }
        events.append(self.connection, f"correction.{step}", facts, actor=self.actor, now=self.now)
        served = correction.approved_at is not None
        # A service hears of a successor by its approval, and has no use for a waiting rule.
        if step == SUPERSEDED or (step in ("updated", EXPIRED) and not served):
            return
        name = subject_of(self.catalog, correction)
        advice = (
            data["suggestion"] if correction.status in STANDING else "Serve it no longer." * served
        )
        detail = correction.evidence["reason"] if step in (PROPOSED, WITHDRAWN) else ""
        verdict = {name: correction.evidence[name] for name in ("recommended", "reason")}
        summary = f"{name}: correction {correction.id} ({data['method']}) {step}."
        notice = outbox.Notice(
            type=f"correction.{step if correction.status in STANDING else REVOKED}",
            summary=" ".join(filter(None, [summary, advice, detail])),
            data={**data, "alert_id": correction.alert_id, **verdict},
            labels=self._labels(correction.track_ids),
        )
        outbox.post(self.connection, [notice], now=self.now)


def _status_changed(correction: Correction, status: str) -> ChangedError:
    """The refusal of a step that another, or the clock, came before."""
    actor = correction.approved_by if status == APPROVED else correction.closed_by
    text = f"Correction {correction.id} is {status}{f' (by {actor})' if actor else ''}"
    note = f" The note says: {correction.note}" if actor and correction.note else ""
    return ChangedError(f"{text}, so nothing was done.{note}")
