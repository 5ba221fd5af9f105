"""What a series' rows show of its facts, in a form that no order of loading can change.

A series' evidence is a few named sets of stamps, kept as JSON text. Adding rows is a union, so the
same rows always give the same text. A fleet's series mostly share theirs, which is why the
functions of it are cached.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd

from .. import frames
from ..array_types import Ints, Vector
from ..times import DAY
from .stamp_sets import NO_STAMPS, StampSet

NO_EVIDENCE = "{}"

# The sets. Times are on the series' clock, and a name that ends in a slash takes a label.
TARGETS, MODEL_TARGETS, ACTUALS = "targets", "targets/", "actuals"
ISSUES = "issues/"  # by model, to the minute, where no horizon is named
OFFSET_DAYS, ISSUE_OFFSET_DAYS = "offset/", "issue offset/"  # by offset, the UTC days that had it
LAST_DAYS = "last days"  # the days whose stamps are said to end a period
CUTOFF_LEADS = "cutoff leads"  # seconds from a backtest's cutoff to its target
LEAD_DAYS = "lead days"  # whole days from an issue to its target, which an undo may leave in
CODES = "code/"  # by actual that looks like a code for no value, its targets


class Evidence:
    """Of several series, by id. `read` gives the stored text of the ones that it is asked for."""

    def __init__(self, read: Callable[[list[int]], dict[int, str]] = lambda ids: {}) -> None:
        self._read = read
        self.texts: dict[int, str] = {}
        self.changed: set[int] = set()

    def fetch(self, ids: list[int]) -> None:
        if wanted := [id_ for id_ in ids if id_ not in self.texts]:
            self.texts |= dict.fromkeys(wanted, NO_EVIDENCE) | self._read(wanted)

    def forget(self, ids: list[int]) -> None:
        self.texts |= dict.fromkeys(ids, NO_EVIDENCE)
        self.changed.update(ids)

    def forget_days(self, ids: list[int], first: int, last: int) -> tuple[int, int]:
        """Drop all that the targets on some days of the series' clocks may have shown.

        Returns the days whose rows may show some of that too, and so must be added again.
        """
        cut = cache(lambda text: _without_days(text, first, last))
        reach = max((cut(self.texts[id_])[1] for id_ in ids), default=0)
        self.texts |= {id_: cut(self.texts[id_])[0] for id_ in ids}
        self.changed.update(ids)
        return first - reach, last + reach

    def add(self, *observed: "Observed") -> None:
        by_series = defaultdict(list)
        for sets in observed:
            for series, name, stamps in sets:
                by_series[series].append((name, stamps))
        self.fetch(list(by_series))
        known: dict[object, str] = {}
        for series, additions in by_series.items():
            text = self.texts[series]
            if (key := (text, *additions)) not in known:
                known[key] = _union(text, additions)
            if known[key] != text:
                self.texts[series] = known[key]
                self.changed.add(series)


Observed = list[tuple[int, str, bytes]]  # a series, a set's name and its sorted stamps


def observe(name: str, series: Vector, stamps: Vector, labels: Vector | None = None) -> Observed:
    """The distinct stamps of each series, and of each of its labels."""
    if not len(stamps):
        return []
    owner, names = np.asarray(series, np.int64), [name]
    if labels is not None:
        codes, distinct = pd.factorize(labels)
        owner, names = owner * len(distinct) + codes, [f"{name}{label}" for label in distinct]
    line = _distinct(frames.time_line(owner, stamps))
    if (line[1:] < line[:-1]).any():
        line = _distinct(np.sort(line))
    owner, stamps = frames.split_time_line(line)
    starts = np.flatnonzero(np.append(True, owner[1:] != owner[:-1]))
    return [
        (code // len(names), names[code % len(names)], stamps[start:stop].tobytes())
        for code, (start, stop) in zip(
            owner[starts].tolist(), pairwise([*starts.tolist(), len(owner)]), strict=True
        )
    ]


def _distinct(line: Ints) -> Ints:
    return np.asarray(line[np.append(True, line[1:] != line[:-1])])


def _union(text: str, additions: list[tuple[str, bytes]]) -> str:
    sets = json.loads(text)
    for name, stamps in additions:
        earlier = StampSet.from_list(sets[name]) if name in sets else NO_STAMPS
        sets[name] = earlier.add(np.frombuffer(stamps, np.int64)).to_list()
    return _as_text(sets)


def _without_days(text: str, first: int, last: int) -> tuple[str, int]:
    """Also how many days away from those a row may lie that showed some of what is dropped."""
    sets, kept = stamp_sets(text), {}
    least, most = sets[LEAD_DAYS].first[[0, -1]].tolist() if LEAD_DAYS in sets else (0, 0)
    for name, stamps in sets.items():
        kind = "".join(name.partition("/")[:2])
        start, end = first, last
        if kind in (ISSUES, ISSUE_OFFSET_DAYS):
            start, end = first - most - 1, last - least
        if kind in (OFFSET_DAYS, ISSUE_OFFSET_DAYS, LAST_DAYS):  # a UTC day may be a day off
            stamps = stamps.without(start - 1, end + 1)
        elif kind != LEAD_DAYS:
            stamps = stamps.without(start * DAY, (end + 1) * DAY - 1)
        if stamps.size and kind != CUTOFF_LEADS:
            kept[name] = stamps.to_list()
    reach = 2 + (most - least + 1 if LEAD_DAYS in sets else 0)
    return _as_text(kept), reach


def _as_text(sets: dict[str, list[int]]) -> str:
    return json.dumps(sets, sort_keys=True, separators=(",", ":"))


@lru_cache(maxsize=256)
def stamp_sets(text: str) -> dict[str, StampSet]:
    return {name: StampSet.from_list(packed) for name, packed in json.loads(text).items()}


def labelled(sets: dict[str, StampSet], name: str) -> dict[str, StampSet]:
    """The sets of a name that takes a label, by label."""
    return {key[len(name) :]: stamps for key, stamps in sets.items() if key.startswith(name)}
