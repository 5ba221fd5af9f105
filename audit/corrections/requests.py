"""What to replay on each track: the user's options, over the settings, over the defaults."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Self

import sqlalchemy as sa

from ..conformal.methods import INTERVAL_METHODS, SET_METHODS, get_method
from ..conformal.recipe import BY_CLASS, Recipe
from ..conformal.stretches import Stretches
from ..errors import Command, InputError, OptionError
from ..metrics.groups import group_keys, group_values
from ..monitoring.monitors import track_key, track_labels
from ..settings.corrections import CorrectionRules, Corrections
from ..store.catalog import SET, Catalog, Track
from ..store.monitors import states
from ..text.names import some_of
from ..times import parse_duration
from .backtest import Trial
from .log_reader import read_logs, stretches_of
from .track_log import CLOCK_KEYS, TrackLog

ALL = "all"  # in place of a method: every one that fits, side by side
_recipe = cache(Recipe)  # a fleet has few distinct ones, and each is checked


@dataclass(frozen=True)
class ReplayRequest:
    track: Track
    recipes: tuple[Recipe, ...]  # they differ only in method and its own options
    lead: int | None  # seconds, for rows without an issue time
    confine: bool = True  # whether a recipe that only some slices earn is confined to them

    def stretches(self, catalog: Catalog) -> Stretches:
        return stretches_of(catalog, self.track, self.recipes[0].window)

    def settled(self, connection: sa.Connection, catalog: Catalog, until: int | None) -> Self:
        """With the recipes as their verdicts confine them, for a log that is replayed in parts."""
        if not any(recipe.slice_key for recipe in self.recipes):
            return self
        logs = read_logs(
            connection, catalog, {self.track: self.stretches(catalog).for_verdict(until)}
        )
        recipes = tuple(trial.recipe for log in logs for trial in self.trials(log, until))
        return replace(self, recipes=recipes or self.recipes, confine=False)

    def trials(self, log: TrackLog, until: int | None = None) -> Iterator[Trial]:
        return (self.trial(log, recipe, until) for recipe in self.recipes)

    def trial(self, log: TrackLog, recipe: Recipe, until: int | None) -> Trial:
        """A key that no forecast could have known is refused."""
        log = log.with_lead(self.lead)
        for key in recipe.keys:
            if key in CLOCK_KEYS or (key == BY_CLASS and log.has_sets) or log.key(key).names:
                continue
            if len(group_values(log.catalog, log.rows.frame(), key).categories):
                raise InputError(
                    f"{key} came with the actuals of {log.series.name}, so "
                    "it is not known when a forecast is issued. Log it with the forecasts."
                )
        if recipe.only and not recipe.pooled:
            values = log.key(recipe.slice_key or "").names
            for value in set(recipe.only) - set(values):
                raise InputError(
                    f"{log.series.name} has no {recipe.slice_key} {value!r}. "
                    f"Choose from {some_of(values)}."
                )
        trial = Trial(log, recipe, until)
        return trial.confined() if self.confine else trial


def alert_labels(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track]
) -> dict[int, dict[str, str]]:
    """By track, the labels that its alerts have, so that a route or an override matches both."""
    checked = states.get(connection, [track_key(track) for track in tracks])
    groups = {state.track_id: state.groups for state in checked}
    return {track.id: track_labels(catalog, track, groups.get(track.id, ())) for track in tracks}


def default_recipe(track: Track, rules: CorrectionRules) -> Recipe:
    if track.kind == SET:
        return _recipe(method=rules.set_method, by=rules.by)
    method = rules.method or INTERVAL_METHODS[0]
    return _recipe(method=method, by=rules.by, minimum=rules.minimum, maximum=rules.maximum)


def default_lead(rules: CorrectionRules) -> int | None:
    return None if rules.lead is None else parse_duration(rules.lead)


def replay_requests(
    connection: sa.Connection,
    catalog: Catalog,
    settings: Corrections,
    tracks: Sequence[Track],
    method: str | None,
    options: Mapping[str, Any],
) -> dict[int, ReplayRequest]:
    """By track, for those that the method fits. `options` are `lead` and fields of `Recipe`."""
    given = {name: value for name, value in options.items() if value is not None}
    if given.get("by") == "none":  # overrides a default from the settings
        given["by"] = None
    lead = given.pop("lead", None)
    lead = None if lead is None else parse_duration("0s" if lead == "0" else lead)
    if not tracks:
        raise OptionError("No track matches.", "{} lists them.", Command("coverage"))
    if unknown := given.keys() - {field.name for field in fields(Recipe)}:
        raise InputError(f"{min(unknown)} is not an option of recalibrate.")
    requests, labels = {}, alert_labels(connection, catalog, tracks if settings.overrides else [])
    recipes_for = cache(lambda default: tuple(_recipes(default, method, given)))
    for track in tracks:
        rules = settings.rules(labels[track.id]) if labels else settings
        if recipes := recipes_for(default_recipe(track, rules)):
            its_lead = default_lead(rules) if lead is None else lead
            requests[track.id] = ReplayRequest(track, recipes, its_lead)
    if not requests:
        raise OptionError(
            f"{method} fits none of these tracks: {', '.join(SET_METHODS[:-1])} and "
            f"{SET_METHODS[-1]} correct prediction sets, and the other methods bands.",
            "Leave out {method} to get the right one.",
        )
    for_sets = [BY_CLASS] if any(track.kind == SET for track in tracks) else []
    known = dict.fromkeys([*CLOCK_KEYS, *group_keys(catalog), *for_sets])
    distinct = {recipe for request in requests.values() for recipe in request.recipes}
    for key in {key for recipe in distinct for key in recipe.keys} - known.keys():
        raise OptionError(
            f"A correction cannot go by {key!r}. Choose one of {', '.join(known)}.",
            "Another column becomes a choice when it is loaded with {group}.",
        )
    return requests


def _recipes(default: Recipe, method: str | None, given: dict[str, Any]) -> list[Recipe]:
    """What to replay on one track: nothing, if the method is for the other kind of track."""
    if method != ALL:
        recipe = replace(default, method=method or default.method, **given)
        return [recipe] if recipe.for_sets == default.for_sets else []
    return [
        replace(default, method=name, **get_method(name).options_in_comparison(given))
        for name in (SET_METHODS if default.for_sets else INTERVAL_METHODS)
    ]
