"""The verdict on a replay: tests for lost coverage and for a lower cost, before against after."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, log, sqrt
from typing import Literal

import numpy as np

from ..array_types import Array, Bools, Floats, Ints
from ..deferred import special
from ..stats.design_effect import HISTORY_PERIODS, dependence
from .feedback import Categories
from .smoothing import ratio

FEWEST_ROWS, FEWEST_PERIODS = 30, 7
LOOK_BACKS = (7, 14, 28, 56, 90)  # the newest periods in which a loss is looked for
# On a lone track, a loss must pass a one-sided test at about 0.5% in one of those five spans, and
# a gain at 1.25% in one of two. Both chances are divided among all that it was picked from.
LOSS_DEVIANCE, GAIN_CHANCE = 6.6, 0.0125
SMALLEST_GAIN = 0.02
FRESH_PERIODS = 14
RESTORED_SHARE = 0.4  # to restore is to win back this share of the lost coverage
SAVED_ROWS = 10  # and to save this many rows' score, which one miss more or less could undo
TOLERATED_MISSES = 1.15  # times the promised rate, for a correction that lowers coverage
_PERIOD_BITS = 32
_PER_ROW = "period", "missed", "cost", "corrected"

Outcome = Literal["restores", "sharper", "no change", "needs fixing", "thin", "lead unknown"]


@dataclass(frozen=True)
class JudgedRows:
    """The active rows of a replay. `missed` and `cost` have a line for before and one for after."""

    period: Ints
    missed: Bools
    cost: Floats  # the interval score, or a set's size
    corrected: Bools
    slices: Categories | None = None  # what the method treats apart

    @staticmethod
    def of(
        period: Ints,
        hit: Sequence[Bools],
        cost: Sequence[Floats],
        corrected: Bools,
        slices: Categories | None,
    ) -> "JudgedRows":
        """A blank cost is that of an infinite band."""
        return JudgedRows(period, ~np.array(hit), np.nan_to_num(cost, nan=inf), corrected, slices)

    @staticmethod
    def joined(parts: Sequence["JudgedRows"]) -> "JudgedRows":
        columns = (np.hstack([getattr(part, name) for part in parts]) for name in _PER_ROW)
        slices = [part.slices for part in parts if part.slices]
        period, missed, cost, corrected = columns
        return JudgedRows(
            period, missed, cost, corrected, Categories.joined(slices) if slices else None
        )

    @property
    def is_thin(self) -> bool:
        return bool(_too_few(int(self.corrected.sum()), self.corrected_periods))

    def thin_tracks(self, track: Ints, tracks: int) -> Bools:
        """`is_thin` for the rows of each track."""
        period, track = self.period[self.corrected], track[self.corrected]
        rows = np.bincount(track, minlength=tracks)
        return np.asarray(_too_few(rows, count_periods(period, track, tracks)))

    @property
    def corrected_periods(self) -> int:
        return len(_distinct(self.period[self.corrected]))

    @property
    def usual_cost(self) -> float:
        """The median, after the correction."""
        return float(np.median(self.cost[1]))

    def with_relative_costs(self, track: Ints) -> "JudgedRows":
        """With each track's costs in shares of its mean raw one."""
        raw = np.bincount(track, self.cost[0])
        cost = self.cost * np.bincount(track)[track] / np.where(raw, raw, 1)[track]
        return replace(self, cost=cost)

    def part(self, rows: slice) -> "JudgedRows":
        return replace(self.take(rows), slices=self.slices and self.slices.take(rows))

    def take(self, rows: Ints | Bools | slice) -> "JudgedRows":
        """Some rows, to be judged as one."""
        return JudgedRows(
            self.period[rows], self.missed[:, rows], self.cost[:, rows], self.corrected[rows]
        )


@dataclass(frozen=True)
class RecentFigures:
    """The newest periods of a replay, before and after the correction."""

    periods: int
    rows: int
    covered_before: float
    covered_after: float
    cost_ratio: float  # after over before
    earlier_cost_ratio: float  # the same in the time before these periods; 1 if there was none


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    lost: RecentFigures | None = None  # where the raw band's coverage has most clearly fallen
    gained: RecentFigures | None = None  # where the correction lowers the cost beyond noise
    seen: RecentFigures | None = None  # all the newest rows, where they are why it is no change
    slice: str | None = None  # the hour, group or class that `lost` speaks of, if not the whole
    only: tuple[str, ...] = ()  # if any, the rest has not earned it: confine it to these slices

    @property
    def gains(self) -> bool:
        return self.outcome in ("restores", "sharper")

    @property
    def recommended(self) -> bool:
        return self.gains and not self.only


def _too_few(rows: Ints | int, periods: Ints | int) -> Bools | bool:
    return (rows < FEWEST_ROWS) | (periods < FEWEST_PERIODS)


def _distinct(values: Ints) -> Ints:
    """Periods come in runs. Asked for counts, numpy sorts, which is quicker here than hashing."""
    starts_run = np.ones(len(values), bool)
    starts_run[1:] = values[1:] != values[:-1]
    return np.unique(values[starts_run], return_counts=True)[0]


