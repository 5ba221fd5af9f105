"""A correction's life: proposed, approved, revised, and at last superseded, revoked or expired.

Every step is written with its event and its notification in one transaction.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from ..actors import Actor
from ..conformal.recipe import Recipe
from ..errors import InputError
from ..legacy.listing import track_keys
from ..monitoring.monitors import track_key, track_labels
from ..settings.corrections import CorrectionRules, Corrections
from ..store import corrections as records
from ..store import events, outbox
from ..store.catalog import Catalog, Track
from ..store.corrections import APPROVED, PROPOSED, STANDING, SUPERSEDED, Correction, Revision
from ..store.monitors import states
from ..text.states import subject_name
from ..times import instant_text, parse_duration
from .backtest import Trial


@dataclass(frozen=True)
class Draft:
    """What a replay found, kept without its rows so that it can wait for the writer's lock."""

    track_id: int
    recipe: Recipe
    lead: int | None
    seq: int
    evidence: dict[str, Any]
    rule: dict[str, Any] | None

    @staticmethod
    def of(trial: Trial, seq: int) -> "Draft":
        rule = trial.result.rule
        found = rule.to_json() if rule else None
        return Draft(trial.log.track.id, trial.recipe, trial.log.lead, seq, trial.summary(), found)


def labels_of(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track]
) -> dict[int, dict[str, str]]:
    """By track, the labels that its alerts have, so that a route or an override matches both."""
    checked = states.get(connection, [track_key(track) for track in tracks])
    groups = {state.track_id: state.groups for state in checked}
    return {track.id: track_labels(catalog, track, groups.get(track.id, ())) for track in tracks}


def document(catalog: Catalog, correction: Correction, revision: Revision) -> dict[str, Any]:
    """All that a service needs to apply a correction: the same for polling and in webhooks."""
    track = catalog.tracks[correction.track_id]
    series = catalog.owner(track)
    return {
        "id": correction.id,
        "revision": revision.number,
        "tag": revision.tag,
        "status": correction.status,
        **track_keys(catalog, track),
        "method": correction.recipe["method"],
        "by": correction.recipe["by"],
        "timezone": series.zone,
        "suggestion": revision.suggestion,
        "approved_at": correction.approved_at and instant_text(correction.approved_at),
        "revised_at": instant_text(revision.created_at),
        "expires_at": correction.expires_at and instant_text(correction.expires_at),
        "rule": revision.rule,
    }


def find(connection: sa.Connection, correction_id: int) -> Correction:
    found = 0 < correction_id < 2**31 and records.corrections.get(connection, [correction_id])
    if not found:
        raise InputError(
            f"There is no correction {correction_id}. `covaudit corrections list` shows them."
        )
    return found[0]


def find_revision(
    connection: sa.Connection, correction: Correction, number: int | None
) -> Revision:
    """The newest, if no number is given."""
    if number is not None and not 1 <= number <= correction.revision:
        raise InputError(f"Correction {correction.id} has revisions 1 to {correction.revision}.")
    wanted = replace(correction, revision=number or correction.revision)
    return records.newest_revisions(connection, [wanted])[0]


@dataclass(frozen=True)
class Ledger:
    """The steps, within one write transaction."""

    connection: sa.Connection
    catalog: Catalog
    settings: Corrections
    actor: Actor
    now: int
    _known_labels: dict[int, dict[str, str]] = field(default_factory=dict, init=False)

    def rules(self, track_id: int) -> CorrectionRules:
        return self.settings.rules(self._labels(track_id))

    def _labels(self, track_id: int) -> dict[str, str]:
        if track_id not in self._known_labels:
            track = self.catalog.tracks[track_id]
            self._known_labels.update(labels_of(self.connection, self.catalog, [track]))
        return self._known_labels[track_id]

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
                same = waiting.recipe == recipe and self._newest(waiting).rule == draft.rule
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
        revision = self._add_revision(correction, draft)
        self._record("proposed", correction, revision, detail=draft.evidence["reason"])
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
        self._record("approved", approved, self._newest(approved))
        return approved

    def revise(self, correction: Correction, draft: Draft) -> Correction:
        """Bring the figures up to date. Only a change makes a revision."""
        if correction.status not in STANDING or draft.seq <= correction.checked_seq:
            return correction
        if draft.rule is None:
            return self.close(correction, records.EXPIRED, draft.evidence["reason"])
        if self._newest(correction).rule == draft.rule:
            return records.update(self.connection, correction, checked_seq=draft.seq)
        revised = records.update(
            self.connection, correction, checked_seq=draft.seq, revision=correction.revision + 1
        )
        revision = self._add_revision(revised, draft)
        self._record("updated", revised, revision, notify=revised.status == APPROVED)
        return revised

    def close(self, correction: Correction, status: str, note: str | None = None) -> Correction:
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
        self._record(status, closed, self._newest(closed), notify=notify)
        return closed

    def _newest(self, correction: Correction) -> Revision:
        return records.newest_revisions(self.connection, [correction])[0]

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
        self,
        step: str,
        correction: Correction,
        revision: Revision,
        *,
        notify: bool = True,
        detail: str = "",
    ) -> None:
        data = document(self.catalog, correction, revision)
        facts = {key: value for key, value in data.items() if key != "rule"} | {
            "track_id": correction.track_id,
            "alert_id": correction.alert_id,
            "note": correction.note,
            "rule_sha256": hashlib.sha256(
                json.dumps(data["rule"], sort_keys=True).encode()
            ).hexdigest(),
        }
        events.append(self.connection, f"correction.{step}", facts, actor=self.actor, now=self.now)
        if not notify:
            return
        labels = self._labels(correction.track_id)
        advice = data["suggestion"] if correction.status in STANDING else "Serve it no longer."
        notice = outbox.Notice(
            type=f"correction.{'revoked' if step == records.EXPIRED else step}",
            summary=f"{subject_name(labels)}: correction {correction.id} "
            f"({data['method']}) {step}. {advice} {detail}".strip(),
            data=data
            | {
                "alert_id": correction.alert_id,
                "recommended": correction.evidence["recommended"],
                "reason": correction.evidence["reason"],
            },
            labels=[labels],
        )
        outbox.post(self.connection, [notice], now=self.now)
