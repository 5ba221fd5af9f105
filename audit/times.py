"""Instants, local days and zones. An instant is whole seconds since 1970 in UTC."""

from __future__ import annotations

import re
from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

from . import zones
from .array_types import Array, Ints, Vector
from .deferred import np, pd
from .errors import InputError

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 604800
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
SATURDAY = 5

# Stands for "not given" inside keys, where NULL cannot. No log needs 1969's last second.
NO_TIME = -1

NO_OFFSET = 2**30  # in place of the UTC offset of a stamp that has none

_EPOCH = date(1970, 1, 1)
_CALENDAR_DAYS = (-700_000, 2_900_000)  # within the years that `datetime` knows
_BLOCK_BITS, _FEW_BLOCKS = 25, 16  # offsets are worked out for about a year at a time
_UNITS = {"s": 1, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}


@cache
def zone(name: str) -> tzinfo:
    """An IANA zone, or a fixed offset such as +10:00."""
    if offset := re.fullmatch(r"(?:UTC)?([+-])(0?\d|1[0-4]):?([0-5]\d)?", name):
        seconds = int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE
        return timezone(timedelta(seconds=seconds if offset[1] == "+" else -seconds))
    if name.upper() == "UTC":
        return UTC
    if rules := zones.named(name):
        return rules
    raise InputError(f"{name!r} is not a time zone. Use a name such as Europe/Brussels, or +10:00.")


def _fixed_offset(zone_name: str) -> int | None:
    fixed = zone(zone_name).utcoffset(None)
    return None if fixed is None else int(fixed.total_seconds())


def offsets(instants: Vector, zone_name: str) -> Ints:
    """Seconds east of UTC at each instant."""
    if (fixed := _fixed_offset(zone_name)) is not None:
        return np.full(len(instants), fixed, np.int64)
    # Not by pandas, which looks a zone's name up in the machine's rules.
    instants = np.asarray(instants, np.int64)
    if not len(instants):
        return instants.copy()
    blocks = range(instants.min() >> _BLOCK_BITS, (instants.max() >> _BLOCK_BITS) + 1)
    is_sparse = len(blocks) > _FEW_BLOCKS  # as where one stray date lies far off
    starts, easts = _offset_table(
        zone_name, tuple(np.unique(instants >> _BLOCK_BITS).tolist() if is_sparse else blocks)
    )
    return easts[starts[1:].searchsorted(instants, "right")]


@lru_cache(maxsize=1024)
def _offset_table(zone_name: str, blocks: tuple[int, ...]) -> tuple[Ints, Ints]:
    """The instants from which each offset holds in these blocks of time, and the offsets."""
    starts, easts = np.array(
        [row for block in blocks for row in _block_offsets(zone_name, block)]
    ).T
    return starts, easts


