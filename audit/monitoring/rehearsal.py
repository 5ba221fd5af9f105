"""Looking back without writing: the fleet on a past day, and a policy tried on the whole log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..alerts.episodes import unit_episodes
from ..legacy.selection import TRACK_KEYS, Where
from ..settings.policy import Policy
from ..stats.design_effect import HISTORY_PERIODS
from ..stats.rolling import FEWEST_ROWS, window_starts, window_sums
from ..store.alerts import Alert, alerts
from ..store.catalog import Catalog
from ..store.monitors import State, states
from ..store.spans import FIRST_DAY, Spans
from .check import Findings, groups_among, replay
from .checkpoints import Progress
from .counts import DAY, MISSES, ROWS, unit_counts
from .monitors import Unit, carried_tracks, pool_units, track_key, track_unit
from .states import assess
from .status import frame, selects

_REHEARSAL_TYPES = {
    **dict.fromkeys(("series", "model", "horizon"), "str"),
    "level": "float64",
    "name": "str",
    **dict.fromkeys(("days", "alerts", "slice_alerts", "escalations"), "int64"),
    **dict.fromkeys(("pages_per_year", "share_in_alert", "share_under_floor"), "float64"),
}


def states_on(
    connection: sa.Connection,
    day: int,
    policy: Policy,
    where: Where,
    *,
    pooled: bool,
    found: Findings | None = None,
    catalog: Catalog | None = None,
) -> list[State]:
    """As today's log shows that day: actuals that came later count, alerts are as recorded.

    `found` is a survey that no check has recorded yet.
    """
    catalog = catalog or Catalog.read(connection)
    spans = Spans.of(catalog, catalog.audited_tracks(), last=day)
    ends = dict(zip(spans.owner.tolist(), spans.last.tolist(), strict=True))
    latest = found.states.values() if found else states.read(connection)
    groups = defaultdict(list, {state.key: state.groups for state in latest})
    units = [
        track_unit(catalog, track, groups[track_key(track)], policy)
        for track in map(catalog.tracks.__getitem__, ends)
    ]
    units = pool_units(catalog, units, groups, policy) if pooled else units
    units = [u for u in units if selects(where, u.labels, groups[u.key])]
    firsts = [
        max(ends[track.id] for track in unit.tracks) - (HISTORY_PERIODS + 1) * unit.span
        for unit in units
    ]
    recorded: dict[str, list[Alert]] = defaultdict(list)
    known = [*alerts.read(connection), *(found.alerts if found else ())]
    for alert in {alert.id: alert for alert in known}.values():
        recorded[alert.monitor].append(alert)
    then = []
    for batch in unit_counts(connection, catalog, units, firsts, last=day, slices=False):
        some = [unit for unit, _ in batch]
        assessed = assess(some, [counts.periods for _, counts in batch], recorded)
        for unit, state in zip(some, assessed, strict=True):
            due = day if state.as_of is None else state.as_of + unit.span
            if (day + 1 - due - unit.span) * times.DAY >= unit.overdue:
                state = replace(state, overdue="forecasts or actuals", overdue_since=due)
            then.append(replace(state, groups=groups[unit.key]))
    return then


def rehearse(connection: sa.Connection, policy: Policy, where: Where, now: int) -> pd.DataFrame:
    """Per track and pool: how often the policy would have paged over the whole log."""
    catalog = Catalog.read(connection)
    carried = carried_tracks(catalog)

    def run(units: Sequence[Unit]) -> list[tuple[Unit, list[str], dict[str, Any]]]:
        fresh = {unit.key: Progress() for unit in units}
        return [
            (unit, groups_among(progress.slices), _rehearsed(unit, progress))
            for batch in replay(
                connection, catalog, units, fresh, policy=policy, now=now, carried=carried
            )
            for unit, progress in batch
        ]

    admitted = [track for track in catalog.audited_tracks() if where.admits(catalog, track)]
    tracks = run([track_unit(catalog, track, (), policy) for track in admitted])
    tracks = [one for one in tracks if selects(where, one[0].labels, one[1])]
    groups = {unit.key: own for unit, own, _ in tracks}
    pools = run(pool_units(catalog, [unit for unit, *_ in tracks], groups, policy))
    rows = sorted((row for *_, row in tracks + pools), key=lambda row: -row["pages_per_year"])
    table = frame(rows, _REHEARSAL_TYPES, _REHEARSAL_TYPES)
    table.attrs["paging_days"] = len({day for row in rows for day in row["pages"]})
    return table


def _rehearsed(unit: Unit, progress: Progress) -> dict[str, Any]:
    days, rows, misses = progress.history[[DAY, ROWS, MISSES], None]
    found = unit_episodes(unit, progress.signals, ())
    after = int(days.max(initial=FIRST_DAY)) + unit.span
    length = after - int(days.min()) if days.size else 0
    pages = [e.firings[2**k - 1] for e in found for k in range(len(e.firings).bit_length())]
    starts = window_starts(rows, np.array([unit.rules.window]))
    n, m = window_sums(rows, starts), window_sums(misses, starts)
    under = (n >= FEWEST_ROWS) & (n - m < (unit.rules.floor_for(unit.level) - 1e-9) * n)
    return {
        **{key: unit.subject[key] for key in TRACK_KEYS},
        "name": unit.name,
        "days": length,
        "alerts": len(found),
        "slice_alerts": sum(not episode.whole for episode in found),
        "pages": pages,
        "escalations": len(pages) - len(found),
        "pages_per_year": len(pages) * 365 / max(length, 1),
        "share_in_alert": sum((e.end or after) - e.start for e in found) / max(length, 1),
        "share_under_floor": under.sum() / max(under.size, 1),
    }
