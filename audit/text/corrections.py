"""Corrections in plain words: what to do, in the series' own units, and why or why not."""

from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any

import pandas as pd

from ..conformal.leads import Lead
from ..conformal.methods import set_method
from ..conformal.rank import fewest_scores
from ..conformal.recipe import BY_CLASS, Recipe
from ..conformal.sets import SetRule
from ..conformal.verdict import FEWEST_PERIODS, FEWEST_ROWS, RecentFigures, Verdict
from ..labels import TRACK_KEYS
from ..metrics.aggregate import form_of
from ..metrics.definitions import ROW_METRICS, Form, Format
from ..periods import Period
from ..store.catalog import Series, Track
from ..times import DAY
from .dates import WEEKDAYS
from .export import records
from .metrics import BAND_MEANS
from .names import some_of, subject_name
from .numbers import amount, counted, level_words, percent

_LOGGED_ISSUE_TIMES = "logged issue times"  # the `feedback` of a replay that assumed none


class TrackWording:
    """What the sentences need to know of a track."""

    def __init__(self, series: Series, track: Track) -> None:
        self.level, self.unit, self.form = track.level, series.unit, form_of(track)
        self.counts_days = series.calendar.period.days == 1
        self.sets = self.form is Form.SET
        self.cost_metric = "mpiw" if self.sets else "interval_score"  # what a correction lowers
        self.cost = self.label(self.cost_metric)

    def label(self, metric: str) -> str:
        label = ROW_METRICS[metric].label_for(self.form)
        return label if label.isupper() else label[0].lower() + label[1:]

    def periods(self, count: int) -> str:
        return f"{count} {'days' if self.counts_days else 'periods'}"


def set_suggestion(rule: SetRule) -> str:
    if rule.threshold_by == BY_CLASS:
        always = [name for name, threshold in rule.thresholds.items() if threshold is None]
        text = "Give each class its own threshold."
        if always:
            text += f" Every set must include {some_of(always)}: too few such cases are known."
        return text
    if rule.threshold is None:
        return "The set must be full: no threshold holds enough of the known cases."
    or_by_group = f", or its own threshold for each {rule.threshold_by}" if rule.thresholds else ""
    return f"{set_method(rule.score).suggestion(rule.threshold)}{or_by_group}."


def too_early(track: TrackWording, known: int, *, possible: bool) -> str:
    if not possible:
        return "No correction is possible: " + (
            "sets are recalibrated from `probabilities`, so log those."
            if track.sets
            else "every band has zero width or an infinite bound, and such rows are left alone."
        )
    if track.sets:
        needed = fewest_scores(1 - track.level)
        return (
            f"With {known} labelled cases, only the full set can promise "
            f"{level_words(track.level)}. A smaller one needs at least {needed}."
        )
    return f"No correction yet: this method needs more scored rows than {known:,} to set a margin."


def reason(verdict: Verdict, track: TrackWording, recipe: Recipe, lead: Lead) -> str:
    lost, gained, key = verdict.lost, verdict.gained, recipe.slice_key or ""
    if verdict.outcome == "thin":
        return (
            f"No change: a replay needs {FEWEST_ROWS} corrected rows over "
            f"{track.periods(FEWEST_PERIODS)}, after its warm-up, before it can be judged."
        )
    if verdict.outcome == "lead unknown":
        return (
            "No recommendation: the log does not say how far ahead these forecasts were issued, "
            f"and at a lead of {round((lead.longest or 0) / DAY)} days the answer would differ. "
            "Give the lead, or log issue times."
        )
    named = [verdict.slice] if verdict.slice else recipe.only or []
    where = f" {some_of([slice_text(key, value) for value in named])}" if named else ""
    if seen := verdict.seen:
        return (
            f"No change: {_loss(seen, track, where)}, with the {_cost(seen, track)}. Neither a "
            "loss of coverage nor a gain that keeps the promise stands out from chance."
        )
    if lost is None and gained is None:
        return (
            "The model needs fixing: its newest bands have zero width and miss, "
            "and no correction changes such rows."
        )
    parts = [_loss(lost, track, where)] if lost else []
    if lost and verdict.outcome == "no change":
        return f"No change: {parts[0]}. But with the {_cost(lost, track)}, that is no clear gain."
    if lost and verdict.outcome == "needs fixing":
        costly = f", with the {_cost(lost, track)}" if lost.cost_ratio > 1.05 else ""
        hint = f" Try it by {key}." if where and not recipe.by else ""
        return f"The model needs fixing, or another method: {parts[0]}{costly}.{hint}"
    if verdict.only:
        return f"No change as a whole, since only a part has earned it: {parts[0]}."
    if gained:
        parts.append(
            f"over the last {track.periods(gained.periods)} the {track.cost} is "
            f"{1 - gained.cost_ratio:.1%} lower, at {gained.covered_after:.1%} coverage"
        )
    text = f"Recommended: {'; '.join(parts)}."
    if lost and 1 - lost.covered_after > 1.5 * (1 - track.level):
        text += (
            f" {lost.covered_after:.1%} is still short of {level_words(track.level)}: a correction "
            "only learns of misses as their actuals arrive."
        )
    return text + " All other forecasts are left as they are." * bool(recipe.only)


