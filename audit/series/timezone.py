"""The time zone that a series' offsets show, and stamps read in it.

A stamp is two columns: the seconds on the clock as written, and its offset in seconds east of UTC.
A bare stamp was written without an offset, and has NO_OFFSET there.
"""

from collections.abc import Mapping
from functools import cache, lru_cache

import pandas as pd

from .. import times, zones
from ..array_types import Ints
from ..periods import Calendars
from ..times import DAY, NO_OFFSET, NO_TIME
from .stamp_sets import StampSet

# Many zones share their offsets. These are tried first, so that the name is a familiar one.
_FAMILIAR_ZONES = (
    *("Europe/Brussels", "Europe/London", "Europe/Helsinki", "America/New_York"),
    *("America/Chicago", "America/Denver", "America/Los_Angeles", "America/Halifax"),
    *("America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)


def fitting_zone(days_by_offset: Mapping[int, StampSet]) -> str:
    """The zone that has these offsets on most of their UTC days. Z may stand among local stamps."""
    if len(days_by_offset) < 2:
        return _fixed(next(iter(days_by_offset), 0))
    return _best_zone(tuple(days_by_offset.items()))


@lru_cache(maxsize=64)
def _best_zone(days_by_offset: tuple[tuple[int, StampSet], ...]) -> str:
    midnights = {east: days.stamps() * DAY for east, days in days_by_offset}
    all_days = sum(map(len, midnights.values()))
    local_days = all_days - len(midnights.get(0, ()))
    best, most = "UTC", (0, 0)  # the days that it fits: those with a local offset, and all
    for name in (*map(_fixed, midnights), *_zone_names()):
        fits = {east: _days_with_offset(name, east, at) for east, at in midnights.items()}
        total = sum(fits.values())
        if (fitted := (total - fits.get(0, 0), total)) > most:
            best, most = name, fitted
        # Only a zone whose winter is UTC can fit stamps in Z too, and London is tried early.
        is_past_familiar = name not in _FAMILIAR_ZONES and "/" in name
        if total == all_days or (is_past_familiar and most[0] == local_days):
            break
    return best


def _days_with_offset(zone: str, east: int, midnights: Ints) -> int:
    """How many of these UTC days begin or end with that offset in the zone."""
    at_start, at_end = times.offsets(midnights, zone), times.offsets(midnights + DAY, zone)
    return int(((at_start == east) | (at_end == east)).sum())


def _fixed(east: int) -> str:
    hours, minutes = divmod(abs(east) // 60, 60)
    return f"{'+' if east > 0 else '-'}{hours:02}:{minutes:02}" if east else "UTC"


@cache
def _zone_names() -> tuple[str, ...]:
    return (*_FAMILIAR_ZONES, *sorted(name for name in zones.names() if "/" in name))


def to_wall_clock(calendars: Calendars, written: Ints, offset: Ints) -> Ints:
    """Stamps as the clock of their series' zone showed them."""
    if (bare := offset == NO_OFFSET).all():
        return written
    return pd.Series(calendars.wall(written - offset)).mask(bare, written).to_numpy()


def to_instants(calendars: Calendars, written: Ints, offset: Ints, *, second_pass: bool) -> Ints:
    """The instants of stamps that mark a moment, not a period. Blanks stay blank.

    `second_pass` says which way to read a bare stamp in autumn's repeated hour.
    """
    instants = pd.Series(written - offset, copy=False)
    if (bare := offset == NO_OFFSET).any():
        instants = instants.mask(bare, calendars.instants(written, second_pass=second_pass))
    return instants.mask(written == NO_TIME, NO_TIME).to_numpy()
