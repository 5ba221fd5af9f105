"""How the figures of the table of metrics are printed."""

from collections.abc import Mapping
from typing import Any

from ..deferred import pd
from ..metrics.definitions import METRICS, ROW_METRICS, WEIGHTED_METRICS, Format
from .numbers import UNKNOWN, amount, percent, size_text

# What a rolling window, and each side of a correction, is judged by.
HEADLINE_METRICS = ("picp", "picp_active", *ROW_METRICS, *WEIGHTED_METRICS)
# The means that tell one band from another for the same forecast.
BAND_MEANS = {name: m for name, m in ROW_METRICS.items() if m.adds_up != "sum" and not m.needs}
# What `total_text` prints.
TOTALS = ("shortfall", "surplus", "cost")

# Shares that are no metric, such as a plan's `coverage_low`, have one of these at either end.
_SHARE_WORDS = ("picp", "share", "coverage", "chance", "independent")
_SHARES = ("skill", "floor", "under", "under_low", "at_most", "at_most_high")


def is_share(column: str) -> bool:
    """Whether a table's column holds shares, which are shown in percent."""
    if metric := METRICS.get(column.removesuffix("_before").removesuffix("_after")):
        return metric.format is Format.SHARE
    return column in _SHARES or column.startswith(_SHARE_WORDS) or column.endswith(_SHARE_WORDS)


def total_text(name: str, figures: Mapping[Any, Any], unit: str | None, suffix: str = "") -> str:
    """One of TOTALS from a row of figures: a cost in its currency, and a rate's sum over time."""
    if name == "cost":
        currency = figures.get("currency")
        return amount(figures.get(name + suffix), currency if isinstance(currency, str) else None)
    return size_text(figures.get(name + suffix), figures.get(f"{name}_energy{suffix}"), unit)


def figure_text(column: str, value: float | None, unit: str | None = None) -> str:
    """A value of a column as a percentage, a count, or a size with its unit."""
    if is_share(column):
        return percent(value)
    if column in METRICS and METRICS[column].format is Format.COUNT:
        return UNKNOWN if value is None or pd.isna(value) else f"{value:,.0f}"
    return amount(value, unit)
