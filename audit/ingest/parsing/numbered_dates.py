"""Dates that are written as one number: a spreadsheet's days, and R's decimal years.

Each reader takes a column's distinct texts. It returns which of them are of its kind, and their
seconds since 1970, NaN where one cannot be read.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...array_types import Bools, Floats, Ints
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


def _numbers(texts: Column) -> tuple[Floats, float]:
    """Their values, and how far rounding may have moved them."""
    texts = pc.replace_substring(texts, ",", ".")
    decimals = pc.max(pc.utf8_length(pc.replace_substring_regex(texts, r"^\d*\.?", ""))).as_py()
    return np.asarray(texts.cast(pa.float64())), 0.501 * 10.0 ** -min(decimals or 0, 8)


def read_spreadsheet_days(texts: Column) -> tuple[Bools, Floats]:
    """A time of day is the roundest one that the digits allow: 45292.0417 is 01:00."""
    taken = matches(texts, _SPREADSHEET_DAY)
    days, rounding = _numbers(texts.filter(taken))
    exact = (days + _SPREADSHEET_ZERO) * DAY
    seconds = exact.round()
    for step in (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR):
        nearest = (exact / step).round() * step
        seconds = np.where(abs(nearest - exact) <= rounding * DAY, nearest, seconds)
    return taken, seconds


def read_decimal_years(texts: Column) -> tuple[Bools, Floats]:
    """R's time(x), on the grid of months, weeks or days that the column fits."""
    taken = matches(texts, _YEAR + r"([.,]\d+)?$")
    are_halves = matches(texts, _YEAR + "$").any() and matches(texts, _YEAR + "[.,]5$").any()
    if not (are_halves or 4 * matches(texts, _NOT_A_MONTH).sum() >= max(taken.sum(), 1)):
        return np.zeros(len(texts), bool), np.zeros(0)
    years, rounding = _numbers(texts.filter(taken))
    for days, error in _grids(years, rounding):
        fits = abs(error) <= rounding
        if fits.mean() >= _FITTING_SHARE:
            return taken, np.where(fits, days * DAY, np.nan)
    return taken, np.full(len(years), np.nan)


def _grids(years: Floats, rounding: float) -> Iterator[tuple[Floats, Floats]]:
    """For each of R's usual frequencies: the days that it gives, and how far off each value is."""

    def on_grid(per_year: int | Ints) -> tuple[Floats, Floats]:
        count = (years % 1 * per_year).round()
        return count, years % 1 - count / per_year

    first_month = (years // 1 - 1970).astype(np.int64) * 12
    new_year = month_start(first_month)
    months, error = on_grid(12)
    yield month_start(first_month + months.astype(np.int64)).astype(float), error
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
    time_of_day = np.angle(np.exp(2j * np.pi * (exact - 0.125)).mean()) / (2 * np.pi) + 0.125
    days = (exact - time_of_day).round()
    yield days, (exact - time_of_day - days) / _MEAN_YEAR / 1.5  # that mean is a little off too
