"""`recalibrate`: the requested replays on every selected track, as one table."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from math import inf
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..array_types import Bools
from ..conformal.recipe import Recipe
from ..conformal.stretches import Stretches
from ..conformal.verdict import TOLERATED_MISSES
from ..labels import TRACK_KEYS, natural
from ..metrics.selection import Selection
from ..store.catalog import SET, Catalog
from ..store.corrections import Correction
from ..store.spans import BATCH_ROWS
from .backtest import Trial
from .log_reader import read_logs
from .nested_trials import nested_members, nested_trials
from .pool_requests import stored_pool
from .pools import PooledTrial
from .requests import ReplayRequest
from .serving import family
from .summaries import Summaries
from .track_log import TrackLog

_SET_COLUMNS = ("prediction_set", "corrected_set")


def recalibrate(
    connection: sa.Connection,
    catalog: Catalog,
    selection: Selection,
    requests: Mapping[int, ReplayRequest],
    pools: Sequence[PooledTrial],
    write_rows: Callable[[pd.DataFrame], None] | None = None,
) -> pd.DataFrame:
    """A row for each pool, track and recipe. `write_rows` gets every forecast, raw and corrected:
    the tracks' own, or else the pools'."""
    tracks = selection.tracks(catalog)
    # All that is written has the same columns, so a track gets those that only others need.
    extra_columns = ["case"] if any(catalog.owner(track).has_cases for track in tracks) else []
    extra_columns += _SET_COLUMNS if any(track.kind == SET for track in tracks) else ()

    def write(trial: Trial) -> None:
        if write_rows:
            frame = trial.frame()
            columns = frame.columns.difference(["case", *_SET_COLUMNS], sort=False)
            write_rows(frame.reindex(columns=[*columns, *extra_columns]))

    summaries = Summaries()
    for pool, members in zip(pools, nested_members(pools), strict=True):
        summaries.add_pool(pool, [(trial, _selected(trial.log, selection)) for trial in members])
        for trial in () if requests else members:
            write(trial)
    requests = {
        id_: r.settled(connection, catalog, selection.last) if r.track.rows > BATCH_ROWS else r
        for id_, r in requests.items()
    }
    for logs, judged in _logs_in_parts(connection, catalog, requests, selection.last):
        selected = {log.track.id: _selected(log, selection) for log in logs}
        by_level = (requests[log.track.id].trials(log, selection.last) for log in logs)
        for trial in chain.from_iterable(map(nested_trials, zip(*by_level, strict=True))):
            summaries.add(trial, selected[trial.log.track.id], judged=judged)
            write(trial)
    track_of = itemgetter(*TRACK_KEYS)
    rows = sorted(summaries.rows(), key=lambda row: [*map(natural, track_of(row))])
    if len(rows) > len(set(map(track_of, rows))):
        rows = [row for _, methods in groupby(rows, track_of) for row in mark_best([*methods])]
    return pd.DataFrame(rows)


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


def _logs_in_parts(
    connection: sa.Connection,
    catalog: Catalog,
    requests: Mapping[int, ReplayRequest],
    until: int | None,
) -> Iterator[tuple[list[TrackLog], bool]]:
    """The logs of each forecast's levels, long ones in parts, and whether a part is judged."""
    families: dict[tuple[Hashable, str, Stretches | None], list[ReplayRequest]] = defaultdict(list)
    for request in requests.values():
        track = request.track
        stretches = request.stretches(catalog) if track.rows > BATCH_ROWS else None
        families[family(track), track.kind, stretches].append(request)
    short = {r.track: key for key, levels in families.items() if not key[-1] for r in levels}
    waiting = defaultdict(list)
    for log in read_logs(connection, catalog, dict.fromkeys(short)):
        waiting[key := short[log.track]].append(log)
        if len(waiting[key]) == len(families[key]):
            yield waiting.pop(key), True
    yield from ((logs, True) for logs in waiting.values())  # a level had no rows to read
    for (*_, stretches), levels in families.items():
        if stretches:
            judged = stretches.for_verdict(until)
            for part in stretches.one_by_one(together=judged):
                if logs := list(read_logs(connection, catalog, {r.track: part for r in levels})):
                    yield logs, part == judged


def _selected(log: TrackLog, selection: Selection) -> Bools:
    """The rows that `--since` and the conditions on rows keep. Trials see to `--until`."""
    selected = np.ones(len(log.rows), bool)
    if selection.first is not None:
        selected = log["day"] >= selection.days(log.catalog, log["track"][:1])[0][0]
    if selection.row_keys:
        rows = log.rows.frame
        kept = selection.filter(log.catalog, rows.reset_index(names="position"))
        selected &= rows.index.isin(kept["position"])
    return selected


def stored_trial(
    connection: sa.Connection, catalog: Catalog, correction: Correction, until: int | None
) -> Trial | PooledTrial:
    """A correction's own recipe and lead, whatever the settings and the verdict now say."""
    if correction.track_id is None:
        return stored_pool(connection, catalog, correction, until)
    recipes = [Recipe(**correction.recipe)]
    request = ReplayRequest(
        catalog.tracks[correction.track_id], recipes, correction.lead, confine=False
    )
    return track_trials(connection, catalog, request, until, newest=True)[0]
