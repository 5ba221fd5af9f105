"""KEY=VALUE conditions, as selections and exclusions use them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints, number
from ..columns import Columns
from ..errors import InputError
from ..levels import parse_level
from ..store.catalog import Catalog, Track

TRACK_KEYS = ("series", "model", "horizon", "level")

Conditions = Mapping[str, object] | Iterable[str] | None


@dataclass(frozen=True)
class Where:
    """Every key must match; a key with several values matches any of them."""

    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @staticmethod
    def parse(conditions: "Conditions | Where") -> "Where":
        """From {"series": "north"}, {"series": ["north", "south"]} or ["series=north"]."""
        if isinstance(conditions, Where):
            return conditions
        pairs: list[tuple[str, object]] = []
        if isinstance(conditions, Mapping):
            for key, value in conditions.items():
                is_several = isinstance(value, Iterable) and not isinstance(value, str)
                several: Any = value if is_several else [value]
                pairs += [(key, one) for one in several]
        else:
            for text in [conditions] if isinstance(conditions, str) else conditions or ():
                key, equals, value = text.partition("=")
                if not equals or not key.strip():
                    raise InputError(f"{text!r} is not a condition. Write it as series=north.")
                pairs.append((key.strip(), value))
        values: dict[str, tuple[str, ...]] = {}
        for key, value in pairs:
            if isinstance(value, float) and value.is_integer():  # as a load spells it
                value = int(value)
            text = "" if value is None else str(parse_level(value) if key == "level" else value)
            values[key] = (*values.get(key, ()), text)
        return Where(values)

    def __str__(self) -> str:
        return ", ".join(f"{key}={'|'.join(values)}" for key, values in self.values.items())

    def admits(self, catalog: Catalog, track: Track) -> bool:
        """False if the track's own keys or its series' groups rule it out."""
        for key, values in self.values.items():
            value = track_value(catalog, track, key)
            if value is not None and str(value) not in values:
                return False
        return True

    def rows(self, catalog: Catalog, rows: Columns, keys: Sequence[str]) -> Bools:
        """Which rows or cells meet the conditions on the given group keys."""
        kept = np.ones(rows.size, bool)
        for key in keys:
            codes, labels = group_codes(catalog, rows, key)
            kept &= np.array([(label or "") in self.values[key] for label in labels], bool)[codes]
        return kept


def track_value(catalog: Catalog, track: Track, key: str) -> str | float | None:
    """A key's value where the track alone settles it."""
    series = catalog.series[track.series_id]
    if key == "series":
        return series.name
    if key in TRACK_KEYS:
        value: str | float = getattr(track, key)
        return value
    return series.labels.get(key)


def row_group_keys(catalog: Catalog) -> set[str]:
    """The groups that may vary from row to row."""
    return {key for group in catalog.groups for key in catalog.group_labels(group)}


def series_group_keys(catalog: Catalog) -> set[str]:
    return {key for series in catalog.series.values() if series.live for key in series.labels}


def group_codes(catalog: Catalog, rows: Columns, key: str) -> tuple[Ints, list[str | None]]:
    """Each row's value of a group, as codes into labels; code 0 is None.

    The value comes from the series, else from the forecast, else from the actual.
    """
    tracks = catalog.of_tracks(rows["track"])
    sources = [(tracks.codes, [catalog.owner(track).labels.get(key) for track in tracks.items])]
    for name in ("group", "actual_group"):
        ids = rows.optional(name)
        codes, firsts = number(ids)
        sources.append((codes, [catalog.group_labels(g).get(key) for g in ids[firsts].tolist()]))
    labels = pd.Index(sorted({v for _, values in sources for v in values if v is not None}))
    result = np.zeros(rows.size, np.int64)
    for codes, values in sources:
        if any(value is not None for value in values):
            found = (labels.get_indexer(pd.Index(values, dtype=object)) + 1)[codes]
            result = np.where(result > 0, result, found)
    return result, [None, *labels]
