"""From target stamps as written to the UTC instant at which each period starts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Bools, Ints
from ..periods import Calendar, Period, is_month_end
from ..store.catalog import Catalog
from ..times import DAY, NO_OFFSET, WEEK


@dataclass(frozen=True)
class StampConvention:
    """How the stamps of some forecasts or actuals label their periods."""

    ends_period: bool
    declared: bool  # by the user, so that a date which looks like a last day is not taken for one
    dates_only: bool
    periods: Mapping[int, Period]  # by series, the length of the periods that they label
    as_written: frozenset[int]  # the series whose dates start their periods, however they look
    oldest_first: bool = False  # whatever the rows suggest: a sync's are no sample of their table


class PeriodStarts(NamedTuple):
    instants: Ints
    skipped: Bools  # the stamp names a time that the clock skipped


def period_starts(
    catalog: Catalog, rows: pd.DataFrame, convention: StampConvention
) -> PeriodStarts:
    """The instant at which each row's period starts.

    `rows` has `series`, `line`, the stamp `target_time` and its `wall` time, and whichever of
    `band`, `case`, `issued_at` and `known_at` tell rows with the same stamp apart.
    """
    treated_alike = defaultdict(list)
    for series_id, period in convention.periods.items():
        series, as_written = catalog.series[series_id], series_id in convention.as_written
        treated_alike[series.zone, period, series.week_end, as_written].append(series_id)
    literal = replace(convention, ends_period=False, declared=True)
    instants, skipped = np.empty(len(rows), np.int64), np.zeros(len(rows), bool)
    for (zone, period, week_end, as_written), series_ids in treated_alike.items():
        alike = np.isin(rows["series"].to_numpy(), series_ids)
        calendar, part = Calendar(zone, period), frames.keep(rows, alike)
        if period.sub_daily:
            instants[alike], skipped[alike] = _sub_daily(part, calendar, convention)
        else:
            rule = literal if as_written else convention
            instants[alike] = _daily_or_longer(part, calendar, rule, week_end)
    return PeriodStarts(instants, skipped)


def _daily_or_longer(
    rows: pd.DataFrame, calendar: Calendar, convention: StampConvention, week_end: int | None
) -> Ints:
    wall, period = rows["wall"].to_numpy(), calendar.period
    ends_period = np.full(len(rows), convention.ends_period)
    if not convention.declared and period.months:
        ends_period |= _dated_by_month_end(rows)
    elif not convention.declared and period.seconds == WEEK:
        # Weeks of this series have been dated by their last day, and these dates are such days.
        ends_period |= times.weekday(wall // DAY) == week_end
    if period.months:
        start = times.month_start(times.month_number(wall // DAY - 1) + 1 - period.months) * DAY
    else:
        # A date that ends a period is its last day; a midnight that ends a day starts the next.
        is_last_day = convention.dates_only or period.seconds > DAY
        start = wall + is_last_day * DAY - period.seconds
    local = times.from_wall(np.where(ends_period, start, wall), calendar.zone)
    written, offset = rows["target_time"].to_numpy(), rows["target_time_offset"].to_numpy()
    return np.where(ends_period | (offset == NO_OFFSET), local, written - offset)


def _dated_by_month_end(rows: pd.DataFrame) -> Bools:
    """Not so the midnight that starts a month, seen from a zone where it is the evening before."""
    wall, written = rows["wall"].to_numpy(), rows["target_time"].to_numpy()
    day_edges = (0, DAY - 1)
    is_date = (
        (rows["target_time_offset"].to_numpy() == NO_OFFSET)
        | np.isin(wall % DAY, day_edges)
        | (np.isin(written % DAY, day_edges) & is_month_end(written))
    )
    return np.asarray(is_date & is_month_end(wall))


def _sub_daily(rows: pd.DataFrame, calendar: Calendar, convention: StampConvention) -> PeriodStarts:
    to_start = calendar.period.seconds if convention.ends_period else 0
    offset = rows["target_time_offset"].to_numpy()
    instants, bare = rows["target_time"].to_numpy() - offset - to_start, offset == NO_OFFSET
    skipped = np.zeros(len(rows), bool)
    if bare.any():
        rows = frames.keep(rows, bare)
        if not convention.oldest_first:
            rows = rows.assign(line=_positions(rows))
        instants[bare], skipped[bare] = _bare_starts(rows, calendar.zone, to_start)
    return PeriodStarts(instants, skipped)


def _bare_starts(rows: pd.DataFrame, zone: str, to_start: int) -> PeriodStarts:
    """For stamps without an offset, which lie `to_start` seconds after their period's start."""
    wall = rows["wall"].to_numpy()
    if times.zone(zone).utcoffset(None) is not None:  # its clock never changes
        return PeriodStarts(times.from_wall(wall - to_start, zone), np.zeros(len(rows), bool))
    starts = _localize(rows, wall - to_start, zone)
    if to_start:
        # Some logs number a day's hours, and some print the clock at each hour's end. The two
        # differ at a clock change, where only the log's own way fits.
        by_clock = _localize(rows, wall, zone)
        if _misfits(rows, by_clock) < _misfits(rows, starts):
            return PeriodStarts(by_clock.instants - to_start, by_clock.skipped)
    return starts


