"""When a forecast without an issue time was issued: by the user's word, or else by its horizon.

Every reading is the earliest that the words allow, so that a replay never sees too much.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from .. import times
from ..array_types import Ints
from ..periods import MONTH, Calendar, Period
from ..times import DAY, HOUR, MINUTE, NO_TIME, WEEK

# The longest lead that is taken for plausible where nothing tells, and for coarser series.
LONGEST_DAYS, LONGEST_PERIODS = 14, 6
_LONGEST_TOLD = 100 * 366 * DAY  # a larger number is a code or a date, not a lead
_UNITS = {
    r"min(?:ute)?s?": MINUTE,
    r"h(?:ou)?rs?|h": HOUR,
    r"days?|d": DAY,
    r"w(?:ee)?ks?|w": WEEK,
    r"months?|mo": MONTH.seconds,
    r"quarters?": 3 * MONTH.seconds,
    r"y(?:ea)?rs?|y": 12 * MONTH.seconds,
}
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = r"(\d{1,9}(?:\.\d+)?)"


@dataclass(frozen=True)
class Lead:
    """How long before its period a forecast was issued."""

    seconds: int
    basis: Literal["logged", "given", "horizon", "assumed"]
    by_calendar: bool = False  # at the start of that local day, or of that period if longer
    longest: int | None = None  # seconds, if it may as well have been this long

    def fill_in(self, logged: Ints, calendar: Calendar, target_time: Ints, day: Ints) -> Ints:
        """The logged issue times, and those of this lead where none is logged."""
        return np.where(logged == NO_TIME, self.issue_times(calendar, target_time, day), logged)

    def issue_times(self, calendar: Calendar, target_time: Ints, day: Ints) -> Ints:
        if not self.by_calendar:
            return target_time - self.seconds
        if not calendar.period.is_fixed and self.seconds % calendar.period.seconds == 0:
            return calendar.shift(target_time, -self.seconds // calendar.period.seconds)
        return times.from_wall((day + -self.seconds // DAY) * DAY, calendar.zone)


@lru_cache(maxsize=4096)
def lead_of(horizon: str, period: Period) -> Lead:
    """What a horizon such as 14, D+1, 48h or week-ahead tells, or else an assumption."""
    text = re.sub(r"[\s_]+", " ", horizon.lower()).strip()
    for number, word in enumerate(_NUMBER_WORDS, 1):
        text = re.sub(rf"\b{word}\b", str(number), text)
    seconds, unit = _duration(text, period)
    count = _count(text)
    if unit and seconds < _LONGEST_TOLD:
        return Lead(seconds, "horizon", by_calendar=unit >= DAY)
    if count is not None and count * period.seconds < _LONGEST_TOLD:
        seconds = round(count * period.seconds)
        if not period.sub_daily:
            return Lead(seconds, "horizon", by_calendar=True)
        # The number counts periods by our own rule, but other tools count days or hours.
        longest = round((count + 1) * DAY if count <= LONGEST_DAYS else count * HOUR)
        return Lead(seconds, "horizon", longest=longest if longest > seconds else None)
    longest = max(LONGEST_DAYS * DAY, LONGEST_PERIODS * period.seconds)
    return Lead(DAY * period.sub_daily, "assumed", period.sub_daily, longest)


def _duration(text: str, period: Period) -> tuple[int, int]:
    """The longest lead that is named with a unit, in seconds, and that unit's. Else zeros."""
    text = re.sub(r"^pt?(?=\d)", "", text)  # ISO 8601
    text = re.sub(r"^da$|next[ -]day|tomorrow", "1d", text)
    text = re.sub(r"intra[ -]?day|same[ -]day", "0d", text)
    named = [(0, 0)]
    for names, unit in (_UNITS | {"m": MINUTE if period.is_fixed else MONTH.seconds}).items():
        # "h3" is the third step in most tools, and "3h" three hours.
        before = "hour" if unit == HOUR else names
        spellings = (
            rf"{_NUMBER}[ -]?(?:{names})(?:ahead)?(?![a-z])",
            rf"(?<![a-z\d])(?:{before}) ?[+-]? ?{_NUMBER}$",
            rf"(?<![a-z])(?:{names})[ -]?ahead()",
        )
        counts = (count for spelling in spellings for count in re.findall(spelling, text))
        named += [(round(float(count or 1) * unit), unit) for count in counts]
    return max(named)


def _count(text: str) -> float | None:
    """The number of periods in 3, h3, t+3, step 3, 3-step-ahead or 1-3. A nowcast's is 0."""
    if re.fullmatch(r"-\d+(\.0)?", text):
        return 0
    prefix, suffix = r"(?:h|t|step|lead|horizon|lag)?", r"(?:[ -]?(?:step|period)s?)?(?:[ -]ahead)?"
    match = re.fullmatch(rf"{prefix}[ =+-]*(?:\d+ ?(?:-|to) ?)?{_NUMBER}{suffix}", text)
    return float(match[1]) if match else None
