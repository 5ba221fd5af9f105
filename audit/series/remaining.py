"""The extents and schedules of tracks that an undo took forecasts from.

Where the weeks before the lost rows (the lead-in) give the same grid and habits as a track's whole
history, only the targets from there on are read. Any other track is read from its start.
"""

from collections.abc import Mapping
from functools import lru_cache

import sqlalchemy as sa

from ..schedules.calendar import holidays_between
from ..store.catalog import QUANTILE, Catalog, Track
from ..store.row_source import read_targets
from ..store.schedules import HOLIDAY, WEEKEND, as_text, from_text
from ..store.spans import Spans
from ..times import DAY
from . import schedule
from .history import observe_again

# Enough to settle a grid and its habits.
_LEAD_IN_DAYS, _LEAD_IN_STEPS = 28, 16


def observe_remaining(
    connection: sa.Connection, catalog: Catalog, lost: Spans, rows_left: Mapping[int, int]
) -> Spans:
    """Update the tracks that lost rows, and return the days to count again.

    `lost` has one span for each track. `rows_left` is by track, for those that have gained no rows.
    """
    if not len(lost):
        return lost
    before, lost = catalog.tracks_in(lost.owner), lost.logged(catalog)
    carried_on = _observe_ends(connection, catalog, lost, rows_left)
    others = [track for track in before if track.id not in carried_on]
    observe_again(connection, catalog, Spans.of(catalog, others))
    unscheduled = [catalog.tracks[t.id] for t in others if t.id in catalog.unscheduled]
    schedule.infer_again(connection, catalog, unscheduled)
    return Spans.union(lost, schedule.differing_days(catalog, before))


def _observe_ends(
    connection: sa.Connection, catalog: Catalog, lost: Spans, rows_left: Mapping[int, int]
) -> set[int]:
    """Update tracks from their targets since the lead-in. Returns those for which that is safe."""
    whole = Spans.of(catalog, catalog.tracks_in(lost.owner))
    steps = catalog.per_track(lost.owner, lambda t: _LEAD_IN_STEPS * _step(catalog, t) // DAY)
    lead_in = Spans(lost.owner, lost.first - steps.clip(min=_LEAD_IN_DAYS), lost.first - 1)
    is_counted = catalog.per_track(lost.owner, lambda track: track.id in rows_left, bool)
    is_tried = is_counted & (lead_in.first > whole.first)
    trial = catalog.only(catalog.tracks_in(lost.owner[is_tried]))
    observe_again(connection, trial, lead_in.take(is_tried))
    lead_ins, done = dict(trial.tracks), set[int]()
    for batch in Spans(lost.owner, lost.first, whole.last).take(is_tried).in_batches(catalog):
        schedule.observe(trial, read_targets(connection, catalog, batch))
    for id_, end in trial.tracks.items():
        track = catalog.tracks[id_]
        if id_ not in trial.unscheduled and _lead_in_suffices(catalog, lead_ins[id_], track):
            text = track.schedule and _with_end(track.schedule, end.schedule)
            catalog.update(track, rows=rows_left[id_], last_target=end.last_target, schedule=text)
            done.add(id_)
    return done


def _step(catalog: Catalog, track: Track) -> int:
    return track.step * catalog.period_of(track).seconds


def _lead_in_suffices(catalog: Catalog, lead_in: Track, track: Track) -> bool:
    """Whether the lead-in alone gives the step, hours and habits that the whole track has."""
    shown = lead_in.step, lead_in.hours, lead_in.weekends
    if not lead_in.step or shown != (track.step, track.hours, track.weekends):
        return False
    if track.kind == QUANTILE or not track.schedule:
        return track.kind == QUANTILE
    part, whole = from_text(lead_in.schedule), from_text(track.schedule)
    if not (part.last_gaps and whole.last_gaps) or len(part.stretches) > 1 or part.pauses:
        return False
    grid, newest = part.stretches[0], whole.stretches[-1]
    traits = track.hours | WEEKEND * track.weekends
    return (
        (grid.step, grid.origin) == (newest.step, newest.origin)
        and part.habits | HOLIDAY == whole.habits | HOLIDAY
        and max([newest.start, *(end for _, end in whole.pauses)]) <= lead_in.first_target
        # Whether rows are strays, and odd hours or holidays a habit, depends on all the others.
        and whole.stretches[0].start == track.first_target
        and lead_in.rows > 2 * DAY // grid.step + 2
        and not traits & ~whole.habits
        and not _has_holiday(
            catalog.owner(track).holidays, lead_in.last_target // DAY, track.last_target // DAY
        )
    )


@lru_cache
def _has_holiday(calendar: str | None, first: int, last: int) -> bool:
    """Whether a holiday may lie between two UTC days, in whichever zone."""
    return bool(calendar and holidays_between(calendar, first - 1, last + 1))


def _with_end(whole: str, end: str) -> str:
    old, new = from_text(whole), from_text(end)
    stretches = (*old.stretches[:-1], old.stretches[-1]._replace(end=new.stretches[-1].end))
    return as_text(old._replace(last=new.last, stretches=stretches, last_gaps=new.last_gaps))
