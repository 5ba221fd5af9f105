"""Issuing, listing and rebuilding reports."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from .. import times
from ..actors import Role
from ..errors import CovauditError
from ..legacy.keys import Day, Selection
from ..legacy.selection import Conditions, Where
from ..paths import user_path
from ..store.reports import Report, log_policy, reports
from .base import Actions

if TYPE_CHECKING:
    from ..report.issuing import Issuer

_COLUMNS = [
    *("id", "since", "until", "selection", "status", "met", "not_met", "inconclusive", "issued_at"),
    *("preparer", "signer", "supersedes", "superseded_by", "scheduled", "seq", "manifest_sha256"),
]


class ReportActions(Actions):
    def report(
        self,
        out: str | Path,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        key: str | Path | None = None,
    ) -> pd.DataFrame:
        """Issue a report as one zip, signed with `key` or else with the settings' `key_file`.

        Returns its row of `reports`.
        """
        self._require(Role.OPERATOR, "issue a report")
        selection = Selection.parse(where, since, until)
        return _table([self._issuer(key).issue(selection, user_path(out))])

    def reports(self) -> pd.DataFrame:
        """The issued reports, newest first."""
        with self.store.read() as connection:
            return _table(reports.read(connection, order=reports.c.id.desc()))

    def rebuild_report(self, report: int, out: str | Path) -> None:
        """Write an issued report again, with its rows as they stood then. Nothing is recorded."""
        self._issuer(None, signs=False).rebuild(int(report), user_path(out))

    def _follow_up(self) -> None:
        try:
            super()._follow_up()
        finally:
            with self.store.write() as connection:
                log_policy(
                    connection, self.settings.reports.judging, actor=self.actor, now=self.now()
                )
            if self.settings.reports.schedules:
                self._keep_schedules()

    def _keep_schedules(self) -> None:
        """One schedule's failure does not hold up the others. The next check tries it again."""
        from ..report.schedule import issue_owed, owed

        failures = []
        for schedule in self.settings.reports.schedules:
            folder = self._beside_settings(schedule.folder)
            try:
                for selection in owed(self._issuer(None, signs=False), schedule):
                    issue_owed(self._issuer(None), selection, folder)
            except CovauditError as error:
                failures.append(type(error)(f"A scheduled report was not issued. {error}"))
        if failures:
            raise failures[0]

    def _issuer(self, key: str | Path | None, *, signs: bool = True) -> "Issuer":
        from ..report.issuing import Issuer
        from ..report.seal.signing import private_key

        policy = self.settings.reports
        if key is None and policy.key_file is not None:
            key = self._beside_settings(policy.key_file)
        signer = private_key(Path(key)) if signs and key is not None else None
        return Issuer(self.store, policy, self.actor, self.now(), signer)

    def _beside_settings(self, path: str) -> Path:
        """A scheduled job's working folder is rarely the one that its author had in mind."""
        return (self.config.parent if self.config else Path()) / user_path(path)


def _table(found: Sequence[Report]) -> pd.DataFrame:
    successors = {one.supersedes: one.id for one in found}
    rows = [
        vars(one)
        | {verdict.replace(" ", "_"): count for verdict, count in one.verdicts.items()}
        | {
            "selection": str(Where.parse(one.selection)) or None,
            "status": "superseded"
            if one.id in successors
            else "final"
            if one.final
            else "provisional",
            "issued_at": times.instant_text(one.issued_at),
            "superseded_by": successors.get(one.id),
        }
        for one in found
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.astype({"supersedes": "Int64", "superseded_by": "Int64"})
