"""Replaying corrections on the log. Nothing here changes the store."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..conformal.methods import INTERVAL_METHODS, PLAIN_ACI, SET_METHODS, get_method
from ..errors import InputError
from ..labels import TRACK_KEYS, Conditions
from ..metrics.selection import Day, Selection
from ..store.catalog import SET
from .base import Actions
from .row_files import row_file

if TYPE_CHECKING:
    from ..conformal.methods.base import Method
    from ..conformal.recipe import Recipe
    from ..corrections.advice import Advice
    from ..corrections.backtest import Trial
    from ..corrections.pools import PooledTrial
    from ..corrections.study import ReplayStudy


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

        A row without a `series` is a pool's: with `pooled`, or where a pool earns the default.
        """
        from ..corrections.recalibrate import recalibrate

        asked = self.settings.corrections, Selection.parse(where, since, until), method, options
        with (
            self._reading() as (connection, catalog),
            row_file(rows, spare=[self.store.path]) if rows else nullcontext() as file,
        ):
            return recalibrate(connection, catalog, *asked, write_rows=file.write if file else None)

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
        from ..corrections.recalibrate import track_trials
        from ..corrections.requests import replay_requests

        selection, settings = Selection.parse(where, None, until), self.settings.corrections
        with self._reading() as (connection, catalog):
            tracks = selection.tracks(catalog)
            if len(tracks) != 1:
                raise InputError(
                    f"{len(tracks)} tracks match. Choose one by {', '.join(TRACK_KEYS)} in `where`."
                )
            requests = replay_requests(connection, catalog, settings, tracks, method, options)
            request = requests[tracks[0].id]
            return track_trials(connection, catalog, request, selection.last, newest=newest)

    def replay_overview(
        self, *, where: Conditions, until: Day = None, correction: int | None = None
    ) -> "Advice":
        """A quick suggestion for one track: a `correction` of it, or else for sets their default
        method, and for bands plain ACI, its tails steered apart if the misses are on one side."""
        from ..corrections.advice import Advice, failing_side, of_pool
        from ..corrections.study import overview_of

        with self._reading() as (_, catalog):
            sets = any(track.kind == SET for track in Selection.parse(where).tracks(catalog))
        trial, pool = self._replay(
            where, until, correction, {"method": None if sets else PLAIN_ACI}
        )
        with self.store.read() as connection:
            side, bias = failing_side(connection, trial)
        if side and correction is None:
            trial = trial.varied(replace(trial.recipe, separate_tails=True))
        return of_pool(Advice(**vars(overview_of(trial)), side=side, bias=bias), pool)

    def replay_study(
        self, *, where: Conditions, until: Day = None, correction: int | None = None, **recipe: Any
    ) -> "ReplayStudy":
        """One method or `correction` on one track, with its newest rows and scores.

        Pending rows have the bounds that would be served. A pool's figures are of all its tracks.
        """
        from ..corrections.advice import of_pool
        from ..corrections.study import study_of

        trial, pool = self._replay(where, until, correction, recipe)
        study = of_pool(study_of(trial), pool)
        return replace(study, rows=self._as_served(trial, study.rows, correction))

    def replay_rows(
        self, *, where: Conditions, correction: int | None = None, **recipe: Any
    ) -> pd.DataFrame:
        """The rows behind `replay_study`, raw and corrected."""
        trial, _ = self._replay(where, None, correction, recipe)
        return self._as_served(trial, trial.frame(), correction)

    def _replay(
        self, where: Conditions, until: Day, correction: int | None, recipe: dict[str, Any]
    ) -> tuple["Trial", "PooledTrial | None"]:
        """One track's trial, and the pool's that it is part of."""
        from ..corrections.listing import get_correction
        from ..corrections.pool_requests import member_trial, requested_pools
        from ..corrections.pools import PooledTrial
        from ..corrections.recalibrate import stored_trial

        if correction is None and not recipe.get("pooled"):
            return self.trials(where=where, until=until, newest=True, **recipe)[0], None
        selection, settings = Selection.parse(where, None, until), self.settings.corrections
        with self._reading() as (connection, catalog):
            tracks = selection.tracks(catalog)
            if correction is not None:
                stored = get_correction(connection, correction)
                replays: Iterable[Trial | PooledTrial] = [
                    stored_trial(connection, catalog, stored, selection.last)
                ]
            else:
                options = {name: value for name, value in recipe.items() if name != "method"}
                asked = settings, tracks, recipe.get("method"), options
                turns = requested_pools(connection, catalog, *asked, until=selection.last)
                replays = (pool for pools in turns for _, pool in pools)
            for replay in replays:
                if not isinstance(replay, PooledTrial):
                    return replay, None
                if trial := member_trial(connection, catalog, replay, tracks):
                    return trial, replay
        raise InputError("This track is not in that pool. Its settings differ from the others'.")

    def _as_served(
        self, trial: "Trial", rows: pd.DataFrame, correction: int | None
    ) -> pd.DataFrame:
        from ..corrections.advice import as_served

        with self.store.read() as connection:
            return as_served(connection, trial, rows, correction, self.now())

    def can_pool(self, track: int) -> bool:
        """Whether the track of this id is one of enough short ones to share a correction."""
        from ..corrections.pools import pools_of

        with self._reading() as (_, catalog):
            pools = pools_of(catalog, catalog.audited_tracks())
            return any(catalog.tracks[track] in members for members in pools.values())

    def compare_methods(self, *, where: Conditions, **options: Any) -> list[dict[str, Any]]:
        """For one track, the rows of `recalibrate("all")`; of a long log, on its newest part."""
        from ..corrections.recalibrate import mark_best
        from ..corrections.requests import ALL

        trials = self.trials(ALL, where=where, newest=True, **options)
        # Each is dropped once summarised, since a replay can hold hundreds of MB.
        return mark_best([trials.pop(0).summary() for _ in range(len(trials))])

    def replay_by_group(
        self, key: str, *, where: Conditions, **recipe: Any
    ) -> dict[str, pd.DataFrame]:
        """One track's figures by a key, under one margin ("Marginal") and one each ("Mondrian")."""
        return {
            name: self.trials(where=where, newest=True, by=by, **recipe)[0].by(key)
            for name, by in (("Marginal", "none"), ("Mondrian", key))
        }

    def correction_methods(self, sets: bool) -> dict[str, "Method"]:
        """By name, the methods for prediction sets, or those for bands."""
        return {name: get_method(name) for name in (SET_METHODS if sets else INTERVAL_METHODS)}

    def correction_keys(self, *, where: Conditions = None) -> list[str]:
        """What the chosen tracks' corrections can go by: the keys that vary among their rows."""
        from ..corrections.log_reader import varying_keys

        with self._reading() as (connection, catalog):
            return varying_keys(connection, catalog, Selection.parse(where).tracks(catalog))

    def usual_recipe(self, track: int) -> "Recipe":
        """What `recalibrate` replays on the track of this id when it is given no options."""
        from ..corrections.requests import alert_labels, default_recipe

        with self._reading() as (connection, catalog):
            labels = alert_labels(connection, catalog, [catalog.tracks[track]])[track]
        return default_recipe(catalog.tracks[track], self.settings.corrections.rules(labels))

    def class_count(self, track: int) -> int:
        """How many classes a track of prediction sets has named: the size of a full set."""
        from ..corrections.log_reader import read_logs

        with self._reading() as (connection, catalog):
            (log,) = read_logs(connection, catalog, {catalog.tracks[track]: None})
            return len(log.classes)
