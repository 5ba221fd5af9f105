"""The horizon of a forecast that gives its issue time instead of naming one.

Each model of a series counts its horizons by one scheme, which follows from its issue times:

- in periods (1, 2, 3), from the period of the issue to that of the target;
- in local days (D+0, D+1), if the series is sub-daily and the model issues at most thrice a day;
- and then, if it has several daily runs, for each of them (D+1 11:00, D+1 18:00).

A job that ends around midnight, or around the hour, counts from one side of it. A desk that
neither issues nor forecasts at weekends counts only the days on which it works.

A scheme is text: a period such as "1h", or "days" and the names of any runs. Then may come the
minutes by which issue times are moved to that side, such as "+90min", and the days that count.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import times
from ..array_types import Ints
from ..periods import Calendar, Period
from ..schedules.calendar import day_traits
from ..schedules.habits import skipped_holidays
from ..store.catalog import Series
from ..store.schedules import HOLIDAY, WEEKEND
from ..times import DAY, HOUR, MINUTE
from .stamp_sets import StampSet

IN_DAYS = "days"
_ONE_ISSUE = 2 * MINUTE  # its rows are often stamped a little apart, as each is written
_RERUN, _FEW_RERUNS = 30 * MINUTE, 3
_FIRST_GAPS = 200  # only these decide, so that a track keeps its name as the log grows
_FREQUENT, _FREQUENT_SHARE = 6.5 * HOUR, 0.7
_RUN_WIDTH = 90 * MINUTE  # issues this close on the clock are one daily run, summer time and all
_RUN_DAYS, _RUN_SHARE = 14, 0.5  # a run recurs on so many days, or on this share of them
_JITTER, _JITTER_SHARE = 1 / 6, 0.9  # of a period, and of the issues within twice that
_MINUTES = "min"
_DAYS_OFF = {"weekdays": WEEKEND, "workdays": WEEKEND | HOLIDAY}  # by the days that count
_DESK_WEEKDAYS, _ODD_DAYS = 3, 0.02  # it issues on so many, and works this share of its days off
_UNNAMED = "*"  # marks the run that came alone at first, and so keeps the plain name


def infer_scheme(issues: StampSet, period: Period, unit: str | None = None) -> str:
    """From the issue times on the series' clock, and its period when they began.

    A `unit` to count in, days or the period, may be declared.
    """
    stamps = issues.stamps()
    in_days = unit == IN_DAYS if unit else period.sub_daily and not _is_frequent(issues, period)
    shift = _shift(stamps, DAY if in_days else min(period.seconds, DAY))
    runs = _daily_runs(stamps) if in_days and not unit else []
    moved = [f"{shift // MINUTE:+}{_MINUTES}"] if shift else []
    return " ".join([IN_DAYS if in_days else str(period), *runs, *moved])


def _shift(issues: Ints, unit: int) -> int:
    """Seconds that put the issues around the start of a day or period on the first ones' side."""
    reach = int(min(_JITTER * unit, _RUN_WIDTH)) // MINUTE * MINUTE
    after_start = (issues + unit // 2) % unit - unit // 2
    near = after_start[abs(after_start) < reach]
    is_one_job = len(near) >= _JITTER_SHARE * (abs(after_start) < 2 * reach).sum()
    before, after = near[near < 0], near[near >= 0]
    if not (is_one_job and len(before) and len(after)):
        return 0
    # Stamps that all lie on the start are dates or whole hours, and no job's own times.
    # A job on a clock without summer time has many issues an hour apart.
    apart = HOUR if min(len(before), len(after)) > _FEW_RERUNS else _RERUN
    if after.min() - before.max() > (apart if after.any() else _ONE_ISSUE):
        return 0
    return reach if np.median(near[:5]) >= 0 else -reach


def with_days_off(scheme: str, issues: StampSet, targets: StampSet, calendar: str | None) -> str:
    """The scheme, counting only weekdays or workdays if the model rests on the other days."""
    if _parts(scheme).unit not in (IN_DAYS, "1d") or not targets.size:
        return scheme
    issued, forecast = (pd.unique(stamps.stamps() // DAY) for stamps in (issues, targets))
    works_weekends = any(
        (day_traits(calendar, days) & WEEKEND > 0).mean() > _ODD_DAYS for days in (issued, forecast)
    )
    if works_weekends or len(set(times.weekday(issued))) < _DESK_WEEKDAYS:
        return scheme
    span = day_traits(calendar, np.arange(issued[0], forecast[-1]))
    if not (span & WEEKEND).any():
        return scheme
    kept = np.count_nonzero(day_traits(calendar, forecast) & HOLIDAY)
    rests_on_holidays = calendar and kept < max(1, skipped_holidays(calendar, forecast))
    return f"{scheme} {'workdays' if rests_on_holidays else 'weekdays'}"


def _is_frequent(issues: StampSet, period: Period) -> bool:
    is_gap = issues.step[:-1] > _ONE_ISSUE
    gaps = np.repeat(issues.step[:-1][is_gap], issues.gaps[is_gap].clip(max=_FIRST_GAPS))
    gaps = gaps[:_FIRST_GAPS]
    if (gaps <= min(_RERUN, period.seconds // 2)).sum() <= _FEW_RERUNS:
        gaps = gaps[gaps > min(_RERUN, period.seconds // 2)]
    never_pauses = issues.gaps[~is_gap].max(initial=0) > _RERUN // MINUTE
    by_the_minute = period.seconds <= _ONE_ISSUE and not is_gap.all()
    is_frequent = (gaps <= _FREQUENT).sum() > _FREQUENT_SHARE * len(gaps)
    return bool(never_pauses or by_the_minute or is_frequent)


def _daily_runs(issues: Ints) -> list[str]:
    """The times of day at which a model regularly issues, if some days have several of them."""
    day, clock = np.divmod(issues, DAY)
    all_days = len(np.unique(day))
    enough, runs = max(2, min(_RUN_DAYS, _RUN_SHARE * all_days)), []
    free = np.ones(len(issues), bool)
    while free.any():
        quarters = np.bincount(clock[free] // (15 * MINUTE))
        centre = int(quarters.argmax()) * 15 * MINUTE
        in_run = free & (_apart(clock, centre) <= _RUN_WIDTH)
        if len(days := np.unique(day[in_run])) >= enough:
            # Named for its first issues, to the half hour, so that later ones do not rename it.
            early = (clock[in_run][:5] - centre + DAY // 2) % DAY - DAY // 2 + centre
            runs.append((round(np.median(early) / _RERUN) * _RERUN % DAY, days))
        free &= ~in_run
    # A run that merely moved to another hour is still the one run of its day.
    days_of_runs = np.bincount(np.concatenate([day[:0], *(days for _, days in runs)]) - day[0])
    if (days_of_runs > 1).sum() < enough:
        return []
    # Runs are dated by their second day, so that one stray issue renames no track.
    first, second = sorted((days for _, days in runs), key=lambda days: days[1])[:2]
    came_alone = first if (first < second[1]).sum() > _RUN_DAYS else None
    return [
        f"{at // HOUR:02}:{at % HOUR // MINUTE:02}" + _UNNAMED * (days is came_alone)
        for at, days in sorted(runs, key=lambda run: run[0])
    ]


def _apart(clock: Ints, other: Ints | int) -> Ints:
    """Seconds between times of day, the short way round."""
    return np.asarray(abs((clock - other + DAY // 2) % DAY - DAY // 2))


def leads(scheme: str, zone: str, calendar: str | None, issued: Ints, target: Ints) -> Ints:
    """A number for each forecast's horizon, which `horizon_name` puts in words."""
    unit, runs, shift, days_off = _parts(scheme)
    if unit == IN_DAYS:
        issue_wall = times.to_wall(issued, zone)
        lead = times.to_wall(target, zone) // DAY - (issue_wall + shift) // DAY
    else:
        lead = Calendar(zone, Period.parse(unit)).lead(issued + shift, target)
    if days_off and len(lead):
        first, last = (times.to_wall(at, zone) // DAY for at in (issued + shift, target))
        lead = lead - _count_days(first, last, calendar, days_off)
    if not runs:
        return lead
    run = _apart(issue_wall[:, None], _clocks(runs)).argmin(axis=1)
    return np.asarray(lead * len(runs) + run)


def _count_days(first: Ints, last: Ints, calendar: str | None, traits: int) -> Ints:
    """Those with any of the traits, from each first day up to its last, which is left out."""
    days = np.arange(min(first.min(), last.min()), max(first.max(), last.max()) + 1)
    count_before = np.append(0, (day_traits(calendar, days) & traits > 0).cumsum())
    return np.asarray(count_before[last - days[0]] - count_before[first - days[0]])


def horizon_name(scheme: str, lead: int) -> str:
    unit, runs, *_ = _parts(scheme)
    if unit != IN_DAYS:
        return str(lead)
    days, run = divmod(lead, len(runs) or 1)
    return f"D{days:+}" + (f" {runs[run]}" if runs and _UNNAMED not in runs[run] else "")


class _Parts(NamedTuple):
    unit: str
    runs: list[str]
    shift: int  # the seconds by which issue times are moved
    days_off: int  # the traits of the days that do not count


def _parts(scheme: str) -> _Parts:
    unit, *runs = scheme.split()
    days_off = _DAYS_OFF[runs.pop()] if runs and runs[-1] in _DAYS_OFF else 0
    is_moved = runs and runs[-1].endswith(_MINUTES)
    minutes = int(runs.pop().removesuffix(_MINUTES)) if is_moved else 0
    return _Parts(unit, runs, minutes * MINUTE, days_off)


def horizons_differ(old: Series, new: Series) -> bool:
    """Whether forecasts that the series had may now have other horizons."""
    return any(
        new.schemes.get(model, scheme) != scheme
        or (old.holidays != new.holidays and _parts(scheme).days_off)
        for model, scheme in old.schemes.items()
    )


def _clocks(runs: Sequence[str]) -> Ints:
    return np.array([int(run[:2]) * HOUR + int(run[3:5]) * MINUTE for run in runs])
