"""Short tracks that are alike, replayed and scored at once. Each keeps its own rule and verdict."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..conformal.methods import band_method
from ..conformal.recipe import Recipe
from ..conformal.replay import replay
from ..conformal.side_by_side import SideBySide
from ..conformal.verdict import Record
from . import changes
from .backtest import Trial
from .track_log import TrackLog

MOST_ROWS = 2000  # a longer track gains little, and may have several stretches


def cohort_key(log: TrackLog, recipe: Recipe) -> Hashable | None:
    """The same for logs that can share a cohort. None for one that is replayed alone."""
    if log.has_sets or recipe.keys or recipe.only or recipe.pooled or log.actuals is None:
        return None
    method, features = band_method(recipe.method), bool(log.rows.features)
    fits = method.runs_side_by_side(len(log.actuals), features=features)
    return log.likeness if fits and log.track.rows <= MOST_ROWS else None


def cohort(log: TrackLog, recipe: Recipe, until: int | None) -> "Cohort":
    """`log` is joined from logs of one `cohort_key`."""
    timeline = SideBySide.split(log.timeline, log.member)
    return Cohort(log, recipe, until, replay(timeline, log.bands(), recipe, step=log.step))


@dataclass(frozen=True)
class Cohort(Trial):
    """Its rows and scores are those of all its members, one after the other."""

    @cached_property
    def members(self) -> Sequence[Trial]:
        record, texts = self.record, self._suggestions()
        judged = self.log.member[self.judged_rows]
        edges = judged.searchsorted(np.arange(len(self.log.members) + 1)).tolist()
        members = []
        for number, (log, ends) in enumerate(zip(self.log.members, pairwise(edges), strict=True)):
            rows = slice(*ends)
            slices = record.slices and record.slices.take(rows)
            own = record.period[rows], record.missed[:, rows], record.cost[:, rows]
            worked_out: dict[str, Any] = {
                "record": Record(*own, record.corrected[rows], slices),
                "collapsed": self.collapsed[number : number + 1],
            }
            member = Trial(log, self.recipe, self.until)
            if texts is not None:
                worked_out["suggestion"] = texts.get(number) or member.too_early
            vars(member).update(worked_out)  # so that it has no need of a replay of its own
            members.append(member)
        return members

    def _suggestions(self) -> dict[int, str] | None:
        """By member that has a rule. None where `until` asks for the rules of an earlier day."""
        result = self.replayed
        if not self.shown.all():
            return None
        if result is None or result.rule is None or result.under_rules is None:
            return {}
        return changes.suggestions_side_by_side(self, result.rule, result.under_rules)
