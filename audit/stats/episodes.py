"""From a unit's signals to its episodes: one lasting fault is one episode."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .alarms import CLEARED, FIRED

WHOLE = ""
# Sorts after the detector's signals of the same day.
DISMISSED = 2


class Signal(NamedTuple):
    day: int
    kind: int
    slice: str = WHOLE


@dataclass
class Episode:
    start: int
    whole: bool
    end: int | None = None
    # The days on which it fired at its own scope, and every slice that fired during it.
    firings: list[int] = field(default_factory=list)
    slices: list[str] = field(default_factory=list)
    # It ended because a fault of the whole unit took over, not because it mended.
    overtaken: bool = False


def episodes(signals: Iterable[Signal], *, young: int) -> list[Episode]:
    """Fold signals into episodes, of which at most one is open at a time.

    When the whole unit fires, an episode of slices that began within `young` days is the same
    fault and widens; an older one ends there. DISMISSED is a person ending the open episode.
    """
    found: list[Episode] = []
    failing: set[str] = set()
    for day, kind, name in sorted(signals):
        current = found[-1] if found and found[-1].end is None else None
        if kind == FIRED:
            if name == WHOLE:
                failing.clear()
                if current and not current.whole and day - current.start > young:
                    current.end, current.overtaken, current = day, True, None
            if current is None:
                found.append(current := Episode(day, whole=WHOLE in failing))
            if WHOLE not in failing:
                failing.add(name)
            if name == WHOLE and not current.whole:
                current.whole, current.firings = True, []
            if name != WHOLE and name not in current.slices:
                current.slices.append(name)
            if current.firings[-1:] != [day] and (
                current.whole == (name == WHOLE) or not current.firings
            ):
                current.firings.append(day)
            continue
        if kind == CLEARED:
            failing.discard(name)
        if current and (kind == DISMISSED or not failing):
            current.end = day
    return found
