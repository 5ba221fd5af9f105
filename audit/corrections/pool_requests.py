"""Which pools a request or a stored correction stands for, and their replays."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from ..conformal.recipe import Recipe
from ..errors import InputError
from ..settings.corrections import Corrections
from ..store.catalog import Catalog, Track
from ..store.corrections import Correction
from .backtest import Trial
from .listing import live_tracks
from .log_reader import LogReader, read_logs
from .pool_samples import fit_together, in_turns, samples
from .pools import FEWEST_SERIES, SHORT_ROWS, PooledTrial, earned_pool, pools_of
from .requests import ReplayRequest, replay_requests
from .track_log import TrackLog

NamedPools = list[tuple[str, PooledTrial]]


class _Pool(NamedTuple):
    name: str
    recipes: Sequence[Recipe]
    lead: int | None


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
) -> Iterator[NamedPools]:
    """`pool_trials` of the `wanted_pools`, in turns. Let go of each before asking for the next."""
    if not (name_of := wanted_pools(catalog, tracks, method, options)):
        return
    members = [catalog.tracks[id_] for id_ in name_of]
    requests = replay_requests(connection, catalog, settings, members, method, options)
    yield from read_pools(connection, catalog, name_of, requests, until)


def read_pools(
    connection: sa.Connection,
    catalog: Catalog,
    name_of: Mapping[int, str],
    requests: Mapping[int, ReplayRequest],
    until: int | None,
) -> Iterator[NamedPools]:
    """The same, given each track's pool and request."""
    reader = LogReader(connection, catalog)

    def read(tracks: Iterable[Track]) -> Iterator[TrackLog]:
        return reader.logs(dict.fromkeys(tracks))

    for tracks in in_turns([catalog.tracks[id_] for id_ in name_of]):
        if fit_together(tracks):
            yield from pool_trials([*read(tracks)], name_of, requests, until)
        else:
            pools = _members(read(tracks), name_of, requests)
            yield from _trials(pools, [*read(samples(catalog, pools.values())[0])], until)


def pool_trials(
    logs: Sequence[TrackLog],
    name_of: Mapping[int, str],
    requests: Mapping[int, ReplayRequest],
    until: int | None,
) -> Iterator[NamedPools]:
    """The pools under their first recipe, then under their second, and so on.

    One that no recipe asks for must earn its correction.
    """
    return _trials(_members(logs, name_of, requests), logs, until)


def _members(
    logs: Iterable[TrackLog], name_of: Mapping[int, str], requests: Mapping[int, ReplayRequest]
) -> dict[_Pool, list[Track]]:
    """Counts take whole numbers, and one series' override, such as a maximum, is not for the
    others. So each of those is a pool apart."""
    may_be_counts, with_counts = dict[Track, bool](), set[str]()
    for log in logs:
        with_counts.update(name_of[t.id] for t in compress(log.tracks, log.whole_actuals))
        # A product that has not sold yet is taken to be like those that have.
        may_be_counts |= zip(log.tracks, log.whole_actuals | log.only_zeros(), strict=True)
    pools = defaultdict(list)
    for track, is_count in may_be_counts.items():
        request, name = requests[track.id], name_of[track.id]
        suffix = ", counts" if is_count and name in with_counts else ""
        pools[_Pool(name + suffix, request.recipes, request.lead)].append(track)
    return {pool: tracks for pool, tracks in pools.items() if len(tracks) >= FEWEST_SERIES}


def _trials(
    pools: Mapping[_Pool, Sequence[Track]], logs: Sequence[TrackLog], until: int | None
) -> Iterator[NamedPools]:
    """Each pool is replayed on those of its members that the logs hold."""
    pool_of = {track: pool for pool, members in pools.items() for track in members}
    parts: dict[_Pool, list[TrackLog]] = defaultdict(list)
    for log in logs:
        by_pool = defaultdict(list)
        for track, replay_key in zip(log.tracks, log.replay_keys(), strict=True):
            if track in pool_of:
                by_pool[pool_of[track]].append((track, replay_key))
        for pool, members in by_pool.items():
            parts[pool] += _runs(log.with_lead(pool.lead), members)

    def earned(number: int) -> Iterator[tuple[str, PooledTrial]]:
        for pool in (pool for pool in parts if number < len(pool.recipes)):
            recipe = pool.recipes[number]
            trial = earned_pool(parts[pool], recipe, until, _left_out(pools[pool], parts[pool]))
            if recipe.pooled or trial.verdict.recommended:
                yield pool.name, trial

    for number in range(max((len(pool.recipes) for pool in parts), default=0)):
        yield [*earned(number)]


def _runs(log: TrackLog, members: Iterable[tuple[Track, Hashable]]) -> list[TrackLog]:
    """A log for each run of tracks with one replay key."""
    return [log.take([track for track, _ in run]) for _, run in groupby(members, itemgetter(1))]


def _left_out(members: Iterable[Track], logs: Sequence[TrackLog]) -> list[Track]:
    replayed = {track for log in logs for track in log.tracks}
    return [track for track in members if track not in replayed]


def stored_pool(
    connection: sa.Connection, catalog: Catalog, correction: Correction, until: int | None = None
) -> PooledTrial:
    return next(stored_samples(connection, catalog, correction, until))


def stored_samples(
    connection: sa.Connection, catalog: Catalog, correction: Correction, until: int | None = None
) -> Iterator[PooledTrial]:
    """A pooled correction on each of the `samples` of its tracks. Most pools are one."""
    members, reader = live_tracks(catalog, correction), LogReader(connection, catalog)

    def trial(sample: set[Track]) -> PooledTrial:
        parts = []
        for log in reader.logs(dict.fromkeys(sample)):
            replay_keys = zip(log.tracks, log.replay_keys(), strict=True)
            parts += _runs(log.with_lead(correction.lead), replay_keys)
        others = [track for track in members if track not in sample]
        return PooledTrial(parts, Recipe(**correction.recipe), until, others)

    return map(trial, samples(catalog, [members]))


def member_trial(
    connection: sa.Connection, catalog: Catalog, pool: PooledTrial, tracks: Collection[Track]
) -> Trial | None:
    """The pool's replay of the first of these that is its member. One from outside the pool's
    sample is replayed as an addition to it."""
    if trial := next(pool.trials_of(tracks), None):
        return trial
    for track in set(pool.others).intersection(tracks):
        (log,) = read_logs(connection, catalog, {track: None})
        with_track = replace(pool, logs=[*pool.logs, log.with_lead(pool.representative.lead)])
        return next(with_track.trials_of([track]))
    return None