@lru_cache(maxsize=4096)
def _block_offsets(zone_name: str, block: int) -> list[tuple[int, int]]:
    start, end = block << _BLOCK_BITS, (block + 1) << _BLOCK_BITS
    first, last = np.clip([start // DAY, end // DAY], *_CALENDAR_DAYS).tolist()
    changes = offset_changes(zone(zone_name), first, last)
    return [(min(max(instant, start), end), east) for instant, east in changes]


def offset_changes(rules: tzinfo, first: int, last: int) -> list[list[int]]:
    """A zone's `zones.Offsets` from one day to another. No zone changes twice in a day."""

    def east(instant: int) -> int:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=instant)
        return int((moment.astimezone(rules).utcoffset() or timedelta()).total_seconds())

    changes = [[first * DAY, east(first * DAY)]]
    for start in range(first * DAY, (last + 1) * DAY, DAY):
        if (after := east(start + DAY)) != changes[-1][1]:
            second = bisect_left(range(start, start + DAY), True, key=lambda at: east(at) == after)
            changes.append([start + second, after])
    return changes


def to_wall(instants: Vector, zone_name: str) -> Ints:
    """Seconds on the zone's clock, so that `// DAY` is the local day."""
    fixed = _fixed_offset(zone_name)
    return np.asarray(instants, np.int64) + (
        offsets(instants, zone_name) if fixed is None else fixed
    )


def from_wall(wall: Vector, zone_name: str, *, second_pass: Vector | bool = False) -> Ints:
    """The instants of clock readings.

    A repeated reading is taken as its first pass unless `second_pass`. A skipped one lands as far
    after the change as it reads after the gap's start, so a skipped midnight starts its own day.
    """
    wall = np.asarray(wall)
    if (fixed := _fixed_offset(zone_name)) is not None:
        return np.asarray(wall - np.int64(fixed))
    before, after = offsets(wall - DAY, zone_name), offsets(wall + DAY, zone_name)
    instants = wall - before
    near = np.flatnonzero(before != after)
    later = wall[near] - after[near]
    fits_before = offsets(instants[near], zone_name) == before[near]
    fits_after = offsets(later, zone_name) == after[near]
    take = fits_after & (~fits_before | np.broadcast_to(second_pass, wall.shape)[near])
    instants[near[take]] = later[take]
    return np.asarray(instants)


def day_number(day: date | str) -> int:
    """Days since 1970 of a date or of its ISO spelling."""
    if not isinstance(day, date):
        try:
            day = date.fromisoformat(str(day).strip())
        except ValueError:
            raise InputError(f"{day!r} is not a day. Write it as 2024-01-31.") from None
    return day.toordinal() - _EPOCH.toordinal()


def date_of(day: int) -> date:
    return _EPOCH + timedelta(days=int(day))


def day_text(days: Vector) -> Array:
    return np.datetime_as_string(np.asarray(days).astype("datetime64[D]"))


def weekday(days: Vector) -> Ints:
    """Monday is 0."""
    return (np.asarray(days, np.int64) + 3) % 7


def day_and_hour(wall: Vector) -> tuple[Ints, Ints]:
    hours = np.asarray(wall) // HOUR
    days = hours // 24
    return days, hours - days * 24  # several times as quick as `divmod`


def month_number(days: Vector) -> Ints:
    """Months since January 1970."""
    return np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def month_start(months: Vector) -> Ints:
    return np.asarray(months).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def as_datetimes(instants: Vector, zone_name: str | None = "UTC") -> pd.DatetimeIndex:
    """In a zone, or without one for clock readings. NO_TIME becomes NaT."""
    seconds = np.asarray(instants).astype("datetime64[s]")
    stamps = pd.DatetimeIndex(np.where(instants == NO_TIME, np.datetime64("NaT", "s"), seconds))
    return stamps.tz_localize(UTC).tz_convert(zone(zone_name)) if zone_name else stamps


def instant_text(instant: int, zone_name: str = "UTC") -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=int(instant))
    return moment.astimezone(zone(zone_name)).isoformat()


def moment_text(moment: datetime | date | str) -> str:
    return moment.isoformat() if isinstance(moment, date) else str(moment).strip()


def parse_moment(moment: datetime | date | str, zone_name: str, *, day_ends: bool = False) -> int:
    """An ISO time, in the zone unless it has an offset. `day_ends` takes a date at its end."""
    text = moment_text(moment)
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{text!r} is not a time. Write it as 2024-01-31 or 2024-01-31T17:00+01:00."
        ) from None
    if parsed.tzinfo is None:
        parsed = parsed.replace(tzinfo=zone(zone_name))
    if day_ends and len(text) <= len("2024-01-31"):
        parsed = parsed.replace(hour=23, minute=59, second=59, fold=1)  # a last hour may repeat
    return int(parsed.timestamp() // 1)


def parse_duration(text: str) -> int:
    """Seconds in 90s, 15m, 1h, 7d or 2w."""
    parts = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    if not parts or parts[2] not in _UNITS:
        raise InputError(f"{text!r} is not a duration. Write it as 15m, 1h, 7d or 2w.")
    return round(float(parts[1]) * _UNITS[parts[2]])
