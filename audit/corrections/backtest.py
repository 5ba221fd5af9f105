"""One method replayed on one track: its rows before and after, the verdict and the suggestion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..array_types import Bools, Ints
from ..conformal.bands import Bands
from ..conformal.feedback import Categories, Timeline
from ..conformal.recipe import BY_CLASS, Recipe
from ..conformal.replay import Replay, replay
from ..conformal.sets import SetReplay, Sets, replay_sets
from ..conformal.stretches import Stretches
from ..conformal.verdict import FEWEST_ROWS, Record, Verdict, in_newest_periods
from ..metrics.definitions import ROW_METRICS
from ..metrics.scoring import class_labels
from ..stats import outcomes
from ..text import corrections as words
from ..times import as_datetimes
from . import changes
from .before_after import FIGURES, NO_FIGURES, BeforeAfter, RowScores, Sides, daily_hits
from .judging import Judged
from .log_reader import stretches_of
from .summaries import Summaries
from .track_log import TrackLog

RECENT_PERIODS = 7
MOST_VALUES = 30


@dataclass(frozen=True)
class Trial(Judged):
    log: TrackLog
    recipe: Recipe
    until: int | None = None  # judge and suggest as of the end of this local day
    replayed: Replay | None = None  # its rows of a pool's replay

    @cached_property
    def result(self) -> Replay | SetReplay:
        return self.replayed or self._replay(self.log.timeline)

    @cached_property
    def sides(self) -> Sides:
        """The rows scored before and after the correction."""
        log, result = self.log, self.result
        if isinstance(result, Replay):
            return RowScores.raw(log), RowScores.corrected(log, result.lower, result.upper)
        hit = result.members[np.arange(len(log.rows)), self._key(BY_CLASS).codes]
        sizes = result.members.sum(axis=1, dtype=float)
        outcome = np.where(hit, outcomes.HIT, outcomes.SET_MISS).astype(np.uint8)
        return RowScores.raw(log), RowScores.corrected(log, 0 * sizes, sizes, outcome)

    @cached_property
    def shown(self) -> Bools:
        """The rows that its figures cover: up to `until`, and not only read to be learned from."""
        return self._in_stretches & self._past

    @cached_property
    def recent(self) -> Bools:
        """The scored rows of the newest periods."""
        log = self.log
        return in_newest_periods(log["day"], self._past & log.scored, RECENT_PERIODS, log.member)

    @property
    def members(self) -> Sequence["Trial"]:
        """Those that have a verdict: itself, or one for each track of a cohort."""
        return [self]

    @property
    def example(self) -> TrackLog:
        return self.log

    def varied(self, recipe: Recipe, lead: int | None = None) -> Self:
        return replace(
            self, log=self.log if lead is None else replace(self.log, lead=lead), recipe=recipe
        )

    @cached_property
    def judged_rows(self) -> Bools:
        kept = self.shown & self.log.active
        if not self.replayed:
            kept &= self.log["day"] >= self._stretches.judged_from(self.until)
        return kept

    @cached_property
    def record(self) -> Record:
        log, key = self.log, self.recipe.slice_key
        kept = self.judged_rows
        cost = ROW_METRICS[self.wording.cost_metric].sum_name
        return Record(
            log["day"][kept],
            np.array([~side.hit[kept] for side in self.sides]),
            np.nan_to_num([side.sums[cost][kept] for side in self.sides], nan=np.inf),
            self.result.corrected[kept],
            self._key(key).take(kept) if key else None,
        )

    @cached_property
    def collapsed(self) -> list[bool]:
        """Per member of the log, whether its newest bands have zero width and miss. No margin helps
        such a model, since those rows are left alone."""
        log = self.log
        missed, rows = (
            np.bincount(log.member, self.recent & which)
            for which in (~log.active & ~self.sides[0].hit, True)
        )
        return list((missed >= np.maximum(FEWEST_ROWS / 3, (1 - log.track.level) * rows)).tolist())

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict("needs fixing") if self._fault or self.collapsed[0] else super().verdict

    @cached_property
    def wording(self) -> words.TrackWording:
        return words.TrackWording(self.log.series, self.log.track)

    @property
    def reason(self) -> str:
        """The verdict in words."""
        if self._fault:
            return words.data_fault(self._fault)
        return words.reason(self.verdict, self.wording, self.recipe, self.log.assumed_lead)

    @cached_property
    def suggestion(self) -> str:
        """What the current rule does to the newest week's forecasts, in the series' units."""
        result = self._replay_until()
        if result.rule is None or not self._past.any():
            return self.too_early
        if isinstance(result, SetReplay):
            assert result.rule
            return words.set_suggestion(result.rule)
        return changes.suggestion([self], result.rule, result.margin_error)

    @property
    def too_early(self) -> str:
        """The suggestion while there is no rule."""
        known = self._raw.correctable & self._past & self.log.scored
        possible = bool(self._raw.correctable.any())
        return words.too_early(self.wording, int(known.sum()), possible=possible)

    def summary(self) -> dict[str, Any]:
        """The row that `recalibrate` prints. For many trials, `Summaries` is quicker."""
        summaries = Summaries()
        summaries.add(self)
        return summaries.rows()[0]

    def frame(self) -> pd.DataFrame:
        """Every forecast with its raw and corrected band or set. Times are in the series' zone."""
        log, result = self.log, self.result
        columns: dict[str, Any] = {
            **log.catalog.track_keys(log.track),
            "series": np.array([own.series.name for own in log.members], object)[log.member],
            "target_time": as_datetimes(log["target_time"], log.series.zone),
            "lower": log["lower"],
            "upper": log["upper"],
            "corrected_lower": result.lower if isinstance(result, Replay) else np.nan,
            "corrected_upper": result.upper if isinstance(result, Replay) else np.nan,
            "actual": class_labels(log.rows.frame) if log.has_sets else log["actual"],
            "issued_at": as_datetimes(log.issued_at, log.series.zone),
            "method": self.recipe.method,
            "scored": self.log.scored,
            "corrected": result.corrected,
            "capped": result.capped,
            "pooled": result.pooled,
            "alpha": np.where(result.corrected, result.alpha, np.nan),
            "score": result.score,
        }
        if "case" in log.rows:
            columns["case"] = log["case"]
        if isinstance(result, SetReplay):
            columns["prediction_set"] = log["prediction_set"]
            columns["corrected_set"] = log.sets().texts(result.members)
        return pd.DataFrame(columns)[self._in_stretches]

    def by(self, name: str) -> pd.DataFrame:
        """The figures of the active rows for each `value` of a key.

        `attrs["cut"]` says whether there were too many, so that only the commonest are listed.
        """
        key, totals = self._key(name), BeforeAfter()
        sizes = pd.Series(key.codes[key.codes >= 0]).value_counts().sort_index()
        active = self.shown & self.log.active
        for code in sorted(sizes.nlargest(MOST_VALUES).index):
            totals.add(key.names[code], self.log, self.sides, active & (key.codes == code))
        rows = [{"value": value, **figures} for value, figures in totals.figures().items()]
        table = pd.DataFrame(rows, columns=["value", *NO_FIGURES])
        table = table.astype(dict.fromkeys(FIGURES, float))
        table.attrs["cut"] = len(sizes) > MOST_VALUES
        return table

    def daily(self) -> pd.DataFrame:
        """`daily_hits`, with the mean α that was steered."""
        alpha = np.where(self.result.corrected, self.result.alpha, np.nan)
        return daily_hits(self.log, self.sides, self.shown, alpha=alpha)

    @cached_property
    def _raw(self) -> Bands | Sets:
        return (self.log.sets if self.log.has_sets else self.log.bands)(*self.recipe.keys)

    @cached_property
    def _stretches(self) -> Stretches:
        log = self.log
        return log.stretches or stretches_of(log.catalog, log.track, self.recipe.window)

    def _replay(self, timeline: Timeline) -> Replay | SetReplay:
        def replay_stretch(timeline: Timeline, rows: Ints | slice) -> Replay | SetReplay:
            if isinstance(self._raw, Sets):
                return replay_sets(timeline, self._raw.take(rows), self.recipe)
            return replay(timeline, self._raw.take(rows), self.recipe, step=self.log.step)

        return self._stretches.replay(timeline, self.log["day"], replay_stretch)

    def _replay_until(self) -> Replay | SetReplay:
        """The replay whose rule stood at the end of the day `until`."""
        if self.until is None or self._past.all():
            return self.result
        return self._replay(self.log.timeline.as_of(self.log.end_of(self.until)))

    def _key(self, name: str) -> Categories:
        """A key of the log, or for sets each case's true class."""
        log = self.log
        if name != BY_CLASS or not log.has_sets:
            return log.key(name)
        code = np.nan_to_num(log.timeline.newest(log.timeline.actual), nan=-1)
        return Categories(code.astype(np.int64), log.classes)

    @cached_property
    def _in_stretches(self) -> Bools:
        if self.replayed:
            return np.ones(len(self.log.rows), bool)
        return self._stretches.corrects(self.log.timeline, self.log["day"])

    @cached_property
    def _past(self) -> Bools:
        return self.log["day"] <= (np.inf if self.until is None else self.until)

    @property
    def _fault(self) -> int | None:
        return self.log.fault if self.log.fault and self._past.all() else None
