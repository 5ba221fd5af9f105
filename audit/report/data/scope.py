"""Settling a report's terms: its period, its tracks and the exclusions that bear on them."""

from collections.abc import Sequence

import pandas as pd
import sqlalchemy as sa

from ... import times, zones
from ...errors import Command, InputError, Message, OptionError
from ...labels import Where
from ...metrics import rollups
from ...metrics.backtests import refuse_width_bins
from ...metrics.costs import costs_of
from ...metrics.medians import median_tracks
from ...metrics.rows import in_order
from ...metrics.selection import Selection
from ...metrics.written_dates import (
    AS_STORED,
    dating_of,
    excluded_spans,
    stored_ranges,
    written_days,
)
from ...schedules.calendar import frozen
from ...schedules.due import open_ended
from ...series.schedule import regular_days
from ...settings.reports import ReportPolicy
from ...store import exclusions
from ...store.catalog import SET, Catalog, Track
from ...store.exclusions import Exclusion
from ...store.in_place import Days
from ...store.retirements import breaks_of
from ...store.row_source import refuse_in_place
from ...store.schedules import schedule_of
from ...store.spans import FIRST_DAY, LAST_DAY, Spans
from .comparison import baseline, omits_quantiles
from .discretion import Discretion
from .terms import (
    STRETCH_FACTS,
    TRACK_FACTS,
    ExclusionTerms,
    PeriodTerms,
    StretchTerms,
    Terms,
    TrackTerms,
)
from .weak_spots import with_weak_spots

# A track is held in memory at once, and rows.csv must stay under the 8 GB that a verifier takes.
_MOST_PER_TRACK, _MOST_ROWS = 3_000_000, 50_000_000


class NothingDueError(InputError):
    """The period and the selection hold nothing to report on."""


def settle(
    connection: sa.Connection,
    catalog: Catalog,
    selection: Selection,
    policy: ReportPolicy,
    now: int,
) -> Terms:
    """The terms of a report on the selection. Raises NothingDueError if it would be empty."""
    refuse_width_bins(selection, "A report")
    chosen = selection.tracks(catalog)
    refuse_in_place(catalog, chosen, "a sealed report")
    logged = Spans.of(catalog, chosen)
    if not len(logged):
        raise NothingDueError(
            Message("No track matches the selection. {} lists them.", Command("coverage"))
        )
    regular = regular_days(catalog, chosen)
    firsts, lasts = (written_days(catalog, regular.owner, d) for d in (regular.first, regular.last))
    first = int(firsts.min()) if selection.first is None else selection.first
    last = int(lasts.max()) if selection.last is None else selection.last
    # A track that fell silent in the previous period still owes this one, but no later one.
    newest = written_days(catalog, logged.owner, logged.last)
    newest[logged.last > last] = lasts[logged.last > last]
    current = logged.take((logged.first <= last) & (newest >= first - max(last - first + 1, 31)))
    if first > last or not len(current):
        raise NothingDueError(
            Message(
                "No forecast was due in that period. The selected tracks run from {} to {}. "
                "Change {since} and {until}.",
                *map(times.date_of, (logged.first.min(), logged.last.max())),
            )
        )
    tracks = in_order(catalog, catalog.tracks_in(current.owner))
    due_until = now
    if selection.last is None:  # an open period ends where the log does
        due_until = min(now, max(_last_outcome(catalog, track) for track in tracks))
    days = first, last
    start, end = period_instants(catalog, tracks, *days)
    has_moved_dates = any(dating_of(catalog.owner(track)) != AS_STORED for track in tracks)
    spans = Selection(Where(), first, last).spans(catalog, tracks)
    _refuse_too_many(catalog, tracks, spans, start, min(end, due_until))
    discretion = Discretion(catalog, chosen)
    against = baseline(catalog, tracks, policy.against)
    terms = Terms(
        since=str(times.date_of(first)),
        until=str(times.date_of(last)),
        where=canonical(selection.where),
        due_until=due_until if due_until < end else None,
        **policy.model_dump(include={"least_scored", "backtest_hour", "track_pages"}),
        cases=any(catalog.owner(track).has_cases for track in tracks),
        served=any(track.has_served for track in tracks),
        sets=any(track.kind == SET for track in tracks),
        points=any(track.kind != SET for track in tracks),
        against=against,
        lone_quantiles=omits_quantiles(catalog, selection, tracks, against) or None,
        # As in `compare`, a selection of levels leaves out the medians.
        medians=bool(
            against and "level" not in selection.where.values and median_tracks(catalog, tracks)
        ),
        costs=[
            cost.model_copy(update={"match": discretion.narrowed(cost.match)})
            for cost in costs_of(connection)
            if discretion.concerns(cost.match)
        ],
        groups=_groups(connection, catalog, spans),
        exclusions=[
            ExclusionTerms(
                id=exclusion.id,
                scope=discretion.narrowed(canonical(exclusion.scope)),
                since=exclusion.starts,
                until=exclusion.ends,
                reason=exclusion.reason,
                last_days=True if exclusion.as_written and has_moved_dates else None,
            )
            for exclusion in exclusions.standing(connection)
            if bears_on(catalog, exclusion, tracks, first, last)
        ],
        tracks=[
            _track_terms(catalog, t, policy, _stretches(catalog, t, start, end, due_until), days)
            for t in tracks
        ],
    )
    used = {catalog.owner(track).zone for track in tracks} & zones.names() - {"UTC"}
    offsets = {z: times.offset_changes(times.zone(z), *terms.clock_days) for z in sorted(used)}
    return with_weak_spots(connection, catalog, terms.with_fields(offsets=offsets), tracks)


