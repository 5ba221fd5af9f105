"""One method replayed on one track: its rows, its figures before and after, and the verdict."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..conformal.bands import Bands
from ..conformal.feedback import Categories, Timeline
from ..conformal.methods import get_method
from ..conformal.recipe import Recipe
from ..conformal.replay import Replay, replay
from ..conformal.sets import BY_CLASS, SetReplay, replay_sets
from ..conformal.stretches import Stretches
from ..conformal.verdict import FEWEST_ROWS, Verdict, judge
from ..legacy.listing import track_keys
from ..legacy.scoring import class_labels
from ..stats import outcomes
from ..store.catalog import SET
from ..text import corrections as words
from ..times import DAY, NO_TIME, from_wall
from .before_after import Judged, Tally, daily_hits, local_times
from .track_log import TrackLog, bands_of, set_texts, stretches_of

RECENT_PERIODS = 7
MOST_VALUES = 30


@dataclass(frozen=True)
class Trial:
    log: TrackLog
    recipe: Recipe
    until: int | None = None  # judge and suggest as of the end of this local day

    @cached_property
    def bands(self) -> Bands:
        keys = self.log.keys(self.recipe.by, self.recipe.weight)
        return bands_of(self.log.rows, self.log.track, keys)

    @cached_property
    def result(self) -> Replay | SetReplay:
        return self._replay(self.log.timeline)

    @cached_property
    def _stretches(self) -> Stretches:
        log = self.log
        return log.stretches or stretches_of(log.catalog, log.track, self.recipe.window)

    def _replay(self, timeline: Timeline) -> Replay | SetReplay:
        log = self.log

        def run(part: Timeline, rows: Ints | slice) -> Replay | SetReplay:
            if log.track.kind == SET:
                sets = replace(log.sets, keys=log.keys(self.recipe.by))
                return replay_sets(part, sets.take(rows), self.recipe)
            return replay(part, self.bands.take(rows), self.recipe, step=log.step)

        return self._stretches.replay(timeline, log.rows["day"], run)

    @property
    def _last_known(self) -> Replay | SetReplay:
        """The replay whose rule stood at the end of the day `until`."""
        if self.until is None or self._past.all():
            return self.result
        midnight = from_wall(np.array([(self.until + 1) * DAY]), self.log.series.zone)
        return self._replay(self.log.timeline.as_of(int(midnight[0])))

    @cached_property
    def before(self) -> Judged:
        rows = self.log.rows
        if self.log.track.kind == SET:
            return Judged(rows["outcome"], rows["width"], np.full(rows.size, np.nan))
        return Judged.of_bands(self.log.track, rows["lower"], rows["upper"], rows["actual"])

    @cached_property
    def after(self) -> Judged:
        result, rows = self.result, self.log.rows
        if isinstance(result, Replay):
            return Judged.of_bands(self.log.track, result.lower, result.upper, rows["actual"])
        hit = result.members[np.arange(rows.size), self.key(BY_CLASS).codes]
        outcome = np.where(hit, outcomes.HIT, outcomes.SET_MISS)
        return Judged(outcome, result.members.sum(axis=1).astype(float), self.before.score)

    def key(self, name: str) -> Categories:
        log = self.log
        if name != BY_CLASS or log.track.kind != SET:
            return log.key(name)
        label = np.nan_to_num(log.timeline.newest(log.timeline.actual), nan=-1)
        return Categories(label.astype(np.int64), log.sets.classes)

    @cached_property
    def _own(self) -> Bools:
        """Of part of a long log, some rows are read only to be learned from."""
        return self._stretches.corrects(self.log.timeline, self.log.rows["day"])

    @cached_property
    def _past(self) -> Bools:
        days = self.log.rows["day"]
        return days <= (days.max() if self.until is None else self.until)

    @cached_property
    def _shown(self) -> Bools:
        return self._own & self._past

    @cached_property
    def _recent(self) -> Bools:
        """The scored rows of the newest periods."""
        days, scored = (
            self.log.rows["day"],
            self._past & outcomes.is_scored(self.log.rows["outcome"]),
        )
        newest = np.unique(days[scored])[-RECENT_PERIODS:]
        return scored & (days >= newest[0]) if len(newest) else scored

    @property
    def _fault(self) -> int | None:
        return self.log.fault if self._past.all() else None

    @cached_property
    def _slice_key(self) -> str | None:
        return self.recipe.by or get_method(self.recipe.method).treats_apart

    @cached_property
    def verdict(self) -> Verdict:
        rows, sets, alpha = self.log.rows, self.log.track.kind == SET, 1 - self.log.track.level
        active = outcomes.is_active(rows["outcome"])
        # No margin helps a model that has collapsed to zero width: such rows are left alone.
        stuck = (self._recent & ~active & ~self.before.hit).sum()
        if self._fault or stuck >= max(FEWEST_ROWS / 3, alpha * self._recent.sum()):
            return Verdict("needs fixing")
        kept = self._shown & active & self.result.corrected
        kept &= rows["day"] >= self._stretches.judged_from(self.until)
        before, after = (x.width if sets else x.score for x in (self.before, self.after))
        return judge(
            rows["day"][kept],
            (~self.before.hit[kept], ~self.after.hit[kept]),
            (before[kept], after[kept]),
            alpha=alpha,
            sets=sets,
            slices=self.key(self._slice_key).take(kept) if self._slice_key else None,
        )

    @cached_property
    def subject(self) -> words.Subject:
        track, series = self.log.track, self.log.series
        days = series.calendar.period.days == 1
        return words.Subject(track.level, series.unit, days, track.kind == SET, track.one_sided)

    @property
    def reason(self) -> str:
        if self._fault:
            return words.data_fault(self._fault)
        return words.reason(self.verdict, self.subject, self._slice_key)

    @cached_property
    def suggestion(self) -> str:
        """What the current rule does to the newest week's forecasts, in the series' units."""
        result, rows = self._last_known, self.log.rows
        if result.rule is None or not self._past.any():
            usable = (self.log.sets if self.log.track.kind == SET else self.bands).correctable
            known = usable & self._past & outcomes.is_scored(rows["outcome"])
            return words.too_early(self.subject, int(known.sum()), possible=bool(usable.any()))
        if isinstance(result, SetReplay):
            assert result.rule
            return words.set_suggestion(result.rule)
        usable, where = self._past & self.bands.correctable, ""
        if self._slice_key and (failing := self.verdict.slice):  # an average would hide its move
            key = self.key(self._slice_key)
            usable &= key.codes == key.names.index(failing)
            where = f" {words.slice_text(self._slice_key, failing)}"
        newest = np.flatnonzero(
            usable & (rows["day"] >= np.unique(rows["day"][usable])[-RECENT_PERIODS:][0])
        )
        raw = self.bands.take(newest)
        lower, upper = result.rule.apply(raw, rows["target_time"][newest])
        down = raw.lower - lower if raw.sides[0] else None
        up = upper - raw.upper if raw.sides[1] else None
        return words.band_suggestion(down, up, self.subject, where=where, error=result.margin_error)

    def tally(self, selected: Bools | None = None) -> Tally:
        """The figures that add up over a log. `selected` narrows them, not the replay."""
        rows, result = self.log.rows, self.result
        kept = self._shown & (True if selected is None else selected)
        active = kept & outcomes.is_active(rows["outcome"])
        tally, hours = Tally.of(rows, kept, self.before, self.after), rows["hour"][active]
        for name in ("capped", "pooled", "corrected"):
            tally.count(name, getattr(result, name)[active])
        for name, judged in (("hours_before", self.before), ("hours_after", self.after)):
            tally[name] = np.array([np.bincount(hours, x, 24) for x in (judged.hit[active], None)])
        return tally

    def summary(self, tally: Tally | None = None) -> dict[str, Any]:
        """The row that `recalibrate` prints, with the figures of `tally` if one is given."""
        log, rows, tally = self.log, self.log.rows, tally or self.tally()
        recent = Tally.of(rows, self._recent, self.before, self.after)
        figures, method = tally.figures(), get_method(self.recipe.guarantor)
        return {
            **track_keys(log.catalog, log.track),
            "method": self.recipe.method,
            "by": self.recipe.by,
            "recommended": self.verdict.recommended,
            "verdict": self.verdict.outcome,
            **figures,
            "picp_recent_before": recent.mean("picp_active_before"),
            "picp_recent_after": recent.mean("picp_active_after"),
            "picp_worst_hour_before": _worst_hour(*tally["hours_before"]),
            "picp_worst_hour_after": _worst_hour(*tally["hours_after"]),
            "capped_share": tally.mean("capped"),
            "pooled_share": tally.mean("pooled") if self.recipe.by else None,
            "warm_up": figures["n_active"] - int(tally["corrected"][0]),
            "unit": log.series.unit,
            "suggestion": self.suggestion,
            "effect": words.effect(figures, self.subject),
            "reason": self.reason,
            "feedback": words.feedback(
                bool((rows["issued_at"] != NO_TIME).all()),
                log.lead,
                log.series.calendar.period.sub_daily,
            ),
            "guarantees": method.guarantees,
            "assumes": method.assumes,
        }

    def frame(self) -> pd.DataFrame:
        """Every forecast with its raw and corrected band or set. Times are in the series' zone."""
        log, rows, result = self.log, self.log.rows, self.result
        nothing = np.full(rows.size, np.nan)
        band = isinstance(result, Replay)
        columns: dict[str, Any] = {
            **track_keys(log.catalog, log.track),
            "target_time": local_times(rows["target_time"], log.series.zone),
            "lower": rows["lower"],
            "upper": rows["upper"],
            "corrected_lower": result.lower if isinstance(result, Replay) else nothing,
            "corrected_upper": result.upper if isinstance(result, Replay) else nothing,
            "actual": rows["actual"] if band else class_labels(rows),
            "issued_at": local_times(log.issued_at, log.series.zone),
            "method": self.recipe.method,
            "scored": outcomes.is_scored(rows["outcome"]),
            "corrected": result.corrected,
            "capped": result.capped,
            "pooled": result.pooled,
            "alpha": np.where(result.corrected, result.alpha, np.nan),
            "score": result.score,
        }
        if "case" in rows:
            columns["case"] = rows["case"]
        if isinstance(result, SetReplay):
            columns["prediction_set"] = rows["prediction_set"]
            columns["corrected_set"] = set_texts(log.sets.classes, result.members)
        return pd.DataFrame(columns)[self._own]

    def by(self, name: str) -> pd.DataFrame:
        """Coverage and width of active rows before and after, for a key's commonest values."""
        rows, figures = self.log.rows, []
        active = self._shown & outcomes.is_active(rows["outcome"])
        groups = self.key(name).members()
        common = dict(sorted(groups, key=lambda group: -len(group[1]))[:MOST_VALUES])
        for value, members in (group for group in groups if group[0] in common):
            kept = np.zeros(rows.size, bool)
            kept[members] = active[members]
            if kept.any():
                tally = Tally.of(rows, kept, self.before, self.after)
                figures.append({"value": value, **tally.figures()})
        return pd.DataFrame(figures)

    @property
    def score_title(self) -> str:
        unit = self.log.series.unit
        return self.result.score_title.format(unit=f" ({unit})" if unit else "")

    def thresholds(self) -> list[float]:
        """Where the current rule's margins lie among the scores."""
        return self.result.rule.score_thresholds() if self.result.rule else []

    def daily(self) -> pd.DataFrame:
        """`daily_hits`, with the mean α that was steered."""
        alpha = np.where(self.result.corrected, self.result.alpha, np.nan)
        return daily_hits(self.log.rows, self._shown, self.before, self.after, alpha=alpha)


def _worst_hour(hits: Floats, count: Floats) -> float | None:
    enough = count >= FEWEST_ROWS
    return float((hits[enough] / count[enough]).min()) if enough.sum() > 1 else None
