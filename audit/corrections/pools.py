"""Pooled corrections: series too short to be judged alone share a margin on scaled errors."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, Self

import numpy as np

from ..array_types import Floats
from ..conformal.bands import Bands
from ..conformal.feedback import Categories, Timeline
from ..conformal.methods.adaptive import YOUNG_ROWS
from ..conformal.recipe import Recipe
from ..conformal.replay import Replay, replay
from ..conformal.rule import BandRule
from ..conformal.verdict import FEWEST_ROWS, SMALLEST_GAIN, Record
from ..metrics.groups import row_group_keys
from ..store.catalog import INTERVAL, Catalog, Track
from ..text import corrections as words
from ..text.states import subject_name
from ..times import NO_TIME
from . import changes
from .backtest import MOST_VALUES, Trial
from .judging import Judged
from .summaries import Summaries
from .track_log import FEWEST_JOINED, TrackLog, are_counts, target_step

SHORT_ROWS = YOUNG_ROWS + FEWEST_ROWS  # a longer track can learn and be judged on its own
FEWEST_SERIES = 3


def pools_of(catalog: Catalog, tracks: Iterable[Track]) -> dict[str, list[Track]]:
    """By name, the short tracks that share a model, horizon, level and period."""
    alike: dict[Hashable, list[Track]] = defaultdict(list)
    for track in tracks:
        if track.kind == INTERVAL and track.rows < SHORT_ROWS:
            band = track.level, track.lower_quantile, track.upper_quantile
            alike[track.model, track.horizon, band, catalog.owner(track).period].append(track)
    pools: dict[str, list[Track]] = {}
    for members in (members for members in alike.values() if len(members) >= FEWEST_SERIES):
        first = members[0]
        name = subject_name(
            {"model": first.model, "horizon": first.horizon, "level": str(first.level)}
        )
        if name in pools:
            period = catalog.owner(first).period
            name += f", period {period}, quantiles {first.lower_quantile} to {first.upper_quantile}"
        pools[name] = members
    return pools


@dataclass(frozen=True)
class PooledTrial(Judged):
    """One recipe replayed on the rows of many tracks together, which gives one rule for all."""

    logs: Sequence[TrackLog]
    recipe: Recipe
    until: int | None = None  # judge and suggest as of the end of this local day

    def __post_init__(self) -> None:
        object.__setattr__(self, "recipe", replace(self.recipe, pooled=True))

    @cached_property
    def example(self) -> TrackLog:
        """The log with the longest lead."""

        def longest(joined: TrackLog) -> TrackLog:
            ahead = np.bincount(joined.member, joined["target_time"] - joined.issued_at)
            assumed = np.bincount(joined.member, joined["issued_at"] == NO_TIME) > 0
            in_doubt = assumed & bool(joined.assumed_lead.longest)
            order = np.lexsort((-ahead / np.bincount(joined.member), ~in_doubt))
            return joined.members[int(order[0])]

        logs = map(longest, self._joined)
        return max(logs, key=lambda log: (log.assumed_lead.longest or 0, log.usual_lead))

    @property
    def picked_from(self) -> float:
        return max(self.example.fleet / len(self.logs), 1)

    def varied(self, recipe: Recipe, lead: int | None = None) -> Self:
        logs = self.logs if lead is None else [replace(log, lead=lead) for log in self.logs]
        return replace(self, logs=logs, recipe=recipe)

    @cached_property
    def trials(self) -> list[Trial]:
        """Each member's rows under the pool's replay."""
        return self._trials(self.logs)

    @cached_property
    def parts(self) -> list[Trial]:
        """The same rows in few trials, each on the joined log of members that are alike."""
        return self._trials(self._joined)

    def _trials(self, logs: Sequence[TrackLog]) -> list[Trial]:
        stops = np.cumsum([len(log.rows) for log in logs]).tolist()
        parts = (self._result.take(slice(*ends)) for ends in zip([0, *stops], stops, strict=False))
        return [
            Trial(log, self.recipe, self.until, replayed=part)
            for log, part in zip(logs, parts, strict=True)
        ]

    @cached_property
    def _joined(self) -> list[TrackLog]:
        runs = [list(run) for _, run in groupby(self.logs, attrgetter("likeness"))]
        return [
            log
            for run in runs
            for log in ([TrackLog.joined(run)] if len(run) >= FEWEST_JOINED else run)
        ]

    @cached_property
    def rule(self) -> BandRule | None:
        if self.until is None:
            return self._result.rule
        return self._replay(self._timeline.as_of(self.example.end_of(self.until))).rule

    @cached_property
    def record(self) -> Record:
        """Each member's cost is in shares of its own raw one, or the largest would decide."""

        def in_shares(part: Trial) -> Floats:
            member, cost = part.log.member[part.judged_rows], part.record.cost
            raw = np.bincount(member, cost[0])
            return np.asarray(cost * np.bincount(member)[member] / np.where(raw, raw, 1)[member])

        records = [part.record for part in self.parts]
        slices = [record.slices for record in records if record.slices]
        return Record(
            np.hstack([record.period for record in records]),
            np.hstack([record.missed for record in records]),
            np.hstack([in_shares(part) for part in self.parts]),
            np.hstack([record.corrected for record in records]),
            Categories.joined(slices) if slices else None,
        )

    @property
    def reason(self) -> str:
        return words.reason(
            self.verdict, self.parts[0].wording, self.recipe, self.example.assumed_lead
        )

    @cached_property
    def suggestion(self) -> str:
        if self.rule is None or not len(self.record.period):
            possible = bool(self._bands.correctable.any())
            return words.too_early(
                self.parts[0].wording, len(self.record.period), possible=possible
            )
        return changes.suggestion(self.parts, self.rule)

    def summary(self) -> dict[str, Any]:
        """The pool's row in `recalibrate`, without a `series`."""
        summaries = Summaries()
        summaries.add_pool(self)
        return summaries.rows()[0]

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.joined([log.timeline for log in self._joined])

    @cached_property
    def _bands(self) -> Bands:
        bands = Bands.joined([log.bands(*self.recipe.keys) for log in self._joined])
        return replace(bands, counts=are_counts(self._timeline.actual))

    @cached_property
    def _result(self) -> Replay:
        return self._replay(self._timeline)

    def _replay(self, timeline: Timeline) -> Replay:
        step = min(target_step(log.series, log.track) for log in self._joined)
        return replay(timeline, self._bands, self.recipe, step=step, series=len(self.logs))


