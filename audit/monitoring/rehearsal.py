"""Trying a policy on the whole log, to count how often it would have paged. Nothing is written."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from ..labels import TRACK_KEYS, Where, matches
from ..settings.policy import Policy
from ..stats.episodes import Episode, to_episodes
from ..stats.period_counts import PeriodCounts
from ..stats.slices import groups_among
from ..stats.states import share_under_floor
from ..store.catalog import Catalog
from ..store.spans import FIRST_DAY
from ..text.listings import typed_table
from .budget import fleet_budget
from .checkpoints import replay
from .monitors import Monitor, pool_monitors, pooled_tracks, track_monitor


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
    pooled, budget = pooled_tracks(catalog), fleet_budget(catalog, policy)
    rows, paging_days = [], set[int]()
    groups: dict[str, list[str]] = {}

    def add_rows(monitors: Sequence[Monitor]) -> list[Monitor]:
        """Replay from the start, and return the monitors that were given a row."""
        kept = []
        for batch in replay(connection, catalog, monitors, {}, pooled, policy, budget, now):
            for monitor, checkpoint in batch:
                groups[monitor.key] = groups_among(checkpoint.slices)
                if monitor.pool or matches(where.values, monitor.labels, groups[monitor.key]):
                    episodes = to_episodes(checkpoint.signals, monitor.same_fault_days)
                    rows.append(_rehearsal(monitor, checkpoint.history, episodes))
                    paging_days.update(_paging_days(episodes))
                    kept.append(monitor)
        return kept

    admitted = [track for track in catalog.audited_tracks() if where.allows(catalog.labels(track))]
    tracks = add_rows([track_monitor(catalog, track, (), policy) for track in admitted])
    add_rows(pool_monitors(catalog, tracks, groups, policy))
    table = typed_table(Rehearsal, sorted(rows, key=lambda row: -row.pages_per_year))
    table.attrs["paging_days"] = len(paging_days)
    return table


def _paging_days(episodes: Sequence[Episode]) -> list[int]:
    """An alert pages at its first firing, and each time that its count of firings doubles."""
    return [e.firings[2**k - 1] for e in episodes for k in range(len(e.firings).bit_length())]


def _rehearsal(monitor: Monitor, history: PeriodCounts, episodes: Sequence[Episode]) -> Rehearsal:
    pages = len(_paging_days(episodes))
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
        share_under_floor=share_under_floor(history, monitor.promise),
    )
