"""A summary of one track's replay for the dashboard, small enough to cache, unlike a `Trial`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..conformal.verdict import in_newest_periods
from .backtest import RECENT_PERIODS, Trial

_SHOWN_PERIODS, _SHOWN_ROWS, _SHOWN_SCORES = 14, 1500, 1000


@dataclass(frozen=True)
class ReplayOverview:
    summary: dict[str, Any]  # the row that `recalibrate` prints
    daily: pd.DataFrame  # day, n, before, after, alpha
    whole: bool  # false if part of a long log was left out

    recent_periods = RECENT_PERIODS  # those of `picp_recent_before` and `picp_recent_after`

    @property
    def extent_label(self) -> str:
        """The rows that its figures cover, as a label."""
        if self.whole:
            return "whole log"
        days = self.daily["day"]
        return f"log since {days.min():%Y-%m-%d}" if len(days) else "part of the log"

    @property
    def extent(self) -> str:
        """The same, for use in a sentence."""
        return f"the {self.extent_label}" if self.whole or len(self.daily) else self.extent_label

    @property
    def steered(self) -> bool:
        """Whether α moved."""
        return bool(self.daily["alpha"].max() - self.daily["alpha"].min() > 1e-9)


@dataclass(frozen=True)
class ReplayStudy(ReplayOverview):
    rows: pd.DataFrame  # the newest, as `recalibrate --rows` writes them
    scores: "pd.Series[float]"  # the newest
    thresholds: list[float]  # where the current margins lie among the scores
    score_title: str


def overview_of(trial: Trial) -> ReplayOverview:
    stretches = trial.log.stretches
    whole = not (stretches and (stretches.first or trial.until is not None))
    return ReplayOverview(trial.summary(), trial.daily(), whole)


def study_of(trial: Trial) -> ReplayStudy:
    rows, result, unit = trial.frame(), trial.result, trial.log.series.unit
    recent = in_newest_periods(trial.log["day"], trial.shown, _SHOWN_PERIODS)[rows.index]
    return ReplayStudy(
        **vars(overview_of(trial)),
        rows=rows[recent].tail(_SHOWN_ROWS).copy(),  # a view would keep every row alive
        scores=rows["score"].dropna().tail(_SHOWN_SCORES).copy(),
        thresholds=result.rule.score_thresholds() if result.rule else [],
        score_title=result.score_title.format(unit=f" ({unit})" if unit else ""),
    )
