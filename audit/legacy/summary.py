"""Coverage by any keys, from batches of scored rows or roll-up cells alike."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from ..arrays import Ints, combine, find, number
from ..columns import Columns
from ..stats import outcomes
from ..store.catalog import Catalog
from . import figures
from .keys import DATE_KEYS, Selection
from .selection import row_group_keys
from .splitter import FLAVOUR, Splitter

NO_ROWS = Columns(
    {name: np.zeros(0, np.int64) for name in ("track", "day", "hour")}
    | {"outcome": np.zeros(0, np.uint8), "width": np.zeros(0), "score": np.zeros(0)}
)


def summarise(
    catalog: Catalog,
    batches: Iterable[Columns],
    by: Sequence[str],
    selection: Selection,
    *,
    whole_series: bool = False,
    ignore_exclusions: bool = False,
) -> pd.DataFrame:
    """One row per combination of keys, which include "level".

    The batches may reach back before the selection's first day: that history only informs the
    intervals. `whole_series` promises that no series is spread over two batches.
    """
    splitter = Splitter(catalog, by, figures.flavours(catalog))
    # One day or month says too little about runs of misses, so it borrows from all of them.
    lasting = [name for name in by if name not in DATE_KEYS]
    independent = whole_series and "series" in by
    # A skipped target has no groups or width of its own.
    by_row = (row_group_keys(catalog) | {"width_bin"}) & {*by, *selection.row_keys}
    keys, sums, evidence = [], [], []
    for rows in _or_no_rows(batches):
        if by_row:
            rows = rows.take(rows["outcome"] & outcomes.MISSING == 0)
        rows = selection.filter(catalog, rows)
        if ignore_exclusions:
            rows = Columns(rows, outcome=rows["outcome"] & ~np.uint8(outcomes.EXCLUDED))
        cell, codes = splitter.split(rows)
        evidence.append(_evidence(cell, codes.only(*lasting), rows, final=independent))
        if selection.first is not None:
            inside = rows["day"] >= selection.first
            rows, cell = rows.only("outcome", "count", "width", "score").take(inside), cell[inside]
        used = np.bincount(cell, minlength=codes.size) > 0
        keys.append(codes.take(used))
        sums.append(figures.totals(cell, codes.size, rows).take(used))

    all_keys, all_sums = Columns.concat(keys), Columns.concat(sums)
    all_sums["sets"] = figures.is_set(all_keys[FLAVOUR]) * 1.0
    codes, added, place = figures.add_rows(all_keys.only(*by), all_sums)
    effects = Columns.concat(evidence)
    effects = effects if independent else _pooled_effects(effects, lasting)
    own = effects.take(find(codes.key(*lasting), effects.key(*lasting)))
    common = figures.common_flavour(place, all_keys[FLAVOUR], codes.size)
    table = splitter.table(codes, figures.figures(added, common, own[",effect"], own[",freedom"]))
    if by_row:
        table["missing"] = pd.array([None] * len(table), "Int64")
    return table


def _or_no_rows(batches: Iterable[Columns]) -> Iterator[Columns]:
    """At least one batch, so that an empty table has its columns too."""
    rest = iter(batches)
    yield next(rest, NO_ROWS)
    yield from rest


def _evidence(cell: Ints, codes: Columns, rows: Columns, *, final: bool) -> Columns:
    """Keys with their daily evidence or, when no other batch can add to it, their D and ν."""
    parent, firsts = number(combine(list(codes.values())))
    daily = figures.daily_evidence(parent[cell], rows)
    parents = codes.take(firsts)
    if not final:
        return Columns(parents.take(daily.pop("cell")) | {f",{k}": v for k, v in daily.items()})
    effect, freedom = figures.design_effects(daily, parents.size)
    return Columns(parents, **{",effect": effect, ",freedom": freedom})


def _pooled_effects(evidence: Columns, names: Sequence[str]) -> Columns:
    """Tracks are pooled by adding their counts per day first."""
    days, counts, _ = figures.add_rows(
        evidence.only(*names, ",day"), Columns(rows=evidence[",rows"], misses=evidence[",misses"])
    )
    cell, firsts = number(combine(days.key(*names)))
    effect, freedom = figures.design_effects(Columns(counts, cell=cell), len(firsts))
    return Columns(days.only(*names).take(firsts), **{",effect": effect, ",freedom": freedom})
