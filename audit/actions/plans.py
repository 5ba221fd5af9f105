"""How much calibration data a promise needs, and what it is worth on a track."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from ..errors import InputError
from ..labels import Conditions
from ..metrics.rows import in_order
from ..metrics.selection import Day, Selection
from ..times import DAY
from .base import Actions

if TYPE_CHECKING:
    from ..planner.sample_size import CoverageGoal, Share
    from ..planner.simulation import TrackPlan

CONFIDENCE = 0.9


class PlanActions(Actions):
    def promise(
        self, level: "Share", tolerance: "Share | None" = None, *, confidence: "Share" = CONFIDENCE
    ) -> "CoverageGoal":
        """Exact figures, without a store: `table(sizes)`, `curve()` and `distribution(size)`.

        The tolerance is by default a tenth of the miss rate: one point for a 90% band.
        """
        from ..planner.sample_size import CoverageGoal

        return CoverageGoal.parse(level, tolerance, confidence)

    def plan(
        self,
        level: "Share",
        tolerance: "Share | None" = None,
        *,
        confidence: "Share" = CONFIDENCE,
        size: int | Iterable[int] = (),
    ) -> pd.DataFrame:
        """The calibration size that a promise needs, and the coverage that it or `size` gives."""
        sizes = size if isinstance(size, Iterable) else [size]
        return self.promise(level, tolerance, confidence=confidence).table(sizes)

    def plan_track(
        self,
        where: Conditions = None,
        *,
        tolerance: "Share | None" = None,
        confidence: "Share" = CONFIDENCE,
        since: Day = None,
        until: Day = None,
        seed: int = 0,
    ) -> "TrackPlan":
        """Simulations on one track: `splits()`, `groups()`, `normal()` and `drops()`."""
        from ..monitoring.budget import fleet_budget
        from ..monitoring.monitors import track_labels
        from ..planner.simulation import TrackPlan
        from ..planner.track_scores import TrackScores
        from ..text.names import some_of, subject_name

        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            tracks = in_order(catalog, selection.tracks(catalog))
            labels = [track_labels(catalog, track) for track in tracks]
            if len(tracks) != 1:
                names = some_of([f"({subject_name(each)})" for each in labels]) if tracks else ""
                raise InputError(
                    f"The planner takes one track, and {len(tracks)} match{names and ': '}{names}. "
                    "Choose one with --where series=, model=, horizon= or level=."
                )
            promise = self.promise(tracks[0].level, tolerance, confidence=confidence)
            log = TrackScores(connection, catalog, tracks[0], selection)
        rules = self.settings.policy.rules(labels[0])
        budget = fleet_budget(catalog, self.settings.policy)
        caution = budget.caution_on(tracks[0].last_target // DAY).item()
        return TrackPlan(subject_name(labels[0]), promise, log, rules, seed, caution)
