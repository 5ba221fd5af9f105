"""The rows of `recalibrate`'s table. A proposal stores its row as its evidence."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from ..array_types import Array, Bools
from ..conformal.methods import get_method
from ..conformal.recipe import Recipe
from ..conformal.smoothing import ratio
from ..conformal.verdict import FEWEST_ROWS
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
        self._by_hour: dict[_Key, Array] = {}

    def add(self, trial: "Trial", selected: Bools | bool = True, *, judged: bool = True) -> None:
        """`selected` narrows the figures, not the replay. A long log is added in parts, of which
        one is `judged`: it gives the verdict and the recent figures."""
        keys = [(log.track.id, trial.recipe) for log in trial.log.members]
        self._count(keys, trial, selected, judged)
        for key, member in zip(keys, trial.members, strict=True) if judged else ():
            self._rows[key] = _row(member), member.wording

    def add_pool(
        self, pool: "PooledTrial", members: Iterable[tuple["Trial", Bools | bool]] | None = None
    ) -> None:
        """`members` are its trials as they would be served, each with its selected rows."""
        key, wording = (pool.example.track.id, pool.recipe), copy(pool.parts[0].wording)
        for trial, selected in members or ((trial, True) for trial in pool.parts):
            self._count([key] * len(trial.log.members), trial, selected, True)
        if any(part.log.series.unit != wording.unit for part in pool.parts):
            wording.unit = None
        self._rows[key] = _row(pool) | {"series": None, "unit": wording.unit}, wording

    def _count(
        self, keys: Sequence[_Key], trial: "Trial", selected: Bools | bool, judged: bool
    ) -> None:
        log, result, (before, after) = trial.log, trial.result, trial.sides
        kept = trial.shown & selected
        self._totals.add_each(keys, log, trial.sides, kept)
        active, cell = kept & log.active, 24 * log.member + log["hour"]
        flags = active, before.hit, after.hit, result.capped, result.pooled, result.corrected
        counts = np.array([np.bincount(cell, active & flag, 24 * len(keys)) for flag in flags])
        for key, own in zip(keys, counts.reshape(6, -1, 24).swapaxes(0, 1), strict=True):
            self._by_hour[key] = self._by_hour[key] + own if key in self._by_hour else own
        if judged:
            self._totals.add_each([(key, "recent") for key in keys], log, trial.sides, trial.recent)

    def rows(self) -> list[dict[str, Any]]:
        """One for each judged trial, in the order in which they were added."""
        figures = self._totals.figures()
        by_hour = np.array([self._by_hour[key] for key in self._rows]).reshape(-1, 6, 24)
        enough = by_hour[:, :1] >= FEWEST_ROWS
        worst = np.where(enough, ratio(by_hour[:, 1:3], by_hour[:, :1]), 1).min(axis=2).tolist()
        several_hours = (enough.sum(axis=(1, 2)) > 1).tolist()
        totals = by_hour.sum(axis=2).tolist()
        for place, (key, (row, wording)) in enumerate(self._rows.items()):
            active, _, _, capped, pooled, corrected = totals[place]
            row |= figures[key]
            row["effect"], row["warm_up"] = words.effect(row, wording), int(active - corrected)
            if row["n_active"]:
                row["capped_share"] = capped / active
                row["pooled_share"] = pooled / active if row["by"] else None
            recent = figures[key, "recent"]
            for side, lowest in zip(SIDES, worst[place], strict=True):
                row[f"picp_recent_{side}"] = recent[f"picp_active_{side}"]
                row[f"picp_worst_hour_{side}"] = lowest if several_hours[place] else None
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
