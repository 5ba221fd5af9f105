"""The period of each series, inferred from the gaps between its stamps.

Stamps come as a table of `series` and `wall`, the time on that series' own clock.
"""

import json
from collections.abc import Mapping
from typing import Literal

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
STAMPS_EXAMINED = 400  # the earliest of each series, in each load
# Until a series has this many stamps, any load may change its period; after that, only shorten it.
_SAMPLE_SIZE = 32
_FITTING_SHARE = 0.9


def update_periods(
    catalog: Catalog, stamps: pd.DataFrame, *, basis: Basis, stated: str | None, hint: str | None
) -> dict[int, Period]:
    """Give each series its period: the `stated` one, else the one that its stamps show.

    `basis` says what the stamps belong to. Forecasts overrule actuals, since a meter may be read
    more often than it is forecast. `hint` serves a new series that has a single stamp.

    Returns the period that these stamps alone show, for each series that has three or more.
    """
    stamps = _earliest(stamps)
    periods = in_these_stamps = infer_periods(stamps)
    stamp_counts = stamps["series"].value_counts(sort=False)
    all_series = [catalog.series[series_id] for series_id in stamp_counts.index]
    samples = {
        series.id: period_sample(series)
        for series in all_series
        if not is_new(series) and (basis == "actuals" or series.period_basis == "forecasts")
    }
    if samples:
        stamps = _earliest(pd.concat([stamps, stamp_table(samples)]))
        periods = infer_periods(stamps)

    wall, positions = stamps["wall"].to_numpy(), stamps.groupby("series").indices
    for series in all_series:
        sample, period = wall[positions[series.id][:_SAMPLE_SIZE]].tolist(), periods.get(series.id)
        if stated:
            kept = json.dumps(sample[:1]) if is_new(series) else series.period_sample
            text = str(Period.parse(stated))
            catalog.update(series, period=text, period_basis="stated", period_sample=kept)
        elif _is_overruled(basis, series):
            continue
        elif len(samples.get(series.id, ())) >= _SAMPLE_SIZE:
            if period and period < series.calendar.period:
                catalog.update(series, period=str(period))
        else:
            if period is None and is_new(series):
                period = Period.parse(hint) if hint else guess_period(sample[0])
            text = str(period or series.period)
            catalog.update(series, period=text, period_basis=basis, period_sample=str(sample))
    enough = stamp_counts.index[stamp_counts > 2]
    return {series_id: in_these_stamps[series_id] for series_id in enough}


def infer_periods(stamps: pd.DataFrame) -> dict[int, Period]:
    """By series, the coarsest usual period that nine in ten gaps are multiples of.

    The stamps are distinct and sorted. A series with a single stamp shows no period.
    """
    follows = stamps["series"].diff() == 0
    start, end = stamps["wall"].shift(fill_value=0)[follows], stamps["wall"][follows]
    gaps = pd.DataFrame(
        {"series": stamps["series"][follows], "seconds": end - start, "months": _months(start, end)}
    )
    counts = gaps.value_counts(sort=False).reset_index()
    seconds, months, count = (counts[name].to_numpy() for name in ("seconds", "months", "count"))
    fitting = pd.DataFrame([count * _divides(p, seconds, months) for p in USUAL_PERIODS]).T
    fitting = fitting.groupby(counts["series"]).sum()
    # Every gap is a multiple of the last period, one second.
    coarsest = fitting.ge(_FITTING_SHARE * fitting.iloc[:, -1], axis=0).idxmax(axis=1)
    return {series_id: USUAL_PERIODS[place] for series_id, place in coarsest.to_dict().items()}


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
    lists = pd.Series(stamps, dtype=object, name="wall").rename_axis("series")
    return lists.explode().dropna().reset_index().astype("int64")


def _is_overruled(basis: Basis, series: Series) -> bool:
    by_forecasts = basis == "actuals" and series.period_basis == "forecasts"
    return by_forecasts or series.period_basis == "stated"


def _earliest(stamps: pd.DataFrame) -> pd.DataFrame:
    """Each series' first distinct stamps, in order."""
    distinct = frames.sort_by(stamps[["series", "wall"]].drop_duplicates(), ["series", "wall"])
    return distinct.groupby("series").head(STAMPS_EXAMINED).reset_index(drop=True)


def _divides(period: Period, seconds: Ints, months: Ints) -> Bools:
    if period.months:
        return (months > 0) & (months % period.months == 0)
    rest = seconds % period.seconds
    if period.sub_daily:
        return rest == 0
    # A stamp that is fixed in UTC moves by an hour on the local clock.
    return (seconds > HOUR) & ((rest == 0) | (rest == HOUR) | (rest == period.seconds - HOUR))


def _months(start: pd.Series, end: pd.Series) -> pd.Series:
    """The months between two stamps on the same date, or both at a month's end. Otherwise 0."""
    long = end - start > 26 * DAY
    first, last = start[long].to_numpy(), end[long].to_numpy()
    months = times.month_number(last // DAY) - times.month_number(first // DAY)
    same_date = abs(Period.parse("1mo").shift_wall(first, months) - last) <= HOUR
    whole = same_date | (is_month_end(first) & is_month_end(last))
    return pd.Series(months * whole, start.index[long]).reindex(start.index, fill_value=0)


def __getattr__(name: str) -> "Any":  # type: ignore[name-defined]  # noqa: F821  # COMPAT
    if name not in ("EXAMINED", "settle_periods"):  # COMPAT
        raise AttributeError(name)  # COMPAT
    return getattr(__import__("covaudit.legacy.old_frequency", fromlist=[name]), name)  # COMPAT
