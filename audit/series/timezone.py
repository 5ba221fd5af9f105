"""The time zone of each series, and stamps read in it.

A stamp is two columns: `<name>`, the seconds on the clock as written, and `<name>_offset`, its
seconds east of UTC. A bare stamp was written without an offset, and has NO_OFFSET there.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from .. import times
from ..array_types import Ints
from ..errors import InputError
from ..store.catalog import Catalog, Series, distinct_ids
from ..times import NO_OFFSET, NO_TIME
from .frequency import is_new

# Many zones share their offsets. These are tried first, so that the name is a familiar one.
_FAMILIAR_ZONES = (
    *("Europe/Brussels", "Europe/London", "Europe/Helsinki", "America/New_York"),
    *("America/Chicago", "America/Denver", "America/Los_Angeles", "America/Halifax"),
    *("America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def update_zones(
    catalog: Catalog, stamps: pd.DataFrame, *, stated: str | None, layout: str | None, source: str
) -> None:
    """Give each series its zone, or refuse stamps that contradict the zone that it has.

    The zone is the `stated` one, else the stored one, else that of the source's `layout`, else one
    that fits the offsets, else UTC. `stamps` has `series` and the stamp `target_time`.
    """
    bare = stamps["target_time_offset"].to_numpy() == NO_OFFSET
    with_bare_stamps = set(distinct_ids(stamps["series"].to_numpy()[bare]))
    local_stamps = {} if stated or bare.all() else _local_stamps(stamps[~bare])
    for series in catalog.series_in(stamps["series"]):
        if stated:
            if not is_new(series) and series.had_bare_stamps and stated != series.zone:
                _refuse_two_readings(catalog, series, stated, stamps, source)
            series = catalog.update(series, zone=stated, zone_stated=True)
        elif is_new(series) and layout:
            series = catalog.update(series, zone=layout, zone_stated=True)
        elif series.id in local_stamps and not series.zone_stated:
            instants, offsets = local_stamps[series.id]
            if is_new(series):
                series = catalog.update(series, zone=fitting_zone(instants, offsets) or "UTC")
            else:
                _refuse_contradiction(series, instants, offsets, source)
        if series.id in with_bare_stamps and not series.had_bare_stamps:
            catalog.update(series, had_bare_stamps=True)


def to_wall_clock(catalog: Catalog, rows: pd.DataFrame, stamp: str) -> Ints:
    """A stamp as the clock of its series' zone showed it."""
    written, offset = rows[stamp].to_numpy(), rows[f"{stamp}_offset"].to_numpy()
    bare = offset == NO_OFFSET
    if bare.all():
        return written
    return np.where(bare, written, catalog.calendars(rows["series"]).wall(written - offset))


def to_instants(catalog: Catalog, rows: pd.DataFrame, stamp: str, *, second_pass: bool) -> Ints:
    """The instants of a stamp that marks a moment, not a period. Blanks stay blank.

    `second_pass` says which way to read a bare stamp in autumn's repeated hour.
    """
    written, offset = rows[stamp].to_numpy(), rows[f"{stamp}_offset"].to_numpy()
    local = catalog.calendars(rows["series"]).apply(
        lambda calendar, wall: times.from_wall(wall, calendar.zone, second_pass=second_pass),
        written,
    )
    instants = np.where(offset == NO_OFFSET, local, written - offset)
    return np.where(written == NO_TIME, NO_TIME, instants)


def fitting_zone(instants: Ints, offsets: Ints) -> str | None:
    """A zone with these offsets at these instants. Stamps in Z may stand among local ones."""
    for rows in (slice(None), offsets != 0):
        at, east = instants[rows], offsets[rows]
        if (east == east[0]).all():
            hours, minutes = divmod(abs(int(east[0])) // 60, 60)
            return f"{'+' if east[0] > 0 else '-'}{hours:02}:{minutes:02}"
        for name in _likely_zones(at, east):
            if (times.offsets(at, name) == east).all():
                return name
    return None


def _likely_zones(instants: Ints, offsets: Ints) -> Iterator[str]:
    """The zones that fit the first few changes of offset, which is quick to try on them all."""
    changes = [0, *((offsets[1:] != offsets[:-1]).nonzero()[0][:3] + 1)]
    probes = [
        (_EPOCH + timedelta(seconds=int(instants[row])), timedelta(seconds=int(offsets[row])))
        for row in changes
    ]
    for name in _zone_names():
        if all(at.astimezone(times.zone(name)).utcoffset() == east for at, east in probes):
            yield name


@cache
def _zone_names() -> tuple[str, ...]:
    names = resources.files("tzdata").joinpath("zones").read_text().split()
    return (*_FAMILIAR_ZONES, *sorted(names))


def _local_stamps(stamps: pd.DataFrame) -> dict[int, tuple[Ints, Ints]]:
    """The instants and offsets of each series that has an offset other than zero."""
    offsets = stamps["target_time_offset"].to_numpy("int64")
    instants = stamps["target_time"].to_numpy() - offsets
    positions: dict[Any, Any] = stamps.groupby("series").indices
    return {
        series_id: (instants[rows], offsets[rows])
        for series_id, rows in positions.items()
        if offsets[rows].any()
    }


def _refuse_contradiction(series: Series, instants: Ints, offsets: Ints, source: str) -> None:
    contradicting = (offsets != 0) & (offsets != times.offsets(instants, series.zone))
    if contradicting.any() and (zone := fitting_zone(instants, offsets)):
        example = times.instant_text(instants[contradicting][0], zone)
        raise InputError(
            f"{source} has stamps such as {example}, but the series {series.name!r} is kept in "
            f"{series.zone}, which was inferred from an earlier load. Name its true zone with "
            "--timezone, such as --timezone Europe/Brussels."
        )


def _refuse_two_readings(
    catalog: Catalog, series: Series, zone: str, stamps: pd.DataFrame, source: str
) -> None:
    """The same clock times in two zones would be counted twice, or joined an hour apart.

    Stamps in UTC say nothing of how the earlier ones were meant, and are let through.
    """
    stamps = stamps[stamps["series"] == series.id]
    offset = stamps["target_time_offset"]
    ambiguous = offset == NO_OFFSET if series.zone_stated else offset != 0
    wall = stamps["target_time"][ambiguous]
    as_before = times.from_wall(wall, series.zone)
    moved = as_before[as_before != times.from_wall(wall, zone)]
    ends = [t.last_target for t in catalog.tracks.values() if t.live and t.series_id == series.id]
    ends += [series.last_actual] if series.last_actual else []
    if ends and (moved <= max(ends)).any():
        raise InputError(
            f"Earlier stamps of {series.name!r} had no offset and were read in {series.zone}. "
            f"{source} covers the same times, which --timezone {zone} would read differently. "
            "Undo the earlier loads (`covaudit loads list`), then load them with --timezone too, "
            "and with --utc if their stamps are UTC."
        )
