"""From counted outcomes to the printed figures."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..arrays import Array, Floats, Ints, Runs, batches, combine, number, run_starts
from ..columns import Columns
from ..stats import outcomes
from ..stats.design_effect import HISTORY_PERIODS, dependence, wilson
from ..store.catalog import SET, Catalog, Track

TWO_SIDED, ONE_SIDED, SETS = 0, 1, 2
_FORMS = 3

FIGURES = (
    *("n", "covered", "below", "above", "picp", "picp_low", "picp_high", "mpiw", "interval_score"),
    *("picp_active", "n_active", "zero_width", "crossed", "unbounded"),
    *("pending", "late", "excluded", "missing"),
)
_ALL = np.arange(outcomes.OUTCOMES)
MEASURED = outcomes.is_scored(_ALL) & ((_ALL & outcomes.SHAPE) != outcomes.UNBOUNDED)
_ACTIVE = outcomes.is_active(_ALL)
_ACTIVE_MISS = _ACTIVE & outcomes.is_miss(_ALL)
_MATRIX_CELLS = 2_000_000


def flavours(catalog: Catalog) -> Callable[[Track], int]:
    """A number for a track's unit and form. Widths add up only within one."""
    units: dict[str | None, int] = {}

    def flavour(track: Track) -> int:
        form = SETS if track.kind == SET else ONE_SIDED if track.one_sided else TWO_SIDED
        return units.setdefault(catalog.owner(track).unit, len(units)) * _FORMS + form

    return flavour


def totals(cell: Ints, cells: int, rows: Columns) -> Columns:
    """Every additive measure, per cell, from rows or roll-up cells."""
    outcome = rows["outcome"].astype(np.intp)
    occurs = np.bincount(outcome) > 0
    present = np.flatnonzero(occurs)
    slot = cell * len(present) + (np.cumsum(occurs) - 1).take(outcome)

    def add_up(weights: Array | None) -> Floats:
        sums = np.bincount(slot, weights, cells * len(present))
        return sums.reshape(cells, len(present)).astype(float)

    counts = add_up(rows.get("count"))
    result = Columns({n: counts[:, of[present]].sum(axis=1) for n, of in outcomes.MEASURES.items()})
    for name in ("width", "score"):
        result[name] = add_up(rows[name])[:, MEASURED[present]].sum(axis=1)
    return result


def daily_evidence(cell: Ints, rows: Columns) -> Columns:
    """Active rows and their misses per cell and day, in that order."""
    slot, firsts = number(combine([cell, rows["day"]]))
    count, outcome = rows.get("count", 1), rows["outcome"].astype(np.intp)
    return Columns(
        cell=cell[firsts],
        day=rows["day"][firsts],
        rows=np.bincount(slot, _ACTIVE.take(outcome) * count, len(firsts)),
        misses=np.bincount(slot, _ACTIVE_MISS.take(outcome) * count, len(firsts)),
    )


def design_effects(daily: Columns, cells: int) -> tuple[Floats, Floats]:
    """Each cell's D and ν from its trailing periods; `daily` is sorted by cell and day."""
    daily = daily.take(daily["rows"] > 0)
    effect, freedom = np.ones(cells), np.ones(cells)
    starts, lengths = Runs.of(run_starts(daily["cell"]))
    edges = np.append(starts, daily.size)
    widest = min(HISTORY_PERIODS, int(lengths.max(initial=0)))
    for part in batches(np.full(len(starts), widest), _MATRIX_CELLS):
        some = daily.take(slice(edges[part.start], edges[part.stop]))
        line = np.repeat(np.arange(part.stop - part.start), lengths[part])
        column = np.arange(some.size) - np.cumsum(lengths[part])[line] + widest
        recent = column >= 0
        matrices = np.zeros((2, part.stop - part.start, widest))
        for matrix, name in zip(matrices, ("rows", "misses"), strict=True):
            matrix.ravel()[(line * widest + column)[recent]] = some[name][recent]
        found = dependence(*matrices)
        cell = daily["cell"][starts[part]]
        effect[cell], freedom[cell] = found.effect, found.freedom
    return effect, freedom


def figures(sums: Columns, flavour: Ints, effect: Floats, freedom: Floats) -> dict[str, object]:
    """`flavour` is -1 where a cell mixes units or forms."""
    form = np.where(flavour < 0, -1, flavour % _FORMS)
    result: dict[str, object] = {name: sums[name].astype(np.int64) for name in outcomes.MEASURES}
    measured = sums["n"] - sums["unbounded"]
    result["picp"] = share(sums["covered"], sums["n"])
    result["picp_active"] = share(sums["covered_active"], sums["n_active"])
    result["picp_low"], result["picp_high"] = wilson(
        sums["covered_active"], sums["n_active"], effect, freedom
    )
    result["mpiw"] = share(sums["width"], measured * np.isin(form, (TWO_SIDED, SETS)))
    result["interval_score"] = share(
        sums["score"], measured * np.isin(form, (TWO_SIDED, ONE_SIDED))
    )
    if (tailless := sums["sets"] > 0).any():
        for side in ("below", "above"):
            result[side] = pd.arrays.IntegerArray(sums[side].astype(np.int64), tailless)
    return {name: result[name] for name in FIGURES}


def is_set(flavour: Array) -> Array:
    return np.asarray(flavour % _FORMS == SETS)


def share(part: Array, whole: Array) -> Floats:
    """NaN where the whole is nothing."""
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))


def add_rows(keys: Columns, sums: Columns) -> tuple[Columns, Columns, Ints]:
    """Sums over rows with equal keys: the distinct keys, their sums, and each row's place."""
    place, firsts = number(combine([np.zeros(sums.size, np.int64), *keys.values()]))
    added = Columns(
        {name: np.bincount(place, column, len(firsts)) for name, column in sums.items()}
    )
    return keys.take(firsts), added, place


def common_flavour(place: Ints, flavour: Array, cells: int) -> Ints:
    """Each cell's one flavour, or -1 if its parts differ."""
    common = np.zeros(cells, np.int64)
    common[place] = flavour
    common[place[common[place] != flavour]] = -1
    return common
