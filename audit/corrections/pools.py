"""Pooled corrections: series too short to be judged alone share a margin on scaled errors."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ..conformal.bands import Bands
from ..conformal.feedback import Timeline
from ..conformal.methods.adaptive import YOUNG_ROWS
from ..conformal.recipe import Recipe
from ..conformal.replay import Replay, replay
from ..conformal.rule import BandRule
from ..conformal.side_by_side import consecutive_slices
from ..conformal.verdict import FEWEST_ROWS, SMALLEST_GAIN, JudgedRows
from ..metrics.groups import row_group_keys
from ..stats.counts import FEWEST_COUNTS, is_count_series
from ..store.catalog import INTERVAL, Catalog, Track
from ..text import corrections as words
from ..text.names import subject_name
from . import changes
from .backtest import MOST_VALUES, Trial
from .judging import Judged
from .summaries import Summaries
from .track_log import TrackLog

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

    logs: Sequence[TrackLog]  # each of tracks that are alike
    recipe: Recipe
    until: int | None = None  # judge and suggest as of the end of this local day
    others: Sequence[Track] = ()  # the members beyond those of `logs`, if those are a sample

    def __post_init__(self) -> None:
        object.__setattr__(self, "recipe", replace(self.recipe, pooled=True))

    @cached_property
    def tracks(self) -> list[Track]:
        return [track for log in self.logs for track in log.tracks]

    @property
    def members(self) -> list[Track]:
        """All that its rule is for."""
        return [*self.tracks, *self.others]

    @cached_property
    def representative(self) -> TrackLog:
        """The log of the member with the longest lead, which stands for all."""
        log = max(self.logs, key=lambda log: (log.assumed_lead.longest or 0, log.usual_leads.max()))
        return log.take([log.tracks[int(log.usual_leads.argmax())]])

    @property
    def picked_from(self) -> float:
        return max(self.representative.fleet / len(self.members), 1)

    def varied(self, recipe: Recipe, lead: int | None = None) -> Self:
        logs = self.logs if lead is None else [log.with_lead(lead) for log in self.logs]
        return replace(self, logs=logs, recipe=recipe)

    @cached_property
    def parts(self) -> list[Trial]:
        """Each log's rows under the pool's replay."""
        slices = consecutive_slices(len(log.rows) for log in self.logs)
        return [
            Trial(log, self.recipe, self.until, self._result.take(rows))
            for log, rows in zip(self.logs, slices, strict=True)
        ]

    def trials_of(self, tracks: Container[Track]) -> Iterator[Trial]:
        """As `parts`, for each of these tracks that it replayed."""
        sizes = (size for log in self.logs for size in log.sizes.tolist())
        members = ((log, track) for log in self.logs for track in log.tracks)
        for (log, track), rows in zip(members, consecutive_slices(sizes), strict=True):
            if track in tracks:
                yield Trial(log.take([track]), self.recipe, self.until, self._result.take(rows))

    @cached_property
    def rule(self) -> BandRule | None:
        if self.until is None:
            return self._result.rule
        return self._replay(self.representative.end_of(self.until)).rule

    @cached_property
    def record(self) -> JudgedRows:
        """Each member's cost is in shares of its own raw one, or the largest would decide."""
        parts = map(Trial.transient, self.parts)
        return JudgedRows.joined(
            [part.record.with_relative_costs(part.judged_member) for part in parts]
        )

    @property
    def reasons(self) -> list[str]:
        lead = self.representative.assumed_lead
        reason = words.reason(self.verdict, self.parts[0].wording, self.recipe, lead)
        if self.others:
            reason += (
                f" The rule and the figures are from a sample of {len(self.tracks):,} of the "
                f"{len(self.members):,} tracks."
            )
        return [reason]

    @cached_property
    def suggestions(self) -> list[str]:
        if self.rule and len(self.record.period):
            return [changes.suggestions(self.parts, self.rule, others=len(self.others))[0]]
        known = len(self.record.period)
        possible = any(log.bands().correctable.any() for log in self.logs)
        return [words.too_early(self.parts[0].wording, known, possible=possible)]

    def summary(self) -> dict[str, Any]:
        """The pool's row in `recalibrate`, without a `series`."""
        summaries = Summaries()
        summaries.add_pool(self)
        return summaries.rows()[0]

    @cached_property
    def _result(self) -> Replay:
        return self._replay()

    def _replay(self, moment: int | None = None) -> Replay:
        """With the actuals that were known at a `moment`, or all. Only the result is kept."""
        timeline = Timeline.joined([replace(log).timeline for log in self.logs])  # of copies
        counts = len(timeline.actual) >= FEWEST_COUNTS and is_count_series(timeline.actual)
        bands = Bands.joined([log.bands(*self.recipe.keys) for log in self.logs])
        timeline = timeline if moment is None else timeline.as_of(moment)
        step, series = min(log.step for log in self.logs), len(self.tracks)
        return replay(
            timeline, replace(bands, counts=counts), self.recipe, step=step, series=series
        )


def _series_groups(logs: Sequence[TrackLog]) -> dict[str, set[str]]:
    """The values of each group that never varies within a series, however it was loaded."""
    values = defaultdict(set)
    for log in logs:
        for track in log.tracks:
            for key, value in log.catalog.owner(track).labels.items():
                values[key].add(value)
    for key in sorted(row_group_keys(logs[0].catalog)):
        columns = [(log.key(key), log.member) for log in logs]
        if not any(column.varies_within(member) for column, member in columns):
            values[key].update(name for column, _ in columns for name in column.names)
    return values


def earned_pool(
    logs: Sequence[TrackLog], recipe: Recipe, until: int | None = None, others: Sequence[Track] = ()
) -> PooledTrial:
    """The pool with one margin, or with one for each value of a group if that scores better."""
    shared = PooledTrial(logs, recipe, until, others)
    values = _series_groups(logs) if recipe.by is None and recipe.weight is None else {}
    most = min(MOST_VALUES, len(shared.tracks) // FEWEST_SERIES)
    by_group = (
        shared.varied(replace(recipe, by=key)) for key in values if 1 < len(values[key]) <= most
    )
    best = min(by_group, key=lambda trial: trial.record.cost[1].sum(), default=shared)
    if best.record.cost[1].sum() < (1 - SMALLEST_GAIN / 2) * shared.record.cost[1].sum():
        best = best.confined()
        return best if best.verdict.recommended else shared.confined()
    return shared.confined()
