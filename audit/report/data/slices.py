"""Figures with their intervals for cells of rows, by the rules of `coverage`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ... import times
from ...arrays import Array, Floats, Ints, combine, number, order_by
from ...columns import Columns
from ...legacy import figures
from ...legacy.keys import natural
from ...legacy.splitter import Key
from ...stats import outcomes
from ...stats.design_effect import wilson
from ...store.catalog import Catalog
from ...text.export import records
from .history import Cell, DailyHistory, Recall, counts_of
from .verdicts import CONFIDENCE

_MOST_VALUES = 50
_KEPT = ("n", "covered", "picp", "n_active", "picp_active", "picp_low", "picp_high", "mpiw")

Row = dict[str, Any]


@dataclass
class Slicer:
    """`used` gathers the history that the intervals rest on."""

    catalog: Catalog
    recall: Recall
    used: list[DailyHistory] = field(default_factory=list)

    def evidence(self, key: str, cells: Sequence[Cell], cell: Ints, rows: Columns) -> Columns:
        """Daily counts of the period and of the days before it, sorted by cell and day."""
        earlier = self.recall(key, cells)
        self.used += counts_of(key, cells, earlier)
        daily = Columns.concat([figures.daily_evidence(cell, rows), earlier])
        return daily.take(order_by(daily.key("cell", "day")))

    def measure(
        self, tracks: Ints, cell: Ints, rows: Columns, effect: Floats, freedom: Floats
    ) -> pd.DataFrame:
        """`tracks`, `effect` and `freedom` have one element for each cell."""
        flavour = self.catalog.of_tracks(tracks)(figures.flavours(self.catalog))
        sums = figures.totals(cell, len(tracks), rows)
        sums["sets"] = figures.is_set(flavour) * 1.0
        table = pd.DataFrame(figures.figures(sums, flavour, effect, freedom))
        return table.assign(covered_active=sums["covered_active"].astype(np.int64))

    def by_date(
        self, rows: Columns, starts: Array, effect: Floats, freedom: Floats
    ) -> dict[int, list[Row]]:
        """Per track, by each row's first day of its month or week. These borrow the track's D."""
        cell, firsts = number(combine([rows["track"], starts]))
        tracks = rows["track"][firsts]
        table = self.measure(tracks, cell, rows, effect[tracks], freedom[tracks])[list(_KEPT)]
        table.insert(0, "from", times.day_text(starts[firsts]))
        return _by_track(tracks, table)

    def by_key(self, key: str, rows: Columns) -> dict[int, list[Row]]:
        """Per track, by hour or by a group. `under` allows for the number of the track's cells."""
        rows = rows.take(outcomes.is_scored(rows["outcome"]))
        cell, cells = labelled(self.catalog, rows, key)
        kept = _commonest(cells, np.bincount(cell, minlength=len(cells)))
        if not kept:
            return {}
        place = np.full(len(cells), -1)
        place[kept] = np.arange(len(kept))
        rows, cell, cells = rows.take(place[cell] >= 0), place[cell], [cells[i] for i in kept]
        cell, tracks = cell[cell >= 0], np.array([track for track, _ in cells])
        noise = figures.design_effects(self.evidence(key, cells, cell, rows), len(cells))
        table = self.measure(tracks, cell, rows, *noise)
        level = self.catalog.of_tracks(tracks)(lambda track: track.level, float)
        under = clearly_under(table, level, *noise, family=np.bincount(tracks)[tracks])
        table = table[list(_KEPT)].assign(under=under)
        table.insert(0, "value", [value for _, value in cells])
        return _by_track(tracks, table)


def labelled(catalog: Catalog, rows: Columns, key: str) -> tuple[Ints, list[Cell]]:
    """Each row's cell by its track and its value of a key, which is "" where it has none."""
    if not key or not rows.size:
        cell, firsts = number(rows["track"])
        return cell, [(track, "") for track in rows["track"][firsts].tolist()]
    coder = Key(catalog, key)
    codes = coder.codes(rows)
    cell, firsts = number(combine([rows["track"], codes]))
    values = ("" if pd.isna(value) else str(value) for value in coder.labels(codes[firsts]))
    return cell, list(zip(rows["track"][firsts].tolist(), values, strict=True))


def clearly_under(
    table: pd.DataFrame, level: Array, effect: Floats, freedom: Floats, *, family: Ints
) -> Array:
    """Whether a cell is under its target, with Bonferroni's allowance for its family's size."""
    hits, rows = table["covered_active"].to_numpy(), table["n_active"].to_numpy()
    under = np.zeros(len(table), bool)
    for size in np.unique(family).tolist():
        high = wilson(hits, rows, effect, freedom, confidence=1 - (1 - CONFIDENCE) / size)[1]
        under |= (family == size) & (high < level)
    return under


def _commonest(cells: Sequence[Cell], sizes: Ints) -> list[int]:
    """In order, each track's largest cells. A track with only one gets none."""
    places: dict[int, list[int]] = {}
    for place in sorted(range(len(cells)), key=lambda i: (cells[i][0], natural(cells[i][1]))):
        places.setdefault(cells[place][0], []).append(place)
    kept = []
    for own in places.values():
        if len(own) > 1:
            largest = set(sorted(own, key=lambda place: -sizes[place])[:_MOST_VALUES])
            kept += [place for place in own if place in largest]
    return kept


def _by_track(tracks: Ints, table: pd.DataFrame) -> dict[int, list[Row]]:
    found: dict[int, list[Row]] = {}
    for track, row in zip(tracks.tolist(), records(table), strict=True):
        found.setdefault(track, []).append(row)
    return found
