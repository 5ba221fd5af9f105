"""One method replayed on a log: its rows before and after, the verdict and the suggestion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, nan
from typing import Any, Self

import pandas as pd

from ..array_types import Array, Bools, Ints
from ..conformal.bands import Bands
from ..conformal.feedback import Categories, Timeline
from ..conformal.recipe import BY_CLASS, Recipe
from ..conformal.replay import Replay, replay
from ..conformal.rule import BandRule
from ..conformal.sets import SetReplay, SetRule, Sets, replay_sets
from ..conformal.side_by_side import SideBySide
from ..conformal.stretches import Stretches
from ..conformal.verdict import FEWEST_ROWS, JudgedRows, Verdict, in_newest_periods
from ..metrics.definitions import ROW_METRICS
from ..metrics.scoring import class_labels
from ..stats import outcomes
from ..store.catalog import Track
from ..store.corrections import Correction
from ..text import corrections as words
from ..times import as_datetimes
from . import changes
from .before_after import FIGURES, NO_FIGURES, BeforeAfter, RowScores, Sides, by_day, hit_rows
from .judging import Judged
from .log_reader import stretches_of
from .summaries import Summaries
from .track_log import TrackLog

RECENT_PERIODS = 7
MOST_VALUES = 30


@dataclass(frozen=True)
class Trial(Judged):
    """The tracks of a log of several are replayed side by side, each with its own rule."""

    log: TrackLog
    recipe: Recipe
    until: int | None = None  # judge and suggest as of the end of this local day
    replayed: Replay | None = None  # its rows of a pool's replay

    @staticmethod
    def of_stored(log: TrackLog, correction: Correction) -> "Trial":
        """With a correction's own recipe and lead."""
        return Trial(log.with_lead(correction.lead), Recipe(**correction.recipe))

    @cached_property
    def result(self) -> Replay | SetReplay:
        return self.replayed or self._replay(self.log.timeline)

    @cached_property
    def sides(self) -> Sides:
        """The rows scored before and after the correction."""
        log, result = self.log, self.result
        if isinstance(result, Replay):
            return RowScores.raw(log), RowScores.corrected(log, result.lower, result.upper)
        sizes = result.members.sum(axis=1, dtype=float)
        outcome = outcomes.set_sides(result.holds(self._key(BY_CLASS)))
        return RowScores.raw(log), RowScores.corrected(log, 0 * sizes, sizes, outcome)

    @cached_property
    def shown(self) -> Bools:
        """The rows that its figures cover: up to `until`, and not only read to be learned from."""
        return self._in_stretches & self._past

    @property
    def chosen(self) -> Bools | bool:
        """The rows that the recipe's `only` does not leave raw."""
        key, only = self.recipe.slice_key, self.recipe.only
        return self._key(key).among(only) if key and only else True

    @cached_property
    def recent(self) -> Bools:
        """The scored rows of the newest periods."""
        log = self.log
        return in_newest_periods(log["day"], self._past & log.scored, RECENT_PERIODS, log.member)

    @property
    def representative(self) -> TrackLog:
        return self.log

    @property
    def parts(self) -> list["Trial"]:
        """As for a pool."""
        return [self]

    @property
    def members(self) -> Sequence[Track]:
        return self.log.tracks

    @property
    def rule(self) -> BandRule | SetRule | None:
        return self.result.rule

    def transient(self) -> Self:
        """For one use. A pool's part is copied, or the pool would keep the scores of every row."""
        return replace(self) if self.replayed else self

    def varied(self, recipe: Recipe, lead: int | None = None) -> Self:
        log = self.log if lead is None else self.log.with_lead(lead)
        return replace(self, log=log, recipe=recipe)

    @cached_property
    def judged_rows(self) -> Bools:
        kept = self.shown & self.log.active
        if self._stretches:
            kept &= self.log["day"] >= self._stretches.judged_from(self.until)
        return kept

    @cached_property
    def record(self) -> JudgedRows:
        log, key = self.log, self.recipe.slice_key
        kept = self.judged_rows
        cost = ROW_METRICS[self.wording.cost_metric].sum_name
        return JudgedRows.of(
            log["day"][kept],
            [side.hit[kept] for side in self.sides],
            [side.sums[cost][kept] for side in self.sides],
            self.result.corrected[kept],
            self._key(key).take(kept) if key else None,
        )

    def record_of(self, number: int) -> JudgedRows:
        start, stop = self.judged_member.searchsorted([number, number + 1])
        return self.record.part(slice(start, stop))

    def is_thin(self, number: int) -> bool:
        return bool(self._thin[number])

    @cached_property
    def wording(self) -> words.TrackWording:
        return words.TrackWording(self.log.series, self.log.track)

    @cached_property
    def reasons(self) -> list[str]:
        """The verdicts in words."""
        facts = self.wording, self.recipe, self.log.assumed_lead
        return [
            words.data_fault(fault) if fault else words.reason(verdict, *facts)
            for fault, verdict in zip(self._faults, self.verdicts, strict=True)
        ]

    @cached_property
    def suggestions(self) -> list[str]:
        """What each current rule does to the newest week's forecasts, in the series' units."""
        log, result, texts = self.log, self._replay_until(), {}
        if result.rule and self._past.any():
            if isinstance(result, SetReplay):
                return [words.set_suggestion(result.rule)]
            texts = changes.suggestions(
                [self], result.rule, result.margin_error, result.under_rules
            )
        correctable = self._raw.correctable
        known, possible = map(log.per_track, (correctable & self._past & log.scored, correctable))
        return [
            texts.get(n) or words.too_early(self.wording, int(known[n]), possible=possible[n] > 0)
            for n in range(len(log.tracks))
        ]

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
            "series": log.catalog.per_track(
                log["track"], lambda t: log.catalog.owner(t).name, object
            ),
            "target_time": as_datetimes(log["target_time"], log.series.zone),
            "lower": log["lower"],
            "upper": log["upper"],
            "corrected_lower": result.lower if isinstance(result, Replay) else nan,
            "corrected_upper": result.upper if isinstance(result, Replay) else nan,
            "actual": class_labels(log.rows.frame()) if log.has_sets else log["actual"],
            "issued_at": as_datetimes(log.issued_at, log.series.zone),
            "method": self.recipe.method,
            "scored": self.log.scored,
            "corrected": result.corrected,
            "capped": result.capped,
            "pooled": result.pooled,
            "alpha": self._alpha,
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
        """The hits `by_day`, with the mean α that was steered."""
        return by_day([self.hit_rows()])

    def hit_rows(self) -> dict[str, Array]:
        return hit_rows(self.log, self.sides, self.shown, alpha=self._alpha)

    @property
    def _alpha(self) -> Array:
        return pd.Series(self.result.alpha).where(self.result.corrected).to_numpy()

    def _verdict(self, number: int) -> Verdict:
        if self._faults[number] or self._collapsed[number]:
            return Verdict("needs fixing")
        return super()._verdict(number)

    @cached_property
    def _collapsed(self) -> Bools:
        """Per track, whether its newest bands have zero width and miss. No margin helps such a
        model, since those rows are left alone."""
        log = self.log
        missed, rows = map(
            log.per_track, (self.recent & ~log.active & ~self.sides[0].hit, self.recent)
        )
        return (missed >= FEWEST_ROWS / 3) & (missed >= (1 - log.track.level) * rows)

    @cached_property
    def _faults(self) -> list[int | None]:
        """An open alert says nothing of an earlier day."""
        tracks = zip(self.log.tracks, self._all_past.tolist(), strict=True)
        return [self.log.faults.get(track.id) if is_now else None for track, is_now in tracks]

    @cached_property
    def judged_member(self) -> Ints:
        return self.log.member[self.judged_rows]

    @cached_property
    def _thin(self) -> Bools:
        return self.record.thin_tracks(self.judged_member, len(self.log.tracks))

    @cached_property
    def _raw(self) -> Bands | Sets:
        return (self.log.sets if self.log.has_sets else self.log.bands)(*self.recipe.keys)

    @cached_property
    def _stretches(self) -> Stretches | None:
        """None for the short tracks of a pool, or those that are replayed side by side."""
        log = self.log
        if self.replayed or len(log.tracks) > 1:
            return None
        return log.stretches or stretches_of(log.catalog, log.track, self.recipe.window)

    def _replay(self, timeline: Timeline) -> Replay | SetReplay:
        def replay_rows(timeline: Timeline, rows: Ints | slice) -> Replay | SetReplay:
            if isinstance(self._raw, Sets):
                return replay_sets(timeline, self._raw.take(rows), self.recipe)
            return replay(timeline, self._raw.take(rows), self.recipe, step=self.log.step)

        if self._stretches:
            return self._stretches.replay(timeline, self.log["day"], replay_rows)
        return replay_rows(SideBySide.split(timeline, self.log.member), slice(None))

    def _replay_until(self) -> Replay | SetReplay:
        """The replay whose rules stood at the end of the day `until`."""
        log, timeline = self.log, self.log.timeline
        if self.until is None or self._all_past.all():
            return self.result
        known = timeline.known_at <= log.end_of(self.until)
        return self._replay(
            timeline.keep_versions(known | self._all_past[log.member[timeline.row]])
        )

    def _key(self, name: str) -> Categories:
        """A key of the log, or for sets each case's true class."""
        log = self.log
        if name != BY_CLASS or not log.has_sets:
            return log.key(name)
        return Categories.of(log.timeline.newest(log.timeline.actual), log.classes)

    @cached_property
    def _in_stretches(self) -> Bools:
        if not self._stretches:
            return self.log.member >= 0  # every row
        return self._stretches.corrects(self.log.timeline, self.log["day"])

    @cached_property
    def _past(self) -> Bools:
        return self.log["day"] <= (inf if self.until is None else self.until)

    @cached_property
    def _all_past(self) -> Bools:
        """Per track, whether it has no row after `until`."""
        return self.log.per_track(~self._past) < 1
