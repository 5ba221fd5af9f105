"""Calendars: which days are holidays, and which are weekends.

A series keeps its calendar as text. That is a name in the holidays library, such as DE-BY, or
else a label and the dates themselves, as in "closed.csv: 2024-01-01+88+32". Each number there
counts the days since the date before. Weekends other than Saturday and Sunday follow a semicolon.
"""

import re
from datetime import date
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .. import times
from ..array_types import Array, Ints, Vector
from ..errors import InputError
from ..store.catalog import Catalog
from ..store.schedules import HOLIDAY, WEEKEND

if TYPE_CHECKING:
    from holidays import HolidayBase

DAY_TYPE = "day_type"
DAY_TYPES = ("holiday", "weekend", "workday")
_SATURDAY = 5
_MOST_BYTES, _MOST_DATES = 2**20, 20_000
_DATE = re.compile(r"(?<![\d-])\d{4}-\d\d-\d\d(?!\d)")
_DAYS = r"(?:\d{4}-\d\d-\d\d(?:\+[1-9]\d{0,4})*)?"
_LISTED = re.compile(rf"([^\n]*): ({_DAYS})(?:; ({_DAYS}))?")


def parse_calendar(typed: str, *, files: bool = True) -> str:
    """The text to store for a country, a subdivision, a market, some dates, or a file of them.

    Text that comes over the network must not name `files`.
    """
    typed = typed.strip()
    if _LISTED.fullmatch(typed):
        _listed_days(typed)
        return typed
    if name := _library_name(typed):
        return name
    if typed and all(map(_DATE.fullmatch, dates := re.split(r"[\s,;]+", typed.strip(",;")))):
        return _as_text("dates", [*map(times.day_number, dates)])
    try:
        if files and (path := Path(typed)).is_file():
            with path.open("rb") as file:
                return calendar_of_file(path.name, file.read(_MOST_BYTES + 1))
    except OSError as error:
        raise InputError(f"The calendar {typed:.80} cannot be read: {error.strerror}.") from None
    raise InputError(
        f"{typed!r:.80} is not a calendar. Give a country such as BE, a subdivision such as DE-BY, "
        f"a market such as NYSE, or {'a file of dates' if files else 'dates such as 2024-12-25'}."
    )


def calendar_of_file(name: str, content: bytes) -> str:
    """One date a line, in any column. A heading, blank lines and # comments are passed over."""
    if len(content) > _MOST_BYTES:
        raise InputError(f"{name} is over 1 MB. A calendar lists only the holidays, one a line.")
    is_wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    lines = content.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines()
    filled = [(n, line) for n, line in enumerate(lines, 1) if line.strip(' \t,;"')[:1] not in "#"]
    if filled and not re.search(r"\d\D+\d+\D+\d|\d{8}", filled[0][1]):
        del filled[0]
    days = []
    for number, line in filled:
        try:
            (day,) = map(times.day_number, set(_DATE.findall(line)))
        except ValueError:
            raise InputError(
                f"Line {number:,} of {name} does not hold exactly one date. A calendar is a text "
                "file with one holiday a line, written as 2024-12-25."
            ) from None
        days.append(day)
    if not days:
        raise InputError(f"{name} holds no date. Write one holiday a line, as 2024-12-25.")
    return _as_text(" ".join(name.split()) or "dates", days)


def calendar_name(calendar: str) -> str:
    """As people know it."""
    if not (listed := _LISTED.fullmatch(calendar)):
        return calendar
    count = len(_listed_days(calendar)[0])
    return f"{listed[1]} ({count:,} date{'s' * (count != 1)})"


@lru_cache(maxsize=256)
def frozen(calendar: str, first: int, last: int) -> str:
    """The calendar of some days, listed, so that no later release of the library can change it."""
    days = np.arange(first, last + 1)
    traits, listed = day_traits(calendar, days), _LISTED.fullmatch(calendar)
    text = f"{listed[1] if listed else calendar}: {_differences(days[traits & HOLIDAY > 0])}"
    is_usual = np.array_equal(traits & WEEKEND, day_traits(None, days))
    return text if is_usual else f"{text}; {_differences(days[traits & WEEKEND > 0])}"


