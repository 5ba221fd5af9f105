"""The time zone that a series' offsets show, and stamps read in it.

A stamp is two columns: the seconds on the clock as written, and its offset in seconds east of UTC.
A bare stamp was written without an offset, and has NO_OFFSET there.
"""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np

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
    return _best_zone(
        tuple((east, days.stamps().tobytes()) for east, days in days_by_offset.items())
    )


@lru_cache(maxsize=64)
def _best_zone(observed: tuple[tuple[int, bytes], ...]) -> str:
    days = [np.frombuffer(packed, np.int64) for _, packed in observed]
    east = np.repeat([offset for offset, _ in observed], [len(part) for part in days])
    starts, is_local = np.concatenate(days) * DAY, east != 0
    best, most = "UTC", (0, 0)
    for name in (*(_fixed(offset) for offset, _ in observed), *_zone_names()):
        at_start, at_end = times.offsets(np.append(starts, starts + DAY), name).reshape(2, -1)
        fits = (at_start == east) | (at_end == east)
        if (fitted := (fits[is_local].sum(), fits.sum())) > most:
            best, most = name, fitted
        # Only a zone whose winter is UTC can fit stamps in Z too, and London is tried early.
        if fits.all() or (
            name not in _FAMILIAR_ZONES and "/" in name and most[0] == is_local.sum()
        ):
            break
    return best


def _fixed(east: int) -> str:
    hours, minutes = divmod(abs(east) // 60, 60)
    return f"{'+' if east > 0 else '-'}{hours:02}:{minutes:02}" if east else "UTC"


@cache
def _zone_names() -> tuple[str, ...]:
    return (*_FAMILIAR_ZONES, *sorted(name for name in zones.names() if "/" in name))


def to_wall_clock(calendars: Calendars, written: Ints, offset: Ints) -> Ints:
    """Stamps as the clock of their series' zone showed them."""
    bare = offset == NO_OFFSET
    return written if bare.all() else np.where(bare, written, calendars.wall(written - offset))


def to_instants(calendars: Calendars, written: Ints, offset: Ints, *, second_pass: bool) -> Ints:
    """The instants of stamps that mark a moment, not a period. Blanks stay blank.

    `second_pass` says which way to read a bare stamp in autumn's repeated hour.
    """
    instants = written - offset
    if (bare := offset == NO_OFFSET).any():
        local = calendars.apply(
            lambda calendar, wall: times.from_wall(wall, calendar.zone, second_pass=second_pass),
            written,
        )
        instants = np.where(bare, local, instants)
    return np.where(written == NO_TIME, NO_TIME, instants)
