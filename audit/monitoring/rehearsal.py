"""Trying a policy on the whole log, to count how often it would have paged. Nothing is written."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from ..alerts.tables import typed_table
from ..labels import TRACK_KEYS, Where, matches
from ..settings.policy import Policy
from ..stats.checkpoints import Checkpoint
from ..stats.episodes import Episode, to_episodes
from ..stats.slices import groups_among
from ..stats.states import share_under_floor
from ..store.catalog import Catalog
from ..store.spans import FIRST_DAY
from .checkpoints import replay
from .monitors import Monitor, pool_monitors, track_monitor


class Rehearsal(NamedTuple):
    """One row of the table."""

    series: str | None
    model: str | None
    horizon: str | None
    level: float
    name: str
    days: int
    alerts: int
    slice_alerts: int
    escalations: int
    pages_per_year: float
    share_in_alert: float
    share_under_floor: float


def rehearse(connection: sa.Connection, policy: Policy, where: Where, now: int) -> pd.DataFrame:
    """A row for each track and pool, noisiest first. `attrs["paging_days"]` counts the days."""
    catalog = Catalog.read(connection)
    rows, paging_days = [], set[int]()
    groups: dict[str, list[str]] = {}

    def from_the_start(monitors: Sequence[Monitor]) -> Iterator[tuple[Monitor, Checkpoint]]:
        for batch in replay(connection, catalog, monitors, {}, policy, now):
            yield from batch

    def add(monitor: Monitor, checkpoint: Checkpoint) -> None:
        episodes = to_episodes(checkpoint.signals, same_fault_days=monitor.same_fault_days)
        rows.append(_rehearsal(monitor, checkpoint, episodes))
        paging_days.update(_paging_days(episodes))

    admitted = [track for track in catalog.audited_tracks() if where.allows(catalog.labels(track))]
    tracks = []
    for track, checkpoint in from_the_start(
        [track_monitor(catalog, t, (), policy) for t in admitted]
    ):
        groups[track.key] = groups_among(checkpoint.slices)
        if matches(where.values, track.labels, groups[track.key]):
            tracks.append(track)
            add(track, checkpoint)
    for pool, checkpoint in from_the_start(pool_monitors(catalog, tracks, groups, policy)):
        add(pool, checkpoint)
    table = typed_table(Rehearsal, sorted(rows, key=lambda row: -row.pages_per_year))
    table.attrs["paging_days"] = len(paging_days)
    return table


def _paging_days(episodes: Sequence[Episode]) -> list[int]:
    """An alert pages at its first firing, and each time that its count of firings doubles."""
    return [e.firings[2**k - 1] for e in episodes for k in range(len(e.firings).bit_length())]


def _rehearsal(monitor: Monitor, checkpoint: Checkpoint, episodes: Sequence[Episode]) -> Rehearsal:
    history, pages = checkpoint.history, len(_paging_days(episodes))
    end = int(history.day.max(initial=FIRST_DAY)) + monitor.period_days
    days = end - int(history.day[0]) if len(history) else 0
    return Rehearsal(
        **{key: monitor.subject[key] for key in TRACK_KEYS},
        name=monitor.name,
        days=days,
        alerts=len(episodes),
        slice_alerts=sum(not episode.whole for episode in episodes),
        escalations=pages - len(episodes),
        pages_per_year=pages * 365 / max(days, 1),
        share_in_alert=sum((e.end or end) - e.start for e in episodes) / max(days, 1),
        share_under_floor=share_under_floor(history, monitor.floor, monitor.rules.window),
    )
