"""A gate: the time by which a target's forecast must be issued, as in a market."""

import re
from functools import cache
from typing import NamedTuple

from . import times
from .array_types import Ints
from .errors import InputError
from .times import DAY, HOUR, MINUTE


class Gate(NamedTuple):
    days: int  # before the target's local day
    clock: int  # seconds into that day

    @staticmethod
    @cache
    def parse(text: str) -> "Gate":
        parts = re.fullmatch(
            r"D(?:[-−](\d{1,3})|\+0)? +([01]?\d|2[0-3]):([0-5]\d)", text.strip().upper()
        )
        if not parts:
            raise InputError(
                f'{text!r:.60} is not a gate. Write noon the day before as "D-1 12:00".'
            )
        return Gate(int(parts[1] or 0), int(parts[2]) * HOUR + int(parts[3]) * MINUTE)

    def __str__(self) -> str:
        return f"D-{self.days} {self.clock // HOUR:02}:{self.clock % HOUR // MINUTE:02}"

    def closes(self, targets: Ints, zone: str) -> Ints:
        day = times.to_wall(targets, zone) // DAY - self.days
        return times.from_wall(day * DAY + self.clock, zone)
