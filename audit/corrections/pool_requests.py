"""Which pools a request or a stored correction stands for, and their replays."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import compress, groupby
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from ..conformal.recipe import Recipe
from ..errors import InputError
from ..settings.corrections import Corrections
from ..store.catalog import Catalog, Track
from ..store.corrections import Correction
from .listing import live_tracks
from .log_reader import LogReader
from .pools import FEWEST_SERIES, SHORT_ROWS, PooledTrial, earned_pool, pools_of
from .requests import ReplayRequest, replay_requests
from .track_log import TrackLog


def wanted_pools(
    catalog: Catalog, tracks: Sequence[Track], method: str | None, options: Mapping[str, Any]
) -> dict[int, str]:
    """By track, the name of its pool. With `pooled`, a single track stands for the pool that holds
    it. Unasked, there are pools only where no method was spelled out."""
    asked = options.get("pooled")
    if not asked and (method or any(value for name, value in options.items() if name != "lead")):
        return {}
    pools = pools_of(catalog, tracks)
    if asked and len(tracks) == 1:
        every_pool = pools_of(catalog, catalog.audited_tracks())
        pools = {name: members for name, members in every_pool.items() if tracks[0] in members}
    if asked and tracks and not pools:
        raise InputError(
            f"There is nothing to pool. It takes {FEWEST_SERIES} series of one model, horizon "
            f"and level, each with under {SHORT_ROWS} forecasts. Correct longer ones alone."
        )
    return {track.id: name for name, members in pools.items() for track in members}


def requested_pools(
    connection: sa.Connection,
    catalog: Catalog,
    settings: Corrections,
    tracks: Sequence[Track],
    method: str | None,
    options: Mapping[str, Any],
    *,
    until: int | None = None,
) -> list[tuple[str, PooledTrial]]:
    """`pool_trials` of the `wanted_pools`."""
    if not (name_of := wanted_pools(catalog, tracks, method, options)):
        return []
    members = [catalog.tracks[id_] for id_ in name_of]
    requests = replay_requests(connection, catalog, settings, members, method, options)
    logs = LogReader(connection, catalog).logs(dict.fromkeys(members))
    return pool_trials([*logs], name_of, requests, until)


def pool_trials(
    logs: Sequence[TrackLog],
    name_of: Mapping[int, str],
    requests: Mapping[int, ReplayRequest],
    until: int | None,
) -> list[tuple[str, PooledTrial]]:
    """Each pool's name and replay. One that no recipe asks for must earn its correction."""
    with_counts = {name_of[t.id] for log in logs for t in compress(log.tracks, log.whole_actuals)}
    # Counts take whole numbers, and one series' override, such as a maximum, is not for the others.
    pools: dict[tuple[str, Sequence[Recipe], int | None], list[TrackLog]] = defaultdict(list)
    for log in logs:
        alike = defaultdict(list)
        # A product that has not sold yet is taken to be like those that have.
        countable = (log.whole_actuals | log.only_zeros()).tolist()
        for track, likeness, counts in zip(log.tracks, log.likenesses(), countable, strict=True):
            request, name = requests[track.id], name_of[track.id]
            name += ", counts" * (counts and name in with_counts)
            alike[name, request.recipes, request.lead].append((track, likeness))
        for pool, members in alike.items():
            pools[pool] += _runs(log.with_lead(pool[-1]), members)
    trials = [
        (name, recipe.pooled, earned_pool(parts, recipe, until))
        for (name, recipes, _), parts in pools.items()
        for recipe in recipes
        if sum(len(part.tracks) for part in parts) >= FEWEST_SERIES
    ]
    return [(name, trial) for name, asked, trial in trials if asked or trial.verdict.recommended]


def _runs(log: TrackLog, members: Iterable[tuple[Track, Hashable]]) -> list[TrackLog]:
    """A log for each run of tracks with one likeness."""
    return [log.take([track for track, _ in run]) for _, run in groupby(members, itemgetter(1))]


def stored_pool(
    connection: sa.Connection, catalog: Catalog, correction: Correction, until: int | None = None
) -> PooledTrial:
    parts = []
    for log in LogReader(connection, catalog).logs(dict.fromkeys(live_tracks(catalog, correction))):
        members = zip(log.tracks, log.likenesses(), strict=True)
        parts += _runs(log.with_lead(correction.lead), members)
    return PooledTrial(parts, Recipe(**correction.recipe), until)
