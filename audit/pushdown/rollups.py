"""The roll-up cells of some days, computed by the source's engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from ..columns import Columns
from ..stats import outcomes
from ..times import DAY, HOUR, MINUTE, NO_TIME
from .deduplicate import Sifting, step
from .dialects import Sql, double, first_of

Key = tuple[Any, ...]  # the values of a table's key columns, then a shape and a band


class Vintages(Enum):
    """What a cell's rows share where the horizon follows from the issue time. Coarsest first."""

    ISSUE = ("issued",)
    LEAD = ("issued - target",)
    BOTH = ("issued", "target")


@dataclass(frozen=True)
class Part:
    """A run of local days. A cell's rows share a key, an hour, a fate and an outcome.

    Their targets are kept exactly, as `start` and `minutes`, and they agree on all that the engine
    is not told: the series' period, and so which rows are late, and which rows are excluded.
    """

    days: tuple[int, int]
    keys: Sequence[Key]
    cells: Columns


def compute(
    sifting: Sifting, days: tuple[int, int], vintages: Vintages, edges: Sequence[int]
) -> Part:
    """No cell reaches across one of the `edges`, which are instants in order."""
    table, wall = sifting.table, sifting.clock.wall("target")
    alike = [first_of([(sifting.lacks_horizon, shared)]) for shared in vintages.value]
    if table.plan.has("issued_at") and not table.nowcasts:
        # Periods of a day or more end on a half hour from their start, whatever the clock does.
        delay, half_hours = "issued - target", f"(issued - target) / {HOUR // 2} + {DAY}"
        prompt = f"issued <= target OR issued = {NO_TIME}"
        alike.append(first_of([(prompt, 0), (f"{delay} < {DAY // 2}", delay)], half_hours))
    if edges:
        alike.append(first_of(((f"target < {edge}", i) for i, edge in enumerate(edges)), -1))
    rows = step(
        sifting.forecasts(with_actuals=True),
        bottom="coalesce(served_low, low)",
        top="coalesce(served_high, high)",
        minute_of=f"(({wall} % {HOUR} + {HOUR}) % {HOUR}) / {MINUTE}",
    )
    rows = step(rows, hour_start=f"target - minute_of * {MINUTE}", **_judgement())
    keys = [*sifting.keys, "shape", "band", "hour_start", "fate", "outcome"]
    finite = double(math.inf)
    sums = [
        "count(*)",
        table.engine.minute_bits.format("minute_of"),
        *("min(issued)", "max(issued)"),
        *(f"sum(CASE WHEN abs({n}) < {finite} THEN {n} ELSE 0 END)" for n in ("width", "score")),
    ]
    query = f"SELECT {', '.join(keys + sums)} FROM ({rows}) r GROUP BY {', '.join(keys + alike)}"
    dtypes: dict[str, Any] = {"start": np.int64, "fate": np.uint8, "outcome": np.uint8}
    dtypes |= dict.fromkeys(("count", "minutes", "first_issue", "last_issue"), np.int64)
    dtypes |= {"width": float, "score": float}
    return Part(days, *table.fetch(query, len(sifting.keys) + 2, dtypes))


def _judgement() -> dict[str, str]:
    ops = Sql()
    lower, upper, actual = map(ops.column, ("bottom", "top", "settled"))
    low, high = map(ops.column, ("low_quantile", "high_quantile"))
    rules = {
        "outcome": outcomes.classify(lower, upper, actual, (low != 0) & (high != 1), ops),
        "width": outcomes.width(lower, upper, ops),
        "score": outcomes.interval_score(lower, upper, actual, low, high, ops),
    }
    return {name: ops.text(rule) for name, rule in rules.items()}
