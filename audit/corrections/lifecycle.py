"""A correction's life: proposed, approved, revised, and at last superseded, revoked or expired.

Every step is written with its event and its notification in one transaction.
"""

import hashlib
import json
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from ..actors import Actor
from ..errors import InputError
from ..settings.corrections import CorrectionRules, Corrections
from ..store import corrections as records
from ..store import events, outbox
from ..store.catalog import Catalog
from ..store.corrections import APPROVED, PROPOSED, STANDING, SUPERSEDED, Correction, Revision
from ..text.states import subject_name
from ..times import parse_duration
from .drafts import Draft
from .listing import document, get_correction, get_revision
from .requests import alert_labels


@dataclass(frozen=True)
class Lifecycle:
    """The steps, within one write transaction."""

    connection: sa.Connection
    catalog: Catalog
    settings: Corrections
    actor: Actor
    now: int

    def rules(self, track_id: int) -> CorrectionRules:
        return self.settings.rules(self._labels(track_id))

    def _labels(self, track_id: int) -> dict[str, str]:
        track = self.catalog.tracks[track_id]
        return alert_labels(self.connection, self.catalog, [track])[track_id]

    def get(self, correction_id: int) -> Correction:
        return get_correction(self.connection, correction_id)

    def standing(self, track_id: int) -> list[Correction]:
        return records.read(self.connection, statuses=STANDING, track_id=track_id)

    def propose(
        self, draft: Draft, *, origin: str, alert_id: int | None = None, note: str | None = None
    ) -> Correction:
        """A new proposal replaces the track's waiting one, unless it is the same again."""
        assert draft.rule is not None
        recipe = asdict(draft.recipe)
        for waiting in self.standing(draft.track_id):
            if waiting.status == PROPOSED:
                rule = get_revision(self.connection, waiting).rule
                same = waiting.recipe == recipe and rule == draft.rule
                if same and waiting.status_at(self.now) == PROPOSED:
                    return waiting
                self.close(waiting, SUPERSEDED)
        correction = Correction(
            id=records.corrections.next_id(self.connection),
            track_id=draft.track_id,
            recipe=recipe,
            lead=draft.lead,
            origin=origin,
            alert_id=alert_id,
            evidence=draft.evidence,
            proposed_by=self.actor.name,
            proposed_at=self.now,
            note=note,
            expires_at=self.now + parse_duration(self.rules(draft.track_id).proposals_last),
            checked_seq=draft.seq,
        )
        records.corrections.save(self.connection, [correction])
        self._record("proposed", correction, self._add_revision(correction, draft))
        return correction

    def approve(
        self, correction: Correction, *, note: str | None = None, lasts: str | None = None
    ) -> Correction:
        if (status := correction.status_at(self.now)) != PROPOSED:
            raise InputError(
                f"Correction {correction.id} is {status}, and only a waiting proposal can be "
                "approved. `covaudit corrections propose` makes a new one."
            )
        for earlier in self.standing(correction.track_id):
            if earlier.status == APPROVED:
                self.close(earlier, SUPERSEDED)
        lasts = lasts or self.rules(correction.track_id).approvals_last
        approved = records.update(
            self.connection,
            correction,
            status=APPROVED,
            approved_by=self.actor.name,
            approved_at=self.now,
            note=note or correction.note,
            expires_at=self.now + parse_duration(lasts) if lasts else None,
            starts_after=self.catalog.tracks[correction.track_id].last_target,
        )
        self._record("approved", approved, get_revision(self.connection, approved))
        return approved

    def revise(self, correction: Correction, draft: Draft | None) -> Correction:
        """Bring the figures up to date. Only a change makes a revision."""
        if not draft or correction.status not in STANDING or draft.seq <= correction.checked_seq:
            return correction
        if draft.rule is None:
            return self.close(correction, records.EXPIRED, draft.evidence["reason"])
        if get_revision(self.connection, correction).rule == draft.rule:
            return records.update(self.connection, correction, checked_seq=draft.seq)
        revised = records.update(
            self.connection, correction, checked_seq=draft.seq, revision=correction.revision + 1
        )
        revision = self._add_revision(revised, draft)
        self._record("updated", revised, revision, notify=revised.status == APPROVED)
        return revised

    def close(self, correction: Correction, status: str, note: str | None = None) -> Correction:
        """End it as superseded, revoked or expired."""
        if correction.status not in STANDING:
            raise InputError(f"Correction {correction.id} is already {correction.status}.")
        served = correction.status == APPROVED
        closed = records.update(
            self.connection,
            correction,
            status=status,
            closed_by=self.actor.name,
            closed_at=self.now,
            note=note or correction.note,
            ends_with=self.catalog.tracks[correction.track_id].last_target if served else None,
        )
        # A service hears of a successor by its approval, and has nothing to drop for a proposal.
        notify = status == records.REVOKED or (served and status != SUPERSEDED)
        self._record(status, closed, get_revision(self.connection, closed), notify=notify)
        return closed

    def _add_revision(self, correction: Correction, draft: Draft) -> Revision:
        assert draft.rule is not None
        revision = Revision(
            tag=correction.tag,
            correction_id=correction.id,
            number=correction.revision,
            created_at=self.now,
            suggestion=draft.evidence["suggestion"],
            rule=draft.rule,
        )
        records.revisions.save(self.connection, [revision])
        return revision

    def _record(
        self, step: str, correction: Correction, revision: Revision, *, notify: bool = True
    ) -> None:
        """Log a step as an event, and post its notification."""
        data = document(self.catalog, correction, revision)
        rule_json = json.dumps(revision.rule, sort_keys=True).encode()
        facts = {key: value for key, value in data.items() if key != "rule"} | {
            "track_id": correction.track_id,
            "alert_id": correction.alert_id,
            "note": correction.note,
            "rule_sha256": hashlib.sha256(rule_json).hexdigest(),
        }
        events.append(self.connection, f"correction.{step}", facts, actor=self.actor, now=self.now)
        if not notify:
            return
        labels = self._labels(correction.track_id)
        advice = data["suggestion"] if correction.status in STANDING else "Serve it no longer."
        detail = correction.evidence["reason"] if step == PROPOSED else ""
        verdict = {name: correction.evidence[name] for name in ("recommended", "reason")}
        notice = outbox.Notice(
            type=f"correction.{'revoked' if step == records.EXPIRED else step}",
            summary=f"{subject_name(labels)}: correction {correction.id} "
            f"({data['method']}) {step}. {advice} {detail}".strip(),
            data={**data, "alert_id": correction.alert_id, **verdict},
            labels=[labels],
        )
        outbox.post(self.connection, [notice], now=self.now)
