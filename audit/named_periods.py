"""Calendar periods as people name them: 2024, 2024-Q1, 2024-01 and 2024-W05."""

import re
from contextlib import suppress
from datetime import date

import pandas as pd

from .errors import InputError

# For each length, pandas' name for it, and how a period is written.
LENGTHS = {
    "week": ("W", "%G-W%V"),
    "month": ("M", "%Y-%m"),
    "quarter": ("Q", "%Y-Q%q"),
    "year": ("Y", "%Y"),
}
_WRITTEN = re.compile(r"(\d{4})(?:-?Q([1-4])|-?W(\d\d)|-(\d\d))?", re.IGNORECASE)


def label(period: pd.Period) -> str:
    written = next(form for code, form in LENGTHS.values() if period.freqstr.startswith(code))
    return period.start_time.strftime(written.replace("%q", str(period.quarter)))


def days_of(text: str) -> tuple[date, date]:
    """The first and the last day of a period such as 2024-Q1."""
    period = written_period(text)
    return period.start_time.date(), period.end_time.date()


def written_period(text: str) -> pd.Period:
    if (parts := _WRITTEN.fullmatch(text)) and 1800 < int(parts[1]) < 2200:
        year, quarter, week, month = parts.groups()
        with suppress(ValueError):
            if week:
                return pd.Period(date.fromisocalendar(int(year), int(week), 1), "W")
            first = date(int(year), 3 * int(quarter) if quarter else int(month or 1), 1)
            return pd.Period(first, "Q" if quarter else "M" if month else "Y")
    raise InputError(
        f"{text!r:.40} is not a period. Write it as 2024, 2024-Q1, 2024-01 or 2024-W05, or give "
        f"one of {', '.join(LENGTHS)} for the newest."
    )
