"""A long log is replayed in stretches of days, each learning afresh from the days before it.

The current rule therefore needs only the newest rows, however long the history, and still gives
exactly the bounds of the whole replay. No replay holds more than a stretch in memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, TypeVar

import numpy as np

from ..array_types import Bools, Ints
from ..stats.design_effect import HISTORY_PERIODS
from .feedback import Timeline
from .replay import Replay
from .sets import SetReplay
from .verdict import LOOK_BACKS

# A stretch and its lead-in last a year each, within these numbers of rows.
FEWEST_LEAD_IN_ROWS, MOST_LEAD_IN_ROWS, MOST_STRETCH_ROWS = 8760, 50_000, 200_000
FEWEST_LEAD_IN_PERIODS = 8
MOST_JUDGED_ROWS = 500_000

Result = TypeVar("Result", bound=Replay | SetReplay)


@dataclass(frozen=True, kw_only=True)
class Stretches:
    """A track's stretches from number `first` to `last`. Everything else counts local days."""

    origin: int  # the track's first day
    lead_in: int  # what a stretch learns from before it starts
    length: int
    judged: int  # how far back a verdict looks
    newest: int  # the last day that can have an actual
    first: int = 0
    last: int = 0

    @staticmethod
    def of(
        days: tuple[int, int], newest: int, *, period: int, rows_per_day: float, window: int | None
    ) -> "Stretches":
        """All of a track that has forecasts from the first to the last of `days`."""
        year = HISTORY_PERIODS * period * rows_per_day
        rows = max(min(year, MOST_LEAD_IN_ROWS), FEWEST_LEAD_IN_ROWS, window or 0)
        lead_in = max(round(rows / rows_per_day), FEWEST_LEAD_IN_PERIODS * period)
        judged = min(
            (HISTORY_PERIODS + LOOK_BACKS[-1]) * period, ceil(MOST_JUDGED_ROWS / rows_per_day)
        )
        stretches = Stretches(
            origin=days[0],
            lead_in=lead_in,
            length=max(round(min(year, MOST_STRETCH_ROWS) / rows_per_day), lead_in),
            judged=max(judged, lead_in),
            newest=min(max(newest, days[0]), days[1]),
        )
        return replace(stretches, last=stretches._number(days[1]))

    @property
    def _overlap(self) -> int:
        """How long a stretch can outlast its end while the next one's actuals are awaited."""
        return self.lead_in // 4

    def _start(self, number: int) -> int:
        return self.origin + self.lead_in + number * self.length

    def _number(self, day: int) -> int:
        return max((day - self._start(0)) // self.length, 0)

    @property
    def days(self) -> tuple[int, int]:
        """The first and last day of the rows that these stretches need."""
        stop = self._start(self.last + 1) + self._overlap
        return self._start(self.first) - self.lead_in, stop - 1

    def since(self, day: int) -> "Stretches":
        return replace(self, first=min(self._number(day - self._overlap), self.last))

    def for_rule(self) -> "Stretches":
        """Those that the current rule can come from."""
        return self._through(self.newest).since(self.newest)

    def for_verdict(self, until: int | None = None) -> "Stretches":
        return self._through(self._as_of(until)).since(self.judged_from(until))

    def for_showing(self, until: int | None) -> "Stretches":
        """Those of the verdict, and the later ones whose actuals have not come."""
        return (self if until is None else self._through(until)).since(self.judged_from(until))

    def judged_from(self, until: int | None) -> int:
        day = self._as_of(until)
        return day - self.judged + 1 if self._number(day) else self.origin

    def _as_of(self, until: int | None) -> int:
        return self.newest if until is None else min(until, self.newest)

    def _through(self, day: int) -> "Stretches":
        return replace(self, last=min(self._number(day), self.last))

    def one_by_one(self, together: "Stretches | None" = None) -> Iterator["Stretches"]:
        """Each on its own and in order, except that those of `together` stay together."""
        for number in range(self.first, self.last + 1):
            if together is None or not together.first <= number <= together.last:
                yield replace(self, first=number, last=number)
            elif number == together.first:
                yield together

    def corrects(self, timeline: Timeline, day: Ints) -> Bools:
        """The rows that these stretches correct. The others are only learned from."""
        after_last = self._reached(self.last + 1, timeline, day)
        return self._reached(self.first, timeline, day) & ~after_last

    def _reached(self, number: int, timeline: Timeline, day: Ints) -> Bools:
        """A stretch takes over at the first issue that knows one of its actuals. Going by the
        target alone, a rule would have to know which day it will be applied to."""
        if number == 0:
            return np.ones(len(day), bool)
        begun, overdue = day >= self._start(number), day >= self._start(number) + self._overlap
        known_at = timeline.known_at[(begun & ~overdue)[timeline.row]]
        return overdue | (begun & (timeline.issued_at >= known_at[0])) if len(known_at) else overdue

    def replay(
        self, timeline: Timeline, day: Ints, run: Callable[[Timeline, Ints | slice], Result]
    ) -> Result:
        """`run` on each stretch's rows, joined."""
        if self.first == self.last:
            return run(timeline, slice(None))
        columns: dict[str, Any] = {}
        current = None
        for stretch in self.one_by_one():
            inside = (day >= stretch.days[0]) & (day <= stretch.days[1])
            rows, versions = np.flatnonzero(inside), np.flatnonzero(inside[timeline.row])
            its_timeline = timeline.take(rows, versions)
            result = run(its_timeline, rows)
            taken = stretch._reached(stretch.first if current else 0, its_timeline, day[rows])
            for name, values in vars(result).items():
                if isinstance(values, np.ndarray):
                    if name not in columns:
                        columns[name] = np.empty((len(day), *values.shape[1:]), values.dtype)
                    columns[name][rows[taken]] = values[taken]
            has_begun = (day[rows][its_timeline.row] >= stretch._start(stretch.first)).any()
            if current is None or has_begun:  # the rule is that of the last stretch with an actual
                current = result
        assert current
        return replace(current, **columns)
