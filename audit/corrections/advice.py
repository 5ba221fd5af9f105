"""A replay as the pages show it: fitted to the diagnosis, and ending in what would be served."""

from dataclasses import dataclass, replace
from math import inf
from typing import TypeVar

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..errors import InputError
from ..stats import outcomes
from ..stats.diagnosis import Diagnosis, missed_side
from ..store.alerts import COVERAGE, alerts
from ..store.corrections import Revision
from ..store.rows import FORECAST_KEY
from .backtest import Trial
from .before_after import by_day
from .changes import needed_inputs
from .pools import PooledTrial
from .serving import rules_in_force, serve_pending
from .study import ReplayOverview

Overview = TypeVar("Overview", bound=ReplayOverview)

FEWEST_MISSES = 10  # to tell a side from, where no alert has a diagnosis


@dataclass(frozen=True)
class Advice(ReplayOverview):
    side: int  # 1 if nearly all misses are above the band, -1 if below, else 0
    bias: bool  # an alert's diagnosis is that the forecast as a whole is to that side


def of_pool(overview: Overview, pool: PooledTrial | None) -> Overview:
    """A member's overview with the figures of its whole pool, if it has one."""
    if pool is None:
        return overview
    daily = by_day([part.transient().hit_rows() for part in pool.parts])
    return replace(overview, summary=pool.summary(), daily=daily)


def failing_side(connection: sa.Connection, trial: Trial) -> tuple[int, bool]:
    """The `side` and `bias` of the alert that was open then, or else of the newest misses."""
    log = trial.log
    if log.has_sets or log.track.one_sided:
        return 0, False
    for alert in alerts.read(
        connection, alerts.c.track_id == log.track.id, alerts.c.kind == COVERAGE
    ):
        if alert.diagnosis and (
            alert.is_open if trial.until is None else alert.open_on(trial.until)
        ):
            diagnosis = Diagnosis.from_json(alert.diagnosis)
            misses = diagnosis.lately_misses or diagnosis.misses
            return missed_side(misses, diagnosis.above or 0), diagnosis.cause == "bias"
    outcome = log["outcome"][trial.recent]
    misses, above = (
        outcomes.is_miss(outcome).sum(),
        (outcome & outcomes.SIDE == outcomes.ABOVE).sum(),
    )
    return (missed_side(int(misses), int(above)) if misses >= FEWEST_MISSES else 0), False


def as_served(
    connection: sa.Connection, trial: Trial, rows: pd.DataFrame, correction: int | None, now: int
) -> pd.DataFrame:
    """Rows of the trial's `frame()`, the pending ones with the bounds that approval would serve.

    A replay corrects them from what was known when they were issued, and a rule from all that is
    known now. The rule is the `correction`'s, or without one the trial's own.
    """
    log, rule = trial.log, trial.result.rule
    rules = rules_in_force(connection, now, correction)
    if correction is None and rule:
        needs = needed_inputs([trial], rule)
        rules[log.track.id] = Revision("", 0, 0, now, "", rule.to_json(), needs)
    columns = ["corrected_lower", "corrected_upper"]
    try:
        served = serve_pending(connection, log.catalog, [log.track], rules)
    except InputError:  # they lack an input, so nothing would be served. The card says which
        pending = log["target_time"][rows.index] > (log.series.last_actual or -inf)
        return rows.assign(**{name: rows[name].mask(pending) for name in columns})
    if log.has_sets or served.empty:
        return rows
    at = frames.match(log.rows.frame().iloc[rows.index], served, FORECAST_KEY)
    rows = rows.copy()
    rows.loc[at >= 0, columns] = served[["served_lower", "served_upper"]].to_numpy()[at[at >= 0]]
    return rows
