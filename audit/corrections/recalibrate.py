"""`recalibrate`: the requested replays on every selected track, as one table."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from math import inf
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames, processes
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
from .family_trials import family_trials
from .log_reader import LogBatch, read_batches, read_logs
from .nested_trials import nested_members
from .pool_requests import stored_pool
from .pools import PooledTrial
from .requests import ReplayRequest
from .serving import family
from .summaries import Summaries
from .track_log import TrackLog

_SET_COLUMNS = ("prediction_set", "corrected_set")
# What a process takes on at a time, and how many rows' work a track is besides its own rows.
JOB_ROWS, TRACK_IN_ROWS = 200_000, 50
_Levels = list[ReplayRequest]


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
    short, long = _families(catalog, requests)
    jobs = _jobs(connection, catalog, selection, short)
    if write_rows:
        of_jobs: Iterable[list[dict[str, Any]]] = (job.rows(write) for job in jobs)
    else:
        of_jobs = processes.mapped(_Job.rows, jobs)
    rows = list(chain.from_iterable(of_jobs))
    for logs, judged in _logs_in_parts(connection, catalog, long, selection.last):
        for trial in family_trials([logs], requests, selection.last):
            summaries.add(trial, _selected(trial.log, selection), judged=judged)
            write(trial)
    track_of, sort_key = itemgetter(*TRACK_KEYS), cache(natural)
    rows = sorted([*summaries.rows(), *rows], key=lambda row: [*map(sort_key, track_of(row))])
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


@dataclass(frozen=True)
class _Job:
    """The replays of some whole families, which need no more of the store."""

    catalog: Catalog
    selection: Selection
    requests: Mapping[int, ReplayRequest]
    batches: list[LogBatch]

    def rows(self, write: Callable[[Trial], None] | None = None) -> list[dict[str, Any]]:
        families = defaultdict(list)
        for log in (log for batch in self.batches for log in batch.logs(self.catalog)):
            lead = self.requests[log.track.id].lead
            families[family(log.track), log.track.kind].append(log.with_lead(lead))
        summaries = Summaries()
        for trial in family_trials([*families.values()], self.requests, self.selection.last):
            summaries.add(trial, _selected(trial.log, self.selection))
            if write:
                write(trial)
        return summaries.rows()


def _jobs(
    connection: sa.Connection, catalog: Catalog, selection: Selection, families: list[_Levels]
) -> Iterator[_Job]:
    families = sorted(families, key=lambda levels: levels[0].track.series_id)
    sizes = [sum(r.track.rows + TRACK_IN_ROWS for r in levels) for levels in families]
    for part in frames.batch_slices(np.array(sizes, np.int64), JOB_ROWS):
        requests = {request.track.id: request for levels in families[part] for request in levels}
        tracks = [request.track for request in requests.values()]
        batches = list(read_batches(connection, catalog, dict.fromkeys(tracks)))
        # What the key of a condition means can depend on other series.
        yield _Job(
            catalog if selection.row_keys else catalog.only(tracks), selection, requests, batches
        )


def _logs_in_parts(
    connection: sa.Connection,
    catalog: Catalog,
    families: list[tuple[Stretches, _Levels]],
    until: int | None,
) -> Iterator[tuple[list[TrackLog], bool]]:
    """Each part of the long logs of a forecast's levels, and whether it is judged."""
    for stretches, levels in families:
        judged = stretches.for_verdict(until)
        for part in stretches.one_by_one(together=judged):
            if logs := list(read_logs(connection, catalog, {r.track: part for r in levels})):
                yield logs, part == judged


def _selected(log: TrackLog, selection: Selection) -> Bools:
    """The rows that `--since` and the conditions on rows keep. Trials see to `--until`."""
    selected = np.ones(len(log.rows), bool)
    if selection.first is not None:
        selected = log["day"] >= selection.days(log.catalog, log["track"])[0]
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
