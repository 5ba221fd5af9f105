"""Reading those of a source's targets whose rows may have changed since the last sync."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...settings.sources import SourceSettings
from ..loading.spill import Spill
from .connection import Values, set_aside
from .fingerprints import NO_ROWS, Fingerprinter, hash_cells
from .table import SourceTable

NO_TARGETS = pd.DataFrame(columns=["checksum", "page", "first_line"], dtype="int64")
NO_TARGETS = NO_TARGETS.astype({"checksum": "uint64"}).set_index(NO_ROWS["target"])


@dataclass(frozen=True)
class Scan:
    """Targets are known by their hashes. Of each one that was read, all the rows were."""

    batches: list[tuple[int, Callable[[], list[Any]]]]  # how many rows, and how to get them back
    rows: pd.DataFrame  # their fingerprints
    stale: pd.Index  # the remembered targets that these rows replace, or that are gone
    checksums: "pd.Series[int]"  # by target, where the engine gave them
    edge: str


def scan(
    table: SourceTable,
    entry: SourceSettings,
    known: pd.DataFrame,
    last_edge: str,
    spill: Spill,
    *,
    whole: bool,
) -> Scan:
    """Read the targets whose checksum is not the `known` one, or that a trusted watermark shows.

    Everything is read if `whole`, or wherever there is no quicker way to be sure.
    """
    name = next(iter(table.mapping.columns.get("target_time", ())), None)
    is_trusted, edge, listing = bool(entry.watermark and not entry.verify), "", None
    if entry.watermark and is_trusted:
        start, edge = table.edges(entry.watermark, entry.overlap, last_edge)
        if name and start is not None and not whole:
            selected, grouped = (
                f"{table.column(name)}, COUNT(*), 0",
                f"GROUP BY {table.column(name)}",
            )
            listing = table.since(selected, entry.watermark, start, grouped)
    elif name:
        listing = table.checksums(name)
    targets = _targets(listing or ())

    def read(batches: Iterable[Values], stale: pd.Index) -> Scan:
        fingerprinter = Fingerprinter(table.mapping, entry.options)
        kept, parts = [], []
        for values in batches:
            kept.append((len(values[0]), set_aside(values, spill)))
            parts.append(fingerprinter.of(values))
        rows = pd.concat(parts or [NO_ROWS], ignore_index=True)
        return Scan(kept, rows, stale, targets["checksum"], edge)

    if name and listing is not None and not whole:
        is_same = known["checksum"].reindex(targets.index, fill_value=0) == targets["checksum"]
        wanted = targets if is_trusted else targets[~is_same]
        if 2 * len(wanted) <= len(targets.index.union(known.index)):
            is_stale = known.index.isin(wanted.index)
            is_stale |= ~known.index.isin(targets.index) & (not is_trusted)
            found = read(table.rows_with(name, wanted["value"].tolist()), known.index[is_stale])
            # A driver may round a stamp, and a collation may take two spellings for one.
            counts = found.rows["target"].value_counts().reindex(wanted.index, fill_value=0)
            if (counts >= wanted["rows"]).all() and counts.sum() == len(found.rows):
                return found
    return read(table.every_row(), known.index)


def _targets(listing: Iterable[Values]) -> pd.DataFrame:
    """By target: its `value` in the table, how many `rows` have it, and their `checksum`."""
    columns: Values = [[], [], []]
    for batch in listing:
        for column, cells in zip(columns, batch, strict=True):
            column += cells
    values, counts, checksums = columns
    targets = pd.DataFrame(
        {
            "value": pd.Series(values, dtype=object),
            "rows": pd.Series(counts, dtype="int64"),
            "checksum": hash_cells([*map("{} {}".format, counts, checksums)]),
        }
    )
    by_target = targets.groupby(pd.Index(hash_cells(values), name="target"), sort=False)
    first = by_target["value"].head(1)
    totals = by_target[["rows", "checksum"]].sum()
    return totals.assign(value=first.set_axis(totals.index))
