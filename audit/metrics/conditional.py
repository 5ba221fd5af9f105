"""Conditional coverage: by hour, group or width, and where it is off target beyond chance."""

from functools import partial

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Floats
from ..stats import outcomes
from ..stats.design_effect import wilson
from ..store.catalog import Catalog
from . import rollups, scoring
from .coverage import INTERVAL_INPUTS, coverage_table
from .feature_keys import FeatureKeys
from .keys import ROW_KEYS, Bins
from .selection import Selection
from .width_scan import scan_for_keys

UNDER, OVER = "under target", "over target"
LOW, CONSISTENT = "low, may be chance", "not clearly off"
_FALSE_CALLS = 0.05
_LOW_ODDS, _LOW_ROWS = 4, 10


def conditional_coverage(
    connection: sa.Connection, catalog: Catalog, key: str, selection: Selection, *, zero_width: bool
) -> pd.DataFrame:
    """`coverage` by one key, as `value`, for values with active rows, each with a `verdict`.

    Among 24 healthy hours, one 95% interval usually misses the target. So the verdict uses
    Bonferroni's wider interval, and a healthy track gets any wrong call at most one time in 20.
    A rare group can be far too low for any test to be sure: one whose odds of a miss are four
    times those promised is marked as low, which is a fact and not a finding.
    A value is over target only if it still is with ties counted as misses.
    With `zero_width`, bands of zero width are active like any other.
    """
    by_feature = FeatureKeys.of_store(connection, catalog, [key])
    spans = selection.spans_with_history(catalog)
    if by_feature.names:
        rows = by_feature.with_values(
            scoring.scored_rows(connection, catalog, spans, features=True)
        )
    elif key == "width_bin" and len(spans):
        batches = scan_for_keys(connection, catalog, spans, selection, [key])
        rows = frames.concat(_cells_by_width(selection.filter(catalog, rows)) for rows in batches)
    else:
        rows = rollups.read_cells(connection, spans, hourly=key == "hour")
    if zero_width:
        flat = (rows["outcome"] & outcomes.SHAPE) == outcomes.ZERO_WIDTH
        rows = rows.assign(
            outcome=rows["outcome"].mask(flat, rows["outcome"] ^ outcomes.ZERO_WIDTH)
        )
    intervals = partial(_intervals, catalog, key, selection, by_feature.bins([rows]))
    table, low, high = intervals(rows)
    level = table["level"].to_numpy()
    if (low > level).any() and (rows["ties_lower"] + rows["ties_upper"]).any():
        low = low.clip(max=intervals(_ties_as_misses(rows))[1])
    table.insert(0, "value", table.pop(key).astype(object).fillna("").astype(str))
    far_under = table["picp_active"] < level / (level + _LOW_ODDS * (1 - level))
    is_low = far_under & (table["n_active"] >= _LOW_ROWS)
    verdicts = [(high < level, UNDER), (low > level, OVER), (is_low, LOW)]
    return table.assign(verdict=pd.Series(CONSISTENT, table.index, "str").case_when(verdicts))


def _cells_by_width(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(width_bin=ROW_KEYS["width_bin"].codes(rows))
    return rollups.to_cells(rows, hourly=True, also=["width_bin"])


def _intervals(
    catalog: Catalog, key: str, selection: Selection, bins: Bins, rows: pd.DataFrame
) -> tuple[pd.DataFrame, Floats, Floats]:
    table = coverage_table(catalog, [rows], [key], selection, bins=bins, interval_inputs=True)
    table = frames.keep(table, table["n_active"] > 0)
    hits, effect, freedom = map(table.pop, INTERVAL_INPUTS.values())
    confidence = 1 - _FALSE_CALLS / max(len(table), 1)
    return table, *wilson(hits, table["n_active"], effect, freedom, confidence=confidence)


def _ties_as_misses(rows: pd.DataFrame) -> pd.DataFrame:
    """Scored rows or cells, in which the hits that lie on a bound have become cells of misses."""
    count, is_hit = rows.get("count", 1), (rows["outcome"] & outcomes.SIDE) == outcomes.HIT
    on_bound = (rows["ties_lower"] + rows["ties_upper"]).fillna(0)
    ties = (on_bound.clip(upper=count) * is_hit).astype(int)
    missed = rows.assign(count=ties, outcome=rows["outcome"] | outcomes.ABOVE)
    both = pd.concat([rows.assign(count=count - ties), missed]).sort_index(kind="stable")
    return frames.keep(both.reset_index(drop=True), both["count"] > 0)
