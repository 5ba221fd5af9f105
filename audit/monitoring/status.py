"""The tables of states and of checks that every interface shows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa

from ..labels import Where, matches
from ..stats.state_names import SHORT_STATES
from ..store import monitors
from ..store.alerts import RETIRED, alerts
from ..store.catalog import Catalog
from ..store.monitors import State
from ..text.dates import iso_day, iso_time
from ..text.listings import Listing
from ..text.states import overdue_words

if TYPE_CHECKING:
    from ..settings.policy import Policy

# Worst first. A stale track comes right after the alerts, whatever its state.
_ORDER = {"alert": 0, "stale": 1, "slip": 2, "narrow": 3, "wide": 4, "thin": 5, "ok": 6, RETIRED: 7}
# Sets and pools have no size, and rank as if each miss past the promise lay so many widths out.
_USUAL_MISS = 0.2


class ListedStatus(NamedTuple):
    series: str | None
    model: str | None
    horizon: str | None
    level: float
    state: str
    stale: bool
    picp_recent: float | None
    reason: str
    rank: int
    as_of: str | None
    n_recent: int
    previous_state: str | None
    change: float | None
    floor: float
    slice: str | None
    alert_id: int | None
    overdue: str | None
    newest_actual: str | None
    newest_forecast: str | None
    name: str
    pool: str | None
    tracks: int
    track_id: int | None
    checked_at: str | None
    size: float | None
    incident: int | None


class CheckRow(NamedTuple):
    id: int
    started_at: str
    finished_at: str | None
    seq: int
    tracks: int
    problems: str | None


def read_status(
    connection: sa.Connection,
    policy: Callable[[], "Policy"],
    where: Where,
    *,
    day: int | None,
    pooled: Sequence[bool],
    now: int,
) -> list[Listing[ListedStatus]]:
    """For each of `pooled`, the table of the pools or of the tracks.

    They are as the last check found them, as a first check would, or as they stood on `day`.
    """
    last = monitors.last_check(connection)
    if day is not None:
        from .states import states_on

        catalog, states = Catalog.read(connection), []
        latest, recorded = monitors.states.read(connection), alerts.read(connection)
        for pools in pooled:
            states += states_on(connection, catalog, policy(), day, latest, recorded, where, pools)
    elif last is None:
        from .evaluation import evaluate

        states = list(evaluate(connection, policy(), now).states.values())
    else:
        states = monitors.states.read(connection, *[monitors.IS_POOL] if all(pooled) else [])
    checked_at = last.started_at if last else None
    return [status_listing(states, where, pooled=pools, checked_at=checked_at) for pools in pooled]


def status_listing(
    states: Sequence[State],
    where: Where,
    *,
    pooled: bool,
    checked_at: int | None,
    retired: bool = False,
) -> Listing[ListedStatus]:
    """The tracks among the states, or the pools, worst first. `retired` gives only such ones."""
    chosen = [
        state
        for state in states
        if (state.pool is not None) == pooled
        and (state.state == RETIRED) == retired
        and matches(where.values, state.labels, state.groups)
    ]
    chosen.sort(key=_worst_first)
    pools = {(s.model, s.horizon, s.level): s for s in states if s.pool == "model" and not pooled}
    return Listing.of(
        ListedStatus,
        chosen,
        stale=[state.overdue is not None for state in chosen],
        reason=[_reason(s, pools.get((s.model, s.horizon, s.level))) for s in chosen],
        rank=range(1, len(chosen) + 1),
        as_of=[iso_day(state.as_of) for state in chosen],
        checked_at=[iso_time(checked_at)] * len(chosen),
    )


def read_checks(connection: sa.Connection, limit: int | None) -> Listing[CheckRow]:
    checks = monitors.checks.read(connection, order=monitors.checks.c.id.desc(), limit=limit)
    return Listing.of(
        CheckRow,
        checks,
        started_at=[iso_time(check.started_at) for check in checks],
        finished_at=[iso_time(check.finished_at) for check in checks],
        problems=["\n".join(check.problems) or None for check in checks],
    )


def _worst_first(state: State) -> tuple[int, int, float, str]:
    """Within a state that falls short, by how far outside the band. Else by the evidence."""
    if state.state in SHORT_STATES and state.picp_recent is not None:
        gravity = state.size or _USUAL_MISS * (state.level - state.picp_recent)
    else:
        gravity = (state.surprise or 0) * (-1 if state.state == "wide" else 1)
    order = min(_ORDER[state.state], _ORDER["stale"]) if state.overdue else _ORDER[state.state]
    return order, _ORDER[state.state], -gravity, state.name


def _reason(state: State, pool: State | None) -> str:
    reason = state.reason
    if state.state == "thin" and pool and pool.state not in ("thin", RETIRED):
        reason += f" Pooled over {pool.tracks:,} series, the model's state is {pool.state}."
    if state.overdue and state.overdue_since is not None:
        reason += f" {overdue_words(state.overdue, state.overdue_since)}"
    return reason
