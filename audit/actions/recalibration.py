"""Replaying corrections on the log. Nothing here changes the store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..arrays import Bools
from ..columns import Columns
from ..errors import InputError
from ..legacy import rollups
from ..legacy.keys import Day, Selection, group_keys
from ..legacy.listing import in_order
from ..legacy.selection import TRACK_KEYS, Conditions, group_codes, row_group_keys
from ..store.catalog import SET, Catalog, Track
from ..store.spans import BATCH_ROWS, Spans
from ..times import parse_duration
from .base import Actions
from .row_files import row_file

if TYPE_CHECKING:
    from ..conformal.recipe import Recipe
    from ..conformal.stretches import Stretches
    from ..corrections.backtest import Trial
    from ..corrections.track_log import TrackLog

# By track: what to replay, and the lead of rows without an issue time.
Plans = dict[int, tuple[list["Recipe"], int | None]]

ALL = "all"
_SPARSE = ["case", "prediction_set", "corrected_set"]  # in a file only if some track has them


class RecalibrationActions(Actions):
    def recalibrate(
        self,
        /,
        method: str | None = None,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        rows: str | Path | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Replay a method, or "all", on each track: the figures before and after, and the verdict.

        The replay always learns from all the rows; days and row conditions narrow the
        figures. `rows` names a CSV for every forecast. `options` are the command's: `by`, `gamma`,
        `lead`, `aci`, `uncapped`, `window`, `half_life`, `weight`, `minimum`, `maximum` and so on.
        """
        from ..corrections.before_after import Tally

        selection = Selection.parse(where, since, until)
        found: dict[int, list[dict[str, Any]]] = {}
        with self._reading() as (connection, catalog), ExitStack() as stack:
            tracks = selection.tracks(catalog)
            has_cases = any(catalog.owner(track).has_cases for track in tracks)
            sparse = _SPARSE[not has_cases : None if any(t.kind == SET for t in tracks) else 1]
            plans = self._plans(connection, catalog, tracks, method, options)
            file = rows and stack.enter_context(row_file(rows, spare=[self.store.path]))
            tallies: dict[tuple[int, Recipe], Tally] = defaultdict(Tally)
            for log, judged in _in_parts(connection, catalog, plans, selection.last):
                for trial in trials_of(log, plans, selection.last):
                    key = log.track.id, trial.recipe
                    tallies[key] = tallies[key].plus(trial.tally(_selected(log, selection)))
                    if judged:
                        summary = trial.summary(tallies.pop(key))
                        found.setdefault(log.track.id, []).append(summary)
                    if file:
                        frame = trial.frame()
                        columns = [*frame.columns.difference(_SPARSE, sort=False), *sparse]
                        file.write(frame.reindex(columns=columns))
            ordered = [found[track.id] for track in in_order(catalog, tracks) if track.id in found]
        if method == ALL:
            for summaries in ordered:
                mark_best(summaries)
        return pd.DataFrame([summary for summaries in ordered for summary in summaries])

    def trials(
        self,
        method: str | None = None,
        *,
        where: Conditions = None,
        until: Day = None,
        newest: bool = False,
        **options: Any,
    ) -> list["Trial"]:
        """The replays behind `recalibrate`, for one track: each with its `summary()`, its
        `suggestion`, its rows as `frame()`, and `daily()` and `by(key)` figures.

        With `newest`, a long log is replayed only from the stretches that its verdict rests on.
        """
        from ..corrections.track_log import read_logs

        selection = Selection.parse(where, None, until)
        with self._reading() as (connection, catalog):
            tracks = selection.tracks(catalog)
            if len(tracks) != 1:
                raise InputError(
                    f"{len(tracks)} tracks match. Choose one by {', '.join(TRACK_KEYS)} in `where`."
                )
            plans = self._plans(connection, catalog, tracks, method, options)
            logs: list[TrackLog] = []
            if newest and tracks[0].rows > BATCH_ROWS:
                shown = planned_stretches(catalog, plans)[tracks[0].id].for_showing(selection.last)
                logs += read_logs(connection, catalog, tracks, {tracks[0].id: shown})
            (log,) = logs or read_logs(connection, catalog, tracks)  # also within a long gap
            return list(trials_of(log, plans, selection.last))

    def correction_keys(self, *, where: Conditions = None) -> list[str]:
        """What the chosen tracks' corrections can go by: the keys that vary among their rows."""
        with self._reading() as (connection, catalog):
            tracks = Selection.parse(where).tracks(catalog)
            cells = rollups.read_cells(connection, Spans.of(catalog, tracks)).only("track", "group")
            groups = sorted(row_group_keys(catalog) - {"set_size"})
            keys = [key for key in groups if len(group_codes(catalog, cells, key)[1]) > 2]
        periods = [catalog.owner(track).calendar.period for track in tracks]
        fitting = {
            "class": any(track.kind == SET for track in tracks),
            "hour": any(track.hours.bit_count() > 1 for track in tracks)
            and any(p.sub_daily for p in periods),
            **dict.fromkeys(keys, True),
            "weekday": any(period.days == 1 for period in periods),
        }
        return [key for key, fits in fitting.items() if fits]

    def _plans(
        self,
        connection: sa.Connection,
        catalog: Catalog,
        tracks: Sequence[Track],
        method: str | None,
        options: dict[str, Any],
    ) -> Plans:
        from ..corrections.auto_propose import default_lead, default_recipe
        from ..corrections.lifecycle import labels_of

        given: dict[str, Any] = {
            name: value for name, value in options.items() if value is not None
        }
        if given.get("by") == "none":  # overrides a default from the settings
            given["by"] = None
        lead = given.pop("lead", None)
        lead = None if lead is None else parse_duration("0s" if lead == "0" else lead)
        plans, labels = {}, labels_of(connection, catalog, tracks)
        for track in tracks:
            rules = self.settings.corrections.rules(labels[track.id])
            if recipes := _recipes(default_recipe(track, rules), method, given):
                plans[track.id] = recipes, default_lead(rules) if lead is None else lead
        if not plans:
            raise InputError(
                f"{method} fits none of these tracks: lac, aps and raps correct prediction sets, "
                "and the other methods bands. Leave out --method to get the right one."
                if tracks
                else "No track matches. `covaudit coverage` lists them."
            )
        keys = {key for recipes, _ in plans.values() for r in recipes for key in (r.by, r.weight)}
        known = list(dict.fromkeys(["hour", "weekday", *group_keys(catalog)]))
        known += ["class"] * ("class" not in known and any(t.kind == SET for t in tracks))
        for key in keys - {None, *known}:
            raise InputError(
                f"A correction cannot go by {key!r}. Choose one of {', '.join(known)}. "
                "Another column becomes a choice when it is loaded with --group."
            )
        return plans


