"""Coverage split into many cells, and which of them are off target beyond chance."""

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..stats import outcomes
from ..stats.design_effect import wilson
from ..store.catalog import Catalog
from . import figures, rollups, scoring
from .keys import Selection, check_keys
from .questions import spans_with_history, with_level
from .splitter import Splitter
from .summary import summarise

UNDER, OVER = "under target", "over target"
LOW, CONSISTENT = "low, may be chance", "not clearly off"
_FALSE_CALLS = 0.05
_LOW_ODDS, _LOW_ROWS = 4, 10


def judged_cells(
    connection: sa.Connection, catalog: Catalog, key: str, selection: Selection
) -> pd.DataFrame:
    """`coverage` by one key, as `value`, for cells with active rows, each with a `verdict`.

    Among 24 healthy hours, one 95% interval usually misses the target. So the verdict uses
    Bonferroni's wider interval, and a healthy track gets any wrong call at most one time in 20.
    A rare group can be far too low for any test to be sure: one whose odds of a miss are four
    times those promised is marked as low, which is a fact and not a finding.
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
    far_under = table["picp_active"] < level / (level + _LOW_ODDS * (1 - level))
    tests = [high < level, low > level, (far_under & (table["n_active"] >= _LOW_ROWS)).to_numpy()]
    return table.assign(verdict=np.select(tests, [UNDER, OVER, LOW], CONSISTENT))
