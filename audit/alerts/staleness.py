"""Whether forecasts or actuals are overdue, and the data alerts that follow."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from .. import times
from ..arrays import Array, Ints
from ..legacy.schedule import Schedule, schedule_of
from ..legacy.selection import TRACK_KEYS
from ..monitoring.checkpoints import FULL_SHARE
from ..monitoring.monitors import Unit, subject_of, track_key
from ..periods import Calendar
from ..store.alerts import DATA, RECOVERED, WITHDRAWN, Alert
from ..store.catalog import Catalog, Spread, Track
from ..store.monitors import State
from ..text.states import outage_words, subject_name

_NEVER = 2**60
_EITHER = "forecasts or actuals"
_LONGEST_BREAK_HOURS = 72
# Targets without a schedule are overdue after this many times their mean spacing.
_IRREGULAR_GAPS = 5


def with_freshness(
    catalog: Catalog, units: Sequence[Unit], states: Sequence[State], now: int
) -> list[State]:
    """A track is stale once a period that it should have a row for is overdue."""
    tracks = catalog.of_tracks(np.array([unit.track_id for unit in units], np.int64))
    first, last = tracks(lambda track: track.first_target), tracks(lambda track: track.last_target)
    actual = tracks(lambda track: _or(catalog.owner(track).last_actual, -_NEVER))
    grace = np.array([unit.overdue for unit in units], np.int64)
    schedules = {track.id: schedule_of(catalog, track) for track in tracks.items}
    next_forecast = _next_due(schedules, tracks, last)
    next_actual = np.where(
        actual < first, first, _next_due(schedules, tracks, actual.clip(first, last))
    )
    no_forecasts = tracks.period_end(next_forecast) + grace < now
    no_actuals = (actual <= last) & (tracks.period_end(next_actual) + grace < now)

    # Actuals that only trickle in are missing too.
    sparse_from = np.array([state.sparse_from or 0 for state in states], np.int64)
    span = np.array([unit.span for unit in units], np.int64)
    sparse = (sparse_from != 0) & (tracks.day_start(sparse_from + span) + grace < now)
    since = tracks.wall(np.where(no_actuals, next_actual, next_forecast)) // times.DAY
    since = np.where(sparse, sparse_from, since)
    causes = [None, "actuals", "forecasts", "forecasts and actuals"]
    cause = (no_actuals | sparse) + 2 * no_forecasts

    text = cache(times.instant_text)
    found = []
    for unit, state, code, day in zip(units, states, cause.tolist(), since.tolist(), strict=True):
        series = catalog.owner(unit.tracks[0])
        fresh = {
            "overdue": causes[code],
            "overdue_since": day if code else None,
            "newest_actual": None
            if series.last_actual is None
            else text(series.last_actual, series.zone),
            "newest_forecast": text(unit.tracks[0].last_target, series.zone),
        }
        same = all(getattr(state, name) == value for name, value in fresh.items())
        found.append(state if same else replace(state, **fresh))
    return found


def pool_freshness(unit: Unit, state: State, tracks: Mapping[str, State]) -> State:
    """A pool is stale when too few of its tracks are fresh."""
    stale = [one for track in unit.tracks if (one := tracks[track_key(track)]).overdue]
    if len(unit.tracks) - len(stale) >= FULL_SHARE * len(unit.tracks):
        return replace(state, overdue=None, overdue_since=None)
    what, since = Counter((one.overdue, one.overdue_since) for one in stale).most_common(1)[0][0]
    return replace(state, overdue=what, overdue_since=since)


def data_alerts(
    alerts: Sequence[Alert], tracks: Mapping[str, State], ids: Iterator[int], now: int
) -> list[Alert]:
    """The data alerts that change or open. Tracks whose data stopped together share one.

    An alert that a person resolved still claims its tracks, so a retired feed stays quiet.
    """
    recorded = [alert for alert in alerts if alert.kind == DATA and alert.waiting]
    claimed = {key for alert in recorded for key in alert.waiting}
    outages = defaultdict(list)
    for state in tracks.values():
        if state.overdue and state.overdue_since is not None and state.key not in claimed:
            outages[state.overdue_since].append(state)

    changed = []
    for alert in recorded:
        members = [tracks[key] for key in alert.waiting if key in tracks]
        if waiting := [state for state in members if state.overdue]:
            # Feeds that stop hours apart become overdue in different checks.
            joining = outages.pop(alert.fired_on, []) if alert.is_open else []
            if (latest := _waiting_for(alert, waiting + joining)) != alert:
                changed.append(latest)
        else:
            day = max([alert.fired_on, *(one.as_of for one in members if one.as_of is not None)])
            ending = RECOVERED if members else WITHDRAWN
            series = [own["series"] for own in alert.labels]
            what = alert.diagnosis.get("overdue", _EITHER)
            summary = outage_words(what, alert.fired_on, series, len(series))
            changed.append(replace(alert, waiting=[], ended_on=day, ending=ending, summary=summary))
    return changed + [
        _waiting_for(Alert(next(ids), DATA, "", "", [], since, since, now), states)
        for since, states in outages.items()
    ]


def _waiting_for(alert: Alert, states: Sequence[State]) -> Alert:
    """The alert with these tracks overdue. It keeps the labels of those that have come back."""
    known = {_identity(own) for own in alert.labels}
    labels = alert.labels + [one.labels for one in states if _identity(one.labels) not in known]
    shared = {k: v for k, v in labels[0].items() if all(own.get(k) == v for own in labels)}
    series = {own["series"] for own in labels}
    causes = {state.overdue for state in states if state.overdue}
    what = causes.pop() if len(causes) == 1 else _EITHER
    names = [state.labels["series"] for state in states]
    return replace(
        alert,
        name=subject_name(shared) if len(series) == 1 else f"{len(series):,} series",
        labels=labels,
        summary=outage_words(what, alert.fired_on, names, len(labels)),
        diagnosis={"overdue": what},
        **subject_of(shared, states[0].track_id if len(labels) == 1 else None),
        waiting=[state.key for state in states],
    )


def _identity(labels: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(labels[key] for key in TRACK_KEYS)


def _next_due(schedules: Mapping[int, Schedule], tracks: Spread[Track], after: Array) -> Ints:
    """The target after each, passing over the hours and weekends that a track never forecasts."""
    step = tracks(lambda track: schedules[track.id].step)
    hours = tracks(lambda track: schedules[track.id].hours)
    weekends = tracks(lambda track: schedules[track.id].weekends, bool)
    due = tracks.in_calendar(Calendar.shift, after, step.clip(min=1))
    for _ in range(_LONGEST_BREAK_HOURS):
        day, clock = np.divmod(tracks.wall(due), times.DAY)
        works = ((hours >> (clock // times.HOUR)) & 1 > 0) & (weekends | (times.weekday(day) < 5))
        if (works | (step == 0)).all():
            break
        due += np.where(works | (step == 0), 0, times.HOUR)
    spacing = tracks(lambda track: (track.last_target - track.first_target) // max(track.rows, 1))
    return np.where(step > 0, due, due + _IRREGULAR_GAPS * spacing)


def _or(value: int | None, default: int) -> int:
    return default if value is None else value
