"""Whether the forecasts or the actuals of a track, or of a pool, are overdue."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import attrgetter

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..metrics.definitions import COUNTS
from ..metrics.rollups import read_cells
from ..periods import Calendars
from ..schedules.due import next_due
from ..series.schedule import newest_target
from ..stats.period_counts import FULL_SHARE
from ..store.alerts import RETIRED
from ..store.catalog import Catalog, Track
from ..store.monitors import State
from ..store.retirements import retired_days, retired_tracks
from ..store.schedules import FOREVER, WEEKEND, schedule_of
from ..store.spans import Spans
from ..times import DAY, HOUR
from .long_gaps import long_gaps
from .monitors import Monitor, track_key

_FRESHNESS = attrgetter("overdue", "overdue_since", "newest_actual", "newest_forecast")
# Targets without a schedule are overdue after this many times their mean spacing.
_IRREGULAR_GAPS = 5
# By whether forecasts are overdue, and whether actuals are.
_OVERDUE = {
    (True, True): "forecasts and actuals",
    (True, False): "forecasts",
    (False, True): "actuals",
}


def update_tracks(
    connection: sa.Connection,
    catalog: Catalog,
    monitors: Sequence[Monitor],
    states: Mapping[str, State],
    now: int,
) -> set[str]:
    """Update the states, and return the keys of those that changed.

    A track is stale once a period that should have a row is overdue. A retired one never is.
    """
    if not monitors:
        return set()
    tracks = [monitor.tracks[0] for monitor in monitors]
    ids = _integers(track.id for track in tracks)
    calendars, gaps = catalog.track_calendars(ids), long_gaps(catalog)
    cutoff = now - _integers(m.grace + gaps.get(m.tracks[0].id, 0) for m in monitors)
    first = _integers(schedule_of(catalog, track).first for track in tracks)
    last = _integers(newest_target(catalog, track, now) for track in tracks)
    newest_actuals = _newest_actuals(connection, catalog, tracks, last, now)
    actual = _integers(-FOREVER if newest is None else newest for newest in newest_actuals)
    next_forecast = _next_owed(catalog, ids, last, gaps)
    next_actual = _next_owed(catalog, ids, actual.clip(first, last), gaps).mask(
        actual < first, first
    )
    no_forecasts = _is_overdue(calendars, next_forecast, cutoff)
    no_actuals = (actual <= last) & _is_overdue(calendars, next_actual, cutoff)
    # Rows that only trickle in are missing too.
    sparse_from = _integers(states[monitor.key].sparse_from or 0 for monitor in monitors)
    days = _integers(monitor.period_days for monitor in monitors)
    sparse = (sparse_from != 0) & (cutoff > calendars.day_start(sparse_from + days))
    next_missing = next_actual.where(no_actuals, next_forecast).clip(upper=now)
    since = sparse_from.where(sparse, calendars.local_day(next_missing))
    skips = ids.isin(_skipping(connection, catalog, ids[sparse], sparse_from[sparse]))
    no_forecasts, no_actuals = no_forecasts | skips, no_actuals | (sparse & ~skips)
    lacking = zip(no_forecasts.tolist(), no_actuals.tolist(), strict=True)

    text, retired, changed = cache(times.instant_text), retired_tracks(catalog, now), set()
    for monitor, lacks, day, reach, newest in zip(
        monitors, lacking, since.tolist(), last.tolist(), newest_actuals, strict=True
    ):
        state, zone = states[monitor.key], catalog.owner(monitor.tracks[0]).zone
        before = _FRESHNESS(state)
        state.overdue = None if monitor.track_id in retired else _OVERDUE.get(lacks)
        state.overdue_since = day if state.overdue else None
        state.newest_actual = None if newest is None else text(newest, zone)
        state.newest_forecast = text(reach, zone)
        if _FRESHNESS(state) != before:
            changed.add(monitor.key)
    return changed


def update_pool(pool: Monitor, states: Mapping[str, State]) -> bool:
    """Update its state, and say if that changed. It is stale when too few tracks are fresh."""
    members = [s for track in pool.tracks if (s := states[track_key(track)]).state != RETIRED]
    stale = [state for state in members if state.overdue]
    cause = since = None
    if len(members) - len(stale) < FULL_SHARE * len(members):
        cause, since = Counter((s.overdue, s.overdue_since) for s in stale).most_common(1)[0][0]
    state = states[pool.key]
    changed = (cause, since) != (state.overdue, state.overdue_since)
    state.overdue, state.overdue_since = cause, since
    return changed


def update_on_day(
    catalog: Catalog,
    monitors: Sequence[Monitor],
    states: Sequence[State],
    day: int,
    gaps: Mapping[int, int],
) -> None:
    """When a past day's rows arrived is not known. It is stale if its next period was overdue."""
    ids = _integers(monitor.tracks[0].id for monitor in monitors)
    calendars = catalog.track_calendars(ids)
    scored = _integers(day - 1 if state.as_of is None else state.as_of for state in states)
    owed = _next_owed(catalog, ids, pd.Series(calendars.day_start(scored + 1) - 1), gaps)
    dues = calendars.local_day(owed.clip(upper=(day + 2) * DAY))
    for monitor, state, due in zip(monitors, states, dues.tolist(), strict=True):
        grace = monitor.grace + gaps.get(monitor.tracks[0].id, 0)
        if (day + 1 - due - monitor.period_days) * DAY >= grace:
            state.overdue, state.overdue_since = "forecasts or actuals", due


