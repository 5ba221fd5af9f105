"""What a rule does to the newest forecasts: in words, what it needs, and how far it has moved."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..array_types import Floats, Ints
from ..conformal.bands import Bands
from ..conformal.feedback import Categories
from ..conformal.rule import BandRule
from ..conformal.sets import SetRule
from ..conformal.smoothing import ratio
from ..conformal.verdict import count_periods, in_newest_periods
from ..text.suggestions import Move, Outside, SizeWording, band_suggestion, by_features
from .serving import ROW_INPUTS, lacks
from .track_log import CLOCK_KEYS

if TYPE_CHECKING:
    from .backtest import Trial

NEWEST_PERIODS = 7
GROUP_PERIODS = 90  # a group such as storms may not have come up in the newest week
OUTSIDE_PERIODS = 28
# A proposal is another one if its bounds have moved by this share of their distance from the
# actuals, which is a tenth of the band's width, or if this share of its sets have changed.
MOVED_BOUNDS, MOVED_SETS = 0.2, 0.1
_SUMS = {"lower": "surplus", "upper": "shortfall"}  # of the actuals beyond each bound


class _Newest:
    """A trial's newest forecasts that a band rule can change.

    With `pending`, only those past the newest actual, if they hold every hour that the others do.
    """

    def __init__(
        self, trial: "Trial", periods: int = NEWEST_PERIODS, *, pending: bool = False
    ) -> None:
        self.log, bands = trial.log, trial.log.bands(*trial.recipe.keys)
        log, usable = self.log, trial.shown & bands.correctable
        newest = in_newest_periods(log["day"], usable, periods, log.member)
        if pending:
            last_actual = np.array([log.catalog.owner(t).last_actual or 0 for t in log.tracks])
            ahead = newest & (log["target_time"] > last_actual[log.member])
            slot = 24 * log.member + log["hour"]
            has_other_hours = log.per_track(newest & ~np.isin(slot, slot[ahead])) > 0
            newest = np.where(has_other_hours[log.member], newest, ahead)
        if (only := trial.recipe.only) and (key := trial.recipe.slice_key):  # dawn, in winter
            chosen = usable & bands.keys[key].among(only)
            newest |= in_newest_periods(log["day"], chosen, periods, log.member)
        self.rows = np.flatnonzero(newest)
        self.bands = bands.take(self.rows)
        self.sides = np.array(bands.sides)
        self.names = list(compress(("lower", "upper"), bands.sides))

    def under(self, rule: BandRule, bands: Bands | None = None) -> Floats:
        """The bounds that the band has, a row for each."""
        bounds = rule.apply(bands or self.bands, self.log["target_time"][self.rows])
        return np.compress(self.sides, bounds, axis=0)

    def leans_on(self, column: str, rule: BandRule) -> bool:
        blank: dict[str, Any] = {column: None}
        without = self.under(rule, replace(self.bands, **blank))
        return not np.allclose(self.under(rule), without, rtol=1e-9, atol=0)

    @cached_property
    def raw(self) -> Floats:
        return np.compress(self.sides, [self.bands.lower, self.bands.upper], axis=0)


def suggestions(
    trials: Sequence["Trial"], rule: BandRule, error: float = nan, under_rules: Floats | None = None
) -> dict[int, str]:
    """What the rule does to one track or to a pool. `error` is its margin's standard error.

    With the `under_rules` of tracks side by side, what its own rule does to each that has one.
    """
    key, samples = _samples(trials, rule)
    series, sides = trials[0].log.series, samples[0].names
    units = {trial.log.series.unit for trial in trials}
    each = [_beyond(trial, sides, in_widths=len(units) > 1) for trial in trials]
    periods, sums = (np.concatenate(parts) for parts in zip(*each, strict=True))
    if under_rules is None:
        moves = np.hstack([sample.under(rule) - sample.raw for sample in samples])
        owner, served, without_rule = np.zeros(moves.shape[1], np.int64), len(periods), set()
        periods, sums = periods.max(keepdims=True), sums.sum(axis=0, keepdims=True)
    else:
        (sample,) = samples
        moves = under_rules[sample.sides][:, sample.rows] - sample.raw
        owner, served = sample.log.member[sample.rows], 1
        without_rule = set(owner[np.isnan(moves[0])].tolist())
    # A pool's series differ in size, so its moves are told in shares of each band's width.
    widths = np.hstack([2 * sample.bands.terms["half_width"] for sample in samples])
    if relative := served > 1 and bool((widths > 0).all()):
        moves /= widths
    unit = series.unit if len(units) == 1 else None
    wording = SizeWording(unit, series.calendar.period, relative)
    ending = f" {by_features(rule.features)}" if rule.features else ""
    ending += f" One rule serves all {served:,} tracks." * (served > 1)
    outside = [
        Outside(count, dict(zip(sides, by_side, strict=True)), len(units) > 1) if count else None
        for count, by_side in zip(periods.tolist(), sums.tolist(), strict=True)
    ]
    return {
        number: band_suggestion(overall, key, slices, outside[number], wording, error=error)
        + ending
        for number, (overall, slices) in _mean_moves(samples, moves, owner, key).items()
        if number not in without_rule
    }


def _samples(trials: Sequence["Trial"], rule: BandRule) -> tuple[str | None, list[_Newest]]:
    """The key whose values a suggestion tells apart, and the forecasts that it speaks of."""
    sub_daily = trials[0].log.series.calendar.period.sub_daily
    key = None if rule.by_weight else rule.margin_by
    key = rule.only_by or key or ("hour" if sub_daily else rule.shape_by)
    periods = NEWEST_PERIODS if key in (None, *CLOCK_KEYS) else GROUP_PERIODS
    return key, [_Newest(trial, periods, pending=key in (None, "hour")) for trial in trials]


def _mean_moves(
    samples: Sequence[_Newest], moves: Floats, owner: Ints, key: str | None
) -> dict[int, tuple[Move, dict[str, Move]]]:
    """By owner of the samples' rows, their mean move, and that for each value of the key."""

    def means(group: Ints, moves: Floats) -> dict[int, Move]:
        order = np.argsort(group, kind="stable")
        groups, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
        with np.errstate(invalid="ignore"):
            total, low, high = (
                reduce.reduceat(moves[:, order], starts, axis=1)
                for reduce in (np.add, np.minimum, np.maximum)
            )
            varies = np.asarray(high - low > 0.01 * np.maximum(high, -low)).sum(axis=0) > 0
        rises = (dict(zip(samples[0].names, m, strict=True)) for m in (total / sizes).T.tolist())
        return dict(zip(groups.tolist(), map(Move, rises, varies.tolist()), strict=True))

    result: dict[int, tuple[Move, dict[str, Move]]] = {
        number: (move, {}) for number, move in means(owner, moves).items()
    }
    if key:
        values = Categories.joined([sample.bands.keys[key] for sample in samples])
        given, count = values.codes >= 0, len(values.names)
        places, pairs = pd.factorize((owner * count + values.codes)[given])
        for pair, move in zip(pairs.tolist(), means(places, moves[:, given]).values(), strict=True):
            result[pair // count][1][values.names[pair % count]] = move
    return result


def _beyond(trial: "Trial", sides: list[str], *, in_widths: bool) -> tuple[Ints, Floats]:
    """Per track of the log: its newest periods, and by side how far their actuals fell beyond the
    bound, raw and as replayed."""
    log, members = trial.log, len(trial.log.tracks)
    rows = in_newest_periods(log["day"], trial.shown & log.scored, OUTSIDE_PERIODS, log.member)
    beyond = np.array([s.sums[_SUMS[side]][rows] for side in sides for s in trial.sides])
    if in_widths:
        beyond = ratio(beyond, 2 * log.bands().terms["half_width"][rows])
    member = log.member[rows]
    sums = np.array([np.bincount(member, np.nan_to_num(line), members) for line in beyond], float)
    periods = count_periods(log["day"][rows], member, members)
    return periods, sums.T.reshape(members, len(sides), 2)


def needed_inputs(trials: Sequence["Trial"], rule: BandRule | SetRule | None) -> list[str]:
    """What all the newest forecasts gave, and without which the rule would give other bounds."""
    if not isinstance(rule, BandRule):
        return []
    samples, needed = [_Newest(trial) for trial in trials], []
    groups = (key for key in trials[0].recipe.keys if key not in CLOCK_KEYS)
    for name in (*ROW_INPUTS, *groups, *rule.features):
        if any(lacks(sample.log, name)[sample.rows].any() for sample in samples):
            continue
        if name not in ROW_INPUTS or any(sample.leans_on(name, rule) for sample in samples):
            needed.append(name)
    return needed


def has_moved(trials: Sequence["Trial"], rule: BandRule | SetRule, shown: dict[str, Any]) -> bool:
    """Whether the rule that was `shown` no longer says what this one would serve."""
    if isinstance(rule, SetRule):
        (trial,) = trials
        sets = trial.log.sets(*trial.recipe.keys).take(np.flatnonzero(trial.recent))
        differs = (rule.apply(sets) != SetRule(**shown).apply(sets)).any(axis=1)
        return bool(differs.sum() > MOVED_SETS * len(differs))
    earlier, moves, distances = BandRule.from_json(shown), [], []
    for sample in map(_Newest, trials):
        now, then = sample.under(rule), sample.under(earlier)
        moves.append(np.abs(np.subtract(now, then, out=np.zeros_like(now), where=now != then)))
        actual = sample.log["actual"][sample.rows]
        distances.append(
            np.abs(sample.raw - np.where(np.isnan(actual), sample.raw.mean(0), actual))
        )
    return bool(np.hstack(moves).sum() > MOVED_BOUNDS * np.hstack(distances).sum())
