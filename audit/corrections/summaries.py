"""The rows of `recalibrate`'s table. A proposal stores its row as its evidence."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ..array_types import Bools
from ..conformal.methods import get_method
from ..conformal.recipe import Recipe
from ..conformal.verdict import FEWEST_ROWS
from ..stats.outcomes import is_active
from ..text import corrections as words
from ..times import NO_TIME
from .before_after import NO_FIGURES, SIDES, BeforeAfter

if TYPE_CHECKING:
    from .backtest import Trial


class _Conclusion(NamedTuple):
    """What is kept of a trial until the figures of all are added up."""

    track_keys: Mapping[str, Any]
    recipe: Recipe
    recommended: bool
    verdict: str
    suggestion: str
    reason: str
    feedback: str
    wording: words.TrackWording


class Summaries:
    """Takes trials one at a time, and keeps none of their rows for long."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, Recipe], int] = {}
        self._totals = BeforeAfter("trial", "recent", "hour")
        self._flags: dict[int, Counter[str]] = defaultdict(Counter)
        self._conclusions: dict[int, _Conclusion] = {}

    def add(self, trial: "Trial", selected: Bools | bool = True, *, judged: bool = True) -> None:
        """`selected` narrows the figures, not the replay. A long log is added in parts, of which
        one is `judged`: it gives the verdict and the recent figures."""
        log = trial.log
        number = self._numbers.setdefault((log.track.id, trial.recipe), len(self._numbers))
        kept = trial.shown & selected
        self._totals.add(log, trial.sides, kept, trial=number, recent=0, hour=log["hour"])
        active = kept & is_active(log["outcome"])
        for flag in ("capped", "pooled", "corrected"):
            self._flags[number][flag] += int(getattr(trial.result, flag)[active].sum())
        if not judged:
            return
        self._totals.add(log, trial.sides, trial.recent, trial=number, recent=1, hour=0)
        issues_logged = bool((log["issued_at"] != NO_TIME).all())
        self._conclusions[number] = _Conclusion(
            log.catalog.track_keys(log.track),
            trial.recipe,
            trial.verdict.recommended,
            trial.verdict.outcome,
            trial.suggestion,
            trial.reason,
            words.feedback(issues_logged, log.lead, log.series.calendar.period.sub_daily),
            trial.wording,
        )

    def rows(self) -> list[dict[str, Any]]:
        """One for each judged trial, in the order in which they were added."""
        by_trial, worst_hours = self._totals.figures("trial", "recent"), self._worst_hours()
        rows = []
        for number, trial in self._conclusions.items():
            figures, recent = (by_trial.get((number, flag), NO_FIGURES) for flag in (0, 1))
            worst, flags = worst_hours.get(number, NO_FIGURES), self._flags[number]
            active, guarantor = figures["n_active"], get_method(trial.recipe.guarantor)
            rows.append(
                {
                    **trial.track_keys,
                    "method": trial.recipe.method,
                    "by": trial.recipe.by,
                    "recommended": trial.recommended,
                    "verdict": trial.verdict,
                    **figures,
                    **{f"picp_recent_{side}": recent[f"picp_active_{side}"] for side in SIDES},
                    **{f"picp_worst_hour_{side}": worst[f"picp_active_{side}"] for side in SIDES},
                    "capped_share": flags["capped"] / active if active else None,
                    "pooled_share": flags["pooled"] / active
                    if active and trial.recipe.by
                    else None,
                    "warm_up": active - flags["corrected"],
                    "unit": trial.wording.unit,
                    "suggestion": trial.suggestion,
                    "effect": words.effect(figures, trial.wording),
                    "reason": trial.reason,
                    "feedback": trial.feedback,
                    "guarantees": guarantor.guarantees,
                    "assumes": guarantor.assumes,
                }
            )
        return rows

    def _worst_hours(self) -> dict[Any, Any]:
        """By trial, each side's lowest coverage of an hour, if several hours have enough rows."""
        hours = self._totals.table("trial", "recent", "hour").reset_index()
        hours = hours[(hours["recent"] == 0) & (hours["n_active"] >= FEWEST_ROWS)]
        hours = hours[hours["trial"].duplicated(keep=False)]
        return hours.groupby("trial")[[f"picp_active_{s}" for s in SIDES]].min().to_dict("index")
