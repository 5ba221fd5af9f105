"""Finding the series of a DataFrame that are laid out alike.

Most of a load's work goes into times, tracks and keys. Series that differ only in their names,
bounds and actuals share all that, so one of them can stand in for its twins.
"""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Floats, Ints, Runs, ranges, run_starts
from ..errors import InputError
from ..ingest.mapping.column_mapping import Plan, plan_for
from ..ingest.parsed import Options, Source
from ..ingest.parsing.cells import Cells, Faults
from ..ingest.parsing.numbers import read_numbers
from ..ingest.parsing.timestamps import DateOrder
from ..ingest.readers.batches import Batch, Column, Grid, in_batches, runs_of
from ..ingest.readers.formats import frame_column, frame_columns
from ..ingest.readers.header import column_names
from ..ingest.sources import FRAME, grid_source

# A family must spare the load this many rows to pay for its own handling.
WORTHWHILE_ROWS = 4096
_UNSCORED = ("point", "scale")


@dataclass(frozen=True)
class Family:
    """Consecutive series with the same rows, but for their names and numbers."""

    names: Sequence[str]
    start: int
    length: int  # of each series

    def table(self, column: Floats) -> Floats:
        """One line for each series."""
        own = column[self.start : self.start + len(self.names) * self.length]
        return own.reshape(len(self.names), self.length)


@dataclass(frozen=True)
class Panel:
    families: Sequence[Family]
    labels: dict[str, dict[str, str]]  # what each series' name is made of
    bounds: Sequence[Floats]  # the columns, in the order that marks count them
    actual: Floats
    # The other series as they are, and the first of each family with marks for its bounds. So the
    # load itself tells which cells make up each forecast, and refuses a key that comes twice.
    stand_in: Source

    def read_marks(self, marks: Floats) -> tuple[Ints, Ints]:
        """The row within its series and the column of each mark. An open side has -1 for both."""
        row, column = np.divmod(np.where(np.isinf(marks), 0, marks).astype(int), len(self.bounds))
        return np.where(np.isinf(marks), -1, row), np.where(np.isinf(marks), -1, column)


def find_panel(frame: pd.DataFrame, options: Options) -> Panel | None:
    """None if no series are alike, or if anything is amiss, which a plain load then explains."""
    if len(frame) <= WORTHWHILE_ROWS:
        return None
    try:
        header, given = frame_columns(frame)
        plan = plan_for(column_names(header), options)
        if not _is_plain(plan):
            return None
        used = plan.used
        named = zip(plan.header, given, strict=True)
        return _panel(plan, options, {n: frame_column(one) for n, one in named if n in used})
    except InputError:
        return None


def _is_plain(plan: Plan) -> bool:
    """Whether each row's bounds and actual are cells of its own, and the names mean nothing."""
    return (
        {"series", "actual"} <= plan.columns.keys()
        and not any(map(plan.has, ("label", "value", "served_lower", "served_upper")))
        and any(not band.is_quantile for band in plan.bands)
        and all(column in plan.header for band in plan.bands for column in band.columns)
        and not plan.percentiles
        and not plan.layout.unit_column
    )


def _panel(plan: Plan, options: Options, columns: dict[str, Column]) -> Panel | None:
    bounds = list(dict.fromkeys(name for band in plan.bands for name in band.columns))
    actual = plan.columns["actual"][0]
    unscored = [name for role in _UNSCORED for name in plan.columns.get(role, ())]
    numeric = {*bounds, actual, *unscored, *(band.point for band in plan.bands if band.point)}
    free = ("series", "lower", "upper", "actual", *_UNSCORED)
    layout = {name for role, names in plan.columns.items() if role not in free for name in names}
    layout |= {*plan.groups.values(), *filter(None, [plan.output_type])}
    if (
        numeric & {*layout, *plan.columns["series"]}
        or actual in bounds
        or not all(_holds_numbers(columns[name]) for name in numeric)
    ):
        return None
    labels: dict[str, dict[str, str]] = {}
    names, series, columns = _by_series(plan, columns, labels)
    numbers = {name: read_numbers(columns[name])[0] for name in (*bounds, actual)}
    odd = np.isinf(numbers[actual])
    for name in bounds:
        odd |= np.isnan(numbers[name])
    lengths = series.lengths.copy()
    lengths[np.searchsorted(series.heads, np.flatnonzero(odd), side="right") - 1] = 0
    shared = [columns[name] for name in layout]
    families = [
        Family(names[first:stop], int(series.heads[first]), int(lengths[first]))
        for first, stop in _alike(series.heads, lengths, shared)
    ]
    if not families:
        return None
    stand_in = _stand_in(plan, options, columns, families, bounds, numbers)
    return Panel(families, labels, [numbers[name] for name in bounds], numbers[actual], stand_in)


