"""The verdict on a replay, which one track's and a pool's reach by the same steps."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np

from ..conformal.recipe import BY_CLASS, Recipe
from ..conformal.verdict import Judge, Record, Verdict
from ..times import DAY
from .track_log import TrackLog

# A replay owes its gain to the assumed lead if its usual row costs less than this share of what
# it would at the longest plausible one.
FLATTERED = 0.85


class Judged(ABC):
    recipe: Recipe

    @property
    @abstractmethod
    def example(self) -> TrackLog:
        """A log whose level, period and lead are those of all that are replayed."""

    @property
    @abstractmethod
    def record(self) -> Record:
        """The rows to judge."""

    @property
    def picked_from(self) -> float:
        return self.example.fleet

    @abstractmethod
    def varied(self, recipe: Recipe, lead: int | None = None) -> Self:
        """The same rows under another recipe, and with another lead if one is given."""

    @cached_property
    def verdict(self) -> Verdict:
        """Where the lead is in doubt, a recommendation must hold at the longest plausible too.

        Nor does a large gain stand unremarked, recommended or not, if look-ahead could explain it.
        """
        verdict, lead = self._as_replayed, self.example.assumed_lead
        if lead.longest is None or verdict.outcome == "thin":
            return verdict
        before, after = self.record.cost.sum(axis=1)
        if not verdict.recommended and after >= FLATTERED * before:
            return verdict
        late = self.varied(self.recipe, lead.longest)
        usual, usual_late = (np.median(judged.record.cost[1]) for judged in (self, late))
        flattered = lead.basis == "assumed" and usual < FLATTERED * usual_late
        holds = not verdict.recommended or late._as_replayed.outcome in ("restores", "sharper")
        return verdict if holds and not flattered else Verdict("lead unknown")

    def confined(self) -> Self:
        """Itself, or where only some slices have earned it, the same for those alone."""
        only = list(self.verdict.only)
        return self.varied(replace(self.recipe, only=only)) if only else self

    def fails_outside(self, confined: Recipe) -> bool:
        """Whether the rows that a confined recipe leaves raw have lost coverage."""
        record = self.varied(replace(confined, only=None)).record
        assert record.slices
        rest = record.take(~record.slices.among(confined.only or []))
        return self._judge(self.picked_from).verdict(rest).lost is not None

    @cached_property
    def _as_replayed(self) -> Verdict:
        record, picked_from = self.record, self.picked_from
        if record.is_thin:
            return Verdict("thin")
        if self.recipe.only and record.slices:
            picked_from *= len(record.slices.members())
            record = record.take(record.slices.among(self.recipe.only))
        return self._judge(picked_from).verdict(record)

    def _judge(self, picked_from: float) -> Judge:
        log = self.example
        return Judge(
            alpha=1 - log.track.level,
            sets=log.has_sets,
            picked_from=picked_from,
            lead=max(ceil(log.usual_lead / max(log.step, DAY)), 1),
            separable=self.recipe.slice_key != BY_CLASS or not log.has_sets,
        )
