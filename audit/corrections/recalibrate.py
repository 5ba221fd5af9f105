"""`recalibrate`: the requested replays on every selected track, as one table."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ..array_types import Bools
from ..labels import TRACK_KEYS, natural
from ..metrics.selection import Selection
from ..store.catalog import SET, Catalog
from ..store.spans import BATCH_ROWS
from .backtest import Trial
from .log_reader import read_logs
from .requests import ReplayRequest
from .summaries import Summaries
from .track_log import TrackLog

_SET_COLUMNS = ("prediction_set", "corrected_set")


def recalibrate(
    connection: sa.Connection,
    catalog: Catalog,
    selection: Selection,
    requests: Mapping[int, ReplayRequest],
    write_rows: Callable[[pd.DataFrame], None] | None = None,
) -> pd.DataFrame:
    """A row for each track and recipe. `write_rows` gets every forecast, raw and corrected."""
    tracks = selection.tracks(catalog)
    # All that is written has the same columns, so a track gets those that only others need.
    extra_columns = ["case"] if any(catalog.owner(track).has_cases for track in tracks) else []
    extra_columns += _SET_COLUMNS if any(track.kind == SET for track in tracks) else ()
    summaries = Summaries()
    for log, judged in _logs_in_parts(connection, catalog, requests, selection.last):
        selected = _selected(log, selection)
        for trial in requests[log.track.id].trials(log, selection.last):
            summaries.add(trial, selected, judged=judged)
            if write_rows:
                frame = trial.frame()
                columns = frame.columns.difference(["case", *_SET_COLUMNS], sort=False)
                write_rows(frame.reindex(columns=[*columns, *extra_columns]))
    track_of = itemgetter(*TRACK_KEYS)
    rows = sorted(summaries.rows(), key=lambda row: [*map(natural, track_of(row))])
    if any(len(request.recipes) > 1 for request in requests.values()):
        rows = [row for _, methods in groupby(rows, track_of) for row in mark_best([*methods])]
    return pd.DataFrame(rows)


def mark_best(summaries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add `best`: of one track's recommended methods, the lowest score or the smallest sets."""
    best = min(
        (summary for summary in summaries if summary["recommended"]),
        key=lambda summary: summary["interval_score_after"] or summary["mpiw_after"] or inf,
        default=None,
    )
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
) -> Iterator[tuple[TrackLog, bool]]:
    """Each track's log, a long one in parts, and whether that part gives the verdict."""
    short = {r.track: None for r in requests.values() if r.track.rows <= BATCH_ROWS}
    for log in read_logs(connection, catalog, short):
        yield log, True
    for request in (r for r in requests.values() if r.track not in short):
        stretches = request.stretches(catalog)
        judged = stretches.for_verdict(until)
        for part in stretches.one_by_one(together=judged):
            for log in read_logs(connection, catalog, {request.track: part}):
                yield log, part == judged


def _selected(log: TrackLog, selection: Selection) -> Bools:
    """The rows that `--since` and the conditions on rows keep. Trials see to `--until`."""
    selected = log["day"] >= (-inf if selection.first is None else selection.first)
    if selection.row_keys:
        rows = log.rows.frame
        kept = selection.filter(log.catalog, rows.reset_index(names="position"))
        selected &= rows.index.isin(kept["position"])
    return selected
