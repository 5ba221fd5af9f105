"""The horizon of a forecast that gives its issue time instead of naming one.

Each model of a series counts its horizons by one scheme, which follows from its issue times:

- in periods (1, 2, 3), from the period of the issue to that of the target;
- in local days (D+0, D+1), if the series is sub-daily and the model issues at most thrice a day;
- and then, if it has several daily runs, for each of them (D+1 11:00, D+1 18:00).

A job that ends around midnight, or around the hour, counts from one side of it. A desk that
neither issues nor forecasts at weekends counts only the days on which it works.

A scheme is text: a period such as "1h", or "days" and the names of any runs. Then may come the
time by which issue times are moved, such as "+90min" or "+3d", and the days that count. Last,
"scattered" says that a target's horizon is an accident of its date, so that no track owes it.
"""

from collections import Counter
from itertools import chain, islice, repeat
from statistics import median
from typing import Any, NamedTuple

import pandas as pd

from .. import times
from ..array_types import Array, Ints
from ..periods import FROM_THE_START, Calendar, Period, Timeline
from ..schedules.calendar import day_traits
from ..schedules.habits import rests_on_holidays
from ..store.catalog import Series
from ..store.schedules import HOLIDAY, WEEKEND
from ..times import DAY, HOUR, MINUTE
from .stamp_sets import StampSet

IN_DAYS, SCATTERED = "days", "scattered"
_ONE_ISSUE = 2 * MINUTE  # its rows are often stamped a little apart, as each is written
_RERUN, _FEW_RERUNS = 30 * MINUTE, 3
_FIRST_GAPS = 200  # only these decide, so that a track keeps its name as the log grows
_FREQUENT, _FREQUENT_SHARE = 6.5 * HOUR, 0.7
_RUN_WIDTH = 90 * MINUTE  # issues this close on the clock are one daily run, summer time and all
_QUARTER = 15 * MINUTE
_RUN_DAYS, _RUN_SHARE = 14, 0.5  # a run recurs on so many days, or on this share of them
_JITTER, _JITTER_SHARE = 1 / 6, 0.9  # of a period, and of the issues within twice that
_MINUTES = "min"
_DAYS_OFF = {"weekdays": WEEKEND, "workdays": WEEKEND | HOLIDAY}  # by the days that count
_DESK_WEEKDAYS, _ODD_DAYS = 3, 0.02  # it issues on so many, and works this share of its days off
_UNNAMED = "*"  # marks the run that came alone at first, and so keeps the plain name


def infer_scheme(
    issues: StampSet, period: Period, unit: str | None = None, *, target: int = 0
) -> str:
    """From the issue times on the series' clock, and its period when they began.

    A `unit` to count in, days or the period, may be declared. `target` is a target's time of day.
    """
    stamps = issues.stamps()
    in_days = unit == IN_DAYS if unit else period.sub_daily and not _is_frequent(issues, period)
    shift = _shift(stamps, DAY) if in_days else _shift(stamps - target, min(period.seconds, DAY))
    runs = _daily_runs(stamps.tolist()) if in_days and not unit else []
    moved = [f"{shift // MINUTE:+}{_MINUTES}"] if shift else []
    return " ".join([IN_DAYS if in_days else str(period), *runs, *moved])


def following(periods: Timeline, scheme: str) -> str:
    """The scheme, with each later period that its unit cannot count, as in 1mo,dekad@2025-01-01."""
    unit, *rest = scheme.split()
    first = periods[0][1]
    if unit != str(first) or all(
        not (p.name or first.name) and (p.is_fixed or first.months) for _, p in periods[1:]
    ):
        return scheme
    later = (f"{period}@{times.date_of(start // DAY)}" for start, period in periods[1:])
    return " ".join([",".join([unit, *later]), *(r for r in rest if r.endswith(_MINUTES))])


def _units(text: str) -> Timeline:
    first, *later = (part.partition("@") for part in text.split(","))
    changes = ((times.day_number(day) * DAY, Period.parse(period)) for period, _, day in later)
    return ((FROM_THE_START, Period.parse(first[0])), *changes)


def shifted_scheme(unit: Period, days: int) -> str:
    """For uneven dates: see uneven_dates.py."""
    return f"{unit} {days:+}d"


def _shift(issues: Ints, unit: int) -> int:
    """The seconds to add to the issue times of a job that ends around the start of a day or period.

    They put all its issues on the side of that start on which the first few fell.
    """
    reach = int(min(_JITTER * unit, _RUN_WIDTH)) // MINUTE * MINUTE
    after_start = _signed(issues, unit)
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
    return reach if median(near[:5].tolist()) >= 0 else -reach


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
    span = day_traits(calendar, pd.RangeIndex(issued[0], forecast[-1]).to_numpy())
    if not (span & WEEKEND).any():
        return scheme
    days = "workdays" if rests_on_holidays(calendar, forecast.tolist()) else "weekdays"
    return f"{scheme} {days}"


