"""From target stamps as written to the UTC instant at which each period starts."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Bools, Ints
from ..periods import Period, by_period
from ..store.catalog import DATING_FACTS, Catalog, Series
from ..times import DAY, NO_OFFSET, WEEK
from .floating_dates import days_to_usual_date
from .repeated_hour import in_second_pass
from .stamps import FLAGS, Written, ends_period, has

_FACTS = attrgetter("zone", "period", "period_changes", "actual_periods", *DATING_FACTS)


class PeriodStarts(NamedTuple):
    instants: Ints
    skipped: Bools  # the stamp names a time that the clock skipped
    passes: Ints  # FIRST_PASS or SECOND_PASS, where the clock repeated it


def period_starts(catalog: Catalog, rows: pd.DataFrame, *, are_actuals: bool) -> PeriodStarts:
    """For entries that have their rules and walls. Actuals may have shorter periods."""
    alike = defaultdict(list)
    for series in catalog.series_in(rows["series"]):
        alike[_FACTS(series)].append(series.id)
    result = _unambiguous(np.empty(len(rows), np.int64))
    for ids in alike.values():
        series = catalog.series[ids[0]]
        for period, chosen in _by_period(series, rows, are_actuals=are_actuals):
            if len(alike) > 1:
                chosen &= np.isin(rows["series"], ids)
            if not chosen.any():
                continue
            part = frames.keep(rows, chosen)
            if period.sub_daily:
                starts = _sub_daily(part, series.zone, period, are_actuals=are_actuals)
            else:
                starts = _unambiguous(_daily_or_longer(part, series, period))
            if len(part) == len(rows):
                return starts
            for column, values in zip(result, starts, strict=True):
                column[chosen] = values
    return result


def _unambiguous(instants: Ints) -> PeriodStarts:
    return PeriodStarts(instants, np.zeros(len(instants), bool), np.zeros(len(instants), FLAGS))


def _by_period(
    series: Series, rows: pd.DataFrame, *, are_actuals: bool
) -> Iterator[tuple[Period, Bools]]:
    timeline = series.actual_timeline if are_actuals else series.calendar.timeline
    inside = rows["wall"].to_numpy()
    if len(timeline) > 1:
        # A stamp at a change of period ends a period of the old length, or starts one of the new.
        # A date that ends a day is that very day.
        rule = rows["rule"].to_numpy()
        is_day = dict(by_period(timeline, inside)).get(Period(DAY), False)
        inside = inside - (ends_period(rule) & ~(is_day & has(rule, Written.DATES_ONLY)))
    return by_period(timeline, inside)


def _daily_or_longer(rows: pd.DataFrame, series: Series, period: Period) -> Ints:
    wall, rule = rows["wall"].to_numpy(), rows["rule"].to_numpy()
    written, offset = rows["stamp"].to_numpy(), rows["offset"].to_numpy()
    ends, undeclared = ends_period(rule), ~has(rule, Written.STARTS)
    if period.months and series.usual_date:  # each stamp is then a date on the series' clock
        wall = wall + days_to_usual_date(wall // DAY, series.usual_date) * DAY
        offset = np.full_like(offset, NO_OFFSET)
    elif period.name and series.usual_date:
        moves = days_to_usual_date(wall // DAY, series.usual_date, period) * DAY
        wall, written = wall + moves, written + moves
    if not period.is_fixed and series.month_ends:
        # A release that took these periods for days stored their dates as written.
        as_written = undeclared | has(rule, Written.UPGRADED)
        ends |= as_written & _dated_by_last_day(period, wall, written, offset)
    elif period.seconds == WEEK:
        ends |= undeclared & (times.weekday(wall // DAY) == series.week_end)
    if ends.any():
        wall = np.where(ends, _start_before(wall, rule, period), wall)
    return _on_the_clock(ends | (offset == NO_OFFSET), wall, series.zone, written, offset)


def _start_before(end: Ints, rule: Ints, period: Period) -> Ints:
    if period.months:
        return times.month_start(times.month_number(end // DAY - 1) + 1 - period.months) * DAY
    if period.name:
        return period.first_days[period.number(end) - 1] * DAY
    # A date that ends a period is its last day; a midnight that ends a day starts the next.
    is_last_day = has(rule, Written.DATES_ONLY) | (period.seconds > DAY)
    return np.asarray(end + is_last_day * DAY - period.seconds)


def _on_the_clock(these: Bools, wall: Ints, zone: str, written: Ints, offset: Ints) -> Ints:
    """Instants: some from their readings on the zone's clock, and the others by their offsets."""
    if these.all():
        return times.from_wall(wall, zone)
    instants = written - offset
    instants[these] = times.from_wall(wall[these], zone)
    return instants


def _dated_by_last_day(period: Period, wall: Ints, written: Ints, offset: Ints) -> Bools:
    """Not so the midnight that starts a month, seen from a zone where it is the evening before."""
    day_edges = (0, DAY - 1)
    is_date = (
        (offset == NO_OFFSET)
        | np.isin(wall % DAY, day_edges)
        | (np.isin(written % DAY, day_edges) & period.is_last_day(written))
    )
    return np.asarray(is_date & period.is_last_day(wall))


def _sub_daily(rows: pd.DataFrame, zone: str, period: Period, *, are_actuals: bool) -> PeriodStarts:
    wall, written, offset = (rows[name].to_numpy() for name in ("wall", "stamp", "offset"))
    ends, bare = ends_period(rows["rule"].to_numpy()), offset == NO_OFFSET
    if ends.any():
        wall, written = wall - ends * period.seconds, written - ends * period.seconds
    instants, skipped, passes = _unambiguous(_on_the_clock(bare, wall, zone, written, offset))
    if bare.any() and times.zone(zone).utcoffset(None) is None:
        near = bare & (times.offsets(instants - DAY, zone) != times.offsets(instants + DAY, zone))
        if near.any():
            instants[near], skipped[near], passes[near] = _near_clock_change(
                frames.keep(rows, near), zone, ends[near] * period.seconds, are_actuals=are_actuals
            )
    return PeriodStarts(instants, skipped, passes)


def _near_clock_change(
    rows: pd.DataFrame, zone: str, to_start: Ints, *, are_actuals: bool
) -> PeriodStarts:
    """For bare stamps, which lie `to_start` seconds after their period's start.

    Some logs number a day's hours, and some print the clock at each hour's end. The two differ at
    a clock change, where only the log's own way fits.
    """

    def is_repeated(wall: Ints) -> Bools:
        first, second = times.from_wall(wall, zone), times.from_wall(wall, zone, second_pass=True)
        return np.asarray(first != second)

    def is_skipped(wall: Ints) -> Bools:
        return np.asarray(times.to_wall(times.from_wall(wall, zone), zone) != wall)

    end = rows["wall"].to_numpy()
    start, second = end - to_start, np.zeros(len(rows), bool)
    if (in_doubt := is_repeated(start) | is_repeated(end)).any():
        second[in_doubt] = in_second_pass(frames.keep(rows, in_doubt), are_actuals=are_actuals)
    only_by_clock = pd.Series(second & ~is_repeated(start))
    that_night = [rows["series"].to_numpy(), rows["band"].to_numpy(), (end + DAY // 2) // DAY]
    by_clock = only_by_clock.groupby(that_night).transform("any").to_numpy() | is_skipped(start)
    read = np.where(by_clock, end, start)
    instants = times.from_wall(read, zone, second_pass=second) - by_clock * to_start
    passes = np.where(second, int(Written.SECOND_PASS), int(Written.FIRST_PASS)) * in_doubt
    return PeriodStarts(instants, is_skipped(read), passes)
