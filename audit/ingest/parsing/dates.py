"""One date or one time of day, in the spellings that logs use."""

import re
import unicodedata
from datetime import date

from ...times import DAY, HOUR, MINUTE, NO_OFFSET, day_number

# Not from `calendar`, whose names follow the machine's locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
# ~ stands for any separator.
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


def _normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().replace("−", "-").split())


def _year_last(text: str) -> re.Match[str] | None:
    return _YEAR_LAST.fullmatch(_WEEKDAY.sub("", _normalized(text)))


def needs_order(text: str) -> bool:
    """Whether a date, such as 01/02/2024, is spelled so that day or month could come first."""
    return _year_last(text) is not None


def evident_order(text: str) -> str | None:
    """The order, dmy or mdy, if the date can be read in only one of them."""
    match = _year_last(text)
    if not match or (match[2] == "-" and len(match[4]) == 2):  # 24-01-02 may be year first too
        return None
    possible = [order for order in ("dmy", "mdy") if read_day(text, order) is not None]
    return possible[0] if len(possible) == 1 else None


def read_day(text: str, order: str | None) -> int | None:
    """Days since 1970. A month, quarter or year is its first day."""
    if match := _year_last(text):
        day, month = (match[3], match[1]) if order == "mdy" else (match[1], match[3])
        return _day(match[4], month, day)
    text = _WEEKDAY.sub("", _normalized(text))
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            parts = match.groupdict()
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
    match = _CLOCK.fullmatch(_normalized(text) or "0")
    if not match:
        return None
    hour = int(match["h"])
    if match["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    seconds = hour * HOUR + int(match["m"] or 0) * MINUTE + int(match["s"] or 0)
    offset = 0 if match["utc"] else NO_OFFSET
    if match["sign"]:
        offset = int(match["sign"] + "1") * (
            int(match["oh"]) * HOUR + int(match["om"] or 0) * MINUTE
        )
    return (seconds, offset) if seconds <= DAY else None
