"""The trials of many forecasts' levels: nested, and side by side where short tracks are alike."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from ..conformal.methods import band_method
from ..conformal.recipe import Recipe
from ..store.catalog import SET, Track
from .backtest import Trial
from .nested_trials import nested_trials
from .requests import ReplayRequest
from .serving import family
from .track_log import TrackLog

Requests = Mapping[int, ReplayRequest]  # by track
_Levels = Sequence[Track]  # of one series, model and horizon

FEWEST_TOGETHER = 5  # fewer forecasts are replayed one by one
# A longer track gains little side by side, and may have several stretches.
MOST_SIDE_BY_SIDE_ROWS = 2000


def family_trials(log: TrackLog, requests: Requests, until: int | None) -> Iterator[Trial]:
    """Every recipe on every track of the log."""
    for recipes, together, families in _cohorts(log, requests):
        apart = []
        while together and len(families) >= FEWEST_TOGETHER:
            trials = [
                Trial(log.take(tracks).with_lead(requests[tracks[0].id].lead), recipe, until)
                for tracks, recipe in zip(zip(*families, strict=True), recipes, strict=True)
            ]
            # A recipe that is confined to some hours is no longer that of the others.
            confined = {
                family(track)
                for trial in trials
                for track, verdict in zip(trial.log.tracks, trial.verdicts, strict=True)
                if verdict.only
            }
            if not confined:
                yield from nested_trials(trials)
                families = []
            apart += [levels for levels in families if family(levels[0]) in confined]
            families = [levels for levels in families if family(levels[0]) not in confined]
        for levels in (*apart, *families):
            each = zip(levels, recipes, strict=True)
            yield from nested_trials(
                [requests[t.id].trial(log.take([t]), r, until) for t, r in each]
            )


def _cohorts(
    log: TrackLog, requests: Requests
) -> Iterator[tuple[Sequence[Recipe], bool, list[_Levels]]]:
    """A recipe for each level, whether they can be replayed side by side, and the forecasts."""
    traits = zip(
        log.replay_keys(), log.versions.tolist(), log.with_features().tolist(), strict=True
    )
    families = defaultdict(list)
    for track, of_track in zip(log.tracks, traits, strict=True):
        families[family(track), track.kind].append((track, *of_track))
    cohorts: dict[tuple[Sequence[Recipe], Sequence[Hashable]], list[_Levels]] = defaultdict(list)
    for levels in families.values():
        tracks = [level[0] for level in levels]
        for recipes in zip(*(requests[track.id].recipes for track in tracks), strict=True):
            keys = tuple(
                (replay_key, requests[track.id].lead)
                if _runs_side_by_side(track, recipe, *rest)
                else None
                for recipe, (track, replay_key, *rest) in zip(recipes, levels, strict=True)
            )
            cohorts[recipes, keys].append(tracks)
    return ((recipes, all(keys), each) for (recipes, keys), each in cohorts.items())


def _runs_side_by_side(track: Track, recipe: Recipe, versions: int, features: bool) -> bool:
    if (
        track.kind == SET
        or track.rows > MOST_SIDE_BY_SIDE_ROWS
        or recipe.keys
        or recipe.only
        or recipe.pooled
    ):
        return False
    return band_method(recipe.method).runs_side_by_side(versions, features=features)
