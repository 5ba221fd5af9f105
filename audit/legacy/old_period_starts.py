"""From stamps as written to the UTC instant at which each period starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from .. import times
from ..arrays import Array, Bools, Ints, combine, find, number, run_starts
from ..columns import Columns
from ..ingest.parsed import NO_OFFSET
from ..periods import Calendar, Period, is_month_end
from ..store.catalog import Catalog, Series
from ..times import DAY, NO_TIME, WEEK


@dataclass(frozen=True)
class Labelling:
    """How one table's stamps label their periods."""

    ending: bool
    declared: bool  # by the user, so nothing is assumed
    dates_only: bool
    spacing: Callable[[Series], Period]  # the length of the periods that they label
    as_written: frozenset[int]  # the series whose dates start their periods, however they look


def wall_clock(catalog: Catalog, rows: Columns, name: str) -> Ints:
    """A stamp as the clock of its series' zone showed it."""
    written, offset = rows[name], rows[f"{name}_offset"]
    if (offset == NO_OFFSET).all():
        return written
    return np.where(
        offset == NO_OFFSET, written, catalog.of_series(rows["series"]).wall(written - offset)
    )


def plain_instants(catalog: Catalog, rows: Columns, name: str, *, second_pass: bool) -> Ints:
    """Instants of a stamp that marks a moment and not a period. Blanks stay blank."""
    written, offset = rows[name], rows[f"{name}_offset"]
    instants = written - offset
    bare = np.flatnonzero(offset == NO_OFFSET)
    instants[bare] = catalog.of_series(rows["series"][bare]).in_calendar(
        lambda calendar, wall: times.from_wall(wall, calendar.zone, second_pass=second_pass),
        written[bare],
    )
    return np.where(written == NO_TIME, NO_TIME, instants)


def period_starts(
    catalog: Catalog,
    rows: Columns,
    labelling: Labelling,
    placed: Mapping[str, Array] | None = None,
) -> tuple[Ints, Bools]:
    """Each row's target instant, and which rows name a time that the clock skipped.

    `placed` holds the lines and instants of forecasts; an actual on such a line follows it.
    """
    instants, skipped = np.empty(rows.size, np.int64), np.zeros(rows.size, bool)
    if placed is not None and np.array_equal(rows["line"], placed["line"]):
        return placed["target_time"], skipped
    needed = rows.only("series", "band", "case", "line", "wall", "issued_at", "known_at")
    needed |= rows.only("target_time", "target_time_offset")
    spread = catalog.of_series(rows["series"])
    for (zone, period, week_end, as_written), part in spread.split(
        lambda s: (s.zone, labelling.spacing(s), s.week_end, s.id in labelling.as_written)
    ):
        calendar, some = Calendar(zone, period), needed.take(part)
        if period.sub_daily:
            instants[part], skipped[part] = _sub_daily(some, calendar, ending=labelling.ending)
        else:
            own = replace(labelling, ending=False, declared=True) if as_written else labelling
            instants[part] = _daily_or_longer(some, calendar, own, week_end)
    if placed is not None:
        forecast = find([rows["line"]], [placed["line"]])
        shared = np.flatnonzero(forecast >= 0)
        instants[shared] = placed["target_time"][forecast[shared]]
    return instants, skipped


