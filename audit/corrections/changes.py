"""What a rule does to the newest forecasts: in words, what it needs, and how far it has moved."""

from collections.abc import Sequence
from math import nan
from typing import TYPE_CHECKING, Any

from ..array_types import Floats
from ..conformal.moves import Forecasts, Moves, subset_if_all_hours, sums_by_track
from ..conformal.rule import BandRule
from ..conformal.sets import SetRule
from ..conformal.verdict import count_periods, in_newest_periods
from ..text.suggestions import Outside, SizeWording, band_suggestion, by_features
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


def _newest(trial: "Trial", periods: int = NEWEST_PERIODS, *, pending: bool = False) -> Forecasts:
    """A trial's newest forecasts that a band rule can change.

    With `pending`, only those past the newest actual, if they hold every hour that the others do.
    """
    log, bands = trial.log, trial.log.bands(*trial.recipe.keys)
    usable = trial.shown & bands.correctable
    newest = in_newest_periods(log["day"], usable, periods, log.member)
    if pending:
        catalog = log.catalog
        last_actual = catalog.per_track(log["track"], lambda t: catalog.owner(t).last_actual or 0)
        ahead = newest & (log["target_time"] > last_actual)
        newest = subset_if_all_hours(newest, ahead, track=log.member, hour=log["hour"])
    if (only := trial.recipe.only) and (key := trial.recipe.slice_key):  # dawn, in winter
        chosen = usable & bands.keys[key].among(only)
        newest |= in_newest_periods(log["day"], chosen, periods, log.member)
    return Forecasts(bands, log["target_time"], newest)


def suggestions(
    trials: Sequence["Trial"],
    rule: BandRule,
    error: float = nan,
    under_rules: Floats | None = None,
    *,
    others: int = 0,
) -> dict[int, str]:
    """What the rule does to one track or to a pool. `error` is its margin's standard error.

    With the `under_rules` of tracks side by side, what its own rule does to each that has one.
    `others` counts the members of a pool that were not replayed.
    """
    key, newest = _newest_by_key(trials, rule)
    log, sides = trials[0].log, newest[0].sides
    units = {trial.log.series.unit for trial in trials}
    in_widths = len(units) > 1
    outside = [each for trial in trials for each in _outside(trial.transient(), sides, in_widths)]
    if under_rules is None:
        moves, without_rule = Moves.under_one_rule(newest, rule), set()
        served, outside = len(outside), [_together(outside)]
    else:
        moves = Moves.side_by_side(newest[0], under_rules, log.member)
        served, without_rule = 1, moves.without_rule
    # A pool's series differ in size, so its moves are told in shares of each band's width.
    relative = moves.in_widths() if served > 1 else None
    unit = log.series.unit if len(units) == 1 else None
    wording = SizeWording(unit, log.series.calendar.period, bool(relative))
    ending = f" {by_features(rule.features)}" if rule.features else ""
    ending += f" One rule serves all {served + others:,} tracks." * (served > 1)
    ending += f" These figures are of a sample of {served:,}." * (others > 0)
    texts = {}
    for number, (overall, slices) in (relative or moves).means(key).items():
        if number not in without_rule:
            sums = outside[number] if outside[number].periods else None
            texts[number] = band_suggestion(overall, key, slices, sums, wording, error=error)
    return {number: text + ending for number, text in texts.items()}


def _newest_by_key(trials: Sequence["Trial"], rule: BandRule) -> tuple[str | None, list[Forecasts]]:
    """The key whose values a suggestion tells apart, and the forecasts that it speaks of."""
    sub_daily = trials[0].log.series.calendar.period.sub_daily
    key = None if rule.by_weight else rule.margin_by
    key = rule.only_by or key or ("hour" if sub_daily else rule.shape_by)
    periods = NEWEST_PERIODS if key in (None, *CLOCK_KEYS) else GROUP_PERIODS
    return key, [_newest(trial, periods, pending=key in (None, "hour")) for trial in trials]


def _outside(trial: "Trial", sides: list[str], in_widths: bool) -> list[Outside]:
    """Per track, how far its newest actuals fell beyond each bound, raw and as replayed."""
    log, tracks = trial.log, len(trial.log.tracks)
    rows = in_newest_periods(log["day"], trial.shown & log.scored, OUTSIDE_PERIODS, log.member)
    member = log.member[rows]
    amounts = [scores.sums[_SUMS[side]][rows] for side in sides for scores in trial.sides]
    widths = 2 * log.bands().terms["half_width"][rows] if in_widths else None
    sums = sums_by_track(amounts, member, tracks, widths).reshape(tracks, len(sides), 2)
    periods = count_periods(log["day"][rows], member, tracks)
    return [
        Outside(count, dict(zip(sides, by_side, strict=True)), in_widths)
        for count, by_side in zip(periods.tolist(), sums.tolist(), strict=True)
    ]


def _together(tracks: Sequence[Outside]) -> Outside:
    sums = {
        side: [sum(track.sums[side][when] for track in tracks) for when in (0, 1)]
        for side in tracks[0].sums
    }
    return Outside(max(track.periods for track in tracks), sums, tracks[0].in_widths)


def needed_inputs(trials: Sequence["Trial"], rule: BandRule | SetRule | None) -> list[str]:
    """What all the newest forecasts gave, and without which the rule would give other bounds."""
    if not isinstance(rule, BandRule):
        return []
    newest, needed = [_newest(trial) for trial in trials], []
    groups = (key for key in trials[0].recipe.keys if key not in CLOCK_KEYS)
    for name in (*ROW_INPUTS, *groups, *rule.features):
        pairs = zip(trials, newest, strict=True)
        if any(lacks(trial.log, name)[forecasts.rows].any() for trial, forecasts in pairs):
            continue
        if name not in ROW_INPUTS or any(forecasts.depends_on(name, rule) for forecasts in newest):
            needed.append(name)
    return needed


def has_moved(trials: Sequence["Trial"], rule: BandRule | SetRule, shown: dict[str, Any]) -> bool:
    """Whether the rule that was `shown` no longer says what this one would serve."""
    if isinstance(rule, SetRule):
        (trial,) = trials
        sets = trial.log.sets(*trial.recipe.keys).take(trial.recent)
        differs = (rule.apply(sets) != SetRule(**shown).apply(sets)).any(axis=1)
        return bool(differs.sum() > MOVED_SETS * len(differs))
    earlier, moved, distance = BandRule.from_json(shown), 0.0, 0.0
    for trial in trials:
        forecasts = _newest(trial)
        moved += forecasts.distance_between(rule, earlier)
        distance += forecasts.distance_from(trial.log["actual"])
    return moved > MOVED_BOUNDS * distance
