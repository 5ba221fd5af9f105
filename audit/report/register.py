"""The issued reports as a table."""

from collections.abc import Sequence

import pandas as pd

from .. import times
from ..labels import Where
from ..store.reports import Report

_COLUMNS = [
    *("id", "since", "until", "selection", "status", "met", "not_met", "inconclusive", "issued_at"),
    *("preparer", "signer", "supersedes", "superseded_by", "scheduled", "seq", "manifest_sha256"),
]


def report_table(reports: Sequence[Report]) -> pd.DataFrame:
    successors = {report.supersedes: report.id for report in reports}

    def row(report: Report) -> dict[str, object]:
        status = "final" if report.final else "provisional"
        return {
            **vars(report),
            **{verdict.replace(" ", "_"): count for verdict, count in report.verdicts.items()},
            "selection": str(Where.parse(report.selection)) or None,
            "status": "superseded" if report.id in successors else status,
            "issued_at": times.instant_text(report.issued_at),
            "superseded_by": successors.get(report.id),
        }

    table = pd.DataFrame(map(row, reports), columns=_COLUMNS)
    return table.astype({"supersedes": "Int64", "superseded_by": "Int64"})