def _is_frequent(issues: StampSet, period: Period) -> bool:
    """Whether the model issues more often than thrice a day, leaving out a few reruns."""
    is_gap, counts = issues.step[:-1] > _ONE_ISSUE, issues.gaps
    runs = (column[is_gap][:_FIRST_GAPS].tolist() for column in (issues.step[:-1], counts))
    gaps = [*islice(chain(*map(repeat, *runs)), _FIRST_GAPS)]
    without_reruns = [gap for gap in gaps if gap > min(_RERUN, period.seconds // 2)]
    if len(gaps) - len(without_reruns) <= _FEW_RERUNS:
        gaps = without_reruns
    never_pauses = counts[~is_gap].max(initial=0) > _RERUN // MINUTE
    by_the_minute = period.seconds <= _ONE_ISSUE and not is_gap.all()
    is_frequent = sum(gap <= _FREQUENT for gap in gaps) > _FREQUENT_SHARE * len(gaps)
    return bool(never_pauses or by_the_minute or is_frequent)


def _daily_runs(issues: list[int]) -> list[str]:
    """The times of day at which a model regularly issues, if some days have several of them."""
    enough = max(2, min(_RUN_DAYS, _RUN_SHARE * len({at // DAY for at in issues})))
    runs = []  # each one's time of day, and its days
    while issues:
        quarters = Counter(at % DAY // _QUARTER for at in issues)
        busiest = max(sorted(quarters), key=quarters.__getitem__) * _QUARTER
        in_run = [at for at in issues if abs(_signed(at - busiest)) <= _RUN_WIDTH]
        if len(days := sorted({at // DAY for at in in_run})) >= enough:
            # Named for its first issues, to the half hour, so that later ones do not rename it.
            usual = busiest + median(_signed(at - busiest) for at in in_run[:5])
            runs.append((round(usual / _RERUN) * _RERUN % DAY, days))
        issues = sorted({*issues} - {*in_run})
    # A run that merely moved to another hour is still the one run of its day.
    runs_by_day = Counter(day for _, days in runs for day in days)
    if sum(count > 1 for count in runs_by_day.values()) < enough:
        return []
    # Runs are dated by their second day, so that one stray issue renames no track.
    first, second = sorted((days for _, days in runs), key=lambda days: days[1])[:2]
    came_alone = first if sum(day < second[1] for day in first) > _RUN_DAYS else None
    return [
        f"{at // HOUR:02}:{at % HOUR // MINUTE:02}" + _UNNAMED * (days is came_alone)
        for at, days in sorted(runs, key=lambda run: run[0])
    ]


def _signed(seconds: Any, unit: int = DAY) -> Any:
    """Seconds after the nearest start of a day or other unit, and negative before it."""
    return (seconds + unit // 2) % unit - unit // 2


def leads(scheme: str, zone: str, calendar: str | None, issued: Ints, target: Ints) -> Ints:
    """A number for each forecast's horizon, which `horizon_name` puts in words."""
    unit, runs, shift, days_off = _parts(scheme)
    if unit == IN_DAYS:
        issue_wall = times.to_wall(issued, zone)
        lead = times.to_wall(target, zone) // DAY - (issue_wall + shift) // DAY
    else:
        units = _units(unit)
        lead = Calendar(zone, units[-1][1], units if units[1:] else ()).lead(issued + shift, target)
    if days_off and len(lead):
        first, last = (times.to_wall(at, zone) // DAY for at in (issued + shift, target))
        lead = lead - _count_days(first, last, calendar, days_off)
    if not runs:
        return lead
    clocks = (int(run[:2]) * HOUR + int(run[3:5]) * MINUTE for run in runs)
    apart = pd.DataFrame({run: abs(_signed(issue_wall - at)) for run, at in enumerate(clocks)})
    nearest: Array = apart.idxmin(axis=1).to_numpy()
    return lead * len(runs) + nearest


def _count_days(first: Ints, last: Ints, calendar: str | None, traits: int) -> Ints:
    """The days with any of the traits, from each first day up to but not including its last."""
    days = pd.RangeIndex(min(first.min(), last.min()), max(first.max(), last.max()) + 1)
    counts = pd.Series(day_traits(calendar, days.to_numpy()) & traits > 0, days)
    before = counts.cumsum() - counts
    return (before.reindex(last) - before.reindex(first).to_numpy()).to_numpy("int64")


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
    unit, *runs = scheme.removesuffix(SCATTERED).split()
    days_off = _DAYS_OFF[runs.pop()] if runs and runs[-1] in _DAYS_OFF else 0
    moved = runs.pop() if runs and runs[-1][0] in "+-" else "+0d"
    count, size = (moved[:-1], DAY) if moved[-1] == "d" else (moved.removesuffix(_MINUTES), MINUTE)
    return _Parts(unit, runs, int(count) * size, days_off)


def horizons_differ(old: Series, new: Series) -> bool:
    """Whether forecasts that the series had may now have other horizons."""
    return any(
        new.schemes.get(model, scheme) != scheme
        or (old.holidays != new.holidays and _parts(scheme).days_off)
        for model, scheme in old.schemes.items()
    )
