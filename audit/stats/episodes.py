"""From a monitor's signals to its episodes: one lasting fault is one episode, and so one alert."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .alarms import FIRED, LAPSED

# In place of a slice's name, for the monitor as a whole.
WHOLE = ""
# A person resolved the alert. It sorts after the alarms' signals of the same day.
DISMISSED = 3


class Signal(NamedTuple):
    day: int
    kind: int  # FIRED, CLEARED, LAPSED or DISMISSED
    slice: str = WHOLE


@dataclass
class Episode:
    start: int
    whole: bool  # the monitor as a whole fails, and not only some slices
    end: int | None = None
    # The days on which it fired (only as a whole, once it is `whole`), and every slice that fired.
    firings: list[int] = field(default_factory=list)
    slices: list[str] = field(default_factory=list)
    # It ended because a fault of the whole monitor took over, not because it recovered.
    overtaken: bool = False
    lapsed: bool = False  # it ended because the last of its slices stopped occurring

    def add_firing(self, day: int, name: str) -> None:
        if name == WHOLE and not self.whole:
            self.whole, self.firings = True, []
        if name != WHOLE and name not in self.slices:
            self.slices.append(name)
        if not self.firings or (self.whole == (name == WHOLE) and self.firings[-1] != day):
            self.firings.append(day)


def to_episodes(signals: Iterable[Signal], same_fault_days: int) -> list[Episode]:
    """Fold signals into episodes, of which at most one is open at a time.

    An episode starts with a firing, and ends when all that fired has cleared or a person dismisses
    it. When the whole monitor fires, an episode of slices that began within `same_fault_days`
    widens; an older one ends there.
    """
    episodes: list[Episode] = []
    failing: set[str] = set()
    for day, kind, name in sorted(signals):
        current = episodes[-1] if episodes and episodes[-1].end is None else None
        if kind != FIRED:
            if kind != DISMISSED:
                failing.discard(name)
            if current and (kind == DISMISSED or not failing):
                current.end, current.lapsed = day, kind == LAPSED
            continue
        if name == WHOLE:
            failing.clear()
            if current and not current.whole and day - current.start > same_fault_days:
                current.end, current.overtaken, current = day, True, None
        if current is None:
            episodes.append(current := Episode(day, whole=WHOLE in failing))
        if WHOLE not in failing:
            failing.add(name)
        current.add_firing(day, name)
    return episodes
