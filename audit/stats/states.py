"""The state that a monitor's recent coverage puts it in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..array_types import Array, Floats
from .design_effect import HISTORY_PERIODS, dependence, wilson
from .period_counts import PeriodCounts, similar_lengths, stack
from .rolling import FEWEST_ROWS, window_starts, window_sums

# Worst first. A monitor is in "alert" while it has an open alert, whatever its coverage.
STATES = ("alert", "slip", "narrow", "wide", "thin", "ok")
LASTING_PERIODS = 90
FEWEST_EARLIER_WINDOWS = 21


class RecentCoverage(NamedTuple):
    """One monitor as of one period. Shares are NaN where there is nothing to count."""

    state: str  # unless an alert is open
    # The newest window
    periods: int
    rows: int
    misses: int
    above: int
    picp: float
    surprise: float  # excess misses in standard errors, allowing for runs
    # Earlier windows: the middle 80% of their coverage, and the share at least as bad as now
    usual_low: float
    usual_high: float
    as_bad: float
    # The newest LASTING_PERIODS, with the 95% interval of their coverage
    lasting_periods: int
    lasting_rows: int
    lasting_picp: float
    lasting_low: float
    lasting_high: float


def recent_coverage(
    histories: Sequence[PeriodCounts], rules: Sequence[tuple[float, float, int]]
) -> list[tuple[RecentCoverage, RecentCoverage]]:
    """Each monitor as of its newest period and the one before. `rules`: level, floor, window."""
    histories = [history[-HISTORY_PERIODS - 1 :] for history in histories]
    pairs: dict[int, tuple[RecentCoverage, RecentCoverage]] = {}
    for positions in similar_lengths(histories):
        counts = stack([histories[position] for position in positions])
        level, floor, window = map(np.array, zip(*(rules[p] for p in positions), strict=True))
        newest = _as_of_newest(counts[-HISTORY_PERIODS:], level, floor, window)
        previous = _as_of_newest(counts[-HISTORY_PERIODS - 1 : -1], level, floor, window)
        pairs.update(zip(positions, zip(newest, previous, strict=True), strict=True))
    return [pairs[position] for position in range(len(histories))]


def _as_of_newest(
    counts: PeriodCounts, level: Array, floor: Array, window: Array
) -> Iterator[RecentCoverage]:
    rows, misses, alpha = counts.rows, counts.misses, 1 - level
    starts = window_starts(rows, window)
    n, m = window_sums(rows, starts), window_sums(misses, starts)
    newest = np.arange(len(counts)) >= starts[:, -1:]
    runs = dependence(rows, misses)
    lasting = counts[-LASTING_PERIODS:]
    long_n, long_m = lasting.rows.sum(axis=1), lasting.misses.sum(axis=1)
    low, high = wilson(long_n - long_m, long_n, runs.effect, runs.freedom)
    with np.errstate(invalid="ignore", divide="ignore"):
        picp, long_picp = (n - m) / n, (long_n - long_m) / long_n
        surprise = (m[:, -1] - alpha * n[:, -1]) / np.sqrt(alpha * level * n[:, -1] * runs.effect)

    first_that_applies = {
        "thin": rows.sum(axis=1) < FEWEST_ROWS,
        "slip": picp[:, -1] < floor - 1e-9,
        "narrow": high < level,
        "wide": (low > level) & (long_m < long_n * alpha / 2),
    }
    whole_window = (np.cumsum(rows > 0, axis=1) >= window[:, None]) & (n >= FEWEST_ROWS)
    fields = (
        np.select([*first_that_applies.values()], [*first_that_applies], "ok"),
        (newest & (rows > 0)).sum(axis=1),
        n[:, -1],
        m[:, -1],
        (counts.above * newest).sum(axis=1),
        picp[:, -1],
        surprise,
        *_usual(np.where(whole_window & ~newest & (rows > 0), picp, np.nan), picp[:, -1]),
        (lasting.rows > 0).sum(axis=1),
        long_n,
        long_picp,
        low,
        high,
    )
    return map(RecentCoverage, *(field.tolist() for field in fields))


def _usual(earlier: Floats, newest: Floats) -> tuple[Floats, Floats, Floats]:
    count = np.isfinite(earlier).sum(axis=1)
    ordered, monitor = np.sort(earlier, axis=1), np.arange(len(earlier))
    one_or_nan = np.where(count >= FEWEST_EARLIER_WINDOWS, 1.0, np.nan)
    return (
        ordered[monitor, count // 10] * one_or_nan,
        ordered[monitor, count - 1 - count // 10] * one_or_nan,
        (earlier <= newest[:, None]).sum(axis=1) / np.maximum(count, 1) * one_or_nan,
    )


def share_under_floor(history: PeriodCounts, floor: float, window: int) -> float:
    """The share of periods whose trailing window holds enough rows and is under the floor."""
    rows, misses = history.rows[None], history.misses[None]
    starts = window_starts(rows, np.array([window]))
    n, m = window_sums(rows, starts), window_sums(misses, starts)
    under = (n >= FEWEST_ROWS) & (n - m < (floor - 1e-9) * n)
    return float(under.sum() / max(under.size, 1))