def _series_groups(logs: Sequence[TrackLog]) -> dict[str, set[str]]:
    """The values of each group that never varies within a series, however it was loaded."""
    values = defaultdict(set)
    for log in logs:
        for key, value in log.series.labels.items():
            values[key].add(value)
    for key in sorted(row_group_keys(logs[0].catalog)):
        if all(len(log.key(key).names) < 2 for log in logs):
            values[key].update(name for log in logs for name in log.key(key).names)
    return values


def earned_pool(logs: Sequence[TrackLog], recipe: Recipe, until: int | None = None) -> PooledTrial:
    """The pool with one margin, or with one for each value of a group if that scores better."""
    shared = PooledTrial(logs, recipe, until)
    values = _series_groups(logs) if recipe.by is None and recipe.weight is None else {}
    most = min(MOST_VALUES, len(logs) // FEWEST_SERIES)
    by_group = [
        shared.varied(replace(recipe, by=key)) for key in values if 1 < len(values[key]) <= most
    ]
    best = min(by_group, key=lambda trial: trial.record.cost[1].sum(), default=shared)
    if best.record.cost[1].sum() < (1 - SMALLEST_GAIN / 2) * shared.record.cost[1].sum():
        best = best.confined()
        return best if best.verdict.recommended else shared.confined()
    return shared.confined()
