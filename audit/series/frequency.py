"""The period of each series, inferred from the gaps between its stamps.

Stamps come as a table of `series` and `wall`, the time on that series' own clock.
"""

import json
from collections.abc import Mapping
from itertools import chain
from typing import Literal

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Bools, Ints
from ..periods import Period, is_month_end
from ..store.catalog import Catalog, Series
from ..times import DAY, HOUR

Basis = Literal["forecasts", "actuals"]

# Coarsest first.
USUAL_PERIODS = tuple(
    Period.parse(text)
    for text in (
        *("12mo", "3mo", "1mo", "1w", "1d", "12h", "6h", "4h", "3h", "2h", "1h"),
        *("30m", "20m", "15m", "10m", "5m", "2m", "1m", "30s", "10s", "1s"),
    )
)
STAMPS_EXAMINED = 400  # the earliest of each series
# Until a series has this many stamps, any load may change its period; after that, only shorten it.
_SAMPLE_SIZE = 32
_FITTING_SHARE = 0.9


def update_periods(
    catalog: Catalog, stamps: pd.DataFrame, *, basis: Basis, stated: str | None, hint: str | None
) -> None:
    """Give each series its period: the `stated` one, else the one that its stamps show.

    `basis` says what the stamps belong to. Forecasts overrule actuals, since a meter may be read
    more often than it is forecast. `hint` serves a new series that has a single stamp.
    """
    if stated:
        _state_period(catalog, stamps, Period.parse(stated))
        return
    overruling = {"stated", "forecasts"} - {basis}
    undecided = [s for s in catalog.series_in(stamps["series"]) if s.period_basis not in overruling]
    if not undecided:
        return
    samples = {s.id: period_sample(s) for s in undecided if s.period_basis == basis}
    stamps = _earliest(stamps, stamp_table(samples))
    periods, wall = infer_periods(stamps), stamps["wall"].to_numpy()
    ids = [series.id for series in undecided]
    starts, ends = (stamps["series"].searchsorted(ids, side) for side in ("left", "right"))
    for series, start, end in zip(undecided, starts, ends, strict=True):
        period = periods.get(series.id)
        if len(samples.get(series.id, ())) >= _SAMPLE_SIZE:
            if period and period < series.calendar.period:
                catalog.update(series, period=str(period))
            continue
        sample = wall[start:end][:_SAMPLE_SIZE].tolist()
        if period is None and is_new(series):
            period = Period.parse(hint) if hint else guess_period(sample[0])
        text = str(period or series.period)
        catalog.update(series, period=text, period_basis=basis, period_sample=str(sample))


def evident_periods(stamps: pd.DataFrame) -> dict[int, Period]:
    """The period that these stamps alone show, for each series that has three or more."""
    stamps = _earliest(stamps)
    series = stamps["series"].to_numpy()
    return infer_periods(frames.keep(stamps, np.bincount(series)[series] > 2))


def infer_periods(stamps: pd.DataFrame) -> dict[int, Period]:
    """By series, the coarsest usual period that nine in ten gaps are multiples of.

    The stamps are distinct and sorted. A series with a single stamp shows no period.
    """
    series, wall = stamps["series"].to_numpy(), stamps["wall"].to_numpy()
    follows = series[1:] == series[:-1]
    start, end = wall[:-1][follows], wall[1:][follows]
    gaps = {"series": series[1:][follows], "seconds": end - start, "months": _months(start, end)}
    counts = frames.sum_columns(gaps | {"count": np.ones_like(start)}, list(gaps), ["count"])
    seconds, months, count = counts["seconds"], counts["months"], counts["count"]
    fits = np.column_stack([count * _divides(period, seconds, months) for period in USUAL_PERIODS])
    ids, starts = np.unique(counts["series"], return_index=True)
    fitting = np.add.reduceat(fits, starts)
    # Every gap is a multiple of the last period, one second.
    enough = fitting >= _FITTING_SHARE * fitting[:, -1:]
    coarsest = (USUAL_PERIODS[place] for place in enough.argmax(axis=1))
    return dict(zip(ids.tolist(), coarsest, strict=True))


def guess_period(wall: int) -> Period:
    """A stand-in for the period of a series with one stamp, until more of them come."""
    if wall % DAY == 0:
        return Period(DAY)
    return next(p for p in USUAL_PERIODS if p.seconds <= HOUR and wall % p.seconds == 0)


def is_new(series: Series) -> bool:
    """Whether no load has given it a stamp yet."""
    return series.period_sample == "[]"


def period_sample(series: Series) -> list[int]:
    """The clock times that its period was inferred from."""
    return list(json.loads(series.period_sample))


def stamp_table(stamps: Mapping[int, list[int]]) -> pd.DataFrame:
    """The table of `series` and `wall` for lists of stamps by series."""
    series = np.repeat(np.fromiter(stamps, np.int64), [len(walls) for walls in stamps.values()])
    return pd.DataFrame({"series": series, "wall": np.fromiter(chain(*stamps.values()), np.int64)})


def _state_period(catalog: Catalog, stamps: pd.DataFrame, period: Period) -> None:
    earliest = stamps.groupby("series")["wall"].min()
    for series_id, first in zip(earliest.index, earliest, strict=True):
        series = catalog.series[series_id]
        sample = str([first]) if is_new(series) else series.period_sample
        catalog.update(series, period=str(period), period_basis="stated", period_sample=sample)


def _earliest(*tables: pd.DataFrame) -> pd.DataFrame:
    """Each series' first distinct stamps, in order."""
    line = np.concatenate([frames.time_line(table["series"], table["wall"]) for table in tables])
    line.sort(kind="stable")
    series, wall = frames.split_time_line(line[np.diff(line, prepend=-1) > 0])
    sizes = np.bincount(series)
    starts = sizes.cumsum() - sizes
    _, rows = frames.expand_ranges(starts, starts + sizes.clip(max=STAMPS_EXAMINED) - 1)
    return pd.DataFrame({"series": series[rows], "wall": wall[rows]}, copy=False)


def _divides(period: Period, seconds: Ints, months: Ints) -> Bools:
    """Which gaps are whole multiples of the period."""
    rest = seconds % period.seconds
    if period.months:
        fits = (months > 0) & (months % period.months == 0)
    elif period.sub_daily:
        fits = rest == 0
    else:  # a stamp that is fixed in UTC moves by an hour on the local clock
        fits = (seconds > HOUR) & ((rest == 0) | (rest == HOUR) | (rest == period.seconds - HOUR))
    return np.asarray(fits)


def _months(start: Ints, end: Ints) -> Ints:
    """The months between two stamps on the same date, or both at a month's end. Otherwise 0."""
    result, long = np.zeros_like(start), end - start > 26 * DAY
    if not long.any():
        return result
    start, end = start[long], end[long]
    months = times.month_number(end // DAY) - times.month_number(start // DAY)
    same_date = abs(Period.parse("1mo").shift_wall(start, months) - end) <= HOUR
    result[long] = months * (same_date | (is_month_end(start) & is_month_end(end)))
    return result
