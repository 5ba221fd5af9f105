"""From target stamps as written to the UTC instant at which each period starts."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Bools, Ints
from ..periods import Period, by_period, is_month_end
from ..store.catalog import Catalog, Series
from ..times import DAY, NO_OFFSET, WEEK
from .repeated_hour import in_second_pass
from .stamps import Written, ends_period, has


class PeriodStarts(NamedTuple):
    instants: Ints
    skipped: Bools  # the stamp names a time that the clock skipped
    passes: Ints  # FIRST_PASS or SECOND_PASS, where the clock repeated it


def period_starts(catalog: Catalog, rows: pd.DataFrame, *, are_actuals: bool) -> PeriodStarts:
    """For entries that have their rules and walls. Actuals may have shorter periods."""
    alike = defaultdict(list)
    for s in catalog.series_in(rows["series"]):
        alike[s.calendar, are_actuals and s.actual_periods, s.week_end, s.month_ends].append(s)
    result = PeriodStarts(*(np.zeros(len(rows), kind) for kind in (np.int64, bool, np.int64)))
    # A stamp at a change of period ends a period of the old length, or starts one of the new.
    inside = rows["wall"].to_numpy() - ends_period(rows["rule"].to_numpy())
    for group in alike.values():
        series, ids = group[0], [s.id for s in group]
        is_alike = np.isin(rows["series"], ids) if len(alike) > 1 else np.ones(len(rows), bool)
        timeline = series.actual_timeline if are_actuals else series.calendar.timeline
        for period, has_period in by_period(timeline, inside):
            if not (chosen := is_alike & has_period).any():
                continue
            part = frames.keep(rows, chosen)
            if not period.sub_daily:
                result.instants[chosen] = _daily_or_longer(part, series, period)
                continue
            starts = _sub_daily(part, series.zone, period, are_actuals=are_actuals)
            if len(part) == len(rows):
                return starts
            for column, values in zip(result, starts, strict=True):
                column[chosen] = values
    return result


def _daily_or_longer(rows: pd.DataFrame, series: Series, period: Period) -> Ints:
    wall, rule = rows["wall"].to_numpy(), rows["rule"].to_numpy()
    written, offset = rows["stamp"].to_numpy(), rows["offset"].to_numpy()
    ends, undeclared = ends_period(rule), ~has(rule, Written.STARTS)
    if period.months:
        if series.month_ends:
            ends |= undeclared & _dated_by_month_end(wall, written, offset)
        start = times.month_start(times.month_number(wall // DAY - 1) + 1 - period.months) * DAY
    else:
        if period.seconds == WEEK:
            ends |= undeclared & (times.weekday(wall // DAY) == series.week_end)
        # A date that ends a period is its last day; a midnight that ends a day starts the next.
        is_last_day = has(rule, Written.DATES_ONLY) | (period.seconds > DAY)
        start = wall + is_last_day * DAY - period.seconds
    local = times.from_wall(np.where(ends, start, wall), series.zone)
    return np.where(ends | (offset == NO_OFFSET), local, written - offset)


def _dated_by_month_end(wall: Ints, written: Ints, offset: Ints) -> Bools:
    """Not so the midnight that starts a month, seen from a zone where it is the evening before."""
    day_edges = (0, DAY - 1)
    is_date = (
        (offset == NO_OFFSET)
        | np.isin(wall % DAY, day_edges)
        | (np.isin(written % DAY, day_edges) & is_month_end(written))
    )
    return np.asarray(is_date & is_month_end(wall))


def _sub_daily(rows: pd.DataFrame, zone: str, period: Period, *, are_actuals: bool) -> PeriodStarts:
    to_start = ends_period(rows["rule"].to_numpy()) * period.seconds
    wall, offset = rows["wall"].to_numpy(), rows["offset"].to_numpy()
    instants, bare = rows["stamp"].to_numpy() - offset - to_start, offset == NO_OFFSET
    skipped, passes = np.zeros(len(rows), bool), np.zeros(len(rows), np.int64)
    if not bare.any():
        return PeriodStarts(instants, skipped, passes)
    np.copyto(instants, times.from_wall(wall - to_start, zone), where=bare)
    if times.zone(zone).utcoffset(None) is None:
        near = bare & (times.offsets(instants - DAY, zone) != times.offsets(instants + DAY, zone))
        if near.any():
            instants[near], skipped[near], passes[near] = _near_clock_change(
                frames.keep(rows, near), zone, to_start[near], are_actuals=are_actuals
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
