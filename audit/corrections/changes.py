"""What a rule does to the newest forecasts: in words, what it needs, and how far it has moved."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..array_types import Floats
from ..conformal.bands import Bands
from ..conformal.rule import BandRule
from ..conformal.sets import SetRule
from ..conformal.verdict import in_newest_periods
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
        usable = trial.shown & bands.correctable
        newest = in_newest_periods(self.log["day"], usable, periods)
        ahead = newest & (self.log["target_time"] > (self.log.series.last_actual or 0))
        if pending and np.isin(self.log["hour"][newest], self.log["hour"][ahead]).all():
            newest = ahead
        if (only := trial.recipe.only) and (key := trial.recipe.slice_key):  # dawn, in winter
            newest |= in_newest_periods(
                self.log["day"], usable & bands.keys[key].among(only), periods
            )
        self.rows = np.flatnonzero(newest)
        self.bands = bands.take(self.rows)
        self.sides = np.array(bands.sides)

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


def suggestion(trials: Sequence["Trial"], rule: BandRule, error: float = np.nan) -> str:
    """What the rule does to one track, or to a pool. `error` is its margin's standard error."""
    series, pooled = trials[0].log.series, len(trials) > 1
    key = None if rule.by_weight else rule.margin_by
    key = rule.only_by or key or ("hour" if series.calendar.period.sub_daily else rule.shape_by)
    periods = NEWEST_PERIODS if key in (None, *CLOCK_KEYS) else GROUP_PERIODS
    samples = [_Newest(trial, periods, pending=key in (None, "hour")) for trial in trials]
    # A pool's series differ in size, so its moves are told in shares of each band's width.
    widths = [2 * sample.bands.terms["half_width"] for sample in samples]
    relative = pooled and all((width > 0).all() for width in widths)
    moves = np.hstack(
        [
            (sample.under(rule) - sample.raw) / (width if relative else 1)
            for sample, width in zip(samples, widths, strict=True)
        ]
    )
    sides = [side for side, has in zip(("lower", "upper"), samples[0].sides, strict=True) if has]

    def mean(of: Floats) -> Move:
        with np.errstate(invalid="ignore"):
            varies = bool((np.ptp(of, axis=1) > 0.01 * np.abs(of).max(axis=1)).any())
        return Move(dict(zip(sides, of.mean(axis=1).tolist(), strict=True)), varies)

    slices = {}
    if key:
        keys = [sample.bands.keys[key] for sample in samples]
        codes, names = pd.factorize(np.hstack([np.array([*k.names, None])[k.codes] for k in keys]))
        slices = {name: mean(moves[:, codes == code]) for code, name in enumerate(names)}
    units = {trial.log.series.unit for trial in trials}
    wording = SizeWording(
        series.unit if len(units) == 1 else None, series.calendar.period, relative
    )
    outside = _outside(trials, sides, in_widths=len(units) > 1)
    text = band_suggestion(mean(moves), key, slices, outside, wording, error=error)
    if rule.features:
        text += f" {by_features(rule.features)}"
    return f"{text} One rule serves all {len(trials):,} tracks." if pooled else text


def _outside(trials: Sequence["Trial"], sides: list[str], *, in_widths: bool) -> Outside | None:
    """How far the actuals of the newest periods fell beyond each bound, raw and as replayed."""
    totals, periods = np.zeros((len(sides), 2)), 0
    for trial in trials:
        log = trial.log
        rows = in_newest_periods(log["day"], trial.shown & log.scored, OUTSIDE_PERIODS)
        beyond = np.array([[s.sums[_SUMS[side]][rows] for s in trial.sides] for side in sides])
        if in_widths:
            width = 2 * log.bands().terms["half_width"][rows]
            beyond = np.divide(beyond, width, out=np.zeros(beyond.shape), where=width > 0)
        totals += np.nansum(beyond, axis=-1)
        periods = max(periods, len(np.unique(log["day"][rows])))
    sums = dict(zip(sides, totals.tolist(), strict=True))
    return Outside(periods, sums, in_widths) if periods else None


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
