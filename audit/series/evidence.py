"""What a series' rows show of its facts, in a form that no order of loading can change.

A series' evidence is a few named sets of stamps, stored as JSON text. Adding rows is a union, so
the same rows always give the same sets. A fleet's series mostly share theirs, which is why the
functions of it are cached.
"""

import json
from collections.abc import Callable
from functools import cache, cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..array_types import Vector
from ..times import DAY
from .stamp_sets import StampSet, runs_by_owner

# The sets. Times are on the series' clock, and a name that ends in a slash takes a label.
TARGETS, MODEL_TARGETS, ACTUALS = "targets", "targets/", "actuals"
ISSUES = "issues/"  # by model, to the minute, where no horizon is named
OFFSET_DAYS, ISSUE_OFFSET_DAYS = "offset/", "issue offset/"  # by offset, the UTC days that had it
LAST_DAYS = "last days"  # the days whose stamps are said to end a period
CUTOFF_LEADS = "cutoff leads"  # seconds from a backtest's cutoff to its target
LEAD_DAYS = "lead days"  # whole days from an issue to its target, which an undo may leave in
CODES = "code/"  # by actual that looks like a code for no value, its targets


class StampSets(dict[str, StampSet]):
    """The evidence of one series. It is never changed, and so can be the key of a cache."""

    def __hash__(self) -> int:  # type: ignore[override]
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.items()))

    @staticmethod
    def from_text(text: str) -> "StampSets":
        return StampSets(
            {name: StampSet.from_list(runs) for name, runs in json.loads(text).items()}
        )

    def to_text(self) -> str:
        lists = {name: stamps.to_list() for name, stamps in self.items()}
        return json.dumps(lists, sort_keys=True, separators=(",", ":"))

    def labelled(self, name: str) -> dict[str, StampSet]:
        """The sets of a name that takes a label, by label, in the labels' order."""
        return {key[len(name) :]: self[key] for key in sorted(self) if key.startswith(name)}


class Evidence:
    """Of several series, by id. `read` gives the stored text of the ones that it is asked for."""

    def __init__(self, read: Callable[[list[int]], dict[int, str]] = lambda ids: {}) -> None:
        self._read = read
        self.sets: dict[int, StampSets] = {}
        self._changed: set[int] = set()

    def fetch(self, ids: list[int]) -> None:
        if wanted := [id_ for id_ in ids if id_ not in self.sets]:
            from_text = cache(StampSets.from_text)
            self.sets |= dict.fromkeys(wanted, StampSets())
            self.sets |= {id_: from_text(text) for id_, text in self._read(wanted).items()}

    def changed_texts(self) -> dict[int, str]:
        to_text = cache(StampSets.to_text)
        return {id_: to_text(self.sets[id_]) for id_ in self._changed}

    def forget(self, ids: list[int]) -> None:
        self.sets |= dict.fromkeys(ids, StampSets())
        self._changed.update(ids)

    def forget_days(self, ids: list[int], first: int, last: int) -> tuple[int, int]:
        """Drop all that the targets on some days of the series' clocks may have shown.

        Returns the days whose rows may show some of that too, and so must be added again.
        """
        cut = cache(lambda sets: _without_days(sets, first, last))
        reach = max((cut(self.sets[id_])[1] for id_ in ids), default=0)
        self.sets |= {id_: cut(self.sets[id_])[0] for id_ in ids}
        self._changed.update(ids)
        return first - reach, last + reach

    def add(self, *observed: "Observed") -> None:
        joined = cache(_joined)

        @cache
        def union(sets: StampSets, name: str, runs: bytes) -> StampSets | None:
            """None if that adds nothing."""
            stamps = joined(sets.get(name), runs)
            return None if stamps == sets.get(name) else StampSets({**sets, name: stamps})

        additions = [*chain(*observed)]
        self.fetch([*{id_ for _, by_series in additions for id_ in by_series}])
        for name, by_series in additions:
            for series, runs in by_series.items():
                if after := union(self.sets[series], name, runs):
                    self.sets[series] = after
                    self._changed.add(series)


Observed = list[tuple[str, dict[int, bytes]]]  # a set's name, and its runs by series


def observe(name: str, series: Vector, stamps: Vector, labels: Any = None) -> Observed:
    """The distinct stamps of each series, and of each of its labels."""
    if not len(stamps):
        return []
    owner, stamps = np.asarray(series, np.int64), np.asarray(stamps)
    if labels is None:
        return [(name, dict(runs_by_owner(owner, stamps)))]
    coded = pd.Categorical(labels)
    observed: Observed = [(f"{name}{label}", {}) for label in coded.categories.tolist()]
    count = len(observed)
    for code, runs in runs_by_owner(owner * count + coded.codes, stamps):
        observed[code % count][1][code // count] = runs
    return observed


def _joined(earlier: StampSet | None, runs: bytes) -> StampSet:
    return earlier.add(StampSet(runs).stamps()) if earlier else StampSet(runs)


def _without_days(sets: StampSets, first: int, last: int) -> tuple[StampSets, int]:
    """Also how many days away from those a row may lie that showed some of what is dropped."""
    kept = {}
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
            kept[name] = stamps
    reach = 2 + (most - least + 1 if LEAD_DAYS in sets else 0)
    return StampSets(kept), reach