def count_periods(period: Ints, track: Ints, tracks: int) -> Ints:
    """How many distinct periods each track has."""
    return np.bincount(_owner(_distinct(period + (track << _PERIOD_BITS))), minlength=tracks)


def _owner(line: Ints) -> Ints:
    return (line + (1 << _PERIOD_BITS - 1)) >> _PERIOD_BITS


def in_newest_periods(period: Ints, among: Bools, count: int, track: Ints | int = 0) -> Bools:
    """Those of the rows `among` that lie in the newest `count` of their `track`'s periods."""
    line = (period + (track << _PERIOD_BITS))[among]
    distinct = _distinct(line)
    owner = _owner(distinct)
    is_newest = np.ones(len(distinct), bool)
    is_newest[:-count] = owner[count:] != owner[:-count]
    newest = among.copy()
    newest[among] = is_newest[distinct.searchsorted(line)]
    return newest


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Evidence is counted per period and discounted by the log's own dependence.

    A set's cost is its size, which restoring coverage must raise, and which only counts as a gain
    if coverage holds.
    """

    alpha: float
    sets: bool = False
    picked_from: float = 1  # how many tracks or slices could have been the one that stands out
    lead: int = 1  # in periods: forecasts that are in flight together share their errors
    separable: bool = True  # whether a slice can be corrected alone, as a class cannot

    def verdict(self, record: JudgedRows) -> Verdict:
        """On the whole, or on the slices that fail where the whole does not."""
        whole = self._whole(record)
        members = record.slices.members() if record.slices and whole.outcome != "thin" else []
        if len(members) < 2:
            return whole
        failing = self._failing(record, members)
        if not failing or (whole.lost and not self.separable):
            return whole
        restored = [name for name, verdict in failing.items() if verdict.outcome == "restores"]
        name, worst = next(iter(failing.items()))
        if not self.separable:  # smaller sets are no gain while a class goes uncovered
            outcome: Outcome = "restores" if name in restored else "needs fixing"
            return Verdict(
                outcome, worst.lost, whole.gained if name in restored else None, slice=name
            )
        helped = [name for name, verdict in failing.items() if verdict.recommended]
        assert record.slices
        others = ~record.slices.among(helped or list(failing))
        if whole.lost and self._shares_loss(record, others, whole.lost):
            return whole
        # What a method gains in failing slices is no reason to change the other rows.
        rest_earns = whole.recommended and self._whole(record.take(others)).recommended
        if not helped:
            stands = rest_earns and (whole.lost or not self.sets)
            return whole if stands else replace(worst, slice=name)
        name = (restored or helped)[0]
        of_slice = replace(failing[name], slice=name, gained=whole.gained or failing[name].gained)
        if rest_earns:
            return of_slice
        return replace(of_slice, only=tuple(name for name, _ in members if name in helped))

    def _shares_loss(self, record: JudgedRows, others: Bools, lost: RecentFigures) -> bool:
        """A fall of the whole stands out in some slices first. It is theirs alone only if the
        `others` have fallen less than half as far as the whole."""
        start = _distinct(record.period)[-lost.periods]
        missed = record.missed[0, others & (record.period >= start)]
        excess = 1 - lost.covered_before - self.alpha
        return not len(missed) or bool(missed.mean() - self.alpha > excess / 2)

    def _failing(self, record: JudgedRows, members: list[tuple[str, Ints]]) -> dict[str, Verdict]:
        """The slices that have lost coverage, the clearest first."""
        spans = np.array([FRESH_PERIODS, LOOK_BACKS[-1], HISTORY_PERIODS])
        starts = _distinct(record.period)[::-1].take(spans - 1, mode="clip")
        in_span = record.period >= starts[:, None]
        excess = (record.missed[0] - self.alpha) * in_span / sqrt(self.alpha * (1 - self.alpha))
        # In standard errors, as if rows were independent. It spares most slices a full judgement.
        assert record.slices
        cell = record.slices.codes + 1
        z = [
            np.bincount(cell, excesses) / np.sqrt(np.bincount(cell, counted) + 1)
            for excesses, counted in zip(excess, in_span, strict=True)
        ]
        clarity = dict(zip(record.slices.names, np.max(z, axis=0)[1:].tolist(), strict=False))
        judge = replace(self, picked_from=self.picked_from * len(members))
        verdicts = (
            (name, judge._whole(record.take(rows)))
            for name, rows in sorted(members, key=lambda member: -clarity[member[0]])
            if clarity[name] > sqrt(LOSS_DEVIANCE)
        )
        return {name: verdict for name, verdict in verdicts if verdict.lost}

    def _whole(self, record: JudgedRows) -> Verdict:
        if record.is_thin:
            return Verdict("thin")
        # Rows of the warm-up count too, so that every method is set against the same raw band.
        _, number = np.unique(record.period, return_inverse=True)
        rows = np.bincount(number).astype(float)
        misses, costs = (
            np.array([np.bincount(number, x) for x in pair])
            for pair in (record.missed, record.cost)
        )

        def recent(periods: int) -> RecentFigures:
            n = rows[-periods:].sum()
            before, after = (1 - misses[:, -periods:].sum(axis=1) / n).tolist()
            ratios = (
                _cost_ratio(costs[:, -periods:]),
                _cost_ratio(costs[:, -HISTORY_PERIODS:-periods]),
            )
            return RecentFigures(min(periods, len(rows)), int(n), before, after, *ratios)

        evidence = {span: self._loss_evidence(rows, misses[0], span) for span in LOOK_BACKS}
        least = LOSS_DEVIANCE + 2 * log(self.picked_from)
        clearest_first = sorted(LOOK_BACKS, key=lambda span: -evidence[span])
        losses = [recent(span) for span in clearest_first if evidence[span] > least]
        seen = recent(LOOK_BACKS[-1])
        cheaper = (recent(n) for n in (HISTORY_PERIODS, 90) if self._is_lower(*costs[:, -n:]))
        gained = next((span for span in cheaper if self._keeps_coverage(span)), None)
        saved_rows = SAVED_ROWS + 1.5 * log(self.picked_from)
        for lost in losses:
            # Feedback lags, so of a fresh loss it is enough that the correction has begun to help.
            fresh = lost is losses[0] and lost.periods <= FRESH_PERIODS
            enough = self._won_back(lost) >= RESTORED_SHARE / (4 if fresh else 1)
            if enough and (self.sets or lost.cost_ratio < 1 - saved_rows / lost.rows):
                return Verdict("restores", lost, gained)
        worst = losses[0] if losses else None
        if gained and (worst is None or worst.covered_after >= worst.covered_before):
            return Verdict("sharper", worst, gained)
        if worst:  # winning the coverage back without a saving is not worth it, but does mend it
            mends = self._won_back(worst) >= RESTORED_SHARE
            return Verdict("no change" if mends else "needs fixing", worst)
        return Verdict("no change", seen=seen)

    def _won_back(self, lost: RecentFigures) -> float:
        return (lost.covered_after - lost.covered_before) / (1 - self.alpha - lost.covered_before)

    def _keeps_coverage(self, span: RecentFigures) -> bool:
        noise = sqrt(self.alpha * (1 - self.alpha) / span.rows)
        most_missed = max(TOLERATED_MISSES * self.alpha, self.alpha + noise)
        if self.sets:
            most_missed = 1.1 * self.alpha
        return 1 - span.covered_after <= most_missed or (
            not self.sets and span.covered_after >= span.covered_before
        )

    def _loss_evidence(self, rows: Floats, misses: Array, periods: int) -> float:
        """The binomial deviance of the newest periods' miss rate above α, over the design effect.

        The effect comes from the time before, since a fall inside the sample would inflate it. A
        long span may also use its own, for a band that fell before it began.
        """
        n, m, alpha = rows[-periods:].sum(), misses[-periods:].sum(), self.alpha
        if m <= alpha * n or n < FEWEST_ROWS // 2:
            return 0.0
        deviance = 2 * m * log(m / n / alpha)
        if m < n:
            deviance += 2 * (n - m) * log((1 - m / n) / (1 - alpha))
        if deviance <= LOSS_DEVIANCE:  # the design effect could only lower it
            return 0.0
        earlier, newest = slice(-HISTORY_PERIODS - periods, -periods), slice(-periods, None)
        samples = [earlier] if len(rows[earlier]) >= max(28, 4 * self.lead) else []
        if len(rows[newest]) >= max(60, 4 * self.lead):
            samples.append(newest)
        effects = [dependence(rows[None, part], misses[None, part]).effect[0] for part in samples]
        if effects:
            return float(deviance / min(effects))
        # With little history, each lead's worth of periods counts as one observation, unless the
        # span's own estimate says more even after Student's allowance for its few periods.
        cautious = float(deviance / (rows.mean() * max(self.lead - 1, 1)))
        if len(rows[newest]) < max(FEWEST_PERIODS, 4 * self.lead):
            return cautious
        in_span = dependence(rows[None, newest], misses[None, newest])
        chance = special.stdtr(in_span.freedom[0], -sqrt(deviance / in_span.effect[0]))
        return max(cautious, float(special.ndtri(chance)) ** 2)

    def _is_lower(self, before: Array, after: Array) -> bool:
        """A t-test on the gain in batches of periods, long enough to be nearly independent.

        Each batch's gain is relative, so that one heatwave neither makes a gain nor hides one.
        """
        if len(before) < 4 * self.lead or not after.sum() < (1 - SMALLEST_GAIN) * before.sum():
            return False
        batches = max(4, len(before) // max(7, 2 * self.lead))
        edges = np.arange(batches) * len(before) // batches
        before, after = np.add.reduceat([before, after], edges, axis=1)
        gains = ratio(before - after, before + after)
        noise = gains.std(ddof=1) / sqrt(batches)
        return bool(
            gains.mean() > -special.stdtrit(batches - 1, GAIN_CHANCE / self.picked_from) * noise
        )


def _cost_ratio(costs: Array) -> float:
    before, after = costs.sum(axis=1).tolist()
    return after / before if before > 0 else inf if after else 1.0