def _holds_numbers(cells: Column) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))


def _by_series(
    plan: Plan, columns: dict[str, Column], labels: dict[str, dict[str, str]]
) -> tuple[list[str], Runs, dict[str, Column]]:
    """The series' names and rows, and the columns with each series' rows together."""
    naming = {name: columns[name] for name in plan.columns["series"]}
    runs = runs_of(list(naming.values()))
    count = len(runs.heads)
    if count < runs.lengths.sum():
        naming = {name: cells.take(runs.heads) for name, cells in naming.items()}
    heads, faults = Batch(_laid_out(plan, naming, count), runs.heads), Faults(count)
    found = Cells(heads, plan, ".", DateOrder(), steps=False, utc=False).series(faults, labels)
    if faults.bad.any():
        raise InputError("has a series without a proper name.")
    names = found.categories.tolist()
    if np.bincount(found.codes).max() == 1:
        return [names[code] for code in found.codes.tolist()], runs, columns
    codes = runs.spread(found.codes)
    order, lengths = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(names))
    apart = {name: cells.take(order) for name, cells in columns.items()}
    return names, Runs(np.cumsum(lengths) - lengths, lengths), apart


def _alike(heads: Ints, lengths: Ints, shared: Sequence[Column]) -> Iterator[tuple[int, int]]:
    """Ranges of series that are equally long and agree in the shared columns."""

    def follow_suit(first: int, stop: int) -> bool:
        start, length = int(heads[first]), int(lengths[first])
        end = start + (stop - first) * length
        return all(c[start + length : end].equals(c[start : end - length]) for c in shared)

    def worthwhile(runs: Runs, offset: int) -> list[tuple[int, int]]:
        firsts = runs.heads + offset
        kept = (runs.lengths - 1) * lengths[firsts] >= WORTHWHILE_ROWS
        return list(zip(firsts[kept].tolist(), (firsts + runs.lengths)[kept].tolist(), strict=True))

    for first, stop in worthwhile(Runs.of(run_starts(lengths)), 0):
        if follow_suit(first, stop):
            yield first, stop
        else:
            breaks = [True, *(not follow_suit(one, one + 2) for one in range(first, stop - 1))]
            yield from worthwhile(Runs.of(np.array(breaks)), first)


def _stand_in(
    plan: Plan,
    options: Options,
    columns: dict[str, Column],
    families: Sequence[Family],
    bounds: Sequence[str],
    numbers: dict[str, Floats],
) -> Source:
    actual = plan.columns["actual"][0]
    starts = np.array([0, *(one.start + len(one.names) * one.length for one in families)])
    stops = np.array([*(one.start + one.length for one in families), len(numbers[actual])])
    rows = ranges(starts, stops - starts)[1]
    marked = {name: column[rows] for name, column in numbers.items()}
    for family, stop in zip(families, np.cumsum(stops - starts).tolist(), strict=False):
        own = slice(stop - family.length, stop)
        marked[actual][own] = 0
        for place, name in enumerate(bounds):
            marked[name][own] = np.arange(family.length) * len(bounds) + place
    kept = {n: pa.array(marked[n]) if n in marked else c.take(rows) for n, c in columns.items()}
    whole = Batch(_laid_out(plan, kept, len(rows)), rows + 1)
    grid = Grid(plan.header, lambda: in_batches(whole))
    return grid_source(FRAME, lambda: nullcontext(grid), options, checksum=str)


def _laid_out(plan: Plan, columns: dict[str, Column], rows: int) -> list[Column]:
    return [columns[name] if name in columns else pa.nulls(rows) for name in plan.header]
