"""Calendars: which days are holidays, and which are weekends.

A series keeps its calendar as text. That is a name in the holidays library, such as DE-BY, or
else a label and the dates themselves, as in "closed.csv: 2024-01-01+88+32". Each number there
counts the days since the date before. Weekends other than Saturday and Sunday follow a semicolon.
"""

import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from .. import times
from ..array_types import Ints, Vector
from ..errors import InputError
from ..store.catalog import Catalog
from ..store.schedules import HOLIDAY, WEEKEND

if TYPE_CHECKING:
    from holidays import HolidayBase

DAY_TYPE = "day_type"
DAY_TYPES = ("holiday", "weekend", "workday")
_DAY_TYPE_CODES = {HOLIDAY: 0, HOLIDAY | WEEKEND: 0, WEEKEND: 1, 0: 2}  # by traits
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
    days, listed = pd.RangeIndex(first, last + 1).to_numpy(), _LISTED.fullmatch(calendar)
    traits, usual = (day_traits(one, days) for one in (calendar, None))
    holidays, weekends = (days[traits & trait > 0].tolist() for trait in (HOLIDAY, WEEKEND))
    text = f"{listed[1] if listed else calendar}: {_differences(holidays)}"
    return text if (traits & WEEKEND == usual).all() else f"{text}; {_differences(weekends)}"


def day_traits(calendar: str | None, days: Ints) -> Ints:
    """WEEKEND and HOLIDAY, for each local day. Without a calendar there are no holidays."""
    if calendar is None or not len(days):
        return WEEKEND * (times.weekday(days) >= times.SATURDAY)
    first, last = (times.date_of(day).year for day in (days.min(), days.max()))
    return _traits_of_years(calendar, first, last)[days - times.day_number(date(first, 1, 1))]


def holidays_between(calendar: str, first: int, last: int) -> set[int]:
    days = pd.RangeIndex(first, last + 1).to_numpy()
    return {*days[day_traits(calendar, days) & HOLIDAY > 0].tolist()}


def track_day_traits(catalog: Catalog, tracks: Vector, days: Ints) -> Ints:
    """`day_traits`, with each row in the calendar of its track."""
    calendars: dict[str | None, int] = {}
    codes = catalog.per_track(
        tracks, lambda track: calendars.setdefault(catalog.owner(track).holidays, len(calendars))
    )
    traits = day_traits(None, days)
    for calendar, code in calendars.items():
        if calendar:
            traits[codes == code] = day_traits(calendar, days[codes == code])
    return traits


def day_type_codes(catalog: Catalog, tracks: Vector, days: Vector) -> Ints:
    """Each row's place in DAY_TYPES, or -1 where its series has no calendar."""
    traits = pd.Series(track_day_traits(catalog, tracks, pd.Series(days).to_numpy()))
    unknown = catalog.per_track(tracks, lambda t: catalog.owner(t).holidays is None, bool)
    codes: pd.Series = traits.map(_DAY_TYPE_CODES)
    return codes.mask(unknown, -1).to_numpy()


def _as_text(label: str, days: list[int]) -> str:
    if len(distinct := sorted({*days})) > _MOST_DATES:
        raise InputError(f"A calendar has at most {_MOST_DATES:,} dates. List only the holidays.")
    if distinct[-1] - distinct[0] > 99_999:
        raise InputError(f"{label} spans more than 270 years. Check the years of its dates.")
    return f"{label}: {_differences(distinct)}"


def _differences(days: Sequence[int]) -> str:
    gaps = (later - earlier for earlier, later in pairwise(days))
    return "+".join(map(str, [*map(times.date_of, days[:1]), *gaps]))


@lru_cache(maxsize=256)
def _listed_days(calendar: str) -> tuple[set[int], set[int] | None]:
    """The holidays, and the weekends unless those are the usual ones."""

    def days(text: str) -> set[int]:
        first, *gaps = text.split("+")
        return {*accumulate(map(int, gaps), initial=times.day_number(first))} if first else set()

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


@lru_cache(maxsize=256)
def _traits_of_years(calendar: str, first: int, last: int) -> Ints:
    years = (_traits_of_year(calendar, year) for year in range(first, last + 1))
    return pd.Index([*chain(*years)]).to_numpy("int64")


@lru_cache(maxsize=4096)
def _traits_of_year(calendar: str, year: int) -> list[int]:
    days = range(*(times.day_number(date(year + later, 1, 1)) for later in (0, 1)))
    if _LISTED.fullmatch(calendar):
        holidays, weekends = _listed_days(calendar)
        if weekends is None:
            weekends = {day for day in days if times.date_of(day).weekday() >= times.SATURDAY}
        return [WEEKEND * (day in weekends) | HOLIDAY * (day in holidays) for day in days]
    entity = _library(calendar, year)
    # Some countries work on a weekend to bridge a holiday.
    return [
        WEEKEND * (entity.is_weekend(day) and not entity.is_working_day(day))
        | HOLIDAY * (day in entity)
        for day in map(times.date_of, days)
    ]
