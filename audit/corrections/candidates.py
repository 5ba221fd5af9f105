"""Which correction `check` proposes for a track in trouble, if any."""

from dataclasses import replace

import sqlalchemy as sa

from ..conformal.methods import PLAIN_ACI
from ..conformal.recipe import BY_CLASS
from ..conformal.verdict import SMALLEST_GAIN
from ..errors import InputError
from ..monitoring.monitors import track_labels
from ..settings.corrections import Corrections
from ..store.alerts import alerts
from ..store.monitors import State
from .backtest import Trial
from .requests import default_lead, default_recipe
from .track_log import TrackLog

CALM_PERIODS = 28  # before a loss, to see what a method costs while nothing is wrong


def earned(
    connection: sa.Connection, log: TrackLog, state: State, settings: Corrections
) -> Trial | None:
    """The first recipe whose replay restores coverage, else the first to sharpen a band.

    A failing hour, group or class may need a margin of its own. Plain ACI comes last: it reacts
    sooner than the default method, but nothing keeps it from doing harm.
    """
    sets, rules = log.has_sets, settings.rules(track_labels(log.catalog, log.track, state.groups))
    named = alerts.get(connection, [state.alert_id]) if state.alert_id else []
    failing_keys = [p.key for alert in named for p in alert.failing_slices if p.value is not None]
    log = replace(log, lead=default_lead(rules))
    usual = replace(default_recipe(log.track, rules), aci=sets)
    keys = [k for k in dict.fromkeys(failing_keys) if k != "set_size" and log.key(k).names][:2]
    if sets and BY_CLASS in failing_keys:
        keys.append(BY_CLASS)
    recipes = [*(replace(usual, by=key) for key in keys if not rules.by), usual]
    sharper = None
    try:
        for trial in (Trial(log, recipe).confined() for recipe in recipes):
            if trial.verdict.recommended and trial.verdict.outcome == "restores":
                return trial
            if trial.verdict.recommended and not sets:
                sharper = sharper or trial
        if sets or rules.method or sharper:
            return sharper
        bias = any(alert.diagnosis.get("cause") == "bias" for alert in named)
        quick = Trial(log, replace(usual, method=PLAIN_ACI, separate_tails=bias)).confined()
        return quick if _harmless_afterwards(quick) else None
    except InputError:  # a log too large to replay must not stop the proposals for the rest
        return None


def _harmless_afterwards(trial: Trial) -> bool:
    """Plain ACI goes on when the trouble has passed, so it must have cost little before it."""
    lost = trial.verdict.lost
    if not (lost and trial.verdict.recommended):
        return False
    calm = len(set(trial.record.period[trial.record.corrected].tolist())) - lost.periods
    return calm >= CALM_PERIODS and lost.earlier_cost_ratio <= 1 + SMALLEST_GAIN
