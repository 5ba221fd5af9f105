"""The rows of `recalibrate`'s table. A proposal stores its row as its evidence."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..array_types import Bools
from ..conformal.methods import get_method
from ..conformal.tallies import Flags, Tallies
from ..text import corrections as words
from .before_after import NO_FIGURES, SIDES, BeforeAfter

if TYPE_CHECKING:
    from .backtest import Trial
    from .pools import PooledTrial

_Key = tuple[int, str, bool]  # the track's id, the method, and whether it is a pool's


class Summaries:
    """Takes trials one at a time, and keeps none of their rows."""

    def __init__(self) -> None:
        self._rows: dict[_Key, tuple[dict[str, Any], words.TrackWording]] = {}
        self._totals = BeforeAfter()
        self._tallies = Tallies()

    def add(self, trial: "Trial", selected: Bools | bool = True, *, judged: bool = True) -> None:
        """`selected` narrows the figures, not the replay. A long log is added in parts, of which
        one is `judged`: it gives the verdict and the recent figures."""
        log = trial.log
        keys = [(track.id, trial.recipe.method, False) for track in log.tracks]
        self._count(keys, trial, selected, judged)
        if judged:
            for key, row in zip(keys, _rows(trial), strict=True):
                self._rows[key] = row, trial.wording

    def add_pool(
        self, pool: "PooledTrial", members: Iterable[tuple["Trial", Bools | bool]] | None = None
    ) -> None:
        """`members` are its trials as they would be served, each with its selected rows."""
        key = pool.representative.track.id, pool.recipe.method, True
        wording = copy(pool.parts[0].wording)
        for trial, selected in members or ((part.transient(), True) for part in pool.parts):
            self._count([key] * len(trial.log.tracks), trial, selected, True)
        if any(part.log.series.unit != wording.unit for part in pool.parts):
            wording.unit = None
        self._rows[key] = next(_rows(pool)) | {"series": None, "unit": wording.unit}, wording

    def _count(
        self, keys: Sequence[_Key], trial: "Trial", selected: Bools | bool, judged: bool
    ) -> None:
        log, result, (before, after) = trial.log, trial.result, trial.sides
        kept = trial.shown & selected
        self._totals.add_each(keys, log, trial.sides, kept)
        warming_up = trial.chosen & ~result.corrected
        flags = Flags(before.hit, after.hit, result.capped, result.pooled, warming_up)
        counted, recent = kept & log.active, trial.recent & log.active & judged
        self._tallies.add(keys, log.member, flags, hour=log["hour"], counted=counted, recent=recent)

    def rows(self) -> list[dict[str, Any]]:
        """One for each judged trial, in the order in which they were added."""
        figures, tallies = self._totals.figures(), self._tallies.of([*self._rows])
        for (key, (row, wording)), tally in zip(self._rows.items(), tallies, strict=True):
            row |= figures[key]
            row["effect"] = words.effect(row, wording)
            row["warm_up"] = tally.warming_up
            if active := row["n_active"]:
                row["capped_share"] = tally.capped / active
                row["pooled_share"] = tally.pooled / active if row["by"] else None
            row["picp_recent_before"], row["picp_recent_after"] = tally.recent
            row["picp_worst_hour_before"], row["picp_worst_hour_after"] = tally.worst_hour
        return [row for row, _ in self._rows.values()]

    def table(self) -> pa.Table:
        """The same in a fraction of the memory."""
        return pa.Table.from_pylist(self.rows())


def _rows(trial: "Trial | PooledTrial") -> Iterator[dict[str, Any]]:
    """One for each verdict. `Summaries.rows` fills in the blanks."""
    log, guarantor = trial.representative, get_method(trial.recipe.guarantor)
    shared = {
        **log.catalog.track_keys(log.track),
        "method": trial.recipe.method,
        "by": trial.recipe.by,
        "only": ", ".join(trial.recipe.only or ()) or None,
        **dict.fromkeys(["recommended", "verdict"]),
        **NO_FIGURES,
        **{f"picp_{part}_{side}": None for part in ("recent", "worst_hour") for side in SIDES},
        **dict.fromkeys(["capped_share", "pooled_share", "warm_up"]),
        "unit": log.series.unit,
        **dict.fromkeys(["suggestion", "effect", "reason"]),
        "feedback": words.feedback(log.assumed_lead, log.series.calendar.period),
        "guarantees": guarantor.guarantees,
        "assumes": guarantor.assumes,
    }
    each = zip(log.tracks, trial.verdicts, trial.suggestions, trial.reasons, strict=True)
    for track, verdict, suggestion, reason in each:
        yield shared | {
            "series": log.catalog.owner(track).name,
            "recommended": verdict.recommended,
            "verdict": verdict.outcome,
            "suggestion": suggestion,
            "reason": reason,
        }
