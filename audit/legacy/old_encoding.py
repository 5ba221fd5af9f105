"""Numbers for a source's series, bands and groups that mean the same in all its chunks."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, Ints, combine, compact, constant, is_constant, number, pick
from ..columns import Columns


class Band(NamedTuple):
    """A track as a source spells it, less its series."""

    model: str
    horizon: str
    kind: str
    level: float
    lower_quantile: float | None
    upper_quantile: float | None


class Vocabulary(dict[Any, int]):
    """Numbers distinct values in the order met."""

    def codes(self, values: list[Any]) -> Ints:
        return np.array([self.setdefault(value, len(self)) for value in values], np.int64)


@dataclass
class Names:
    """What the codes in staged rows stand for."""

    series: Vocabulary = field(default_factory=Vocabulary)
    bands: Vocabulary = field(default_factory=Vocabulary)
    groups: Vocabulary = field(default_factory=lambda: Vocabulary({"{}": 0}))

    def encode(self, frame: pd.DataFrame) -> Columns:
        rows = Columns()
        if frame.empty:
            return rows
        given: dict[Hashable, Any] = {name: column.values for name, column in frame.items()}
        rows["series"] = _codes(given.pop("series"), self.series, "")
        if "groups" in given:
            rows["group"] = _codes(given.pop("groups"), self.groups, "{}")
        if "level" in given:
            parts = [given.pop(name) for name in Band._fields]
            band, firsts = number(combine([*map(_factors, parts)]))
            spelled = zip(*(_objects(part[firsts]) for part in parts), strict=True)
            rows["band"] = pick(self.bands.codes([Band(*one) for one in spelled]), band)
        for name, column in given.items():
            rows[str(name)] = compact(column) if column.dtype.kind in "fi" else _objects(column)
        return rows


def _objects(values: Any) -> Array:
    return np.where(pd.isna(values), None, np.asarray(values, object))  # type: ignore[call-overload, no-any-return]


def _codes(column: Any, vocabulary: Vocabulary, blank: Hashable) -> Ints:
    text = column if isinstance(column, pd.Categorical) else pd.Categorical(column)
    return pick(vocabulary.codes([*text.categories.tolist(), blank]), compact(text.codes))


def _factors(column: Any) -> Array:
    if isinstance(column, pd.Categorical):
        return compact(column.codes)
    values = compact(column)
    return constant(0, len(values)) if is_constant(values) else pd.factorize(values)[0]
