"""One date or one time of day, in the spellings that logs use."""

import re
import unicodedata
from datetime import date

from ...times import DAY, HOUR, MINUTE, day_number
from ..parsed import NO_OFFSET

# Not from `calendar`, whose names follow the machine's locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
_SPELLINGS = [
    re.compile(pattern.replace("~", "[-/., ]+"), re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})~(?P<m>\d\d?|[a-z]{3,})(?:~(?P<d>\d\d?))?",
        r"(?P<y>\d{4})(?:(?P<m>\d\d)(?P<d>\d\d))?",
        r"(?P<y>\d{4})[- ]?m(?P<m>\d\d?)",
        r"(?P<m>\d\d?)[-/](?P<y>\d{4})",
        r"(?P<d>\d\d?)(?:st|nd|rd|th)?(?:~)?(?P<m>[a-z]{3,})(?:~)?(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,})~(?:(?P<d>\d\d?)(?:st|nd|rd|th)?~)?(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})[- ]?q(?P<q>[1-4])",
        r"q(?P<q>[1-4])~(?P<y>\d{4})",
    )
]
_CLOCK = re.compile(
    r"(?P<h>\d\d?)(?::?(?P<m>[0-5]\d)(?::?(?P<s>[0-5]\d)(?:[.,]\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<oh>0?\d|1[0-4])(?::?(?P<om>[0-5]\d))?)?",
    re.ASCII,
)


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().replace("−", "-").split())


def _year_last(text: str) -> re.Match[str] | None:
    return _YEAR_LAST.fullmatch(_WEEKDAY.sub("", _tidy(text)))


def needs_order(text: str) -> bool:
    return _year_last(text) is not None


def shown_order(text: str) -> str | None:
    """Whether a date can only be day first or only month first."""
    found = _year_last(text)
    if not found or (found[2] == "-" and len(found[4]) == 2):  # 24-01-02 may be year first too
        return None
    possible = [order for order in ("dmy", "mdy") if read_day(text, order) is not None]
    return possible[0] if len(possible) == 1 else None


def read_day(text: str, order: str | None) -> int | None:
    """Days since 1970. A month, quarter or year is its first day."""
    if found := _year_last(text):
        day, month = (found[3], found[1]) if order == "mdy" else (found[1], found[3])
        return _day(found[4], month, day)
    text = _WEEKDAY.sub("", _tidy(text))
    for spelling in _SPELLINGS:
        if found := spelling.fullmatch(text):
            parts = found.groupdict()
            month = str(3 * int(parts["q"]) - 2) if "q" in parts else parts["m"]
            return _day(parts["y"], month or "1", parts.get("d") or "1")
    return None


def _day(year: str, month: str, day: str) -> int | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    named = (str(number) for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
    try:
        return day_number(date(century + int(year), int(next(named, month)), int(day)))
    except ValueError:
        return None


def read_clock(text: str) -> tuple[int, int] | None:
    """Seconds since midnight, and the offset. 24:00 ends its day, as hour-ending logs have it."""
    found = _CLOCK.fullmatch(_tidy(text) or "0")
    if not found:
        return None
    hour = int(found["h"])
    if found["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    seconds = hour * HOUR + int(found["m"] or 0) * MINUTE + int(found["s"] or 0)
    offset = 0 if found["utc"] else NO_OFFSET
    if found["sign"]:
        offset = int(found["sign"] + "1") * (
            int(found["oh"]) * HOUR + int(found["om"] or 0) * MINUTE
        )
    return (seconds, offset) if seconds <= DAY else None