def _sequence_key(rows: pd.DataFrame) -> list[str]:
    """The columns within whose values a log has each target once, vintages apart."""
    names = ("series", "case", "band" if "band" in rows else "known_at")
    return [name for name in names if name in rows]


def _misfits(rows: pd.DataFrame, starts: PeriodStarts) -> int:
    """How many rows this way of reading puts in a skipped hour, or on top of another row."""
    collisions = rows[_sequence_key(rows)].assign(target_time=starts.instants).duplicated()
    return int(starts.skipped.sum() + collisions.sum())


def _localize(rows: pd.DataFrame, wall: Ints, zone: str) -> PeriodStarts:
    instants = times.from_wall(wall, zone)
    second_pass = times.from_wall(wall, zone, second_pass=True)
    if (repeated := second_pass != instants).any():
        instants = np.where(_in_second_pass(rows, repeated), second_pass, instants)
    return PeriodStarts(instants, times.to_wall(instants, zone) != wall)


def _in_second_pass(rows: pd.DataFrame, repeated: Bools) -> pd.Series:
    """The two passes of autumn's repeated hour are told apart by their order in the source."""
    key, twice = [*_sequence_key(rows), "wall"], rows[repeated].sort_values("line")
    is_second = twice.groupby(key).cumcount() % 2 == 1
    if "issued_at" in rows:
        # Where one vintage has both passes, each has its own. A lone row is the first pass
        # if it comes before those vintages, whose leads just reach it, and else the second.
        rank = twice.groupby([*key, "issued_at"]).cumcount()
        by_vintage = rank.groupby([twice[name] for name in key]).transform("max") > 0
        is_alone = ~twice.duplicated([*key, "issued_at"], keep=False)
        first_pair = (
            twice["line"].where(~is_alone).groupby([twice[n] for n in key]).transform("min")
        )
        follows = is_alone & (twice["line"] > first_pair)
        is_second = is_second.mask(by_vintage, (rank % 2 == 1) | follows)
    return is_second.reindex(rows.index, fill_value=False)


def _positions(rows: pd.DataFrame) -> pd.Series:
    return rows["line"].mask(rows["series"].isin(_listed_newest_first(rows)), -rows["line"])


def _listed_newest_first(rows: pd.DataFrame) -> pd.Index:
    """The series in which more rows step back in time than forward."""
    order = [*_sequence_key(rows), "line"]
    rows = frames.sort_by(rows[[*order, "wall"]], order)
    steps = rows["wall"].diff().clip(-1, 1).where(rows["series"].diff() == 0)
    balance = steps.groupby(rows["series"]).sum()
    return balance.index[balance < 0]
