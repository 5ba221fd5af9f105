"""`recalibrate`: the requested replays on every selected track, as one table."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools
from ..conformal.recipe import Recipe
from ..conformal.stretches import Stretches
from ..conformal.verdict import TOLERATED_MISSES
from ..errors import OptionError
from ..labels import TRACK_KEYS, natural
from ..memory import release_memory
from ..metrics.selection import Selection
from ..processes import Workers
from ..settings.corrections import Corrections
from ..store.catalog import SET, Catalog, Track
from ..store.corrections import Correction
from ..store.spans import BATCH_ROWS, Spans
from .backtest import Trial
from .family_trials import family_trials
from .log_reader import LogBatch, LogReader, read_logs, spans_of
from .nested_trials import nested_members
from .pool_requests import (
    NamedPools,
    pool_trials,
    read_pools,
    requested_pools,
    stored_pool,
    wanted_pools,
)
from .pool_samples import fit_together
from .pools import PooledTrial
from .requests import ReplayRequest, replay_requests
from .serving import family
from .summaries import Summaries
from .track_log import TrackLog

_SET_COLUMNS = ("prediction_set", "corrected_set")
# What a process takes on at a time, and how many rows' work a track is besides its own rows.
JOB_ROWS, TRACK_IN_ROWS = 200_000, 50
_NO_ROWS = pa.table({})
_Levels = list[ReplayRequest]
_Write = Callable[[Trial], None]


def recalibrate(
    connection: sa.Connection,
    catalog: Catalog,
    settings: Corrections,
    selection: Selection,
    method: str | None,
    options: Mapping[str, Any],
    *,
    write_rows: Callable[[pd.DataFrame], None] | None = None,
) -> pd.DataFrame:
    """A row for each pool, track and recipe. `write_rows` gets every forecast, raw and corrected:
    the tracks' own, or with `pooled` the pools'."""
    tracks = selection.tracks(catalog)
    write = write_rows and _writer(catalog, tracks, write_rows)
    requests = replay_requests(connection, catalog, settings, tracks, method, options)
    if options.get("pooled"):
        asked = settings, tracks, method, options
        turns = requested_pools(connection, catalog, *asked, until=selection.last)
        tables = [_NO_ROWS, *map(partial(_pool_rows, selection, write), turns)]
    else:
        pool_of = wanted_pools(catalog, tracks, method, options)
        short, long = _families(catalog, requests)
        tables = _short_rows(connection, catalog, selection, short, pool_of, write=write)
        tables.append(_long_rows(connection, catalog, selection, long, write))
    release_memory()  # the replays', which Arrow could not use for the table's texts
    return _in_order(pa.concat_tables(tables, promote_options="permissive"))


def _in_order(table: pa.Table) -> pd.DataFrame:
    """By track, and with `best` if a track has several rows."""
    if not len(table):
        return pd.DataFrame()
    tracks = [*zip(*(table[name].to_pylist() for name in TRACK_KEYS), strict=True)]
    sort_key = cache(natural)
    order = sorted(range(len(tracks)), key=lambda place: [*map(sort_key, tracks[place])])
    table = table.take(order)
    if len(tracks) > len(set(tracks)):
        by_track = groupby(table.to_pylist(), itemgetter(*TRACK_KEYS))
        return pd.DataFrame([row for _, methods in by_track for row in mark_best([*methods])])
    return pd.DataFrame(table.to_pandas())


def _writer(
    catalog: Catalog, tracks: Sequence[Track], write_rows: Callable[[pd.DataFrame], None]
) -> _Write:
    # All that is written has the same columns, so a track gets those that only others need.
    extra_columns = ["case"] if any(catalog.owner(track).has_cases for track in tracks) else []
    extra_columns += _SET_COLUMNS if any(track.kind == SET for track in tracks) else ()

    def write(trial: Trial) -> None:
        frame = trial.frame()
        columns = frame.columns.difference(["case", *_SET_COLUMNS], sort=False)
        write_rows(frame.reindex(columns=[*columns, *extra_columns]))

    return write


def _pool_rows(selection: Selection, write: _Write | None, named: NamedPools) -> pa.Table:
    summaries, pools = Summaries(), [pool for _, pool in named]

    def selected(members: Iterable[Trial]) -> Iterator[tuple[Trial, Bools | bool]]:
        for trial in members:
            yield trial, _selected(trial.log, selection)
            if write:
                write(trial)

    if write and any(pool.others for pool in pools):
        raise OptionError(
            "This pool is so large that only a sample of it is replayed, so its rows cannot be "
            "written.",
            "Choose fewer series with {where}.",
        )
    for pool, members in zip(pools, nested_members(pools), strict=True):
        summaries.add_pool(pool, selected(members))
    return summaries.table()


def _short_rows(
    connection: sa.Connection,
    catalog: Catalog,
    selection: Selection,
    families: list[_Levels],
    pool_of: Mapping[int, str],
    *,
    write: _Write | None,
) -> list[pa.Table]:
    """The tracks that are read whole, and the pools that earn a correction among them."""
    families = sorted(families, key=lambda levels: levels[0].track.series_id)
    sizes = pd.Series([sum(r.track.rows + TRACK_IN_ROWS for r in each) for each in families])
    parts, reader = frames.batch_slices(sizes, JOB_ROWS), LogReader(connection, catalog)
    all_requests = {r.track.id: r for levels in families for r in levels}
    # Pools that fit in memory keep the rows that are read here. Larger ones read their own.
    kept_ids = pool_of if fit_together(map(catalog.tracks.__getitem__, pool_of)) else {}
    kept = []
    with Workers[pa.Table](0 if write else len(parts)) as workers:
        for part in parts:
            requests = {r.track.id: r for levels in families[part] for r in levels}
            tracks = [request.track for request in requests.values()]
            batch = reader.batch(Spans.of(catalog, tracks), {})
            # What the key of a condition means can depend on other series.
            known = catalog if selection.row_keys else catalog.only(tracks)
            workers.add(partial(_batch_rows, known, selection, requests, batch, write))
            if members := [track for track in tracks if track.id in kept_ids]:
                kept.append(batch.only(members))
            if len(members) < len(tracks):  # else its rows are kept anyway, and can wait
                workers.catch_up()
        asked = pool_of, all_requests, selection.last
        if kept:
            turns = pool_trials([kept.pop(0).log(catalog) for _ in range(len(kept))], *asked)
        else:
            release_memory()
            turns = read_pools(connection, catalog, *asked)
        return [*map(partial(_pool_rows, selection, None), turns), *workers.results()]


def _batch_rows(
    catalog: Catalog,
    selection: Selection,
    requests: Mapping[int, ReplayRequest],
    batch: LogBatch,
    write: _Write | None,
) -> pa.Table:
    summaries = Summaries()
    for trial in family_trials(batch.log(catalog), requests, selection.last):
        summaries.add(trial, _selected(trial.log, selection))
        if write:
            write(trial)
    return summaries.table()


def _long_rows(
    connection: sa.Connection,
    catalog: Catalog,
    selection: Selection,
    families: list[tuple[Stretches, _Levels]],
    write: _Write | None,
) -> pa.Table:
    """The tracks that are read in stretches."""
    summaries, reader, until = Summaries(), LogReader(connection, catalog), selection.last
    for stretches, levels in families:
        requests = {r.track.id: r.settled(connection, catalog, until) for r in levels}
        judged = stretches.for_verdict(until)
        for part in stretches.one_by_one(together=judged):
            spans = spans_of(catalog, {request.track: part for request in levels})
            log = reader.batch(spans, dict.fromkeys(requests, part)).log(catalog)
            for trial in family_trials(log, requests, until):
                summaries.add(trial, _selected(trial.log, selection), judged=part == judged)
                if write:
                    write(trial)
    return summaries.table()


def mark_best(summaries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add `best`: of one track's recommended methods, the lowest score or the smallest sets.

    One that keeps the promise comes before any that falls short of it.
    """

    def rank(summary: dict[str, Any]) -> tuple[bool, float]:
        missed = 1 - (summary["picp_active_after"] or 0)
        short = missed > TOLERATED_MISSES * (1 - summary["level"])
        return short, summary["interval_score_after"] or summary["mpiw_after"] or inf

    best = min((summary for summary in summaries if summary["recommended"]), key=rank, default=None)
    return [summary | {"best": summary is best} for summary in summaries]


