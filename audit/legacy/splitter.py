"""Numbering rows by their keys, and putting figures beside those keys' labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Ints, combine, number, order_by
from ..columns import Columns
from ..store.catalog import Catalog, Track
from .keys import ROW_KEYS, natural
from .selection import TRACK_KEYS, group_codes, track_value

# Working columns that sit beside keys start with a comma, which no key's name can hold.
FLAVOUR = ",flavour"


class Key:
    """One key's integer codes, which agree across batches of rows, and their labels."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.name = name
        self._catalog = catalog
        self._codes: dict[Any, int] = {}

    def codes(self, rows: Columns) -> Array:
        if self.name in ROW_KEYS:
            return ROW_KEYS[self.name][0](rows)
        local, labels = group_codes(self._catalog, rows, self.name)
        return np.array([self._code(label) for label in labels], np.int64)[local]

    def of_track(self, track: Track) -> int:
        return self._code(track_value(self._catalog, track, self.name) or None)

    def labels(self, codes: Ints) -> Any:
        which, rows = number(combine([codes]))
        if self.name in ROW_KEYS:
            distinct = ROW_KEYS[self.name][1](codes[rows])
        else:
            known = np.array(list(self._codes), float if self.name == "level" else object)
            distinct = known[codes[rows]]
        return (
            distinct[which]
            if distinct.dtype.kind in "if"
            else pd.Series(distinct).array.take(which)
        )

    def ranks(self, codes: Ints) -> Ints:
        """Integers that sort as the labels should."""
        if self.name in ROW_KEYS:
            return codes
        labels = list(self._codes)
        order = sorted(range(len(labels)), key=lambda code: natural(labels[code]))
        return np.argsort(order)[codes]

    def _code(self, label: object) -> int:
        return self._codes.setdefault(label, len(self._codes))


class Splitter:
    """Numbers rows by several keys at once."""

    def __init__(
        self, catalog: Catalog, names: Sequence[str], flavour: Callable[[Track], int]
    ) -> None:
        self._flavour = flavour
        self.keys = {name: Key(catalog, name) for name in names}
        self._catalog = catalog

    def split(self, rows: Columns) -> tuple[Ints, Columns]:
        """Each row's number, and for each number its keys' codes and its FLAVOUR."""
        tracks = self._catalog.of_tracks(rows["track"])
        # The track's keys are combined per track first, which spares a pass over the rows for each.
        getters = {name: key.of_track for name, key in self.keys.items() if name in TRACK_KEYS}
        of_track = Columns(
            {
                name: np.array([getter(track) for track in tracks.items], np.int64)
                for name, getter in (getters | {FLAVOUR: self._flavour}).items()
            }
        )
        kinds = number(combine(list(of_track.values())))[0]
        of_row = Columns({n: k.codes(rows) for n, k in self.keys.items() if n not in getters})
        codes, firsts = number(combine([tracks.each(kinds), *of_row.values()]))
        return codes, Columns(of_track.take(tracks.codes[firsts]) | of_row.take(firsts))

    def table(self, codes: Columns, figures: Mapping[str, Any]) -> pd.DataFrame:
        """Figures beside their keys' labels, in the keys' order."""
        labels = {name: key.labels(codes[name]) for name, key in self.keys.items()}
        frame = pd.DataFrame({**labels, **figures}, copy=False)
        if not self.keys:
            return frame
        order = order_by([key.ranks(codes[name]) for name, key in self.keys.items()])
        return frame if isinstance(order, slice) else frame.iloc[order].reset_index(drop=True)
