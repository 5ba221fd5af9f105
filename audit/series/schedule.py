"""Keeping each track's stored schedule equal to the one that its targets imply."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from operator import attrgetter

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..array_types import Ints
from ..key_codes import starts_run
from ..periods import Calendar
from ..schedules.calendar import day_traits
from ..schedules.grids import Targets, extend, infer
from ..store.catalog import QUANTILE, Catalog, Track
from ..store.row_source import read_targets
from ..store.schedules import WEEKEND, Schedule, Stretch, as_text, from_text
from ..store.schedules import schedule_of as stored_schedule
from ..store.spans import Spans
from .horizon import SCATTERED

_TARGETS_AT_ONCE = 4_000_000
_FACTS = attrgetter("zone", "period", "period_changes", "holidays")
_EXTENT = attrgetter("rows", "first_target", "last_target", "step", "hours", "weekends")


def observe(catalog: Catalog, forecasts: pd.DataFrame) -> None:
    """Add new forecasts, sorted by track and target, to their tracks' extents and schedules.

    Where they do not simply continue a schedule, the track joins the catalog's `unscheduled`, and
    keeps its old schedule until `derive` has read all its targets.
    """
    if forecasts.empty:
        return
    ids, target = forecasts["track"].to_numpy(), forecasts["target_time"].to_numpy()
    tracks, calendars = catalog.tracks_in(ids), catalog.track_calendars(ids)
    wall, starts = calendars.wall(target), ids.searchsorted([track.id for track in tracks])
    schedules = list(_schedules(catalog, tracks, ids, target, wall, afresh=False))
    old = np.array([*map(_EXTENT, tracks)], np.int64).T
    old_rows, old_first, old_last, old_step, old_hours, old_weekends = old
    counts, previous = np.diff(starts, append=len(target)), np.roll(target, 1)
    previous[starts] = np.where(old_rows, old_first, target[starts])
    day, hour = times.day_and_hour(wall)
    steps = np.gcd.reduceat(abs(calendars.apply(Calendar.steps, previous, target)), starts)
    hours = np.bitwise_or.reduceat(1 << hour, starts)
    weekends = np.logical_or.reduceat(day_traits(None, day) == WEEKEND, starts)
    last = target[starts + counts - 1]
    catalog.unscheduled.update(
        t.id for t, new in zip(tracks, schedules, strict=True) if new is None
    )
    catalog.update_all(
        tracks,
        rows=(old_rows + counts).tolist(),
        first_target=np.minimum(target[starts], previous[starts]).tolist(),
        last_target=np.where(old_rows, np.maximum(last, old_last), last).tolist(),
        step=np.gcd(steps, old_step).tolist(),
        hours=(hours | old_hours).tolist(),
        weekends=(weekends | (old_weekends > 0)).tolist(),
        schedule=[
            t.schedule if new is None else new for t, new in zip(tracks, schedules, strict=True)
        ],
    )


def forget(catalog: Catalog, track: Track) -> None:
    extent = {"rows": 0, "first_target": 0, "last_target": 0}
    catalog.update(track, **extent, step=0, hours=0, weekends=False, schedule="")


def derive(connection: sa.Connection, catalog: Catalog) -> Spans:
    """Infer the `unscheduled` tracks' schedules. Returns the days on which those now differ."""
    before = [catalog.tracks[id_] for id_ in sorted(catalog.unscheduled)]
    infer_again(connection, catalog, before)
    return differing_days(catalog, before)


def infer_again(connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track]) -> None:
    """Infer the schedules of tracks, sorted by id, from all their stored targets."""
    catalog.unscheduled.difference_update(track.id for track in tracks)
    tracks = [track for track in tracks if track.rows and track.kind != QUANTILE]
    for batch in frames.batch_slices(np.array([t.rows for t in tracks]), _TARGETS_AT_ONCE):
        rows = read_targets(connection, catalog, Spans.of(catalog, tracks[batch]))
        ids, target = rows["track"].to_numpy(), rows["target_time"].to_numpy()
        wall = catalog.track_calendars(ids).wall(target)
        texts = _schedules(catalog, tracks[batch], ids, target, wall, afresh=True)
        for track, text in zip(tracks[batch], texts, strict=True):
            catalog.update(track, schedule=text)


