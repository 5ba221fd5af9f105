"""The bytes of a block of roll-up cells. Part of the store's format.

A block is its cells one after the other, and its layout names their columns, as in
`width,mae=0,count=u1`. Each has the narrowest type that holds its values exactly, a double if none
is named, and one that is 0 throughout takes no room. The FIELDS that a layout does not name follow
the others. A sum that it does not name reads as NaN until the roll-ups are rebuilt.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from .. import frames
from ..array_types import Array, Ints
from .spans import Spans, day_line

FIELDS = {
    "day": "i4",
    "group": "i4",
    "actual_group": "i4",
    "count": "i4",
    "hour": "u1",
    "outcome": "u1",
}
_ZERO, _DOUBLE = "0", "f8"
_TYPES = (_ZERO, "u1", "i2", "i4", _DOUBLE)  # each holds all that those before it do
_CACHED_BYTES = 2**19  # cells are packed and unpacked in parts that fit the processor's cache


def sums_in(layout: str) -> list[str]:
    return [name for name in _types(layout) if name not in FIELDS]


def layout_for(columns: Mapping[str, Array], layouts: Iterable[str] = ()) -> str:
    """The narrowest layout that holds these columns, and any block of the other `layouts`."""
    others = [*map(_types, layouts)]

    def named(name: str) -> str:
        needed = _narrowest(columns[name]), *(types.get(name, _DOUBLE) for types in others)
        if name == "count":  # so that a cell has a size, even in a block without any
            needed += ("u1",)
        return f"{name}={max(needed, key=_TYPES.index)}".removesuffix(f"={_DOUBLE}")

    return ",".join(map(named, columns))


def pack(columns: Mapping[str, Array], layout: str) -> Array:
    """Each cell as plain bytes, which numpy moves faster than records."""
    packed = np.empty(len(columns["day"]), cell := _cell_type(layout))
    step = _CACHED_BYTES // cell.itemsize
    for start in range(0, len(packed), step):
        for name in cell.names or ():
            packed[name][start : start + step] = columns[name][start : start + step]
    return packed.view(f"V{cell.itemsize}")


class Blocks:
    """Stored blocks, given each one's track, layout and bytes."""

    def __init__(self, tracks: Array, layouts: Array, contents: Array) -> None:
        self._contents = contents
        self._layout_codes, self.layouts = pd.factorize(layouts)
        self._bytes = np.fromiter(map(len, contents), np.int64)
        cell_bytes = np.array([_cell_type(layout).itemsize for layout in self.layouts], np.int64)
        self._sizes = self._bytes // cell_bytes[self._layout_codes]
        self.track = np.repeat(tracks, self._sizes)  # of each cell

    def cells(self, spans: Spans, dtypes: Mapping[str, str]) -> pd.DataFrame:
        """Those in the spans, with their `track` and these fields and sums."""
        cells = {"track": self.track} | self.columns(dtypes)
        if not (is_wanted := spans.holds_sorted(self.track, cells["day"])).all():
            cells = {name: column[is_wanted] for name, column in cells.items()}
        zero = np.broadcast_to(0.0, len(cells["day"]))  # which takes no memory
        return pd.DataFrame({n: cells.get(n, zero) for n in ("track", *dtypes)}, copy=False)

    def replaced(
        self, spans: Spans, track: Ints, columns: Mapping[str, Array], starts: Ints
    ) -> tuple[str, list[memoryview]]:
        """With other cells in the spans: the layout, and the bytes of the blocks.

        `starts` are the first days of those blocks, on `day_line`.
        """
        day = self.columns({"day": "i8"})["day"]
        stays = np.flatnonzero(~spans.holds_sorted(self.track, day))
        layout = layout_for(columns, self.layouts if len(stays) else ())
        packed, line = pack(columns, layout), day_line(track, columns["day"])
        if len(stays):
            earlier_line = day_line(self.track, day)[stays]
            places = earlier_line.searchsorted(line)
            packed = np.insert(self.packed_as(layout)[stays], places, packed)
            line = np.insert(earlier_line, places, line)
        content, edges = packed.view(np.uint8).data, line.searchsorted(starts) * packed.itemsize
        return layout, [content[a:b] for a, b in pairwise([*edges.tolist(), len(content)])]

    def columns(self, dtypes: Mapping[str, str]) -> dict[str, Array]:
        """The cells' fields and sums of these names, but for sums that every block leaves out."""
        columns = {
            name: np.zeros(len(self.track), dtype)
            for name, dtype in dtypes.items()
            if name in FIELDS or any(_types(layout).get(name) != _ZERO for layout in self.layouts)
        }
        self._unpack(columns)
        return columns

    def packed_as(self, layout: str) -> Array:
        """The cells as `pack` would give them in that layout."""
        cell = _cell_type(layout)
        if [*self.layouts] == [layout]:
            return np.frombuffer(b"".join(self._contents), f"V{cell.itemsize}")
        packed = np.zeros(len(self.track), cell)
        self._unpack({name: packed[name] for name in cell.names or ()})
        return packed.view(f"V{cell.itemsize}")

    def _unpack(self, columns: dict[str, Array]) -> None:
        """Fill columns of zeros with the fields and sums of their names."""
        starts = np.append(0, self._sizes.cumsum())
        for part in frames.batch_slices(self._bytes, _CACHED_BYTES):
            cells, codes = slice(starts[part.start], starts[part.stop]), self._layout_codes[part]
            for code in {*codes.tolist()}:
                layout, in_layout = self.layouts[code], codes == code
                packed = np.frombuffer(
                    b"".join(self._contents[part][in_layout]), _cell_type(layout)
                )
                places = slice(None) if in_layout.all() else np.repeat(in_layout, self._sizes[part])
                types = _types(layout)
                for name, column in columns.items():
                    if types.get(name) != _ZERO:
                        column[cells][places] = packed[name] if name in types else np.nan


@cache
def _types(layout: str) -> dict[str, str]:
    named = (item.partition("=") for item in layout.split(","))
    types = {name: code or _DOUBLE for name, _, code in named}
    return types | {name: code for name, code in FIELDS.items() if name not in types}


@cache
def _cell_type(layout: str) -> np.dtype[np.void]:
    stored = {name: code for name, code in _types(layout).items() if code != _ZERO}
    return np.dtype([(name, f"<{code}") for name, code in stored.items()])


def _narrowest(column: Array) -> str:
    lowest, highest = column.min(initial=0), column.max(initial=0)
    if lowest == highest == 0:
        return _ZERO
    for code in _TYPES[1:-1]:
        if np.iinfo(code).min <= lowest and highest <= np.iinfo(code).max:
            is_whole = column.dtype.kind != "f" or (column.astype(code) == column).all()
            return code if is_whole else _DOUBLE
    return _DOUBLE
