"""Columns of time stamps, as the clock was written and with the offset beside it."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...array_types import Array, Bools, Ints
from ...errors import Option, OptionError
from ...times import DAY, HOUR, MINUTE, NO_OFFSET, NO_TIME, day_number, offsets
from ..readers.batches import Column, cell_texts, distinct, is_text, matches
from .numbered_dates import read_decimal_years, read_spreadsheet_days
from .numbers import BLANKS

EARLIEST, LATEST = day_number("1800-01-01") * DAY, day_number("2201-01-01") * DAY
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DATE_AND_CLOCK = (
    r"(?s)^(?P<date>.*?)(?:(?:[Tt]|[\s\p{Z},_]+)(?P<clock>\d\d?:.*)|T(?P<packed>\d.*))?$"
)
_PACKED_TIME = (
    r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))((?:[01]\d|2[0-4])(?:\d\d){0,2})$"
)
_STEP = r"^\d{1,5}(\.0)?$"
_EPOCH_COUNT = r"^[1-9](\d{8,9}(\.\d+)?|\d{11,12}|\d{15}|\d{18})$"
_WHOLE_SECONDS = r"^(\d{9,10})(\.\d+|(\d{3})*)$"  # of such a count, be it of nanoseconds
_CLOCK_TIME = pa.struct({"seconds": pa.int64(), "offset": pa.int64()})
# Not from `calendar`, whose names follow the machine's locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_ISO_WEEK = re.compile(r"(\d{4})[- ]?w(\d\d?)(?:-?([1-7]))?", re.ASCII)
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


@dataclass(frozen=True)
class Stamps:
    wall: Ints  # seconds on the clock as written; NO_TIME where blank or unreadable
    offset: Array  # seconds east of UTC, or NO_OFFSET
    unreadable: Bools

    def take(self, places: Array) -> "Stamps":
        return Stamps(self.wall[places], self.offset[places], self.unreadable[places])


class DateOrder:
    """Whether the day or the month comes first: one answer for a whole source."""

    def __init__(
        self, declared: str | None = None, whole_source: Callable[[], Iterable[Column]] = tuple
    ) -> None:
        self.order = declared
        self._declared = declared is not None
        self._whole_source = whole_source
        self._examples: dict[str, str] = {}

    def settle(self, dates: list[str]) -> str | None:
        """The order for these dates. If they do not show it, the whole source is searched."""
        doubtful = [text for text in dates if _year_last(text)]
        if self._declared or not doubtful:
            return self.order
        self._learn(doubtful)
        for cells in () if self.order else self._whole_source():
            self._learn(_split_date_and_clock(_texts(distinct(cells)[1]))[0].unique().to_pylist())
            if self.order:
                break
        if not self.order:
            raise OptionError(
                f"has dates such as {doubtful[0]!r}, which may be day first or month first.",
                "Add {} or {}, or write them as 2024-01-31.",
                *(Option("date_order", value=order) for order in ("dmy", "mdy")),
            )
        return self.order

    def _learn(self, dates: list[str]) -> None:
        for text in dates:
            if order := _evident_order(text):
                self.order = order
                self._examples.setdefault(order, text)
        if len(self._examples) > 1:
            raise OptionError(
                f"has both day-first dates ({self._examples['dmy']!r}) and month-first ones "
                f"({self._examples['mdy']!r}).",
                "Write them all as 2024-01-31, or choose with {}.",
                Option("date_order"),
            )


def read_stamps(cells: Column, order: DateOrder) -> Stamps:
    """Stamps from typed times, ISO text, other spellings, or numbers."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _read_typed(cells)
    codes, values = distinct(cells)
    if pa.types.is_timestamp(values.type):
        stamps = _read_typed(values)
    else:
        texts = _texts(values)
        stamps = _read_iso(texts) or _read_spelled(texts, order)
    return stamps.take(codes)


def are_steps(cells: Column, *, named_so: bool = False) -> bool:
    """Whether times are step numbers. Years and a spreadsheet's days are not, unless `named_so`."""
    texts = _texts(distinct(cells)[1])
    counts = matches(texts, _STEP)
    dates = matches(texts, r"^((1[89]|2[01])\d\d|[345]\d{4})\b") & (not named_so)
    return bool(2 * counts.sum() >= len(texts) and (counts & ~dates).any())


def read_steps(cells: Column) -> Stamps:
    """Step k as the k-th day after 1 January 1970."""
    codes, values = distinct(cells)
    texts = _texts(values)
    steps = pc.if_else(matches(texts, _STEP), texts, None).cast(pa.float64()).cast(pa.int64())
    return _within_range(pc.multiply(steps, DAY), None, pc.equal(texts, "")).take(codes)


def join_date_and_time(dates: Column, times: Column) -> Column:
    """One stamp from two columns. The second holds a time of day or the hour's number."""
    (date_codes, days), (time_codes, clocks) = distinct(dates), distinct(times)
    days = pc.replace_substring_regex(_texts(days), r"[T ]00:00(:00)?$", "")
    clocks = pc.replace_substring_regex(_texts(clocks), r"^(\d\d?)(\.0)?$", r"\1:00")
    clocks = pc.replace_substring_regex(clocks, "^$", "(no time of day)")
    return pc.binary_join_element_wise(days.take(date_codes), clocks.take(time_codes), " ")


def _texts(values: Column) -> Column:
    if is_text(values) or pa.types.is_integer(values.type):
        return pc.utf8_trim_whitespace(values.cast(pa.string()).fill_null(""))
    return pa.array(cell_texts(values), pa.string())


