"""Whether a replay earns its correction. "No change" is an answer."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..array_types import Array, Bools, Floats, Ints
from ..stats.design_effect import HISTORY_PERIODS, dependence
from .feedback import Categories

FEWEST_ROWS, FEWEST_PERIODS = 30, 7
LOOK_BACKS = (7, 14, 28, 56, 90)  # the newest periods in which a loss is looked for
# A loss must pass a one-sided test at about 0.5% in one span; a gain, at 2.5% in one of two.
LOSS_DEVIANCE, GAIN_CONFIDENCE = 6.6, 0.975
SMALLEST_GAIN = 0.02
FRESH_PERIODS = 14
# To restore is to win back this share of the lost coverage, at a score at most this much worse.
RESTORED_SHARE, TOLERATED_COST = 0.4, 1.05


@dataclass(frozen=True)
class RecentFigures:
    """The newest periods of a replay, before and after the correction."""

    periods: int
    rows: int
    covered_before: float
    covered_after: float
    cost_ratio: float  # interval score, or set size, after over before


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["restores", "sharper", "no change", "needs fixing", "thin"]
    lost: RecentFigures | None = None  # where the raw band's coverage has most clearly fallen
    gained: RecentFigures | None = None  # where the correction lowers the cost beyond noise
    seen: RecentFigures | None = None  # what the replay showed, where that is no change
    slice: str | None = None  # the hour, group or class that `lost` speaks of, if not the whole

    @property
    def recommended(self) -> bool:
        return self.outcome in ("restores", "sharper")


def in_newest_periods(period: Ints, among: Bools, count: int) -> Bools:
    """Those of the rows `among` that lie in the newest `count` of their periods."""
    newest = np.unique(period[among])[-count:]
    return among & (period >= newest[0]) if len(newest) else among


def judge(
    period: Ints,
    missed: tuple[Bools, Bools],
    cost: tuple[Floats, Floats],
    *,
    alpha: float,
    sets: bool = False,
    slices: Categories | None = None,
) -> Verdict:
    """Judge active rows, each pair being before and after. A method that treats `slices` apart
    can also earn its place by restoring the worst of them, at no cost to the whole.

    Evidence is counted per period and discounted by the log's own dependence. A set's cost is its
    size, which restoring coverage must raise, and which only counts as a gain if coverage holds.
    """
    columns = np.array([*missed, *cost])
    whole = _judge(period, columns, alpha, sets, LOSS_DEVIANCE)
    members = slices.members() if slices and whole.lost is None and whole.outcome != "thin" else []
    if len(members) < 2 or not (sets or cost[1].sum() <= (1 + SMALLEST_GAIN) * cost[0].sum()):
        return whole
    newest = period >= np.unique(period)[-LOOK_BACKS[-1] :][0]
    excess = (missed[0] - alpha) * newest
    name, rows = max(members, key=lambda m: excess[m[1]].sum() / np.sqrt(newest[m[1]].sum() + 1))
    least_deviance = LOSS_DEVIANCE + 2 * np.log(len(members))  # it was picked from that many
    worst = _judge(period[rows], columns[:, rows], alpha, sets, least_deviance)
    if worst.outcome == "restores":
        return replace(worst, gained=whole.gained, slice=name)
    # Smaller sets are no gain while a class goes uncovered.
    unmended = worst.lost and (sets or not whole.recommended)
    return Verdict("needs fixing", worst.lost, slice=name) if unmended else whole


def _judge(
    period: Ints, columns: Floats, alpha: float, sets: bool, least_deviance: float
) -> Verdict:
    """`columns` are each row's miss before and after, then its cost before and after."""
    _, period_number = np.unique(period, return_inverse=True)
    rows = np.bincount(period_number).astype(float)
    if len(period) < FEWEST_ROWS or len(rows) < FEWEST_PERIODS:
        return Verdict("thin")
    misses, misses_after, before, after = (np.bincount(period_number, x) for x in columns)

    def recent(periods: int) -> RecentFigures:
        newest = slice(-periods, None)
        n, base = rows[newest].sum(), before[newest].sum()
        return RecentFigures(
            min(periods, len(rows)),
            int(n),
            float(1 - misses[newest].sum() / n),
            float(1 - misses_after[newest].sum() / n),
            float(after[newest].sum() / base) if base > 0 else np.inf,
        )

    evidence = {periods: _loss_evidence(rows, misses, periods, alpha) for periods in LOOK_BACKS}
    clearest_first = sorted(LOOK_BACKS, key=lambda periods: -evidence[periods])
    losses = [recent(periods) for periods in clearest_first if evidence[periods] > least_deviance]
    cheaper = (recent(p) for p in (HISTORY_PERIODS, 90) if _is_lower(before[-p:], after[-p:]))
    least_coverage = 1 - alpha * (1.1 if sets else 4 / 3)
    gained = next((span for span in cheaper if span.covered_after >= least_coverage), None)
    for lost in losses:
        won_back = (lost.covered_after - lost.covered_before) / (1 - alpha - lost.covered_before)
        restored = won_back >= RESTORED_SHARE and (sets or lost.cost_ratio <= TOLERATED_COST)
        # Feedback lags, so of a fresh loss it is enough that the correction has begun to help.
        helping = won_back >= RESTORED_SHARE / 4 and (sets or lost.cost_ratio < 1)
        if restored or (lost is losses[0] and lost.periods <= FRESH_PERIODS and helping):
            return Verdict("restores", lost, gained)
    worst = losses[0] if losses else None
    if gained and (worst is None or worst.covered_after >= worst.covered_before):
        return Verdict("sharper", worst, gained)
    if worst:
        return Verdict("needs fixing", worst)
    return Verdict("no change", seen=recent(LOOK_BACKS[-1]))


def _loss_evidence(rows: Floats, misses: Array, periods: int, alpha: float) -> float:
    """The binomial deviance of the newest periods' miss rate above α, over the design effect.

    The effect comes from the time before, since a fall inside the sample would inflate it. A long
    span may also use its own, for a band that fell before it began.
    """
    n, m = rows[-periods:].sum(), misses[-periods:].sum()
    if m <= alpha * n or n < FEWEST_ROWS // 2:
        return 0.0
    deviance = 2 * m * np.log(m / n / alpha)
    if m < n:
        deviance += 2 * (n - m) * np.log((1 - m / n) / (1 - alpha))
    if deviance <= LOSS_DEVIANCE:  # the design effect could only lower it
        return 0.0
    earlier, newest = slice(-HISTORY_PERIODS - periods, -periods), slice(-periods, None)
    samples = [earlier] if len(rows[earlier]) >= 28 else []
    if len(rows[newest]) >= 60:
        samples.append(newest)
    effects = [dependence(rows[None, part], misses[None, part]).effect[0] for part in samples]
    # With little history, each period counts as one observation, as in the drift detector.
    return float(deviance / min(effects, default=rows.mean()))


def _is_lower(before: Array, after: Array) -> bool:
    """A t-test on the gain in a few long batches of periods, which are nearly independent."""
    from scipy.special import stdtrit

    if not after.sum() < (1 - SMALLEST_GAIN) * before.sum():
        return False
    batches = max(4, len(before) // 14)
    gains = np.array([part.mean() for part in np.array_split(before - after, batches)])
    noise = gains.std(ddof=1) / np.sqrt(batches)
    return bool(gains.mean() > stdtrit(batches - 1, GAIN_CONFIDENCE) * noise)
