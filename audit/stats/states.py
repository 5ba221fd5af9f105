"""The state that a monitor's recent coverage puts it in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..array_types import Array, Bools, Floats
from .design_effect import HISTORY_PERIODS, dependence, wilson
from .period_counts import PeriodCounts, similar_lengths, stack
from .rolling import FEWEST_ROWS, window_starts, window_sums

LASTING_PERIODS = 90
FEWEST_EARLIER_WINDOWS = 21
# A run without a miss shows a wide band if a right one would have it less often than this.
_RUN_CHANCE = 0.01


class Promise(NamedTuple):
    """What a monitor is judged against."""

    level: float
    upper_tail: float  # the share of actuals that may lie above the band
    floor: float
    window: int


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
    size: float  # the mean distance outside the band, hits included, in its lasting mean widths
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
    wide_but_for_ties: bool
    clear_periods: int  # the newest ones in a row without a miss


def recent_coverage(
    histories: Sequence[PeriodCounts], promises: Sequence[Promise]
) -> list[tuple[RecentCoverage, RecentCoverage]]:
    """Each monitor as of its newest period and the one before."""
    histories = [history[-HISTORY_PERIODS - 1 :] for history in histories]
    pairs: dict[int, tuple[RecentCoverage, RecentCoverage]] = {}
    for positions in similar_lengths(histories):
        counts = stack([histories[position] for position in positions])
        terms = np.array([promises[position] for position in positions]).T
        newest = _as_of_newest(counts[-HISTORY_PERIODS:], *terms)
        previous = _as_of_newest(counts[-HISTORY_PERIODS - 1 : -1], *terms)
        pairs.update(zip(positions, zip(newest, previous, strict=True), strict=True))
    return [pairs[position] for position in range(len(histories))]


def _as_of_newest(
    counts: PeriodCounts, level: Array, upper_tail: Array, floor: Array, window: Array
) -> Iterator[RecentCoverage]:
    rows, misses, alpha = counts.rows, counts.misses, 1 - level
    starts = window_starts(rows, window.astype(int))
    n, m = window_sums(rows, starts), window_sums(misses, starts)
    newest = np.arange(len(counts)) >= starts[:, -1:]
    runs = dependence(rows, misses)
    lasting = counts[-LASTING_PERIODS:]
    long_n, long_m = lasting.rows.sum(axis=1), lasting.misses.sum(axis=1)
    low, high = wilson(long_n - long_m, long_n, runs.effect, runs.freedom)
    with np.errstate(invalid="ignore", divide="ignore"):
        picp, long_picp = (n - m) / n, (long_n - long_m) / long_n
        surprise = (m[:, -1] - alpha * n[:, -1]) / np.sqrt(alpha * level * n[:, -1] * runs.effect)
        size = (counts.outside * newest).sum(axis=1) / n[:, -1] * long_n / lasting.width.sum(axis=1)
    over = ((low > level) & (long_m < long_n * alpha / 2)) | _never_missed(rows, misses, alpha)
    wide = over.copy()
    wide[over] = _wide_despite_ties(
        PeriodCounts(counts.table[:, over]), alpha[over], upper_tail[over]
    )

    first_that_applies = {
        "thin": rows.sum(axis=1) < FEWEST_ROWS,
        "slip": _slips(n[:, -1], m[:, -1], level, floor),
        "narrow": high < level,
        "wide": wide,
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
        size,
        *_usual(np.where(whole_window & ~newest & (rows > 0), picp, np.nan), picp[:, -1]),
        (lasting.rows > 0).sum(axis=1),
        long_n,
        long_picp,
        low,
        high,
        over & ~wide,
        _clear_periods(rows, misses),
    )
    return map(RecentCoverage, *(field.tolist() for field in fields))


def _slips(rows: Array, misses: Array, level: Array | float, floor: Array | float) -> Bools:
    """Under the floor, and over one miss past the promise: a 99% bound often has one in 30."""
    is_under = rows - misses < (floor - 1e-9) * rows
    return np.asarray(is_under & (misses > (1 - level) * rows + 1 + 1e-9))


def _clear_periods(rows: Array, misses: Array) -> Array:
    after_last_miss = np.cumsum(misses[:, ::-1], axis=1)[:, ::-1] == 0
    return np.asarray((after_last_miss & (rows > 0)).sum(axis=1))


def _never_missed(rows: Array, misses: Array, promised: Array) -> Bools:
    """No miss in the lasting periods, and none for longer than chance explains.

    Wilson's interval is too cautious at no misses: 90 of 90 would still allow 95%. As there, a
    period counts as one observation.
    """
    is_unlikely = (1 - promised) ** _clear_periods(rows, misses) < _RUN_CHANCE
    return np.asarray(is_unlikely & ~misses[:, -LASTING_PERIODS:].any(axis=1))


def _wide_despite_ties(counts: PeriodCounts, alpha: Array, upper_tail: Array) -> Bools:
    """Whether a band that over-covers still does so with its ties counted as misses.

    A count often lies on its right quantile. Where zeros are common, no band has fewer ties on its
    lower bound, so the upper bound is also judged alone, against its own tail.
    """
    rows, misses, lasting = counts.rows, counts.misses, slice(-LASTING_PERIODS, None)
    n = rows[:, lasting].sum(axis=1)

    def over_covers(missed: Array, promised: Array) -> Bools:
        runs = dependence(rows, missed)
        low, _ = wilson(n - missed[:, lasting].sum(axis=1), n, runs.effect, runs.freedom)
        return np.asarray((low > 1 - promised) | _never_missed(rows, missed, promised))

    with_upper = misses + counts.ties_upper
    is_rare = misses[:, lasting].sum(axis=1) < n * upper_tail / 2
    upper_is_high = is_rare & over_covers(with_upper, upper_tail)
    return np.asarray(upper_is_high | over_covers(with_upper + counts.ties_lower, alpha))


def _usual(earlier: Floats, newest: Floats) -> tuple[Floats, Floats, Floats]:
    count = np.isfinite(earlier).sum(axis=1)
    ordered, monitor = np.sort(earlier, axis=1), np.arange(len(earlier))
    one_or_nan = np.where(count >= FEWEST_EARLIER_WINDOWS, 1.0, np.nan)
    return (
        ordered[monitor, count // 10] * one_or_nan,
        ordered[monitor, count - 1 - count // 10] * one_or_nan,
        (earlier <= newest[:, None]).sum(axis=1) / np.maximum(count, 1) * one_or_nan,
    )


def share_under_floor(history: PeriodCounts, promise: Promise) -> float:
    """The share of periods whose trailing window holds enough rows and is a slip."""
    rows, misses = history.rows[None], history.misses[None]
    starts = window_starts(rows, np.array([promise.window]))
    n, m = window_sums(rows, starts), window_sums(misses, starts)
    under = (n >= FEWEST_ROWS) & _slips(n, m, promise.level, promise.floor)
    return float(under.sum() / max(under.size, 1))