def may_rest_on_holidays(catalog: Catalog) -> set[int]:
    """The tracks that rest at weekends, of series without a calendar."""
    return {
        track.id
        for track in catalog.audited_tracks()
        if not track.weekends and catalog.owner(track).holidays is None
        for stretch in schedule_of(catalog, track).stretches[-1:]
        if not stretch.habits & WEEKEND
    }


def _integers(values: Iterable[int]) -> pd.Series:
    return pd.Series(list(values), dtype="int64")


def _next_owed(
    catalog: Catalog, ids: pd.Series, after: pd.Series, gaps: Mapping[int, int]
) -> pd.Series:
    """The target that each track owes next, or FOREVER. A lone one waits two `long_gaps`."""
    is_regular = catalog.per_track(ids, lambda t: bool(schedule_of(catalog, t).stretches), bool)
    wait = catalog.per_track(
        ids, lambda t: _IRREGULAR_GAPS * schedule_of(catalog, t).spacing or 2 * gaps.get(t.id, 0)
    )
    calendars = catalog.track_calendars(ids)
    owed = calendars.period_end(after) + wait
    owed[retired_days(catalog.tracks_in(ids)).holds(ids, calendars.local_day(owed))] = FOREVER
    owed[is_regular] = next_due(catalog, ids.to_numpy()[is_regular], after.to_numpy()[is_regular])
    return pd.Series(owed)


def _skipping(
    connection: sa.Connection, catalog: Catalog, ids: pd.Series, since: pd.Series
) -> pd.Index:
    """The tracks that since a day lack more forecasts than actuals."""
    if ids.empty:
        return pd.Index([])
    spans = Spans.of(catalog, catalog.tracks_in(ids))
    first = since.set_axis(ids)[spans.owner].to_numpy()
    cells = read_cells(connection, Spans(spans.owner, first, spans.last))
    missing, pending = (
        cells["count"] * COUNTS[n][cells["outcome"]] for n in ("missing", "pending")
    )
    balance = (missing - pending).groupby(cells["track"]).sum()
    return balance.index[balance > 0]


def _is_overdue(calendars: Calendars, targets: pd.Series, cutoff: pd.Series) -> pd.Series:
    return cutoff > calendars.period_end(targets.clip(upper=cutoff))


def _newest_actuals(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track], reach: pd.Series, now: int
) -> list[int | None]:
    """That of each track's series, unless it is a stray's: then that of its newest scored hour."""
    newest = {track.id: catalog.owner(track).last_actual for track in tracks}
    ends = {}
    for track, last in zip(tracks, reach.tolist(), strict=True):
        actual = newest[track.id]
        if actual is not None and (actual > now + DAY or last < actual == track.last_target):
            ends[track.id], newest[track.id] = min(last, now), None
    if ends:
        spans = Spans.of(catalog, [catalog.tracks[id_] for id_ in ends])
        calendars = catalog.track_calendars(spans.owner)
        last_days = calendars.local_day(pd.Series(spans.owner).map(ends))
        spans = Spans(spans.owner, spans.first, last_days).take(spans.first <= last_days)
        cells = read_cells(connection, spans, hourly=True)
        cells = cells[COUNTS["n"][cells["outcome"]]].drop_duplicates("track", keep="last")
        calendars = catalog.track_calendars(cells["track"])
        hours = calendars.day_start(cells["day"]) + cells["hour"] * HOUR
        for id_, hour in zip(cells["track"].tolist(), hours.tolist(), strict=True):
            period = catalog.period_of(catalog.tracks[id_])
            newest[id_] = hour + max(HOUR - period.seconds, 0)
    return list(newest.values())
