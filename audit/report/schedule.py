"""The reports that `check` issues once their period has ended."""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pandas as pd

from .. import times
from ..actors import Actor
from ..errors import CovauditError, InputError
from ..labels import Where
from ..metrics.selection import Selection
from ..settings.reports import ReportPolicy, ReportSchedule, beside_settings
from ..store.catalog import Catalog
from ..store.engine import Store
from ..store.in_place import Days
from ..store.reports import file_name, log_policy, reports
from ..store.spans import Spans

_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def keep_schedules(
    store: Store,
    policy: ReportPolicy,
    *,
    config: Path | None,
    actor: Actor,
    clock: Callable[[], int],
) -> None:
    """Log the policy if it has changed, and issue the reports that its schedules owe.

    `config` is the settings file, which the policy's paths are relative to. One schedule's failure
    does not hold up the others: the first is raised at the end, and the next check tries again.
    """
    with store.write() as connection:
        log_policy(connection, policy.judging, actor=actor, now=clock())
    failures = []
    for schedule in policy.schedules:
        # Every check comes here, and most need none of the libraries that these load.
        from .data.scope import NothingDueError
        from .issuing import Issuer
        from .seal.signing import private_key

        try:
            where = _where(schedule)
            for period in _owed(store, policy, schedule, where, clock()):
                key = private_key(path) if (path := policy.key_path(config)) else None
                out = _new_file(store, period, beside_settings(config, schedule.folder))
                issuer = Issuer(store, policy, actor, clock(), key, policy.font_path(config))
                with suppress(NothingDueError):
                    issuer.issue(Selection(where, *period), out, scheduled=True)
        except CovauditError as error:
            failures.append(type(error)(f"A scheduled report was not issued. {error}"))
    if failures:
        raise failures[0]


def _where(schedule: ReportSchedule) -> Where:
    # A selection drops a key without values, and would then report on every track.
    if empty := [key for key, values in schedule.where.items() if not values]:
        raise InputError(f"Give {empty[0]} a value in the schedule's `where`, or remove it.")
    return Where.parse(schedule.where)


def _owed(
    store: Store, policy: ReportPolicy, schedule: ReportSchedule, where: Where, now: int
) -> list[Days]:
    """The ended periods without a scheduled report, or with a provisional one that is now settled.

    A new schedule starts with the newest ended period that holds forecasts.
    """
    from .data import scope

    with store.read() as connection:
        catalog, issued = Catalog.read(connection), reports.read(connection)
    if not (tracks := Selection(where).tracks(catalog)):
        return []
    standing = {
        (times.day_number(report.since), times.day_number(report.until)): report
        for report in issued
        if report.scheduled and report.selection == scope.canonical(where)
    }

    def end(period: Days) -> int:
        return scope.period_instants(catalog, tracks, *period)[1]

    def is_owed(period: Days) -> bool:
        if period in standing and standing[period].final:
            return False
        wait = policy.final_after if period in standing else schedule.wait
        return now >= end(period) + times.parse_duration(wait)

    *periods, after_last = _periods(Spans.of(catalog, tracks), _MONTHS[schedule.every])
    if first_reported := next((period for period in periods if period in standing), None):
        periods = periods[periods.index(first_reported) :]
        # Forecasts that stop while the schedule runs get one more report, which shows it.
        if standing[first_reported].issued_at < end(after_last):
            periods.append(after_last)
    else:
        periods = [period for period in periods if is_owed(period)][-1:]
    return [period for period in periods if is_owed(period)]


def _periods(spans: Spans, months: int) -> list[Days]:
    """First and last days, from the period of the first forecast to that after the last one's."""
    oldest, newest = times.month_number(spans.first.min()), times.month_number(spans.last.max())
    numbers = pd.Series(range(oldest // months, newest // months + 3))
    starts = times.month_start(numbers * months).tolist()
    return [(first, after - 1) for first, after in pairwise(starts)]


def _new_file(store: Store, period: Days, folder: Path) -> Path:
    """The name has the report's number, so a final one never replaces a provisional one."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The folder {folder} for scheduled reports cannot be made: {error.strerror}. "
            "Change `folder` in [[reports.schedules]]."
        ) from None
    with store.read() as connection:
        number = reports.next_id(connection)
    return folder / file_name(number, *(str(times.date_of(day)) for day in period))
