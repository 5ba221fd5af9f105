"""Which correction `check` proposes for a track in trouble, if any."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa

from ..conformal.methods import PLAIN_ACI
from ..conformal.recipe import BY_CLASS, Recipe
from ..conformal.verdict import SMALLEST_GAIN
from ..errors import InputError
from ..labels import natural
from ..monitoring.monitors import track_labels
from ..settings.corrections import Corrections
from ..store.alerts import alerts
from ..store.monitors import State
from .backtest import Trial
from .judging import Judged
from .requests import default_lead, default_recipe
from .track_log import TrackLog

Replayed = TypeVar("Replayed", bound=Judged)

CALM_PERIODS = 28  # before a loss, to see what a method costs while nothing is wrong


def best_candidate(
    connection: sa.Connection,
    log: TrackLog,
    state: State,
    settings: Corrections,
    in_force: Recipe | None = None,
) -> Trial | None:
    """The first recipe whose replay restores coverage, else the first to sharpen a band.

    A failing hour, group or class may need a margin of its own. Plain ACI comes last: it reacts
    sooner than the default method, but nothing keeps it from doing harm. A confined recipe that
    is `in_force` gives way only to a wider one.
    """
    sets, rules = log.has_sets, settings.rules(track_labels(log.catalog, log.track, state.groups))
    named = alerts.get(connection, [state.alert_id]) if state.alert_id else []
    failing_keys = [p.key for alert in named for p in alert.failing_slices if p.value is not None]
    log = replace(log, lead=default_lead(rules))
    usual = replace(default_recipe(log.track, rules), aci=sets)
    keys = [k for k in dict.fromkeys(failing_keys) if k != "set_size" and log.key(k).names][:2]
    if sets and BY_CLASS in failing_keys:
        keys.append(BY_CLASS)
    sharper = None
    try:
        tried = _trials(log, usual, [] if rules.by else keys)
        for trial in filter(None, (if_wider(trial.confined(), in_force) for trial in tried)):
            if trial.verdict.recommended and trial.verdict.outcome == "restores":
                return trial
            if trial.verdict.recommended and not sets:
                sharper = sharper or trial
        if sets or rules.method or sharper:
            return sharper
        bias = any(alert.diagnosis.get("cause") == "bias" for alert in named)
        plain_aci = replace(usual, method=PLAIN_ACI, separate_tails=bias)
        with_aci = if_wider(Trial(log, plain_aci).confined(), in_force)
        return with_aci if with_aci and _cheap_before_loss(with_aci) else None
    except InputError:  # a log too large to replay must not stop the proposals for the rest
        return None


def _trials(log: TrackLog, usual: Recipe, keys: list[str]) -> Iterator[Trial]:
    """A margin for each of the alert's keys, the usual recipe, and by any slice that it shows."""
    for key in keys:
        yield Trial(log, replace(usual, by=key))
    yield (trial := Trial(log, usual))
    if trial.verdict.slice and usual.slice_key not in (usual.by, *keys):
        yield Trial(log, replace(usual, by=usual.slice_key))


def if_wider(trial: Replayed, in_force: Recipe | None) -> Replayed | None:
    """The trial, if it adds to the slices that are corrected. It then keeps those too."""
    recipe = trial.recipe
    if not (in_force and in_force.only):
        return trial
    if not recipe.only:  # a loss of the whole may be just that of the slices already mended
        return trial if trial.verdict.recommended and trial.fails_outside(in_force) else None
    added = [value for value in recipe.only if value not in in_force.only]
    if recipe.slice_key != in_force.slice_key or not added:
        return None
    return trial.varied(replace(recipe, only=sorted([*in_force.only, *added], key=natural)))


def _cheap_before_loss(trial: Trial) -> bool:
    """Plain ACI stays in force after a recovery, so it must have cost little until the loss."""
    lost = trial.verdict.lost
    if not (lost and trial.verdict.recommended):
        return False
    calm = trial.record.corrected_periods - lost.periods
    return calm >= CALM_PERIODS and lost.earlier_cost_ratio <= 1 + SMALLEST_GAIN
