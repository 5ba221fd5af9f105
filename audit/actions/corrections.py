"""The lifecycle of corrections, their use on new forecasts, and their receipts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import sqlalchemy as sa

from ..actors import Role
from ..errors import InputError
from ..legacy.keys import Selection
from ..legacy.listing import track_keys
from ..legacy.selection import TRACK_KEYS, Conditions, row_group_keys, series_group_keys
from ..store import corrections as records
from ..store import events
from ..store.catalog import Catalog
from ..store.corrections import APPROVED, REVOKED, STANDING, STATUSES, Correction
from ..times import instant_text
from .checks import CheckActions
from .loads import Input, open_sources, parse_options
from .recalibration import ALL, RecalibrationActions, planned_stretches, trials_of

if TYPE_CHECKING:
    from ..corrections.impact import Receipt
    from ..corrections.lifecycle import Ledger

# A wider selection is taken for a sweep, in which nobody has looked at each track.
MOST_UNEARNED = 20

_EVIDENCE = (
    "recommended",
    "reason",
    *(
        f"{figure}_{side}"
        for figure in ("picp", "mpiw", "interval_score")
        for side in ("before", "after")
    ),
)
_TIMES = ("proposed_at", "approved_at", "closed_at", "expires_at")
_PLAIN = ("origin", "alert_id", "proposed_by", "approved_by", "closed_by", "note", "track_id")
_COLUMNS = [
    "id",
    *TRACK_KEYS,
    "status",
    "method",
    "by",
    "aci",
    "revision",
    "tag",
    "suggestion",
    *_EVIDENCE,
    *_TIMES,
    *_PLAIN,
]


class CorrectionActions(RecalibrationActions, CheckActions):
    def corrections(self, *, where: Conditions = None, status: str | None = None) -> pd.DataFrame:
        """Every correction, with the figures of its replay when it was proposed."""
        if status not in (None, *STATUSES):
            raise InputError(f"{status!r} is not a status. Choose from {', '.join(STATUSES)}.")
        with self._reading() as (connection, catalog):
            return self._table(
                connection, catalog, self._chosen(connection, catalog, where, status)
            )

    def current_corrections(self, *, where: Conditions = None) -> list[dict[str, Any]]:
        """For polling: each approved correction with its newest rule, as webhooks carry it."""
        from ..corrections.lifecycle import document

        with self._reading() as (connection, catalog):
            found = self._chosen(connection, catalog, where, APPROVED)
            pairs = zip(found, records.newest_revisions(connection, found), strict=True)
            return [document(catalog, *pair) for pair in pairs]

    def correction(self, correction: int, *, revision: int | None = None) -> dict[str, Any]:
        """One correction with its newest rule, or with an earlier revision's."""
        from ..corrections.lifecycle import document, find, find_revision

        with self._reading() as (connection, catalog):
            found = find(connection, correction)
            found = replace(found, status=found.status_at(self.now()))
            return document(catalog, found, find_revision(connection, found, revision))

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
        from ..corrections.lifecycle import Draft
        from ..corrections.track_log import read_logs

        self._require(Role.OPERATOR, "propose a correction")
        if method == ALL:
            raise InputError("A correction has one method. Compare them with `recalibrate`.")
        with self._reading() as (connection, catalog):
            selection = Selection.parse(where)
            tracks, seq = selection.tracks(catalog), events.head(connection)[0]
            for key in set(selection.row_keys) - series_group_keys(catalog):
                raise InputError(
                    f"A correction covers a whole track, so --where cannot choose by {key}. "
                    f"To give each {key} its own margin, use --by {key}."
                )
            plans = self._plans(connection, catalog, tracks, method, options)
            parts = {t: one.for_verdict() for t, one in planned_stretches(catalog, plans).items()}
            logs = read_logs(connection, catalog, [catalog.tracks[id_] for id_ in plans], parts)
            drafts = [Draft.of(trial, seq) for log in logs for trial in trials_of(log, plans)]
        sweep = len(drafts) > MOST_UNEARNED
        usable = [d for d in drafts if d.rule and (d.evidence["recommended"] or not sweep)]
        if not usable and not sweep:
            raise InputError(f"Nothing was proposed. {drafts[0].evidence['suggestion']}")
        with self._changing() as (connection, catalog):
            ledger = self._ledger(connection, catalog)
            made = [ledger.propose(draft, origin="person", note=note) for draft in usable]
            table = self._table(connection, catalog, made)
        self.deliver()
        return table

    def approve(
        self, correction: int, *, note: str | None = None, lasts: str | None = None
    ) -> pd.DataFrame:
        """Put a proposal in force, with up-to-date figures. `lasts` is such as "30d"."""
        from ..corrections.auto_propose import refreshed
        from ..corrections.lifecycle import find
        from ..settings.corrections import lifetime

        self._require(Role.APPROVER, "approve a correction")
        lasts = lasts and lifetime(lasts)
        with self._reading() as (connection, catalog):
            drafts = dict(refreshed(connection, catalog, [find(connection, correction)]))
        with self._changing() as (connection, catalog):
            ledger, found = self._ledger(connection, catalog), find(connection, correction)
            if correction in drafts:
                found = ledger.revise(found, drafts[correction])
            table = self._table(
                connection, catalog, [ledger.approve(found, note=note, lasts=lasts)]
            )
        self.deliver()
        return table

    def revoke(self, correction: int, *, note: str | None = None) -> pd.DataFrame:
        """End an approved correction, or turn a proposal down."""
        from ..corrections.lifecycle import find

        self._require(Role.APPROVER, "revoke a correction")
        with self._changing() as (connection, catalog):
            ledger = self._ledger(connection, catalog)
            revoked = ledger.close(find(connection, correction), REVOKED, note)
            table = self._table(connection, catalog, [revoked])
        self.deliver()
        return table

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
        tries out that one instead, whatever its status. Takes the options of `ingest`.
        """
        from ..corrections.apply import serve
        from ..corrections.lifecycle import find, find_revision

        options = parse_options(**declared)
        with self.store.read() as connection:
            catalog = Catalog.read(connection)
            if correction is not None:
                found = [find(connection, correction)]
                revisions = [find_revision(connection, found[0], revision)]
            elif revision is not None:
                raise InputError("A revision belongs to a correction. Name that with --id.")
            else:
                found = self._chosen(connection, catalog, None, APPROVED)
                revisions = records.newest_revisions(connection, found)
        rules = {one.track_id: rule for one, rule in zip(found, revisions, strict=True)}
        unasked = row_group_keys(catalog) - {*options.group}
        if unasked and _can_reread(source):  # the store's groups are kept without being asked for
            glance = open_sources(source, options)[0]
            next(glance.chunks, None)
            found_too = sorted(unasked & {*glance.reading.ignored})
            options = replace(options, group=(*options.group, *found_too))
        served = [serve(catalog, one, options, rules) for one in open_sources(source, options)]
        return pd.concat(served, ignore_index=True)

    def receipts(self, correction: int | None = None, *, where: Conditions = None) -> pd.DataFrame:
        """For each correction that was approved: raw against served on the forecasts since."""
        return pd.DataFrame([one.summary for one in self.receipt_details(correction, where=where)])

    def receipt_details(
        self, correction: int | None = None, *, where: Conditions = None
    ) -> list["Receipt"]:
        """Each receipt's `summary`, and its hits per day as `daily`."""
        from ..corrections.impact import receipt, receipt_stretches
        from ..corrections.lifecycle import find
        from ..corrections.track_log import read_logs

        with self._reading() as (connection, catalog):
            if correction is None:
                found = self._chosen(connection, catalog, where, None)
            elif (found := [find(connection, correction)])[0].approved_at is None:
                raise InputError(
                    f"Correction {correction} was never approved, so it has no receipt."
                )
            of_track: dict[int, list[Correction]] = {}
            for one in found:
                if one.approved_at is not None and catalog.tracks[one.track_id].live:
                    of_track.setdefault(one.track_id, []).append(one)
            tracks = [catalog.tracks[track] for track in of_track]
            logs = read_logs(connection, catalog, tracks, receipt_stretches(catalog, of_track))
            made = [receipt(log, one) for log in logs for one in of_track[log.track.id]]
        return sorted(made, key=lambda one: one.summary["id"])

    def _follow_up(self) -> None:
        from ..corrections.auto_propose import upkeep

        super()._follow_up()
        upkeep(self.store, self.settings.corrections, now=self.now())

    def _ledger(self, connection: sa.Connection, catalog: Catalog) -> "Ledger":
        from ..corrections.lifecycle import Ledger

        return Ledger(connection, catalog, self.settings.corrections, self.actor, self.now())

    def _chosen(
        self, connection: sa.Connection, catalog: Catalog, where: Conditions, status: str | None
    ) -> list[Correction]:
        found = records.read(connection, statuses=[status] if status in STANDING else ())
        if where:
            tracks = {track.id for track in Selection.parse(where).tracks(catalog)}
            found = [one for one in found if one.track_id in tracks]
        return [one for one in found if status in (None, one.status_at(self.now()))]

    def _table(
        self, connection: sa.Connection, catalog: Catalog, found: Sequence[Correction]
    ) -> pd.DataFrame:
        rows = [
            {
                "id": one.id,
                **track_keys(catalog, catalog.tracks[one.track_id]),
                "status": one.status_at(self.now()),
                **{name: one.recipe[name] for name in ("method", "by", "aci")},
                "revision": one.revision,
                "tag": one.tag,
                "suggestion": revision.suggestion,
                **{name: one.evidence[name] for name in _EVIDENCE},
                **{name: (at := getattr(one, name)) and instant_text(at) for name in _TIMES},
                **{name: getattr(one, name) for name in _PLAIN},
            }
            for one, revision in zip(
                found, records.newest_revisions(connection, found), strict=True
            )
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({"alert_id": "Int64"})


def _can_reread(source: Input) -> bool:
    """Not so for standard input or a pipe."""
    return not isinstance(source, str | Path) or Path(source).is_file() or Path(source).is_dir()