def differing_days(catalog: Catalog, before: Sequence[Track]) -> Spans:
    """The days on which the tracks' schedules `before` differ from their present ones."""
    changes: list[tuple[int, int, int]] = []
    differences = cache(_differences)
    for old in (track for track in before if track.rows and track.kind != QUANTILE):
        ranges = [(old.first_target, old.last_target)]
        if old.schedule and (text := catalog.tracks[old.id].schedule):
            ranges = differences(old.schedule, text)
        changes += [(old.id, *ends) for ends in ranges]
    ids, starts, ends = np.array(changes, np.int64).reshape(-1, 3).T
    calendars = catalog.track_calendars(ids)
    return Spans.merged(ids, calendars.local_day(starts), calendars.local_day(ends))


def regular_days(catalog: Catalog, tracks: Sequence[Track], last: int | None = None) -> Spans:
    """`Spans.of`, without the days of lone rows that lie far from all others."""
    spans = Spans.of(catalog, tracks, last=last)
    ends = catalog.per_track(spans.owner, lambda t: stored_schedule(catalog, t)[:2]).reshape(-1, 2)
    first_days, last_days = map(catalog.track_calendars(spans.owner).local_day, ends.T)
    spans = Spans(spans.owner, first_days, np.minimum(last_days, spans.last))
    return spans.take(spans.first <= spans.last)


def newest_target(catalog: Catalog, track: Track, now: int) -> int:
    """How far the forecasts reach. Rows beyond a long gap that is not yet over do not count."""
    schedule = stored_schedule(catalog, track)
    return next((start for start, end in schedule.pauses if end > now), schedule.last)


def _schedules(
    catalog: Catalog, tracks: Sequence[Track], ids: Ints, target: Ints, wall: Ints, *, afresh: bool
) -> Iterator[str | None]:
    """Each track's schedule with these targets added, or None if its earlier targets must be read.

    A fleet's tracks mostly share their targets, so each distinct case is worked out once.
    """
    distinct = starts_run(ids, target)
    if not distinct.all():
        ids, target, wall = ids[distinct], target[distinct], wall[distinct]
    track_ids = np.array([track.id for track in tracks])
    lasts = np.array([track.last_target for track in tracks])
    last_walls = catalog.track_calendars(track_ids).wall(lasts)
    edges = pairwise([*ids.searchsorted(track_ids).tolist(), len(ids)])
    inferred: dict[tuple[object, ...], str | None] = {}
    for place, (track, (start, stop)) in enumerate(zip(tracks, edges, strict=True)):
        series, is_new = catalog.series[track.series_id], afresh or not track.rows
        if track.kind == QUANTILE:
            yield ""
            continue
        instants = target[start:stop]
        so_far = None if is_new else (track.schedule, track.last_target)
        scattered = series.schemes.get(track.model, "").endswith(SCATTERED)
        if (key := (instants.tobytes(), _FACTS(series), so_far, scattered)) not in inferred:
            schedule, facts = None, (series.calendar.timeline, series.holidays, scattered)
            if is_new:
                schedule = infer(Targets(instants, wall[start:stop], *facts))
            elif track.schedule and instants[0] >= track.last_target:
                later = start + (instants[0] == track.last_target)  # a vintage adds no target
                joined = np.append(lasts[place], target[later:stop])
                joined_wall = np.append(last_walls[place], wall[later:stop])
                schedule = extend(from_text(track.schedule), Targets(joined, joined_wall, *facts))
            inferred[key] = schedule and as_text(schedule)
        yield inferred[key]


def _differences(old: str, new: str) -> list[tuple[int, int]]:
    """The first and last instant of each range in which two schedules differ."""

    def grid_at(schedule: Schedule, instant: int) -> tuple[int, ...] | None:
        return next((s[2:] for s in schedule.stretches if s.start <= instant < s.end), None)

    before, after = from_text(old), from_text(new)
    unshared: set[Stretch] = {*before.stretches} ^ {*after.stretches}
    edges = {edge for stretch in unshared for edge in (stretch.start, stretch.end)}
    ranges = [
        (start, end - 1)
        for start, end in pairwise(sorted(edges))
        if grid_at(before, start) != grid_at(after, start)
    ]
    # A row that becomes a stray, or ceases to be one, changes what is monitored.
    moved = (ends for ends in zip(before[:2], after[:2], strict=True) if ends[0] != ends[1])
    return ranges + [(min(ends), max(ends)) for ends in moved]