def _refuse_too_many(
    catalog: Catalog, tracks: Sequence[Track], spans: Spans, start: int, end: int
) -> None:
    """Each target that was due is a row, whether or not it was forecast."""
    logged = dict(zip(spans.owner.tolist(), spans.sizes(catalog).tolist(), strict=True))

    def rows(track: Track) -> int:
        stretches = open_ended(schedule_of(catalog, track), end).stretches
        due = sum(max(min(s.end, end) - max(s.start, start), 0) // s.step for s in stretches)
        return int(max(due, logged.get(track.id, 0)))

    sizes = [rows(track) for track in tracks]
    if (most := max(sizes)) > _MOST_PER_TRACK or sum(sizes) > _MOST_ROWS:
        series = catalog.owner(tracks[sizes.index(most)])
        raise OptionError(
            f"About {sum(sizes):,} forecasts were due in that period, {most:,} on one track "
            f"of {series.name!r}, whose period is {series.period}. A report holds {_MOST_ROWS:,}, "
            f"and {_MOST_PER_TRACK:,} of one track.",
            "Narrow it with {since}, {until} or {where}, or use `covaudit tracks retire` if a "
            "track has ended.",
        )


def _last_outcome(catalog: Catalog, track: Track) -> int:
    """Its series' newest actual, unless that may be one of the strays after its schedule."""
    newest, stretches = catalog.owner(track).last_actual or 0, schedule_of(catalog, track).stretches
    has_strays = stretches and stretches[-1].end <= track.last_target
    return min(newest, stretches[-1].end) if has_strays else newest


def canonical(where: Where) -> dict[str, list[str]]:
    """The same conditions in any order are one selection."""
    return {key: sorted(set(values)) for key, values in sorted(where.values.items())}


def period_instants(
    catalog: Catalog, tracks: Sequence[Track], first: int, last: int
) -> tuple[int, int]:
    """When the first day began for any of the tracks, and the last had ended for all."""
    zones = {catalog.owner(track).zone for track in tracks}
    wall = pd.Series([first, last + 1]).clip(FIRST_DAY, LAST_DAY) * times.DAY
    edges = [edge for zone in zones for edge in times.from_wall(wall, zone).tolist()]
    return min(edges), max(edges)


def bears_on(
    catalog: Catalog, exclusion: Exclusion, tracks: Sequence[Track], first: int, last: int
) -> bool:
    spans = excluded_spans(catalog, exclusion, tracks)
    starts, ends = stored_ranges(catalog, spans.owner, first, last)
    return bool(((spans.first <= ends) & (spans.last >= starts)).any())


def _track_terms(
    catalog: Catalog,
    track: Track,
    policy: ReportPolicy,
    schedule: list[StretchTerms] | None,
    days: Days,
) -> TrackTerms:
    """Its retirements and holidays are given as far as the period's `days` go."""
    series = catalog.owner(track)
    first, last = max(days[0] - series.calendar.period.days + 1, FIRST_DAY), min(days[1], LAST_DAY)
    breaks = [(a, min(b, last)) for a, b in breaks_of(track) if a <= last and b >= first]
    periods = [
        PeriodTerms(start=at, period=str(p), last_days=series.dates_last_day(p) or None)
        for at, p in series.calendar.timeline
    ]
    newest = series.calendar.period
    return TrackTerms(
        **{name: getattr(track, name) for name in TRACK_FACTS},
        series=series.name,
        unit=series.unit,
        zone=series.zone,
        period=series.period,
        periods=periods if len(periods) > 1 else None,
        gate=series.gate,
        resample=series.resample,  # type: ignore[arg-type]
        served=track.has_served,
        labels=dict(sorted(series.labels.items())),
        tolerance=policy.tolerance_for(catalog.labels(track), track.level),
        last_days=True if dating_of(series).ended else None,
        first_week=str(times.date_of(first))
        if series.dates_last_day(newest) and newest.days <= 7
        else None,
        usual_date=series.usual_date,
        schedule=schedule,
        retired=[[str(times.date_of(day)) for day in ends] for ends in breaks] or None,
        calendar=series.holidays and frozen(series.holidays, first, last),
    )


def _stretches(
    catalog: Catalog, track: Track, start: int, end: int, due_until: int
) -> list[StretchTerms] | None:
    if not track.schedule:
        return None
    start -= catalog.period_of(track).days * times.DAY
    return [
        StretchTerms(
            **{name: getattr(s._replace(end=min(s.end, end)), name) for name in STRETCH_FACTS}
        )
        for s in open_ended(schedule_of(catalog, track), due_until).stretches
        if s.start < end and s.end > start
    ]


def _groups(connection: sa.Connection, catalog: Catalog, spans: Spans) -> list[str]:
    """The groups that the period's own rows have."""
    used: set[int] = set()
    if len(catalog.groups) > 1 and len(spans):
        for cells in rollups.scan_cells(connection, catalog, spans):
            used.update(cells["group"].unique().tolist(), cells["actual_group"].unique().tolist())
    return sorted({key for group in used for key in catalog.group_labels(group)})