def track_trials(
    connection: sa.Connection,
    catalog: Catalog,
    request: ReplayRequest,
    until: int | None,
    *,
    newest: bool,
) -> list[Trial]:
    """One track's trials. With `newest`, a long log is read only from its verdict's stretches."""
    track, logs = request.track, []
    if newest and track.rows > BATCH_ROWS:
        shown = request.stretches(catalog).for_showing(until)
        logs = list(read_logs(connection, catalog, {track: shown}))
    (log,) = logs or read_logs(connection, catalog, {track: None})  # also within a long gap
    return list(request.trials(log, until))


def _families(
    catalog: Catalog, requests: Mapping[int, ReplayRequest]
) -> tuple[list[_Levels], list[tuple[Stretches, _Levels]]]:
    """The levels of each forecast: those that are read whole, and those read in stretches."""
    families: dict[tuple[Hashable, str, Stretches | None], _Levels] = defaultdict(list)
    for request in requests.values():
        track = request.track
        stretches = request.stretches(catalog) if track.rows > BATCH_ROWS else None
        families[family(track), track.kind, stretches].append(request)
    long = [(stretches, levels) for (*_, stretches), levels in families.items() if stretches]
    return [levels for key, levels in families.items() if not key[-1]], long


def _selected(log: TrackLog, selection: Selection) -> Bools | bool:
    """The rows that `--since` and the conditions on rows keep. Trials see to `--until`."""
    selected: Bools | bool = True
    if selection.first is not None:
        selected = log["day"] >= selection.days(log.catalog, log["track"])[0]
    if selection.row_keys:
        rows = log.rows.frame()
        kept = selection.filter(log.catalog, rows.reset_index(names="position"))
        selected &= rows.index.isin(kept["position"])
    return selected


def stored_trial(
    connection: sa.Connection, catalog: Catalog, correction: Correction, until: int | None
) -> Trial | PooledTrial:
    """A correction's own recipe and lead, whatever the settings and the verdict now say."""
    if correction.track_id is None:
        return stored_pool(connection, catalog, correction, until)
    recipes = (Recipe(**correction.recipe),)
    request = ReplayRequest(
        catalog.tracks[correction.track_id], recipes, correction.lead, confine=False
    )
    return track_trials(connection, catalog, request, until, newest=True)[0]