def _cost(figures: RecentFigures, track: TrackWording) -> str:
    change = figures.cost_ratio - 1
    words = f"{abs(change):.1%} {'lower' if change < 0 else 'higher'}" if change else "unchanged"
    return f"{track.cost} {words if isfinite(change) else 'infinite'}"


def data_fault(alert: int) -> str:
    return (
        f"The model or its data needs fixing: alert {alert} looks like a data fault, which a "
        "correction would only hide. If the data is right, resolve that alert."
    )


def _loss(lost: RecentFigures, track: TrackWording, where: str) -> str:
    return (
        f"coverage{where} was {lost.covered_before:.1%} over the last "
        f"{track.periods(lost.periods)}{' with such rows' * bool(where)} (n = {lost.rows:,}), "
        f"and would have been {lost.covered_after:.1%}"
    )


def slice_text(key: str, value: str) -> str:
    if key == "hour":
        return f"at {int(value):02}:00"
    return f"on {WEEKDAYS[int(value)]}s" if key == "weekday" else f"for {key} {value}"


def feedback(lead: Lead, period: Period) -> str:
    """Which issue times the replay used, since they decide how fast a correction can react."""
    if lead.basis == "logged":
        return _LOGGED_ISSUE_TIMES
    if lead.basis == "assumed":
        start = "the day before" if period.sub_daily else "the period"
        return f"assumed issued at the start of {start}"
    length = str(Period(lead.seconds)) if lead.seconds else "0s"
    if not period.is_fixed and lead.basis == "horizon" and lead.seconds % period.seconds == 0:
        count = lead.seconds // period.seconds
        length = f"{count * period.months}mo" if period.months else counted(count, "period")
    start = "its day began" if lead.by_calendar and period.sub_daily else "the period"
    source = ", as their horizon says" if lead.basis == "horizon" else ""
    return f"assumed issued {length} before {start}{source}"


def effect(figures: Mapping[str, Any], track: TrackWording) -> str:
    """Such as "coverage from 71.0% to 89.6% (n = 720), mean width from 800 MW to 1,104 MW"."""
    if figures["picp_active_after"] is None:
        return "no scored rows yet"

    def change(name: str, words: Callable[[float], str]) -> str:
        known = (figures[f"{name}_{side}"] for side in ("before", "after"))
        texts = [words(value) for value in known if value is not None]
        return "from {} to {}".format(*texts) if texts[1:] else texts[0]

    parts = [f"coverage {change('picp_active', percent)} (n = {figures['n_active']:,})"]
    size = "{:.2f}".format if track.sets else lambda value: amount(value, track.unit)
    for name, metric in BAND_MEANS.items():
        if figures[f"{name}_after"] is not None:
            text = change(name, percent if metric.format is Format.SHARE else size)
            parts.append(f"{track.label(name)} {text}")
    if figures["cost_after"] is not None:
        parts.append(f"cost {change('cost', lambda value: amount(value, figures['currency']))}")
    return ", ".join(parts)


def advice(table: pd.DataFrame, *, most: int) -> list[str]:
    """What to do about each track of `recalibrate`'s table, those with a recommendation first."""
    order = [name for name in ("best", "recommended") if name in table]
    ranked = table.sort_values(order, ascending=False, kind="stable")
    chosen = ranked.drop_duplicates(list(TRACK_KEYS))
    lines = []
    for row in records(chosen.head(most)):
        name = subject_name({key: str(row[key] or "") for key in TRACK_KEYS})
        lines += ["", f"{name}. {row['reason']}", f"  {row['method']}: {row['suggestion']}"]
        if row["feedback"] != _LOGGED_ISSUE_TIMES:
            lines.append(f"  Without issue times, forecasts were {row['feedback']} (--lead).")
    if len(chosen) > most:
        lines += ["", f"{len(chosen) - most:,} more tracks: use --where, or --format json."]
    for row in records(table.drop_duplicates("method")):
        lines += ["", f"{row['method']} guarantees: {row['guarantees']}"]
        lines.append(f"  It assumes: {row['assumes']}")
    return lines
