"""The verdict on a replay, which one track's and a pool's reach by the same steps."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import Self

from ..conformal.recipe import BY_CLASS, Recipe
from ..conformal.verdict import Judge, JudgedRows, Verdict
from ..times import DAY
from .track_log import TrackLog

# A replay owes its gain to the assumed lead if its usual row costs less than this share of what
# it would at the longest plausible one.
LOOK_AHEAD_SHARE = 0.85
_THIN = Verdict("thin")


class Judged(ABC):
    """A pool has one verdict, numbered 0. Tracks that are replayed side by side have one each."""

    recipe: Recipe

    @property
    @abstractmethod
    def representative(self) -> TrackLog:
        """A log whose level, period and lead are those of all that are replayed."""

    @property
    @abstractmethod
    def record(self) -> JudgedRows:
        """The rows to judge."""

    def record_of(self, number: int) -> JudgedRows:
        return self.record

    def is_thin(self, number: int) -> bool:
        return self.record.is_thin

    @property
    def picked_from(self) -> float:
        """How many verdicts like it the store could give, for the multiple-testing correction."""
        return self.representative.fleet

    @abstractmethod
    def varied(self, recipe: Recipe, lead: int | None = None) -> Self:
        """The same rows under another recipe, and with another lead if one is given."""

    @property
    @abstractmethod
    def suggestions(self) -> list[str]: ...

    @property
    def suggestion(self) -> str:
        (suggestion,) = self.suggestions
        return suggestion

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return [*map(self._verdict, range(len(self.representative.tracks)))]

    @property
    def verdict(self) -> Verdict:
        (verdict,) = self.verdicts
        return verdict

    def confined(self) -> Self:
        """Itself, or where only some slices have earned it, the same for those alone."""
        only = list(self.verdict.only)
        return self.varied(replace(self.recipe, only=only)) if only else self

    def fails_outside(self, confined: Recipe) -> bool:
        """Whether the rows that a confined recipe leaves raw have lost coverage."""
        record = self.varied(replace(confined, only=None)).record
        assert record.slices
        rest = record.take(~record.slices.among(confined.only or []))
        return self._judge(0, self.picked_from).verdict(rest).lost is not None

    def _verdict(self, number: int) -> Verdict:
        """Where the lead is in doubt, a recommendation must hold at the longest plausible too.

        A large gain that look-ahead could explain also gives "lead unknown", recommended or not.
        """
        verdict, lead = self._as_replayed(number), self.representative.assumed_lead
        if lead.longest is None or verdict.outcome == "thin":
            return verdict
        record = self.record_of(number)
        before, after = record.cost.sum(axis=1)
        if not verdict.recommended and after >= LOOK_AHEAD_SHARE * before:
            return verdict
        late = self._at_longest_lead
        owes_to_lead = record.usual_cost < LOOK_AHEAD_SHARE * late.record_of(number).usual_cost
        if owes_to_lead and lead.basis == "assumed":
            return Verdict("lead unknown")
        holds = not verdict.recommended or late._as_replayed(number).gains
        return verdict if holds else Verdict("lead unknown")

    @cached_property
    def _at_longest_lead(self) -> Self:
        return self.varied(self.recipe, self.representative.assumed_lead.longest)

    def _as_replayed(self, number: int) -> Verdict:
        if self.is_thin(number):
            return _THIN
        record, picked_from = self.record_of(number), self.picked_from
        if self.recipe.only and record.slices:
            picked_from *= len(record.slices.members())
            record = record.take(record.slices.among(self.recipe.only))
        return self._judge(number, picked_from).verdict(record)

    def _judge(self, number: int, picked_from: float) -> Judge:
        log = self.representative
        return Judge(
            alpha=1 - log.track.level,
            sets=log.has_sets,
            picked_from=picked_from,
            lead=max(ceil(log.usual_leads[number] / max(log.step, DAY)), 1),
            separable=self.recipe.slice_key != BY_CLASS or not log.has_sets,
        )