def trials_of(log: "TrackLog", plans: Plans, until: int | None = None) -> Iterator["Trial"]:
    from ..corrections.backtest import Trial

    recipes, lead = plans[log.track.id]
    log = replace(log, lead=lead)
    for recipe in recipes:
        _refuse_hindsight(log, recipe)
        yield Trial(log, recipe, until)


def planned_stretches(catalog: Catalog, plans: Plans) -> dict[int, "Stretches"]:
    from ..corrections.track_log import stretches_of

    return {
        track: stretches_of(catalog, catalog.tracks[track], recipes[0].window)
        for track, (recipes, _) in plans.items()
    }


def _in_parts(
    connection: sa.Connection, catalog: Catalog, plans: Plans, until: int | None
) -> Iterator[tuple["TrackLog", bool]]:
    """Each track's log, a long one in parts, and whether that part gives the verdict."""
    from ..corrections.track_log import read_logs

    long = {track: plan for track, plan in plans.items() if catalog.tracks[track].rows > BATCH_ROWS}
    short = [catalog.tracks[track] for track in plans if track not in long]
    for log in read_logs(connection, catalog, short):
        yield log, True
    for track, stretches in planned_stretches(catalog, long).items():
        judged = stretches.for_verdict(until)
        for part in stretches.one_by_one(together=judged):
            for log in read_logs(connection, catalog, [catalog.tracks[track]], {track: part}):
                yield log, part == judged


def _recipes(default: "Recipe", method: str | None, given: dict[str, Any]) -> list["Recipe"]:
    """What to replay on one track: nothing, if the method is for the other kind of track."""
    from ..conformal.methods import INTERVAL_METHODS, SET_METHODS

    if unknown := given.keys() - asdict(default).keys():
        raise InputError(f"{min(unknown)} is not an option of recalibrate.")
    if method != ALL:
        recipe = replace(default, method=method or default.method, **given)
        return [recipe] if recipe.for_sets == default.for_sets else []
    recipes = []
    for name in SET_METHODS if default.for_sets else INTERVAL_METHODS:
        # Side by side, each method takes only the options that are its own.
        others: dict[str, Any] = {} if name == "weighted" else {"weight": None, "half_life": None}
        if name not in ("adaptive", "aci", *SET_METHODS):
            others |= {"gamma": None, "aci": False}
        recipes.append(replace(default, method=name, **(given | others)))
    return recipes


def _refuse_hindsight(log: "TrackLog", recipe: "Recipe") -> None:
    for key in {recipe.by, recipe.weight} - {None, "hour", "weekday"}:
        if key == "class" and log.track.kind == SET:
            continue
        if not log.key(str(key)).names and group_codes(log.catalog, log.rows, str(key))[0].any():
            raise InputError(
                f"{key} came with the actuals of {log.series.name}, so "
                "it is not known when a forecast is issued. Log it with the forecasts."
            )


def _selected(log: "TrackLog", selection: Selection) -> Bools:
    rows = Columns(log.rows, place=np.arange(log.rows.size))
    kept = np.zeros(rows.size, bool)
    kept[selection.filter(log.catalog, rows)["place"]] = True
    return kept if selection.first is None else kept & (rows["day"] >= selection.first)


def mark_best(summaries: Sequence[dict[str, Any]]) -> None:
    """Of one track's recommended methods, the best has the lowest score, or the smallest sets."""

    def cost(summary: dict[str, Any]) -> float:
        return float(summary["interval_score_after"] or summary["mpiw_after"] or np.inf)

    best = min((one for one in summaries if one["recommended"]), key=cost, default=None)
    for summary in summaries:
        summary["best"] = summary is best
