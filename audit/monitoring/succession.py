"""Models that have stopped while another carries on, and tracks that have been retired."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..series.schedule import newest_target
from ..store.alerts import RETIRED
from ..store.catalog import Catalog, Track
from ..store.monitors import states
from ..store.retirements import retired_on
from ..store.schedules import schedule_of
from ..text.dates import day_words, iso_day
from ..text.numbers import counted
from ..times import DAY

# A model has stopped once it is behind by more than this, and by more than two of its steps.
_BEHIND = 3 * DAY
_NAMED_SERIES = 5


class Suggestion(NamedTuple):
    action: str  # "retire" or "reinstate"
    model: str
    successor: str | None
    series: list[str]
    tracks: int
    last_day: str | None  # of the model's forecasts on those series
    reason: str
    advice: str  # the reason, and the command that acts on it


def successors(catalog: Catalog, now: int) -> dict[int, str]:
    """By track id, the model that carries on with its series, where its own has stopped there."""
    by_series: dict[int, dict[str, list[Track]]] = defaultdict(lambda: defaultdict(list))
    for track in catalog.audited_tracks():
        if retired_on(track) is None:
            by_series[track.series_id][track.model].append(track)
    carried_on: dict[int, str] = {}
    for models in (models for models in by_series.values() if len(models) > 1):
        ends = {name: _reach(catalog, tracks, now) for name, tracks in models.items()}
        newest_first = sorted(models, key=lambda name: (-ends[name], name))
        for name, tracks in models.items():
            schedule = schedule_of(catalog, tracks[0])
            step = schedule.stretches[-1].step if schedule.stretches else 3 * schedule.spacing
            period = catalog.period_of(tracks[0]).seconds
            if (behind := ends[name] + max(_BEHIND, 2 * step, 2 * period)) >= now:
                continue
            ahead = (other for other in newest_first if ends[other] > behind)
            if successor := next((m for m in ahead if _can_replace(models[m], tracks)), None):
                carried_on |= dict.fromkeys((track.id for track in tracks), successor)
    return carried_on


def _reach(catalog: Catalog, tracks: Sequence[Track], now: int) -> int:
    return max(newest_target(catalog, track, now) for track in tracks)


def _can_replace(tracks: Sequence[Track], stopped: Sequence[Track]) -> bool:
    """A model that has always run beside it at other horizons does another job."""
    is_newer = min(t.first_target for t in tracks) > min(t.first_target for t in stopped)
    return is_newer or not {t.horizon for t in tracks}.isdisjoint(t.horizon for t in stopped)


def suggestions(catalog: Catalog, now: int) -> pd.DataFrame:
    """What to retire, and what to reinstate since it has forecasts for days after it ended."""
    groups: dict[tuple[str, str], list[Track]] = defaultdict(list)
    for track_id, successor in successors(catalog, now).items():
        groups[catalog.tracks[track_id].model, successor].append(catalog.tracks[track_id])
    retired = [(t, day) for t in catalog.audited_tracks() if (day := retired_on(t)) is not None]
    ends = pd.Series([newest_target(catalog, track, now) for track, _ in retired], dtype=int)
    calendars = catalog.track_calendars(pd.Series([track.id for track, _ in retired], dtype=int))
    for (track, day), end, last_day in zip(retired, ends, calendars.local_day(ends), strict=True):
        if last_day > day + 7 and end > now - 2 * catalog.period_of(track).days * DAY:
            groups[track.model, ""].append(track)
    rows = [_suggestion(catalog, *names, tracks, now) for names, tracks in sorted(groups.items())]
    return pd.DataFrame(rows, columns=list(Suggestion._fields))


def _suggestion(
    catalog: Catalog, model: str, successor: str, tracks: Sequence[Track], now: int
) -> Suggestion:
    series, last = sorted({catalog.owner(t).name for t in tracks}), _reach(catalog, tracks, now)
    day = int(times.to_wall(pd.Series([last]), catalog.owner(tracks[0]).zone)[0]) // DAY
    on = series[0] if len(series) == 1 else f"{len(series):,} series"
    action, reason = "reinstate", f"{model} is retired on {on}, but forecasts {day_words(day)}."
    if successor:
        action = "retire"
        reason = f"{model} stopped on {on} after {day_words(day)}, and {successor} carries on."
    affected = (t for t in catalog.audited_tracks() if (retired_on(t) is None) == bool(successor))
    is_everywhere = sum(track.model == model for track in affected) == len(tracks)
    wheres = [f"model={model}", *(f"series={name}" for name in series if not is_everywhere)]
    command = " ".join(f"--where {shlex.quote(where)}" for where in wheres)
    cure = f"run: covaudit tracks {action} {command}"
    if len(wheres) > 1 + _NAMED_SERIES:
        cure = "use the dashboard's Data page."
    advice = f"{reason} To {action} its {counted(len(tracks), 'track')}, {cure}"
    facts = (series, len(tracks), iso_day(day))
    return Suggestion(action, model, successor or None, *facts, reason, advice)


def mark_retired(connection: sa.Connection, track_ids: Collection[int]) -> None:
    """Take tracks out of the recorded states at once, and not only at the next check."""
    ended = [s for s in states.read(connection) if s.track_id in track_ids and s.state != RETIRED]
    for state in ended:
        state.state, state.overdue, state.overdue_since = RETIRED, None, None
        state.alert_id, state.rules = None, ""  # so that the next check ends its alerts
    states.save(connection, ended)