def day_traits(calendar: str | None, days: Ints) -> Ints:
    """WEEKEND and HOLIDAY, for each local day. Without a calendar there are no holidays."""
    is_weekend = times.weekday(days) >= _SATURDAY
    if calendar is None or not len(days):
        return np.asarray(WEEKEND * is_weekend)
    if _LISTED.fullmatch(calendar):
        holidays, weekends = _listed_days(calendar)
        is_weekend = is_weekend if weekends is None else np.isin(days, weekends)
        return np.asarray(WEEKEND * is_weekend | HOLIDAY * np.isin(days, holidays))
    first, last = 1970 + times.month_number(np.array([days.min(), days.max()])) // 12
    traits = np.concatenate([_library_year(calendar, year) for year in range(first, last + 1)])
    return np.asarray(traits[days - times.day_number(date(first, 1, 1))])


def track_day_traits(catalog: Catalog, tracks: Vector, days: Vector) -> Ints:
    """`day_traits`, with each row in the calendar of its track."""
    calendars: dict[str | None, int] = {}
    codes = catalog.per_track(
        tracks, lambda track: calendars.setdefault(catalog.owner(track).holidays, len(calendars))
    )
    traits, days = np.zeros(len(codes), np.int64), np.asarray(days)
    for calendar, code in calendars.items():
        traits[codes == code] = day_traits(calendar, days[codes == code])
    return traits


def day_type_codes(catalog: Catalog, tracks: Vector, days: Vector) -> Ints:
    """Each row's place in DAY_TYPES, or -1 where its series has no calendar."""
    traits = track_day_traits(catalog, tracks, days)
    unknown = catalog.per_track(tracks, lambda t: catalog.owner(t).holidays is None, bool)
    return np.select([unknown, traits & HOLIDAY > 0, traits > 0], [-1, 0, 1], 2)


def _as_text(label: str, days: list[int]) -> str:
    if len(distinct := np.unique(days)) > _MOST_DATES:
        raise InputError(f"A calendar has at most {_MOST_DATES:,} dates. List only the holidays.")
    if distinct[-1] - distinct[0] > 99_999:
        raise InputError(f"{label} spans more than 270 years. Check the years of its dates.")
    return f"{label}: {_differences(distinct)}"


def _differences(days: Array) -> str:
    return "+".join([*times.day_text(days[:1]), *map(str, np.diff(days))])


@lru_cache(maxsize=256)
def _listed_days(calendar: str) -> tuple[Ints, Ints | None]:
    def days(text: str) -> Ints:
        first, *later = text.split("+")
        return np.cumsum([times.day_number(first), *map(int, later)] if first else [], dtype=int)

    listed = _LISTED.fullmatch(calendar)
    assert listed
    return days(listed[2]), None if listed[3] is None else days(listed[3])


def _library_name(typed: str) -> str | None:
    """The library's own spelling, in any case, of a country, a subdivision or a market."""
    if not (parts := re.fullmatch(r"([A-Za-z0-9]{2,20})(?:-([\w ]{1,40}))?", typed)):
        return None
    from holidays.registry import EntityLoader

    codes = (*EntityLoader.get_country_codes(), *EntityLoader.get_financial_codes())
    code = next((code for code in codes if code.upper() == parts[1].upper()), None)
    if code is None or parts[2] is None:
        return code
    known = _library(code).subdivisions
    if name := next((name for name in known if name.upper() == parts[2].upper()), None):
        return f"{code}-{name}"
    others = f"Its subdivisions are {', '.join(known)}" if known else f"Give {code} alone"
    raise InputError(f"The calendar {code} has no subdivision {parts[2]!r}. {others}.")


def _library(name: str, year: int | None = None) -> "HolidayBase":
    import holidays

    code, _, subdivision = name.partition("-")
    entity: HolidayBase = getattr(holidays, code)(subdiv=subdivision or None, years=year)
    return entity


@cache
def _library_year(name: str, year: int) -> Ints:
    """The traits of each day of a year. Some countries work on a weekend to bridge a holiday."""
    entity = _library(name, int(year))
    first, after = (date(year + later, 1, 1).toordinal() for later in (0, 1))
    return np.array(
        [
            WEEKEND * (entity.is_weekend(day) and not entity.is_working_day(day))
            | HOLIDAY * (day in entity)
            for day in map(date.fromordinal, range(first, after))
        ]
    )
