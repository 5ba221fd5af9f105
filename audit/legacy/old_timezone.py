"""Settling each series' time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import resources

import numpy as np

from .. import times
from ..arrays import Array, order_by, run_starts
from ..columns import Columns
from ..errors import InputError
from ..ingest.parsed import NO_OFFSET
from ..store.catalog import Catalog, Series

# Many zones share their offsets. These are tried first, so that the name is a familiar one.
_FAMILIAR = (
    *("Europe/Brussels", "Europe/London", "Europe/Helsinki", "America/New_York"),
    *("America/Chicago", "America/Denver", "America/Los_Angeles", "America/Halifax"),
    *("America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)


def settle_zones(
    catalog: Catalog, stamps: Columns, *, stated: str | None, layout: str | None, source: str
) -> None:
    """The stated zone, else the stored one, else the layout's, else one that fits, else UTC."""
    spread = catalog.of_series(stamps["series"])
    offset = stamps["target_time_offset"]
    is_bare = offset == NO_OFFSET
    bare = np.full(len(spread.items), is_bare.all())
    if not bare.all():
        bare[spread.codes[is_bare]] = True
    telling = {} if stated or is_bare.all() else dict(_with_offsets(stamps))
    for place, series in enumerate(spread.items):
        new = series.period_sample == "[]"
        if stated:
            if not new and series.had_bare_stamps and stated != series.zone:
                _refuse_two_readings(catalog, series, stated, stamps, source)
            series = catalog.update(series, zone=stated, zone_stated=True)
        elif new and layout:
            series = catalog.update(series, zone=layout, zone_stated=True)
        elif series.id in telling and not series.zone_stated:
            instants, offsets = telling[series.id]
            if new:
                series = catalog.update(series, zone=fitting_zone(instants, offsets) or "UTC")
            else:
                _refuse_contradiction(series, instants, offsets, source)
        if bare[place]:
            catalog.update(series, had_bare_stamps=True)


def fitting_zone(instants: Array, offsets: Array) -> str | None:
    """A zone with these offsets at these instants. Stamps in Z may stand among local ones."""
    for rows in (slice(None), offsets != 0):
        at, east = instants[rows], offsets[rows]
        if (east == east[0]).all():
            hours, minutes = divmod(abs(int(east[0])) // 60, 60)
            return f"{'+' if east[0] > 0 else '-'}{hours:02}:{minutes:02}"
        changes = np.flatnonzero(run_starts(east))[:4]
        probes = tuple(zip(at[changes].tolist(), east[changes].tolist(), strict=True))
        for name in _zones_fitting(probes):
            if (times.offsets(at, name) == east).all():
                return name
    return None


def _zones_fitting(probes: tuple[tuple[int, int], ...]) -> Iterator[str]:
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    moments = [(epoch + timedelta(seconds=at), timedelta(seconds=east)) for at, east in probes]
    for name in _candidates():
        if all(at.astimezone(times.zone(name)).utcoffset() == east for at, east in moments):
            yield name


@cache
def _candidates() -> tuple[str, ...]:
    return (*_FAMILIAR, *sorted(resources.files("tzdata").joinpath("zones").read_text().split()))


def _with_offsets(stamps: Columns) -> Iterator[tuple[int, tuple[Array, Array]]]:
    """The instants and offsets of each series that has an offset other than zero."""
    offset = stamps["target_time_offset"]
    local = (offset != NO_OFFSET) & (offset != 0)
    if not local.any():
        return
    stamps = stamps.take((offset != NO_OFFSET) & np.isin(stamps["series"], stamps["series"][local]))
    stamps = stamps.take(order_by([stamps["series"]]))
    starts = np.flatnonzero(run_starts(stamps["series"]))
    offsets = stamps["target_time_offset"].astype(np.int64)
    parts = (np.split(column, starts[1:]) for column in (stamps["target_time"] - offsets, offsets))
    yield from zip(stamps["series"][starts].tolist(), zip(*parts, strict=True), strict=True)


def _refuse_contradiction(series: Series, instants: Array, offsets: Array, source: str) -> None:
    against = (offsets != 0) & (offsets != times.offsets(instants, series.zone))
    if against.any() and (own := fitting_zone(instants, offsets)):
        example = times.instant_text(instants[against][0], own)
        raise InputError(
            f"{source} has stamps such as {example}, but the series {series.name!r} is kept in "
            f"{series.zone}, which was inferred from an earlier load. Name its true zone with "
            "--timezone, such as --timezone Europe/Brussels."
        )


def _refuse_two_readings(
    catalog: Catalog, series: Series, zone: str, stamps: Columns, source: str
) -> None:
    """The same clock readings in two zones would be counted twice, or joined an hour apart.

    Stamps in UTC say nothing of how the earlier ones were meant, and are let through.
    """
    stamps = stamps.take(stamps["series"] == series.id)
    offset = stamps["target_time_offset"]
    wall = stamps["target_time"][offset == NO_OFFSET if series.zone_stated else offset != 0]
    as_before = times.from_wall(wall, series.zone)
    moved = as_before[as_before != times.from_wall(wall, zone)]
    ends = [t.last_target for t in catalog.tracks.values() if t.live and t.series_id == series.id]
    if (moved <= max([*ends, series.last_actual or -(2**62)])).any():
        raise InputError(
            f"Earlier stamps of {series.name!r} had no offset and were read in {series.zone}. "
            f"{source} covers the same times, which --timezone {zone} would read differently. "
            "Undo the earlier loads (`covaudit loads list`), then load them with --timezone too, "
            "and with --utc if their stamps are UTC."
        )
