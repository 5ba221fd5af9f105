"""The roll-up cells of some days, computed by the source's engine."""

from collections.abc import Sequence

import pandas as pd

from ..metrics.definitions import SUMS, Row
from ..stats import outcomes
from ..store.in_place import Days
from ..times import DAY, HOUR, MINUTE, NO_TIME
from .queries import RowQueries
from .sql import SqlOperations, case_when, finite, with_columns
from .table import InPlaceTable, Key

# Where the horizon follows from the issue time, a cell's rows must share it. The engine is not told
# how horizons are counted, so these are tried in turn, from the one that gives the fewest cells.
HORIZON_GROUPINGS = (("issued_at",), ("issued_at - target_time",), ("issued_at", "target_time"))


def compute_cells(
    queries: RowQueries, days: Days, grouping: Sequence[str], edges: Sequence[int]
) -> tuple[list[Key], pd.DataFrame]:
    """A cell's rows share a key, an hour, a fate and an outcome, and are late or excluded alike.

    `edges` are the ordered instants where exclusions change. Returns the distinct keys, and cells
    with: key (a position in those), start and minutes (see minutes.py), fate, outcome, count,
    first_issue, last_issue, and the sums of the table of metrics.
    """
    table, wall = queries.table, queries.clock.wall("target_time")
    rows = with_columns(
        queries.forecasts(table.on_days(days), with_actuals=True),
        scored_lower="coalesce(served_lower, lower)",
        scored_upper="coalesce(served_upper, upper)",
        scored_point="coalesce(point, median)",
        target_minute=f"(({wall} % {HOUR} + {HOUR}) % {HOUR}) / {MINUTE}",
    )
    rows = with_columns(rows, hour_start=f"target_time - target_minute * {MINUTE}", **_scores())
    keys = [*table.keys, "level_code", "band"]
    by = [*keys, "hour_start", "fate", "outcome"]
    totals = {
        "count": "count(*)",
        "minutes": table.dialect.minute_bits.format("target_minute"),
        "first_issue": "min(issued_at)",
        "last_issue": "max(issued_at)",
    }
    sums = [f"coalesce(sum({finite(f'metric{place}')}), 0)" for place in range(len(SUMS))]
    selected = ", ".join([*by, *totals.values(), *sums])
    by += [case_when([("lacks_horizon", expression)]) for expression in grouping]
    by += _lateness(table)
    if edges:
        by.append(case_when(((f"target_time < {edge}", i) for i, edge in enumerate(edges)), -1))
    dtypes = {"start": "int64", "fate": "uint8", "outcome": "uint8"}
    dtypes |= dict.fromkeys(totals, "int64") | dict.fromkeys(SUMS, "float64")
    query = f"SELECT {selected} FROM ({rows}) r GROUP BY {', '.join(by)}"
    return table.fetch(query, len(keys), dtypes)


def _scores() -> dict[str, str]:
    """SQL for each row's outcome and metrics, from the formulas that score a load's rows."""
    ops, served = SqlOperations(), {name: f"scored_{name}" for name in ("lower", "upper", "point")}
    row = Row(*(ops.column(served.get(name, name)) for name in Row._fields))
    two_sided = (row.lower_quantile != 0) & (row.upper_quantile != 1)
    scores = {"outcome": outcomes.classify(row.lower, row.upper, row.actual, two_sided, ops)}
    scores |= {f"metric{place}": formula(row, ops) for place, formula in enumerate(SUMS.values())}
    return {name: ops.text(expression) for name, expression in scores.items()}


def _lateness(table: InPlaceTable) -> list[str]:
    """What to group by so that a cell's rows are all late or none is, whatever their period."""
    if table.options.nowcasts or table.reading.nowcasts or not table.mapping.has("issued_at"):
        return []
    on_time, delay = f"issued_at <= target_time OR issued_at = {NO_TIME}", "issued_at - target_time"
    # Longer periods end a whole number of half hours after they start, whatever the clock does.
    half_hours = f"({delay}) / {HOUR // 2} + {DAY}"
    return [case_when([(on_time, 0), (f"{delay} < {DAY // 2}", delay)], half_hours)]
