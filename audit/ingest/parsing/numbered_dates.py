"""Dates that are written as one number: a spreadsheet's days, and R's decimal years.

Each reader takes a column's distinct texts. It returns the seconds since 1970 of those that are of
its kind, by their places, and NaN where one cannot be read. None if no text is of its kind.
"""

import cmath
import math
import re
from collections.abc import Iterator, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...times import DAY, HOUR, MINUTE, day_number, month_start, weekday
from ..readers.batches import Column, matches

# 1982 to 2064. Smaller numbers may as well be the days since 1970 of R, or since 1960 of SAS.
_SPREADSHEET_DAY = r"^[345]\d{4}([.,]\d+)?$"
_SPREADSHEET_ZERO = day_number("1899-12-30")
_YEAR = r"^(1[89]|2[01])\d\d"
_NOT_A_MONTH = _YEAR + r"[.,](\d{3,}|00|1[3-9]|[2-9]\d)$"  # as 2017.03 and 2017.3 may be
_MEAN_YEAR = 365.25
_FITTING_SHARE = 0.9  # so that one odd value does not change how the others are read


def numbering_note(texts: Sequence[str]) -> str | None:
    """What to tell the user of a column that starts with these texts."""
    if any(re.match(_SPREADSHEET_DAY, text) for text in texts):
        return "is read as a spreadsheet's day numbers, in which 45292 is 2024-01-01."
    if any(re.match(_NOT_A_MONTH, text) for text in texts):
        return "is read as decimal years, in which 2017.5 is the middle of 2017."
    return None


def _numbers(texts: Column, pattern: str) -> tuple[pd.Series, float]:
    """The values of those that match, by their places, and how far rounding may have moved them."""
    taken = matches(texts, pattern)
    texts = pc.replace_substring(texts.filter(taken), ",", ".")
    decimals = pc.max(pc.utf8_length(pc.replace_substring_regex(texts, r"^\d*\.?", ""))).as_py()
    values = pd.Series(texts.cast(pa.float64()).to_numpy(), pd.RangeIndex(len(taken))[taken])
    return values, 0.501 * 10.0 ** -min(decimals or 0, 8)


def read_spreadsheet_days(texts: Column) -> pd.Series | None:
    """A time of day is the roundest one that the digits allow: 45292.0417 is 01:00."""
    days, rounding = _numbers(texts, _SPREADSHEET_DAY)
    if days.empty:
        return None
    exact = (days + _SPREADSHEET_ZERO) * DAY
    seconds = exact.round()
    for step in (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR):
        nearest = (exact / step).round() * step
        seconds = seconds.mask(abs(nearest - exact) <= rounding * DAY, nearest)
    return seconds


def read_decimal_years(texts: Column) -> pd.Series | None:
    """R's time(x), on the grid of months, weeks or days that the column fits."""
    years, rounding = _numbers(texts, _YEAR + r"([.,]\d+)?$")
    are_halves = matches(texts, _YEAR + "$").any() and matches(texts, _YEAR + "[.,]5$").any()
    if not (are_halves or 4 * matches(texts, _NOT_A_MONTH).sum() >= max(len(years), 1)):
        return None
    for days, error in _grids(years, rounding):
        fits = abs(error) <= rounding
        if fits.mean() >= _FITTING_SHARE:
            return (days * DAY).where(fits)
    return pd.Series(math.nan, years.index)


def _grids(years: pd.Series, rounding: float) -> Iterator[tuple[pd.Series, pd.Series]]:
    """For each of R's usual frequencies: the days that it gives, and how far off each value is."""

    def on_grid(per_year: int | pd.Series) -> tuple[pd.Series, pd.Series]:
        count = (years % 1 * per_year).round()
        return count, years % 1 - count / per_year

    first_month = (years // 1 - 1970).astype("int64") * 12
    new_year = pd.Series(month_start(first_month), years.index)
    months, error = on_grid(12)
    yield pd.Series(month_start(first_month + months.astype("int64")), years.index), error
    weeks, error = on_grid(52)
    yield new_year + 3 - weekday(new_year + 3) + 7 * weeks, error  # the Mondays of ISO weeks
    if rounding * _MEAN_YEAR > 0.5:
        return  # too few digits to tell the day
    for length in (365, month_start(first_month + 12) - new_year):
        count, error = on_grid(length)
        yield new_year + count, error
    # At 365.25 or 52.18 a year, the days run on from any start, and all share one time of day.
    # That is a multiple of a quarter if they start with a year, so the days are cut between those.
    exact = (years - 1970) * _MEAN_YEAR
    on_the_dial = sum(cmath.rect(1, math.tau * day) for day in exact - 0.125)
    time_of_day = cmath.phase(on_the_dial) / math.tau + 0.125
    days = (exact - time_of_day).round()
    yield days, (exact - time_of_day - days) / _MEAN_YEAR / 1.5  # that mean is a little off too
