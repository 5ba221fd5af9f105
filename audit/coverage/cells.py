"""Coverage split into many cells, and which of them are off target beyond chance."""

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..stats import outcomes
from ..stats.dependence import wilson
from ..store import rollups, scoring
from ..store.catalog import Catalog
from . import figures
from .keys import Selection, Splitter, check_keys
from .questions import spans_with_history, with_level
from .summary import summarise

UNDER, OVER, CONSISTENT = "under target", "over target", "within noise"
_FALSE_CALLS = 0.05


def judged_cells(
    connection: sa.Connection, catalog: Catalog, key: str, selection: Selection
) -> pd.DataFrame:
    """`coverage` by one key, as `value`, for the cells that have active rows, each with a `verdict`.

    One of 24 healthy hours would miss its 95% interval most of the time. So the verdict uses
    Bonferroni's wider interval, and a healthy track gets any wrong call at most one time in 20.
    """
    check_keys(catalog, [key], "--by")
    spans = spans_with_history(catalog, selection.tracks(catalog), selection)
    if key == "width_bin":
        rows = scoring.scored_rows(connection, catalog, spans)
    else:
        rows = rollups.read_cells(connection, spans, hourly=key == "hour")
    keys = with_level([key])
    table = summarise(catalog, [rows], keys, selection)

    rows = selection.filter(catalog, rows.take(outcomes.is_scored(rows["outcome"])))
    splitter = Splitter(catalog, keys, lambda track: 0)
    cell, codes = splitter.split(rows)
    effect, freedom = figures.design_effects(figures.daily_evidence(cell, rows), codes.size)
    noise = splitter.table(codes, {",effect": effect, ",freedom": freedom})
    table = table[table["n_active"] > 0].astype({key: object})
    table = table.merge(noise.astype({key: object}), on=keys)
    low, high = wilson(
        (table["picp_active"] * table["n_active"]).to_numpy(),
        table["n_active"].to_numpy(),
        table.pop(",effect").to_numpy(),
        table.pop(",freedom").to_numpy(),
        confidence=1 - _FALSE_CALLS / max(len(table), 1),
    )
    level = table["level"].to_numpy()
    values = table.pop(key).fillna("").astype(str)
    table.insert(0, "value", values)
    return table.assign(verdict=np.select([high < level, low > level], [UNDER, OVER], CONSISTENT))
