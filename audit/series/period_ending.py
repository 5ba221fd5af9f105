"""Stamps that label the end of their period, and dates that only look as if they did.

The last day of a week or month is usually stored under its period's first day. A stored row never
moves, so every load of a series must make the same choice, or forecasts would miss their actuals.
Stamps come as a table of `series` and `wall`.
"""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from .. import frames, times
from ..errors import InputError
from ..periods import Period, is_month_end
from ..store.catalog import Catalog, Series
from ..times import DAY, WEEK
from .frequency import period_sample, stamp_table

# A stray date or two does not change how a series is dated.
_STRAY_SHARE = 0.1


def check_end_stamps(
    catalog: Catalog,
    stamps: pd.DataFrame,
    periods: Mapping[int, Period],
    *,
    hinted: bool,
    source: str,
) -> None:
    """Refuse end stamps whose period is only a guess, and note on which weekday weeks end.

    `hinted` says that the source's layout gives a period.
    """
    ids, firsts = np.unique(stamps["series"].to_numpy(), return_index=True)
    for series_id, wall in zip(ids.tolist(), stamps["wall"].to_numpy()[firsts], strict=True):
        series, period = catalog.series[series_id], periods[series_id]
        is_known = hinted or len(period_sample(series)) > 1
        # Stamps a day apart that are not at midnight, such as each 18:00, may well end hours.
        fits_stamp = period.sub_daily or period.months or wall % DAY == 0
        if not (is_known and fits_stamp) and series.period_basis != "stated":
            raise InputError(
                f"The stamps of {source} end their periods, but do not show how long those "
                f"of {series.name!r} are. Add --period, such as --period 1h."
            )
        if period.seconds == WEEK:
            catalog.update(series, week_end=int(times.weekday(wall // DAY)))


def kept_as_written(
    catalog: Catalog,
    before: Mapping[int, Series],
    tables: Iterable[pd.DataFrame],
    *,
    ends_period: bool,
    source: str,
) -> frozenset[int]:
    """The weekly and monthly series whose dates stay where they are, last days or not.

    `before` holds the series of the `tables` of stamps as they were before this load changed their
    periods, and `ends_period` is what the source's layout says.
    """
    weekly, monthly = {}, {}
    for series_id in sorted(before):
        period = catalog.series[series_id].calendar.period
        if period.months:
            monthly[series_id] = before[series_id]
        elif ends_period and period.seconds == WEEK and before[series_id].week_end is None:
            weekly[series_id] = before[series_id]
    if not (weekly or monthly):
        return frozenset()
    stamps = frames.concat(frames.only(table, "series", "wall") for table in tables)
    kept = _weeks_as_written(catalog, weekly, stamps) if weekly else set()
    if monthly:
        stored = _count_dates(_stored_dates(catalog, monthly.values()), monthly)
        kept |= set(stored.index[stored["month_ends"] > 0])
        undecided = {key: series for key, series in monthly.items() if key not in kept}
        if undecided and not ends_period:
            kept |= _dated_within_months(undecided, stamps, source)
    return frozenset(kept)


def _weeks_as_written(
    catalog: Catalog, weekly: Mapping[int, Series], stamps: pd.DataFrame
) -> set[int]:
    """The series that already have weeks starting on the weekday of the new dates."""
    stored = _stored_dates(catalog, weekly.values())
    first_day = stored["series"].map(stamps.groupby("series")["wall"].min() // DAY)
    return set(stored["series"][(stored["wall"] // DAY - first_day) % 7 == 0])


def _dated_within_months(
    monthly: Mapping[int, Series], stamps: pd.DataFrame, source: str
) -> set[int]:
    """The series that are dated by a fixed day, such as the 30th, which may end a month."""
    new = _count_dates(stamps, monthly)
    old = _count_dates(stamp_table({s.id: period_sample(s) for s in monthly.values()}), monthly)
    was_monthly = [series.calendar.period.months > 0 for series in monthly.values()]
    already_moved = (2 * old["month_ends"] > old["dates"]) & pd.Series(was_monthly, old.index)
    finer = (new["dates"] > new["months"] + 1) & (2 * new["mid_month"] > new["dates"])
    if (refused := already_moved & finer).any():
        name = monthly[int(refused.index[refused][0])].name
        raise InputError(
            f"{source} has several dates in a month for {name!r}, which is kept "
            "by whole months. Give one value a month. If the earlier dates meant those very "
            "days, undo their load and load them with --stamps start."
        )
    both = old + new
    return set(both.index[~already_moved & (both["mid_month"] > _STRAY_SHARE * both["dates"])])


def _count_dates(stamps: pd.DataFrame, series_ids: Collection[int]) -> pd.DataFrame:
    """By series: its distinct dates, their months, and how many end a month or lie inside one."""
    stamps = stamps[stamps["series"].isin(series_ids)].drop_duplicates()
    wall = stamps["wall"].to_numpy()
    dates = stamps.assign(
        month=times.month_number(wall // DAY),
        ends_month=is_month_end(wall),
        mid_month=~is_month_end(wall) & ~is_month_end(wall - DAY),
    )
    counts = dates.groupby("series").agg(
        dates=("wall", "size"),
        months=("month", "nunique"),
        month_ends=("ends_month", "sum"),
        mid_month=("mid_month", "sum"),
    )
    return counts.reindex(list(series_ids), fill_value=0)


def _stored_dates(catalog: Catalog, all_series: Collection[Series]) -> pd.DataFrame:
    """Those of each series' newest actual and of its tracks' first targets."""
    instants = {s.id: [] if s.last_actual is None else [s.last_actual] for s in all_series}
    for track in catalog.tracks.values():
        if track.rows and track.series_id in instants:
            instants[track.series_id].append(track.first_target)
    stored = stamp_table(instants)
    return stored.assign(wall=catalog.calendars(stored["series"]).wall(stored["wall"]))
