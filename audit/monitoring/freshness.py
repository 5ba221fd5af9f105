"""Whether the forecasts or the actuals of a track, or of a pool, are overdue."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter

import pandas as pd

from .. import times
from ..periods import Calendar, Calendars
from ..series.schedule import schedule_of
from ..stats.period_counts import FULL_SHARE
from ..store.catalog import Catalog
from ..store.monitors import State
from .monitors import Monitor, track_key

_LONGEST_BREAK_HOURS = 72
_SATURDAY = 5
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
    catalog: Catalog, monitors: Sequence[Monitor], states: Mapping[str, State], now: int
) -> set[str]:
    """Update the states, and return the keys of those that changed.

    A track is stale once a period that should have a row is overdue.
    """
    if not monitors:
        return set()
    tracks = pd.DataFrame([_timing(catalog, monitor, states[monitor.key]) for monitor in monitors])
    calendars = catalog.track_calendars(tracks["id"])
    first, last, actual = tracks["first_target"], tracks["last_target"], tracks["last_actual"]
    cutoff = now - tracks["grace"]
    next_forecast = _next_due(tracks, calendars, last)
    next_actual = _next_due(tracks, calendars, actual.clip(first, last)).mask(actual < first, first)
    no_forecasts = cutoff > calendars.period_end(next_forecast)
    no_actuals = (actual <= last) & (cutoff > calendars.period_end(next_actual))
    # Actuals that only trickle in are missing too.
    sparse_from = tracks["sparse_from"]
    sparse = (sparse_from != 0) & (cutoff > calendars.day_start(sparse_from + tracks["days"]))
    next_missing = calendars.local_day(next_actual.where(no_actuals, next_forecast))
    since = sparse_from.where(sparse, next_missing)
    lacking = zip(no_forecasts.tolist(), (no_actuals | sparse).tolist(), strict=True)

    text, changed = cache(times.instant_text), set()
    for monitor, lacks, day in zip(monitors, lacking, since.tolist(), strict=True):
        state, series = states[monitor.key], catalog.owner(monitor.tracks[0])
        before, newest = _FRESHNESS(state), series.last_actual
        state.overdue = _OVERDUE.get(lacks)
        state.overdue_since = day if state.overdue else None
        state.newest_actual = None if newest is None else text(newest, series.zone)
        state.newest_forecast = text(monitor.tracks[0].last_target, series.zone)
        if _FRESHNESS(state) != before:
            changed.add(monitor.key)
    return changed


def update_pool(pool: Monitor, states: Mapping[str, State]) -> bool:
    """Update its state, and say if that changed. It is stale when too few tracks are fresh."""
    stale = [state for track in pool.tracks if (state := states[track_key(track)]).overdue]
    cause = since = None
    if len(pool.tracks) - len(stale) < FULL_SHARE * len(pool.tracks):
        cause, since = Counter((s.overdue, s.overdue_since) for s in stale).most_common(1)[0][0]
    state = states[pool.key]
    changed = (cause, since) != (state.overdue, state.overdue_since)
    state.overdue, state.overdue_since = cause, since
    return changed


def _timing(catalog: Catalog, monitor: Monitor, state: State) -> dict[str, int]:
    track = monitor.tracks[0]
    last_actual = catalog.owner(track).last_actual
    return vars(schedule_of(catalog, track)) | {
        "id": track.id,
        "first_target": track.first_target,
        "last_target": track.last_target,
        "last_actual": track.first_target - 1 if last_actual is None else last_actual,
        "mean_spacing": (track.last_target - track.first_target) // max(track.rows, 1),
        "days": monitor.period_days,
        "grace": monitor.grace,
        "sparse_from": state.sparse_from or 0,
    }


def _next_due(
    tracks: pd.DataFrame, calendars: Calendars, after: "pd.Series[int]"
) -> "pd.Series[int]":
    """The target after each, passing over the hours and weekends that a track never forecasts."""
    hours, weekends = tracks["hours"].to_numpy(), tracks["weekends"].to_numpy()
    irregular = tracks["step"].to_numpy() == 0
    due = calendars.apply(Calendar.shift, after, tracks["step"].clip(lower=1))
    for _ in range(_LONGEST_BREAK_HOURS):
        day, hour = times.day_and_hour(calendars.wall(due))
        scheduled = ((hours >> hour) & 1 > 0) & (weekends | (times.weekday(day) < _SATURDAY))
        if (scheduled | irregular).all():
            break
        due = due + ~(scheduled | irregular) * times.HOUR
    return pd.Series(due + irregular * _IRREGULAR_GAPS * tracks["mean_spacing"].to_numpy())
