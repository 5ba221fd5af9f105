"""The lifecycle of corrections, their use on new forecasts, and their receipts."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..actors import Role
from ..corrections import listing
from ..errors import InputError
from ..labels import Conditions
from ..metrics.selection import Selection
from ..settings.load_options import LoadOptions
from ..store.catalog import Catalog
from ..store.corrections import APPROVED, REVOKED, Correction, newest_revisions
from .base import Actions
from .loads import Input

if TYPE_CHECKING:
    from ..corrections.impact import Receipt
    from ..corrections.lifecycle import Lifecycle


class CorrectionActions(Actions):
    def corrections(self, *, where: Conditions = None, status: str | None = None) -> pd.DataFrame:
        """Every correction, with the figures of its replay when it was proposed."""
        with self._reading() as (connection, catalog):
            chosen = listing.select_corrections(connection, catalog, where, status, self.now())
            return listing.correction_table(connection, catalog, chosen, self.now())

    def current_corrections(self, *, where: Conditions = None) -> list[dict[str, Any]]:
        """For polling: each approved correction with its newest rule, as webhooks carry it."""
        with self._reading() as (connection, catalog):
            approved = listing.select_corrections(connection, catalog, where, APPROVED, self.now())
            pairs = zip(approved, newest_revisions(connection, approved), strict=True)
            return [listing.document(catalog, *pair) for pair in pairs]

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

        Of more than 20 tracks, only those whose replay earns it get a proposal.
        """
        from ..corrections.drafts import proposal_drafts

        self._require(Role.OPERATOR, "propose a correction")
        selection, settings = Selection.parse(where), self.settings.corrections
        with self._reading() as (connection, catalog):
            drafts = proposal_drafts(connection, catalog, settings, selection, method, options)
        return self._advance_lifecycle(
            lambda lifecycle: [lifecycle.propose(d, origin="person", note=note) for d in drafts]
        )

    def approve(
        self, correction: int, *, note: str | None = None, lasts: str | None = None
    ) -> pd.DataFrame:
        """Put a proposal in force, with up-to-date figures. `lasts` is such as "30d"."""
        from ..corrections.drafts import revision_drafts
        from ..settings.corrections import lifetime

        self._require(Role.APPROVER, "approve a correction")
        lasts = lasts and lifetime(lasts)
        with self._reading() as (connection, catalog):
            stored = listing.get_correction(connection, correction)
            draft = revision_drafts(connection, catalog, [stored]).get(correction)

        def revise_and_approve(lifecycle: "Lifecycle") -> list[Correction]:
            proposal = lifecycle.revise(lifecycle.get(correction), draft)
            return [lifecycle.approve(proposal, note=note, lasts=lasts)]

        return self._advance_lifecycle(revise_and_approve)

    def revoke(self, correction: int, *, note: str | None = None) -> pd.DataFrame:
        """End an approved correction, or turn a proposal down."""
        self._require(Role.APPROVER, "revoke a correction")
        return self._advance_lifecycle(
            lambda lifecycle: [lifecycle.close(lifecycle.get(correction), REVOKED, note)]
        )

    def apply_corrections(
        self,
        source: Input,
        *,
        correction: int | None = None,
        revision: int | None = None,
        **declared: Any,
    ) -> pd.DataFrame:
        """New forecasts with `served_lower`, `served_upper` and `correction`, ready for `ingest`.

        Each track takes its approved correction, and is served raw if it has none. `correction`
        tries out that one instead, whatever its status, and `revision` an earlier rule of it.
        `declared` are the options of `ingest`: give those that the log is loaded with.
        """
        from ..corrections.apply import apply_rules, rules_to_apply

        options = LoadOptions.parse(**declared)
        with self.store.read() as connection:
            catalog = Catalog.read(connection)  # not the shared one, since reading rows changes it
            rules = rules_to_apply(connection, catalog, correction, revision, self.now())
        return apply_rules(catalog, source, options, rules)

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
            if correction is None:
                chosen = listing.select_corrections(connection, catalog, where, None, self.now())
            else:
                chosen = [listing.get_correction(connection, correction)]
                if chosen[0].approved_at is None:
                    raise InputError(
                        f"Correction {correction} was never approved, so it has no receipt."
                    )
            return receipts(connection, catalog, chosen)

    def _advance_lifecycle(self, step: Callable[["Lifecycle"], list[Correction]]) -> pd.DataFrame:
        """Take a step in one transaction, send its notifications, and list what it changed."""
        from ..corrections.lifecycle import Lifecycle
        from ..notifications.dispatch import deliver

        settings, now = self.settings.corrections, self.now()
        with self._changing() as (connection, catalog):
            changed = step(Lifecycle(connection, catalog, settings, self.actor, now))
            table = listing.correction_table(connection, catalog, changed, now)
        deliver(self.store, self.settings.routes, self.now())
        return table
