"""When a track whose replay earned no correction is worth replaying again.

A correction is earned by winning back misses, so days on which the failing rows keep their promise
seldom change the verdict. Most lasting alerts on a healthy fleet have only such days.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import sqlalchemy as sa

from ..monitoring.counts import DAY as PERIOD
from ..monitoring.counts import MISSES, ROWS, Counts, track_counts
from ..store.attempts import Attempt, changed_since
from ..store.catalog import Catalog
from ..store.monitors import State
from ..times import DAY, WEEK, to_wall

_SLACK = DAY // 10  # loads and timers are not punctual


def waiting(
    connection: sa.Connection,
    catalog: Catalog,
    troubles: Sequence[State],
    attempts: Mapping[int, Attempt],
    now: int,
) -> set[int]:
    """The tracks that wait: for a day's new data, and for up to a week while it brings no excess
    of misses. The last day that an attempt saw counts again, since feedback lags."""
    failing = {one.track_id: one.slice for one in troubles}
    tried = [one for one in attempts.values() if one.track_id in failing]
    changed = changed_since(connection, tried)
    found, firsts = set(), {}
    for attempt in tried:
        track = catalog.tracks[attempt.track_id]
        series = catalog.owner(track)
        passed = max((series.last_actual or 0) - attempt.last_actual, now - attempt.at) + _SLACK
        if track.id not in changed or passed < DAY:
            found.add(track.id)
        elif passed < WEEK:
            last_seen = int(to_wall(np.array([attempt.last_actual]), series.zone)[0] // DAY)
            firsts[track.id] = min(changed[track.id], last_seen)
    for batch in track_counts(connection, catalog, firsts):
        for track_id, counts in batch.items():
            if not _missed_too_many(counts, failing[track_id], catalog.tracks[track_id].level):
                found.add(track_id)
    return found


def _missed_too_many(counts: Counts, slices: str | None, level: float) -> bool:
    """Whether the slices, or else the whole track, covered less than the level on any day."""
    day, rows, misses = counts.periods[[PERIOD, ROWS, MISSES]]
    if slices:
        # A group's value may hold a comma, so the list cannot be split.
        named = [code for code, name in enumerate(counts.names) if f", {name}, " in f", {slices}, "]
        _, day, rows, misses = counts.cells[:, np.isin(counts.cells[0], named)]
    excess = np.bincount(np.unique(day, return_inverse=True)[1], misses - (1 - level) * rows)
    return bool((excess > 1e-9).any())
