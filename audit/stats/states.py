"""The state of each unit as of its newest period, from its daily counts."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats, Ints
from .design_effect import dependence, wilson
from .rolling import FEWEST_ROWS, window_starts, window_sums

STATES = ("alert", "slip", "narrow", "wide", "thin", "ok")
LASTING_PERIODS = 90
FEWEST_EARLIER_WINDOWS = 21


@dataclass(frozen=True)
class Standing:
    """One value per unit in every field. Shares are NaN where there is nothing to count."""

    state: Array
    # The newest window
    periods: Ints
    rows: Ints
    misses: Ints
    above: Ints
    picp: Floats
    surprise: Floats  # excess misses in standard errors, allowing for runs
    # Earlier windows: the middle 80% of their coverage, and the share at least as bad as now
    usual_low: Floats
    usual_high: Floats
    as_bad: Floats
    # The newest LASTING_PERIODS
    lasting_periods: Ints
    lasting_rows: Ints
    lasting_picp: Floats
    lasting_low: Floats
    lasting_high: Floats


def standing(
    rows: Array,
    misses: Array,
    above: Array,
    *,
    level: Array,
    floor: Array,
    window: Array,
    alerting: Array,
) -> Standing:
    """Active rows and their misses are (unit, period), with the newest period last."""
    alpha = 1 - level
    starts = window_starts(rows, window)
    n, m = window_sums(rows, starts), window_sums(misses, starts)
    newest = np.arange(rows.shape[1]) >= starts[:, -1:]
    runs = dependence(rows, misses)
    lasting = rows[:, -LASTING_PERIODS:]
    long_n, long_m = lasting.sum(axis=1), misses[:, -LASTING_PERIODS:].sum(axis=1)
    low, high = wilson(long_n - long_m, long_n, runs.effect, runs.freedom)
    with np.errstate(invalid="ignore", divide="ignore"):
        picp, long_picp = (n - m) / n, (long_n - long_m) / long_n
        surprise = (m[:, -1] - alpha * n[:, -1]) / np.sqrt(alpha * level * n[:, -1] * runs.effect)

    enough = rows.sum(axis=1) >= FEWEST_ROWS
    tests = [
        alerting,
        enough & (picp[:, -1] < floor - 1e-9),
        enough & (high < level),
        enough & (low > level) & (long_m < long_n * alpha / 2),
        ~enough,
    ]
    whole_window = (np.cumsum(rows > 0, axis=1) >= window[:, None]) & (n >= FEWEST_ROWS)
    return Standing(
        np.select(tests, STATES[:-1], STATES[-1]),
        (newest & (rows > 0)).sum(axis=1),
        n[:, -1],
        m[:, -1],
        (above * newest).sum(axis=1),
        picp[:, -1],
        surprise,
        *_usual(np.where(whole_window & ~newest & (rows > 0), picp, np.nan), picp[:, -1]),
        (lasting > 0).sum(axis=1),
        long_n,
        long_picp,
        low,
        high,
    )


def _usual(earlier: Floats, now: Floats) -> tuple[Floats, Floats, Floats]:
    count = np.isfinite(earlier).sum(axis=1)
    ordered, unit = np.sort(earlier, axis=1), np.arange(len(earlier))
    known = np.where(count >= FEWEST_EARLIER_WINDOWS, 1.0, np.nan)
    return (
        ordered[unit, count // 10] * known,
        ordered[unit, count - 1 - count // 10] * known,
        (earlier <= now[:, None]).sum(axis=1) / np.maximum(count, 1) * known,
    )