def _daily_or_longer(
    rows: Columns, calendar: Calendar, labelling: Labelling, week_end: int | None
) -> Ints:
    wall, period = rows["wall"], calendar.period
    ending = np.full(rows.size, labelling.ending)
    if not labelling.declared and period.months:
        ending |= _dated_by_month_end(rows)
    elif not labelling.declared and period.seconds == WEEK:
        # Weeks of this series have been dated by their last day, and these dates are such days.
        ending |= times.weekday(wall // DAY) == week_end
    # A date that ends a period is its last day; a midnight that ends a day is the next day's start.
    last_day = labelling.dates_only or period.seconds > DAY
    if period.months:
        start = times.month_start(times.month_number(wall // DAY - 1) + 1 - period.months) * DAY
    else:
        start = wall + last_day * DAY - period.seconds
    instants = times.from_wall(np.where(ending, start, wall), calendar.zone)
    exact = ~ending & (rows["target_time_offset"] != NO_OFFSET)
    return np.where(exact, rows["target_time"] - rows["target_time_offset"], instants)


def _dated_by_month_end(rows: Columns) -> Bools:
    """Not so the midnight that starts a month, seen from a zone where it is the evening before."""
    wall, written = rows["wall"], rows["target_time"]
    edges = (0, DAY - 1)
    dated = rows["target_time_offset"] == NO_OFFSET
    dated |= np.isin(wall % DAY, edges) | (np.isin(written % DAY, edges) & is_month_end(written))
    return np.asarray(dated & is_month_end(wall))


def _sub_daily(rows: Columns, calendar: Calendar, *, ending: bool) -> tuple[Ints, Bools]:
    back = calendar.period.seconds * ending
    offset = rows["target_time_offset"]
    instants, skipped = rows["target_time"] - offset - back, np.zeros(rows.size, bool)
    bare = offset == NO_OFFSET
    if not bare.any():
        return instants, skipped
    rows = rows.take(bare)
    found, lost = _localise(rows, rows["wall"] - back, calendar.zone)
    if ending and times.zone(calendar.zone).utcoffset(None) is None:
        # Some logs number a day's hours, and some print the clock at each hour's end. The two
        # differ at a clock change, where only the log's own way fits.
        by_clock, lost_by_clock = _localise(rows, rows["wall"], calendar.zone)
        if _misfits(rows, by_clock, lost_by_clock) < _misfits(rows, found, lost):
            found, lost = by_clock - back, lost_by_clock
    if rows.size == len(bare):
        return found, lost
    instants[bare], skipped[bare] = found, lost
    return instants, skipped


def _misfits(rows: Columns, instants: Ints, skipped: Bools) -> int:
    _, distinct = number(combine([*_identity(rows), instants]))
    return int(skipped.sum()) + rows.size - len(distinct)


def _identity(rows: Columns) -> list[Array]:
    return rows.key("series", "case", *(["band"] if "band" in rows else ["known_at"]))


def _localise(rows: Columns, wall: Ints, zone: str) -> tuple[Ints, Bools]:
    """The repeated hour's two passes are told apart by their order in the source."""
    instants = times.from_wall(wall, zone)
    if times.zone(zone).utcoffset(None) is not None:
        return instants, np.zeros(rows.size, bool)
    later = times.from_wall(wall, zone, second_pass=True)
    repeated = later != instants
    if repeated.any():
        key = [*_identity(rows), wall]
        vintage = rows.key("issued_at")
        plain = [column[~repeated] for column in (*key, *vintage)]
        if len(number(combine(plain))[1]) > len(number(combine(plain[:-1]))[1]):
            key += vintage  # several vintages share a target, so each has its own two passes
        twice = np.flatnonzero(repeated)
        line = rows["line"][twice] * _direction(rows, wall)[twice]
        same = number(combine([column[twice] for column in key]))[0]
        order = np.lexsort((line, same))
        starts = np.flatnonzero(run_starts(same[order]))
        second = twice[order[(np.arange(len(order)) - starts[same[order]]) % 2 == 1]]
        instants[second] = later[second]
    return instants, times.to_wall(instants, zone) != wall


def _direction(rows: Columns, wall: Ints) -> Ints:
    """Per row, 1 where its series is listed oldest first and -1 where newest first."""
    order = np.argsort(combine([*_identity(rows), rows["line"]]), kind="stable")
    series = rows["series"][order]
    votes = np.bincount(
        series[1:], np.sign(np.diff(wall[order])) * (np.diff(series) == 0), series.max() + 1
    )
    return np.where(votes[rows["series"]] < 0, -1, 1)
