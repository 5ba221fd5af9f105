"""The rows of `recalibrate`'s table. A proposal stores its row as its evidence."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from ..array_types import Bools, Floats
from ..conformal.methods import get_method
from ..conformal.recipe import Recipe
from ..conformal.verdict import FEWEST_ROWS
from ..metrics.aggregate import share
from ..text import corrections as words
from .before_after import NO_FIGURES, SIDES, BeforeAfter

if TYPE_CHECKING:
    from .backtest import Trial
    from .pools import PooledTrial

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
        key = trial.log.track.id, trial.recipe
        self._count(key, trial, selected, judged)
        if judged:
            self._rows[key] = _row(trial), trial.wording

    def add_pool(
        self, pool: "PooledTrial", members: Iterable[tuple["Trial", Bools | bool]] | None = None
    ) -> None:
        """`members` are its trials as they would be served, each with its selected rows."""
        key, wording = (pool.example.track.id, pool.recipe), copy(pool.trials[0].wording)
        for trial, selected in members or ((trial, True) for trial in pool.trials):
            self._count(key, trial, selected, True)
        if any(log.series.unit != wording.unit for log in pool.logs):
            wording.unit = None
        self._rows[key] = _row(pool) | {"series": None, "unit": wording.unit}, wording

    def _count(self, key: _Key, trial: "Trial", selected: Bools | bool, judged: bool) -> None:
        log, result, (before, after) = trial.log, trial.result, trial.sides
        kept = trial.shown & selected
        self._totals.add(key, log, trial.sides, kept)
        active = kept & log.active
        flags = active, before.hit, after.hit, result.capped, result.pooled, result.corrected
        self._by_hour[key] += [np.bincount(log["hour"], active & flag, 24) for flag in flags]
        if judged:
            self._totals.add((key, "recent"), log, trial.sides, trial.recent)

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


def _row(trial: "Trial | PooledTrial") -> dict[str, Any]:
    """`Summaries.rows` fills in the blanks."""
    log, guarantor = trial.example, get_method(trial.recipe.guarantor)
    return {
        **log.catalog.track_keys(log.track),
        "method": trial.recipe.method,
        "by": trial.recipe.by,
        "only": ", ".join(trial.recipe.only or ()) or None,
        "recommended": trial.verdict.recommended,
        "verdict": trial.verdict.outcome,
        **NO_FIGURES,
        **{f"picp_{part}_{side}": None for part in ("recent", "worst_hour") for side in SIDES},
        **dict.fromkeys(["capped_share", "pooled_share", "warm_up"]),
        "unit": log.series.unit,
        "suggestion": trial.suggestion,
        "effect": None,
        "reason": trial.reason,
        "feedback": words.feedback(log.assumed_lead, log.series.calendar.period),
        "guarantees": guarantor.guarantees,
        "assumes": guarantor.assumes,
    }
