"""Trailing windows over counts. One monitor per row and one period per column, oldest first."""

from ..array_types import Array, Ints, Vector
from ..deferred import np
from .likelihood import log_ratio

FEWEST_ROWS = 30
# The log likelihood ratio at which a stretch shows a fault by itself.
CONVINCING = 4.0


def _running_totals(counts: Array) -> Ints:
    """Column j holds the sum of the first j periods."""
    totals = np.zeros((len(counts), counts.shape[1] + 1), np.int64)
    np.cumsum(counts, axis=1, out=totals[:, 1:])
    return totals


def window_starts(rows: Array, window: Array, fewest_rows: int = FEWEST_ROWS) -> Ints:
    """For each period, where its trailing window starts.

    That is `window` periods back, or further if needed to hold `fewest_rows`.
    """
    totals = _running_totals(rows)
    monitors, columns = totals.shape
    # Raised above those of the monitors before, all the totals take a single search.
    lift = np.arange(monitors)[:, None] * (int(totals.max(initial=0)) + 1)
    after = np.searchsorted((totals + lift).ravel(), totals[:, 1:] + lift - fewest_rows, "right")
    enough = after - 1 - np.arange(monitors)[:, None] * columns
    return np.asarray(np.minimum(enough, np.arange(1, columns) - window[:, None]).clip(min=0))


def window_sums(counts: Array, starts: Array) -> Ints:
    totals = _running_totals(counts)
    return np.asarray(totals[:, 1:] - np.take_along_axis(totals, starts, axis=1))


def trailing_share(hits: Vector, rows: Vector, window: int) -> list[float]:
    """One monitor's coverage over each period's trailing window."""
    hits, rows = np.atleast_2d(hits, rows)
    starts = window_starts(rows, np.array([window]))
    return list((window_sums(hits, starts) / window_sums(rows, starts))[0])


def onset(rows: Array, misses: Array, alpha: float) -> int:
    """The period in which a fault that lasts to the end of one monitor's counts most likely began.

    It maximises the binomial likelihood ratio of the periods from there on against α. Where no
    stretch convinces by itself, the evidence has built up slowly, and the longest stretch with
    half as many misses again as promised is taken.
    """
    n, m = np.cumsum(rows[::-1])[::-1], np.cumsum(misses[::-1])[::-1]
    ratio = log_ratio(n, m, alpha)
    falls_short = (m > n * alpha) & (rows > 0)
    convincing = falls_short & (ratio >= CONVINCING) & (m > 1)
    if convincing.any():
        return int(np.argmax(np.where(convincing, ratio, -1)))
    return int(np.argmax(falls_short.astype(int) + (falls_short & (m > 1.5 * n * alpha) & (m > 1))))
