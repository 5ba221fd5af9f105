"""The rows of `recalibrate`'s table. A proposal stores its row as its evidence."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ..array_types import Bools, Floats
from ..conformal.methods import get_method
from ..conformal.recipe import Recipe
from ..conformal.verdict import FEWEST_ROWS
from ..metrics.aggregate import share
from ..text import corrections as words
from ..times import NO_TIME
from .before_after import NO_FIGURES, SIDES, BeforeAfter

if TYPE_CHECKING:
    from .backtest import Trial

_Key = tuple[int, Recipe]  # the track's id, and what was replayed on it


class Summaries:
    """Takes trials one at a time, and keeps none of their rows."""

    def __init__(self) -> None:
        self._rows: dict[_Key, tuple[dict[str, Any], words.TrackWording]] = {}
        self._totals = BeforeAfter()
        self._by_hour: dict[_Key, Floats] = defaultdict(lambda: np.zeros((6, 24)))

    def add(self, trial: "Trial", selected: Bools | bool = True, *, judged: bool = True) -> None:
        """`selected` narrows the figures, not the replay. A long log is added in parts, of which
        one is `judged`: it gives the verdict and the recent figures."""
        log, result, (before, after) = trial.log, trial.result, trial.sides
        key, kept = (log.track.id, trial.recipe), trial.shown & selected
        self._totals.add(key, log, trial.sides, kept)
        active = kept & log.active
        flags = active, before.hit, after.hit, result.capped, result.pooled, result.corrected
        self._by_hour[key] += [np.bincount(log["hour"], active & flag, 24) for flag in flags]
        if not judged:
            return
        self._totals.add((key, "recent"), log, trial.sides, trial.recent)
        logged, guarantor = (log["issued_at"] != NO_TIME).all(), get_method(trial.recipe.guarantor)
        row = {
            **log.catalog.track_keys(log.track),
            "method": trial.recipe.method,
            "by": trial.recipe.by,
            "recommended": trial.verdict.recommended,
            "verdict": trial.verdict.outcome,
            **NO_FIGURES,  # `rows` fills in the blanks
            **{f"picp_{part}_{side}": None for part in ("recent", "worst_hour") for side in SIDES},
            **dict.fromkeys(["capped_share", "pooled_share", "warm_up"]),
            "unit": trial.wording.unit,
            "suggestion": trial.suggestion,
            "effect": None,
            "reason": trial.reason,
            "feedback": words.feedback(logged, log.lead, log.series.calendar.period.sub_daily),
            "guarantees": guarantor.guarantees,
            "assumes": guarantor.assumes,
        }
        self._rows[key] = row, trial.wording

    def rows(self) -> list[dict[str, Any]]:
        """One for each judged trial, in the order in which they were added."""
        figures = self._totals.figures()
        for key, (row, wording) in self._rows.items():
            active, *hits, capped, pooled, corrected = self._by_hour[key]
            row |= figures[key]
            row["effect"], row["warm_up"] = words.effect(row, wording), int(sum(active - corrected))
            if row["n_active"]:
                row["capped_share"] = float(capped.sum() / active.sum())
                row["pooled_share"] = float(pooled.sum() / active.sum()) if row["by"] else None
            enough = active >= FEWEST_ROWS
            for side, side_hits in zip(SIDES, hits, strict=True):
                row[f"picp_recent_{side}"] = figures[key, "recent"][f"picp_active_{side}"]
                if enough.sum() > 1:
                    row[f"picp_worst_hour_{side}"] = float(share(side_hits, active)[enough].min())
        return [row for row, _ in self._rows.values()]
