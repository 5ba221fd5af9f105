"""The lifecycle of corrections, their use on new forecasts, and their receipts."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd
import sqlalchemy as sa

from ..actors import Role
from ..corrections import listing
from ..errors import ChangedError, InputError
from ..labels import Conditions
from ..metrics.selection import Selection
from ..settings.load_options import LoadOptions
from ..store.catalog import Catalog
from ..store.corrections import APPROVED, PROPOSED, Correction
from .base import Actions
from .loads import Input, for_upload

if TYPE_CHECKING:
    from ..corrections.impact import Receipt
    from ..corrections.lifecycle import Lifecycle


class CorrectionActions(Actions):
    def corrections(self, *, where: Conditions = None, status: str | None = None) -> pd.DataFrame:
        """Every correction, with the figures of its last replay as a proposal."""
        with self._reading() as (connection, catalog):
            chosen = listing.select_corrections(connection, catalog, where, status, self.now())
            return listing.correction_table(connection, catalog, chosen, self.now())

    def correction(self, correction: int, *, revision: int | None = None) -> dict[str, Any]:
        """One correction with its newest rule, or with an earlier revision's."""
        with self._reading() as (connection, catalog):
            stored = listing.get_correction(connection, correction)
            rule = listing.get_revision(connection, stored, revision)
        return listing.document(catalog, replace(stored, status=stored.status_at(self.now())), rule)

    def propose(
        self,
        method: str | None = None,
        *,
        where: Conditions = None,
        note: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Propose a method for each chosen track, with the options of `recalibrate`.

        Short series that earn it share one, unless a method is named. Of more than 20 tracks, only
        those whose replay earns it get a proposal.
        """
        from ..corrections.drafts import proposal_drafts

        self._require(Role.OPERATOR, "propose a correction")
        selection, settings = Selection.parse(where), self.settings.corrections
        with self._reading() as (connection, catalog):
            drafts = proposal_drafts(
                connection, catalog, settings, selection, method, options, now=self.now()
            )
        return self._advance_lifecycle(
            lambda lifecycle: [lifecycle.propose(d, origin="person", note=note) for d in drafts]
        )

    def approve(
        self,
        correction: int,
        *,
        revision: int | None = None,
        note: str | None = None,
        lasts: str | None = None,
    ) -> pd.DataFrame:
        """Put a proposal in force exactly as it is listed, or as its `revision` was, or not at all.

        If rows that came since the last check overturn it, it is revised or withdrawn instead, and
        ChangedError says how. `lasts` is such as "30d".
        """
        from ..corrections.drafts import revision_drafts
        from ..settings.corrections import lifetime

        self._require(Role.APPROVER, "approve a correction")
        lasts = lasts and lifetime(lasts)
        with self._reading() as (connection, catalog):
            stored = listing.get_correction(connection, correction)
            waiting = [stored] if stored.status == PROPOSED else []
            draft = revision_drafts(connection, catalog, waiting).get(correction)

        def approve_or_revise(lifecycle: "Lifecycle") -> list[Correction]:
            shown = stored.revision if revision is None else revision
            proposal = lifecycle.waiting(correction, shown)
            if draft and (draft.moved or draft.withdraws(proposal)):
                return [lifecycle.revise(proposal, draft)]
            return [lifecycle.approve(proposal, note=note, lasts=lasts)]

        table = self._advance_lifecycle(approve_or_revise)
        if (row := table.iloc[0])["status"] == APPROVED:
            return table
        outcome = f"no longer earn it, so it is withdrawn. {row['reason']}"
        if row["status"] == PROPOSED:
            outcome = f"have changed it. Revision {row['revision']} waits: {row['suggestion']}"
        raise ChangedError(f"Correction {correction} was not approved. Newer rows {outcome}")

    def decline(
        self, correction: int, *, revision: int | None = None, note: str | None = None
    ) -> pd.DataFrame:
        """Turn a proposal down, unless it has been approved, or revised past `revision`."""
        self._require(Role.APPROVER, "decline a correction")
        return self._advance_lifecycle(
            lambda lifecycle: [lifecycle.revoke(lifecycle.waiting(correction, revision), note)]
        )

    def revoke(self, correction: int, *, note: str | None = None) -> pd.DataFrame:
        """End an approved correction, or decline a proposal."""
        self._require(Role.APPROVER, "revoke a correction")
        return self._advance_lifecycle(
            lambda lifecycle: [lifecycle.revoke(lifecycle.get(correction), note)]
        )

    def correction_timeline(
        self, correction: int | None = None, *, where: Conditions = None
    ) -> pd.DataFrame:
        """Who proposed, approved and ended corrections, when, and with what note."""
        with self._reading() as (connection, catalog):
            return listing.timeline(
                connection, self._chosen(connection, catalog, correction, where)
            )

    def correction_options(self, correction: int) -> dict[str, Any]:
        """The keywords of `recalibrate` that this correction was proposed with."""
        with self.store.read() as connection:
            return listing.replay_options(listing.get_correction(connection, correction))

    def apply_corrections(
        self,
        source: Input | bytes,
        *,
        correction: int | None = None,
        revision: int | None = None,
        **declared: Any,
    ) -> pd.DataFrame:
        """New forecasts with `served_lower`, `served_upper` and `correction`, ready for `ingest`.

        Each track takes its approved correction, and the levels of a forecast stay nested.
        `correction` is applied as if it were approved, and `revision` is an earlier rule of it.
        `source` may be a file's bytes. `declared` are the options of `ingest`.
        """
        from ..corrections.apply import apply_rules
        from ..corrections.serving import rules_in_force

        options = LoadOptions.parse(**declared)
        if isinstance(source, bytes):
            options = for_upload(options)
        with self.store.read() as connection:
            catalog = Catalog.read(connection)  # not the shared one, since reading rows changes it
            rules = rules_in_force(connection, self.now(), correction, revision)
        return apply_rules(catalog, source, options, rules)

    def pending_bounds(
        self,
        *,
        where: Conditions = None,
        correction: int | None = None,
        revision: int | None = None,
    ) -> pd.DataFrame:
        """What `apply_corrections` gives the logged bands that lie past the newest actual."""
        from ..corrections.apply import served_table
        from ..corrections.serving import rules_in_force, serve_pending

        with self._reading() as (connection, catalog):
            rules = rules_in_force(connection, self.now(), correction, revision)
            tracks = Selection.parse(where).tracks(catalog)
            return served_table(catalog, serve_pending(connection, catalog, tracks, rules))

    def receipts(self, correction: int | None = None, *, where: Conditions = None) -> pd.DataFrame:
        """For each correction that was approved: raw against served on the forecasts since."""
        receipts = self.receipt_details(correction, where=where)
        return pd.DataFrame([receipt.summary for receipt in receipts])

    def receipt_details(
        self, correction: int | None = None, *, where: Conditions = None
    ) -> list["Receipt"]:
        """Each receipt's `summary`, and its hits per day as `daily`."""
        from ..corrections.impact import receipts

        with self._reading() as (connection, catalog):
            chosen = self._chosen(connection, catalog, correction, where)
            if correction is not None and chosen[0].approved_at is None:
                raise InputError(
                    f"Correction {correction} was never approved, so it has no receipt."
                )
            return receipts(connection, catalog, chosen)

    def _chosen(
        self, connection: sa.Connection, catalog: Catalog, correction: int | None, where: Conditions
    ) -> list[Correction]:
        if correction is None:
            return listing.select_corrections(connection, catalog, where, None, self.now())
        return [listing.get_correction(connection, correction)]

    def _advance_lifecycle(self, step: Callable[["Lifecycle"], list[Correction]]) -> pd.DataFrame:
        """Take a step in one transaction, send its notifications, and list what it changed."""
        from ..corrections.lifecycle import Lifecycle
        from ..notifications.dispatch import deliver

        settings, now = self.settings.corrections, self.now()
        with self._changing() as (connection, catalog):
            changed = step(Lifecycle(connection, catalog, settings, self.actor, now))
            table = listing.correction_table(connection, catalog, changed, now)
        deliver(self.store, self.settings, self.now())
        return table
