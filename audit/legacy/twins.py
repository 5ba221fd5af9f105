"""Scoring a family of series on the layout that a load gave to the first of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, combine, in_strict_order, number, order_by, run_starts
from ..columns import Columns
from ..stats import outcomes
from ..store.catalog import Catalog, Spread, Track
from . import figures, rollups, scoring
from .panels import Family, Panel

_BLOCK_ROWS = 130_000  # what the processor's cache holds
_BATCH_ROWS = 1_000_000
_OWN = outcomes.SIDE | outcomes.SHAPE  # the rest of an outcome follows from the layout


@dataclass(frozen=True)
class _Band:
    """The forecasts whose bounds come from the same two columns."""

    lower: Floats  # one line for each series
    upper: Floats
    rows: Ints | slice
    tracks: Spread[Track]
    cell: Ints  # sorted
    keys: Columns  # of the cells


class Twins:
    def __init__(
        self, catalog: Catalog, panel: Panel, family: Family, first: Columns, *, hourly: bool
    ) -> None:
        """`first` holds the scored rows of the first series, whose bounds are marks."""
        self._catalog, self._panel, self._family = catalog, panel, family
        self._actual = family.table(panel.actual)
        skipped = (first["outcome"] & outcomes.MISSING) > 0
        self._skipped = rollups.to_cells(first.take(skipped), hourly=hourly)
        first = first.take(~skipped)
        (low_row, low), (high_row, high) = map(panel.read_marks, (first["lower"], first["upper"]))
        first["row"] = np.maximum(low_row, high_row)
        first["outcome"] = first["outcome"] & ~np.uint8(_OWN)
        self._first = first
        band, examples = number(combine([low, high]))
        self._bands = [
            self._band(first.take(band == place), int(low[row]), int(high[row]), hourly)
            for place, row in enumerate(examples.tolist())
        ]

    def is_sound(self) -> bool:
        """Whether the rows that share a target give one actual, so that each can use its own."""
        key, rows = self._first.key("target_time", "case"), self._first["row"]
        if in_strict_order(key):
            return True
        target, examples = number(combine(key))
        leading = np.arange(self._family.length)
        leading[rows] = rows[examples][target]
        later = np.flatnonzero(leading != np.arange(len(leading)))
        these, those = (self._actual.take(some, axis=1) for some in (later, leading[later]))
        return bool(((these == those) | (np.isnan(these) & np.isnan(those))).all())

    def cells(self) -> Iterator[Columns]:
        """Add the other series to the catalog. The roll-ups of all then come in batches."""
        names = self._family.names
        own = self._catalog.of_tracks(self._first["track"]).items
        labels = [self._panel.labels.get(name, {}) for name in names[1:]]
        copies = self._catalog.add_copies(own, names[1:], labels)
        ids = np.vstack([[track.id for track in own], copies])
        step = -(-_BATCH_ROWS // self._first.size)
        every = range(len(names))
        return (self._cells(every[at : at + step], ids) for at in every[::step])

    def _band(self, rows: Columns, low: int, high: int, hourly: bool) -> _Band:
        lower, upper = (
            self._family.table(self._panel.bounds[column])
            if column >= 0
            else np.broadcast_to(open_end, self._actual.shape)
            for column, open_end in ((low, -np.inf), (high, np.inf))
        )
        cell, keys = rollups.cell_keys(rows, hourly=hourly)
        order = order_by([cell])
        at, tracks = rows["row"][order], self._catalog.of_tracks(rows["track"][order])
        in_a_row = np.array_equal(at, np.arange(at[0], at[0] + len(at)))
        own = slice(at[0], at[-1] + 1) if in_a_row else at
        return _Band(lower, upper, own, tracks, cell[order], keys)

    def _cells(self, series: range, ids: Ints) -> Columns:
        parts = [self._counted(band, series) for band in self._bands]
        gaps = self._skipped.size
        owner, cell = np.divmod(np.arange(len(series) * gaps), max(1, gaps))
        cells = Columns.concat([*parts, Columns(self._skipped.take(cell), owner=owner)])
        place = np.searchsorted(ids[0], cells["track"]) if ids.shape[1] > 1 else 0
        cells["track"] = ids[series.start :].take(cells.pop("owner") * ids.shape[1] + place)
        return cells

    def _counted(self, band: _Band, series: range) -> Columns:
        """The cells, with the first series' tracks and each one's `owner` among the series."""
        step, size = max(1, _BLOCK_ROWS // len(band.cell)), band.keys.size
        parts = []
        for at in range(series.start, series.stop, step):
            block = slice(at, min(at + step, series.stop))
            tables = {"lower": band.lower, "upper": band.upper, "actual": self._actual}
            rows = Columns({name: table[block, band.rows] for name, table in tables.items()})
            scoring.judge(rows, band.tracks)
            parts.append(_add_up(rows, band.cell))
            parts[-1]["place"] += (at - series.start) * size
        counted = Columns.concat(parts)
        owner = counted["place"] // size
        cells = band.keys.take(counted.pop("place") - owner * size)
        cells["outcome"] = cells["outcome"] | counted.pop("own")
        return Columns(cells | counted, owner=owner)


def _add_up(rows: Columns, cell: Ints) -> Columns:
    """Tables of judged rows, counted by line, cell and outcome. `cell` is sorted.

    Only totals are asked of widths and scores, so a cell's are all put with its hits.
    """
    outcome, size = rows["outcome"], int(cell[-1]) + 1
    kinds = int(outcome.max()) + 1
    slot = cell * kinds + outcome
    slot += np.arange(len(outcome))[:, None] * (size * kinds)
    count = np.bincount(slot.ravel(), minlength=len(outcome) * size * kinds)
    kept = count > 0
    kept[outcomes.HIT :: kinds] = True
    used = np.flatnonzero(kept)
    place = used // kinds
    cells = Columns(count=count[used], own=(used - place * kinds).astype(np.uint8), place=place)
    hits, starts = np.flatnonzero(cells["own"] == outcomes.HIT), np.flatnonzero(run_starts(cell))
    measured = None if kinds <= outcomes.PENDING else figures.MEASURED.take(outcome)
    for name in ("width", "score"):
        cells[name] = np.zeros(len(used))
        values = rows[name] if measured is None else rows[name] * measured
        cells[name][hits] = np.add.reduceat(values, starts, axis=1).ravel()
    return cells