def _seconds(cells: Column) -> Column:
    ticks = cells.cast(pa.int64()).fill_null(0).to_numpy()
    return pa.array(ticks // _TICKS_PER_SECOND[cells.type.unit])  # Arrow's would round 1969 up


def _within_range(wall: Column, offset: Column | None, blank: Column) -> Stamps:
    """`wall` is null where it cannot be read, and `offset` where there is none."""
    is_time = pc.and_(pc.greater_equal(wall, EARLIEST), pc.less(wall, LATEST)).fill_null(False)
    is_time, none = pc.and_not(is_time, blank), pa.scalar(NO_OFFSET, pa.int32())
    offset = none if offset is None else offset.cast(pa.int32(), safe=False).fill_null(none)
    columns = pc.if_else(is_time, wall, NO_TIME), pc.if_else(is_time, offset, none)
    unreadable = pc.invert(pc.or_(is_time, blank))
    return Stamps(*(column.to_numpy(zero_copy_only=False) for column in (*columns, unreadable)))


def _read_typed(cells: Column) -> Stamps:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    wall, offset = _seconds(cells), None
    if cells.type.tz:
        instants = wall.to_numpy().clip(EARLIEST, LATEST)
        offset = pa.array(offsets(instants, cells.type.tz))
        wall = pc.add(wall, offset)
    return _within_range(wall, offset, cells.is_null())


def _read_iso(texts: Column) -> Stamps | None:
    """The common case at Arrow's speed: all in ISO form, either all with an offset or none."""
    blank = pc.equal(texts, "")
    texts = pc.if_else(blank, None, texts)
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            texts[:20].cast(kind)  # a cast that fails on every row is slow
            typed = texts.cast(kind)
            if not kind.tz:
                return _read_typed(typed)
            wall = _seconds(pc.utf8_slice_codeunits(texts, 0, 19).cast(pa.timestamp("s")))
            return _within_range(wall, pc.subtract(wall, _seconds(typed)), blank)
        except pa.ArrowInvalid:
            continue
    return None


def _split_date_and_clock(texts: Column) -> tuple[Column, Column]:
    parts = pc.extract_regex(texts, _DATE_AND_CLOCK)
    clocks = pc.binary_join_element_wise(parts.field("clock"), parts.field("packed"), "")
    return parts.field("date"), clocks


def _read_spelled(texts: Column, order: DateOrder) -> Stamps:
    """Dates and times of day are read apart, since a log has few distinct ones of either."""
    texts = pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1")
    is_epoch = matches(texts, _EPOCH_COUNT)
    if matches(texts.filter(is_epoch), _PACKED_TIME).all():  # 2024013117 is an hour, not a count
        texts = pc.replace_substring_regex(texts, _PACKED_TIME, r"\1T\2")
        is_epoch = matches(texts, _EPOCH_COUNT)
    parts = _split_date_and_clock(pc.if_else(is_epoch, "", texts))
    (date_codes, dates), (clock_codes, clocks) = map(distinct, parts)
    day_order = order.settle(dates.to_pylist())
    days = [_read_day(text, day_order) for text in dates.to_pylist()]
    midnights = pc.multiply(pa.array(days, pa.int64()), DAY).take(date_codes)
    clock_times = pa.array(map(_read_clock, clocks.to_pylist()), _CLOCK_TIME).take(clock_codes)
    seconds, offset = clock_times.flatten()
    wall = pc.add(midnights, seconds)

    counts = pc.replace_substring_regex(texts.filter(is_epoch), _WHOLE_SECONDS, r"\1")
    wall = pc.replace_with_mask(wall, is_epoch, counts.cast(pa.int64()))
    offset = pc.if_else(is_epoch, 0, offset)
    for numbered in (read_spreadsheet_days(texts), read_decimal_years(texts)):
        if numbered is not None:
            taken = pd.RangeIndex(len(texts)).isin(numbered.index)
            wall = pc.replace_with_mask(wall, taken, pa.array(numbered, pa.int64()))
    return _within_range(wall, offset, pc.is_in(pc.utf8_lower(texts), pa.array(BLANKS)))


def _normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().replace("−", "-").split())


def _year_last(text: str) -> re.Match[str] | None:
    """The parts of a date such as 01/02/2024, in which day or month could come first."""
    return _YEAR_LAST.fullmatch(_WEEKDAY.sub("", _normalized(text)))


def _evident_order(text: str) -> str | None:
    """The order, dmy or mdy, if the date can be read in only one of them."""
    match = _year_last(text)
    if not match or (match[2] == "-" and len(match[4]) == 2):  # 24-01-02 may be year first too
        return None
    possible = [order for order in ("dmy", "mdy") if _read_day(text, order) is not None]
    return possible[0] if len(possible) == 1 else None


def _read_day(text: str, order: str | None) -> int | None:
    """Days since 1970. A week, month, quarter or year is its first day."""
    if match := _year_last(text):
        day, month = (match[3], match[1]) if order == "mdy" else (match[1], match[3])
        return _day(match[4], month, day)
    text = _WEEKDAY.sub("", _normalized(text))
    if match := _ISO_WEEK.fullmatch(text):
        with suppress(ValueError):
            return day_number(date.fromisocalendar(*map(int, match.groups("1"))))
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


def _read_clock(text: str) -> tuple[int, int] | None:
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
        size = int(match["oh"]) * HOUR + int(match["om"] or 0) * MINUTE
        offset = -size if match["sign"] == "-" else size
    return (seconds, offset) if seconds <= DAY else None
