"""Which pools a request or a stored correction stands for, and their replays."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from ..conformal.recipe import Recipe
from ..errors import InputError
from ..settings.corrections import Corrections
from ..stats.counts import is_count_series
from ..store.catalog import Catalog, Track
from ..store.corrections import Correction
from .listing import live_tracks
from .log_reader import read_logs
from .pools import FEWEST_SERIES, SHORT_ROWS, PooledTrial, earned_pool, pools_of
from .requests import replay_requests
from .track_log import TrackLog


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
    """Each pool's name and replay. With `pooled`, a single track stands for the pool that holds it.

    Unasked, only the pools that earn their correction, and only where no method was spelled out.
    """
    asked = options.get("pooled")
    if not asked and (method or any(value for name, value in options.items() if name != "lead")):
        return []
    pools = pools_of(catalog, tracks)
    if asked and len(tracks) == 1:
        every_pool = pools_of(catalog, catalog.audited_tracks())
        pools = {name: members for name, members in every_pool.items() if tracks[0] in members}
    if not pools:
        if asked and tracks:
            raise InputError(
                f"There is nothing to pool. It takes {FEWEST_SERIES} series of one model, horizon "
                f"and level, each with under {SHORT_ROWS} forecasts. Correct longer ones alone."
            )
        return []
    members = [track for pool in pools.values() for track in pool]
    requests = replay_requests(connection, catalog, settings, members, method, options)
    name_of = {track.id: name for name, pool in pools.items() for track in pool}
    # Counts take whole numbers, and one series' override, such as a maximum, is not for the others.
    alike: dict[tuple[str, tuple[Recipe, ...], int | None], list[TrackLog]] = defaultdict(list)
    logs = list(read_logs(connection, catalog, dict.fromkeys(members)))
    counts = {log.track.id for log in logs if is_count_series(log.known_actuals)}
    with_counts = {name_of[id_] for id_ in counts}
    for log in logs:
        request, name = requests[log.track.id], name_of[log.track.id]
        # A product that has not sold yet is taken to be like those that have.
        if name in with_counts and (
            log.track.id in counts or not np.nan_to_num(log.known_actuals).any()
        ):
            name += ", counts"
        alike[name, tuple(request.recipes), request.lead].append(log.with_lead(request.lead))
    trials = [
        (name, earned_pool(logs, recipe, until))
        for (name, recipes, _), logs in alike.items()
        for recipe in recipes
        if len(logs) >= FEWEST_SERIES
    ]
    return [(name, trial) for name, trial in trials if asked or trial.verdict.recommended]


def stored_pool(
    connection: sa.Connection, catalog: Catalog, correction: Correction, until: int | None = None
) -> PooledTrial:
    logs = read_logs(connection, catalog, dict.fromkeys(live_tracks(catalog, correction)))
    with_lead = [replace(log, lead=correction.lead) for log in logs]
    return PooledTrial(with_lead, Recipe(**correction.recipe), until)
