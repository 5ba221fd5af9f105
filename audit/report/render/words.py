"""A report's figures and times in words."""

from collections.abc import Sequence
from datetime import date

from ...text.dates import MONTHS
from ...text.numbers import UNKNOWN, percent
from ..data.results import PooledCoverage, SliceFigures, SpotFigures, TrackResult

Coverage = TrackResult | SliceFigures | PooledCoverage

COVERAGE_HEADER = (">Rows", ">Coverage", ">95% interval")
# From this level on, a tenth of a point is a large part of the promised miss rate.
_TWO_DECIMALS_FROM = 0.99


def share(value: float | None, level: float) -> str:
    return f"{value:.2%}" if value is not None and level >= _TWO_DECIMALS_FROM else percent(value)


def points(value: float, level: float) -> str:
    return share(value, level).replace("%", " points")


def coverage_interval(figures: Coverage | SpotFigures, level: float) -> str:
    if figures.picp_low is None:
        return UNKNOWN
    return f"{share(figures.picp_low, level)} to {share(figures.picp_high, level)}"


def coverage_cells(figures: Coverage, level: float) -> list[str]:
    """What goes under `COVERAGE_HEADER` in a table."""
    coverage = share(figures.picp_active, level)
    return [count(figures.n_active), coverage, coverage_interval(figures, level)]


def count(number: float | None) -> str:
    return UNKNOWN if number is None else f"{round(number):,}"


def date_label(first_day: str | None, *, week: bool = False) -> str:
    """Such as "Jan 2024" for a month, and "8 Jan" for a week."""
    day = date.fromisoformat(str(first_day))
    month = MONTHS[day.month - 1][:3]
    return f"{day.day} {month}" if week else f"{month} {day.year}"


def zone_words(zone: str) -> str:
    return f"UTC{zone}" if zone[:1] in "+-" else zone


def listed(examples: Sequence[str], total: int) -> str:
    more = total - len(examples)
    return "; ".join(examples) + (f"; and {more:,} more" if more > 0 else "")


def who(name: str, *, verified: bool) -> str:
    return f"{name} (signed in)" if verified else name
