"""The reports that `check` issues once their period has ended."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from .. import times
from ..errors import InputError
from ..legacy.keys import Selection
from ..legacy.selection import Where
from ..settings.reports import Schedule
from ..store.catalog import Catalog
from ..store.reports import file_name, reports
from ..store.spans import Spans
from .data import scope
from .data.snapshot import Days
from .issuing import Issuer

_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def owed(issuer: Issuer, schedule: Schedule) -> list[Selection]:
    """The ended periods without a scheduled report, or with a provisional one that is now settled.

    A new schedule starts with the newest ended period that holds forecasts.
    """
    # A selection drops a key without values, and would then report on every track.
    if empty := [key for key, values in schedule.where.items() if not values]:
        raise InputError(f"Give {empty[0]} a value in the schedule's `where`, or remove it.")
    where = Where.parse(schedule.where)
    with issuer.store.read() as connection:
        catalog, issued = Catalog.read(connection), reports.read(connection)
    tracks = Selection(where).tracks(catalog)
    if not tracks:
        return []
    standing = {
        (times.day_number(one.since), times.day_number(one.until)): one
        for one in issued
        if one.scheduled and one.selection == scope.spelled(where)
    }

    def end(period: Days) -> int:
        return scope.period_instants(catalog, tracks, *period)[1]

    def is_owed(period: Days) -> bool:
        if period in standing and standing[period].final:
            return False
        wait = issuer.policy.final_after if period in standing else schedule.wait
        return issuer.now >= end(period) + times.parse_duration(wait)

    *periods, silent = _periods(Spans.of(catalog, tracks), _MONTHS[schedule.every])
    reported = [period for period in periods if period in standing]
    if not reported:
        periods = [period for period in periods if is_owed(period)][-1:]
    else:
        periods = periods[periods.index(reported[0]) :]
        # Forecasts that stop while the schedule runs get one more report, which shows it.
        periods += [silent] * (standing[reported[0]].issued_at < end(silent))
    return [Selection(where, *period) for period in periods if is_owed(period)]


def _periods(spans: Spans, months: int) -> list[Days]:
    """From the period of the first forecast to the one after that of the last."""
    oldest, newest = times.month_number(np.array([spans.first.min(), spans.last.max()])) // months
    starts = times.month_start(np.arange(oldest, newest + 3) * months).tolist()
    return [(first, after - 1) for first, after in pairwise(starts)]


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
