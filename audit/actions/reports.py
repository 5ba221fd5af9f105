"""Issuing, listing, rebuilding and verifying reports."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any

import pandas as pd

from .. import times
from ..actors import Role
from ..alerts.responses import checked_text
from ..errors import InputError
from ..labels import Conditions, Where
from ..metrics.selection import Day, Selection
from ..paths import user_path
from ..store.reports import Report, countersignatures, file_name, files_of, reports
from .base import Actions

if TYPE_CHECKING:
    from ..report.answers import Verification
    from ..report.verification import Keys

_COLUMNS = [
    *("id", "since", "until", "selection", "status", "delivered", "fell_short", "met", "not_met"),
    *("inconclusive", "issued_at", "preparer", "signer", "countersigned_by", "supersedes"),
    *("superseded_by", "scheduled", "seq", "manifest_sha256"),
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
        against: str | None = None,
    ) -> pd.DataFrame:
        """Issue a report as one zip, and return its row of `reports`.

        Args:
            out: The file to write, ending in .zip.
            where: Conditions on tracks, groups or hours, such as {"series": "north"}.
            since, until: The first and last local days. By default, those of the log.
            key: The file of a private key to sign with. By default, the settings' `key_file`.
            against: The model to compare others with. By default the settings', else the oldest.
        """
        from ..metrics.comparison import baseline_name
        from ..report.issuing import Issuer
        from ..report.seal.signing import private_key

        self._require(Role.OPERATOR, "issue a report")
        selection, policy = Selection.parse(where, since, until), self.settings.reports
        if against is not None:
            with self._reading() as (_, catalog):
                against = baseline_name(catalog, selection.tracks(catalog), against)
            policy = policy.model_copy(update={"against": against})
        key_path = policy.key_path(self.config) if key is None else Path(key)
        signing_key = private_key(key_path) if key_path else None
        font = policy.font_path(self.config)
        issuer = Issuer(self.store, policy, self.actor, self.now(), signing_key, font)
        return _report_table([issuer.issue(selection, user_path(out))], {})

    def reports(self) -> pd.DataFrame:
        """The issued reports, newest first."""
        with self.store.read() as connection:
            issued = reports.read(connection, order=reports.c.id.desc())
            return _report_table(issued, countersignatures(connection))

    def countersign(
        self, report: int, *, key: str | Path, note: str = "", out: str | Path | None = None
    ) -> pd.DataFrame:
        """Add a reviewer's signature to a report, if it verifies, and return its row of `reports`.

        Its zip holds the signature from then on. `out` is where to write that now.
        """
        from ..report.rebuilding import countersign
        from ..report.seal.signing import private_key

        self._require(Role.OPERATOR, "countersign a report")
        signing_key, note, number = private_key(Path(key)), checked_text(note), int(report)
        with TemporaryDirectory() as folder:
            path = Path(folder, "report.zip") if out is None else user_path(out)
            countersign(
                self.store, number, signing_key, note, path, actor=self.actor, now=self.now()
            )
        table = self.reports()
        return table[table["id"] == number].reset_index(drop=True)

    def rebuild_report(self, report: int, out: str | Path) -> None:
        """Write an issued report again, with its rows as they stood then. Nothing is recorded."""
        from ..report.rebuilding import rebuild

        rebuild(self.store, int(report), user_path(out))

    def report_zip(self, report: int) -> bytes:
        """What `rebuild_report` writes."""
        with TemporaryDirectory() as folder:
            self.rebuild_report(report, path := Path(folder, "report.zip"))
            return path.read_bytes()

    def report_pdf(self, report: int) -> bytes:
        """The PDF alone, as it was issued. Only the whole zip can be verified."""
        from ..report.seal.bundle import PDF

        with self.store.read() as connection:
            return files_of(connection, int(report)).read(PDF)

    def report_public_key(self, report: int) -> bytes:
        """The .pub file of the key that signed it, whichever key is in use now."""
        from ..report.seal.bundle import MANIFEST
        from ..report.seal.signing import public_key_file

        with self.store.read() as connection:
            manifest = json.loads(files_of(connection, int(report)).read(MANIFEST))
        if not (key := manifest["record"]["public_key"]):
            raise InputError(f"Report {report} is unsigned, so it has no public key.")
        return public_key_file(key)

    @staticmethod
    def report_file_name(report: int, since: str, until: str) -> str:
        """The name that a schedule would give the report's zip."""
        return file_name(report, since, until)

    @staticmethod
    def verify_report(
        report: str | Path | IO[bytes], *, public_key: "Keys" = None
    ) -> "Verification":
        """`covaudit.report.verification.verify`. The report may be from any store."""
        from ..report.verification import verify

        return verify(report, public_key=public_key)


def _report_table(issued: list[Report], signed: Mapping[int, list[dict[str, Any]]]) -> pd.DataFrame:
    successors = {report.supersedes: report.id for report in issued}

    def row(report: Report) -> dict[str, object]:
        status = "final" if report.final else "provisional"
        return {
            **vars(report),
            **{verdict.replace(" ", "_"): count for verdict, count in report.verdicts.items()},
            "selection": str(Where.parse(report.selection)) or None,
            "status": "superseded" if report.id in successors else status,
            "issued_at": times.instant_text(report.issued_at),
            "countersigned_by": ", ".join(s["reviewer"] for s in signed.get(report.id, ())) or None,
            "superseded_by": successors.get(report.id),
        }

    table = pd.DataFrame(map(row, issued), columns=_COLUMNS)
    return table.astype(
        dict.fromkeys(("delivered", "fell_short", "supersedes", "superseded_by"), "Int64")
    )
