"""The reports that `check` issues once their period has ended."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from .. import times
from ..coverage.keys import Selection
from ..errors import InputError
from ..settings.reports import Schedule
from ..store.catalog import Catalog
from ..store.reports import file_name, reports
from ..store.selection import Where
from ..store.spans import Spans
from . import scope
from .issuing import Issuer

_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def owed(issuer: Issuer, schedule: Schedule) -> list[Selection]:
    """The ended periods that have no scheduled report yet, or only a provisional one that is
    now settled. A new schedule starts with the newest ended period that holds forecasts."""
    where = Where.parse(schedule.where)
    with issuer.store.read() as connection:
        catalog = Catalog.read(connection)
        issued = [
            r
            for r in reports.read(connection)
            if r.scheduled and r.selection == scope.spelled(where)
        ]
    tracks = Selection(where).tracks(catalog)
    if not tracks:
        return []
    spans, length = Spans.of(catalog, tracks), _MONTHS[schedule.every]
    oldest, newest = times.month_number(np.array([spans.first.min(), spans.last.max()])) // length
    # One period past the last forecast is reported too, to show that they stopped.
    starts = times.month_start(np.arange(oldest, newest + 3) * length).tolist()
    periods = [(first, after - 1) for first, after in pairwise(starts)]
    standing = {(times.day_number(one.since), times.day_number(one.until)): one for one in issued}

    def is_past(period: tuple[int, int], wait: str) -> bool:
        end = scope.period_instants(catalog, tracks, *period)[1]
        return issuer.now >= end + times.parse_duration(wait)

    begun = next((period for period in periods if period in standing), None)
    begun = begun or next((p for p in periods[-2::-1] if is_past(p, schedule.wait)), None)
    return [
        Selection(where, *period)
        for period in periods[periods.index(begun) if begun else len(periods) :]
        if (
            not standing[period].final and is_past(period, issuer.policy.final_after)
            if period in standing
            else is_past(period, schedule.wait)
        )
    ]


def issue_owed(issuer: Issuer, selection: Selection, folder: Path) -> None:
    """Each report gets a file of its own, so a final one never replaces a provisional one."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The folder {folder} for scheduled reports cannot be made: {error.strerror}. "
            "Change `folder` in [[reports.schedules]]."
        ) from None
    with issuer.store.read() as connection:
        number = reports.next_id(connection)
    since, until = times.day_text(np.array([selection.first, selection.last]))
    with suppress(scope.NothingDueError):
        issuer.issue(selection, folder / file_name(number, since, until), scheduled=True)
