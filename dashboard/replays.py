"""What the pages keep of a replay. The rows of a long log are too many to cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from threading import Lock
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.recalibration import ALL, mark_best
from covaudit.arrays import Floats
from covaudit.corrections.backtest import Trial

from .picker import Picked

_SHOWN_PERIODS, _SHOWN_ROWS, _SHOWN_SCORES = 14, 1500, 1000
_TURN = Lock()


@dataclass(frozen=True)
class Replayed:
    summary: dict[str, Any]
    daily: pd.DataFrame
    whole: bool  # false if part of a long log was left out

    @staticmethod
    def of(trial: Trial, day: date | None) -> "Replayed":
        part = trial.log.stretches
        return Replayed(trial.summary(), trial.daily(), whole=not (part and (part.first or day)))

    @property
    def extent(self) -> str:
        if self.whole:
            return "the whole log"
        days = self.daily["day"]
        return f"the log since {days.min():%Y-%m-%d}" if len(days) else "part of the log"

    @property
    def steered(self) -> bool:
        return bool(self.daily["alpha"].max() - self.daily["alpha"].min() > 1e-9)


@dataclass(frozen=True)
class Study(Replayed):
    """With the newest rows and scores, for the Recalibrate page."""

    rows: pd.DataFrame
    scores: Floats
    thresholds: list[float]
    score_title: str


def asked_for(track: Picked, label: str, *, above: int) -> bool:
    """A switch for extra replays of a log with more rows than `above`. No click is answered while
    one runs."""
    hint = "This takes a while on a log of this length."
    return track.forecasts <= above or st.toggle(label, key=f"replay.{label}", help=hint)


def suggestion(audit: Audit, track: Picked, day: date | None) -> Replayed:
    method = None if track.sets else "aci"
    with _replaying(audit, track, day, method=method) as trials:
        return Replayed.of(trials.pop(), day)


def study(audit: Audit, /, track: Picked, day: date | None, **recipe: Any) -> Study:
    with _replaying(audit, track, day, **recipe) as trials:
        return _study(trials.pop(), day)


def _study(trial: Trial, day: date | None) -> Study:
    rows = trial.frame()
    days = rows["target_time"].dt.tz_localize(None).dt.normalize()
    last = pd.Timestamp(day) if day else days.max()
    recent = days.isin(days[days <= last].drop_duplicates().tail(_SHOWN_PERIODS))
    return Study(
        **vars(Replayed.of(trial, day)),
        rows=rows[recent].tail(_SHOWN_ROWS).copy(),  # a view would keep every row alive
        scores=rows["score"].dropna().tail(_SHOWN_SCORES).to_numpy(copy=True),
        thresholds=trial.thresholds(),
        score_title=trial.score_title,
    )


def every_method(audit: Audit, track: Picked, by: str | None, aci: bool) -> list[dict[str, Any]]:
    with _replaying(audit, track, method=ALL, by=by, aci=aci) as trials:
        summaries = [trials.pop(0).summary() for _ in range(len(trials))]
    mark_best(summaries)
    return summaries


def by_group(
    audit: Audit, track: Picked, method: str, key: str, aci: bool
) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, by in (("Marginal", "none"), ("Mondrian", key)):
        with _replaying(audit, track, method=method, by=by, aci=aci) as trials:
            tables[name] = trials.pop().by(key)
    return tables


def every_row(audit: Audit, track: Picked, **recipe: Any) -> pd.DataFrame:
    with _replaying(audit, track, **recipe) as trials:
        return trials.pop().frame()


@contextmanager
def _replaying(
    audit: Audit, track: Picked, day: date | None = None, **recipe: Any
) -> Iterator[list[Trial]]:
    """One visitor at a time, since a replay can hold hundreds of MB. Popping a trial frees it."""
    with _TURN:
        yield audit.trials(where=track.where, until=day, newest=True, **recipe)
