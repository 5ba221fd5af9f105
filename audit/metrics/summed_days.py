"""Daily cells that stand in for their rows when quantiles are scored.

Within one outcome a pinball loss is linear in bound minus actual, so a cell's summed bounds score
as its rows do together. A day's forecasts can then be taken as one, provided that all its tracks
hold the same ones, and so can those of a stretch of days. The other days are read row by row.
"""

from collections.abc import Iterator

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools
from ..stats import outcomes
from ..store.catalog import Catalog
from ..store.spans import Spans
from ..times import DAY
from . import rollups, scoring
from .day_marks import MARKS
from .keys import KeyEncoder

_BATCH_ROWS = 1_000_000
_STRETCH_DAYS = 64
_READ = ("width", *MARKS)
_LINEAR_SHAPES = (0, outcomes.ZERO_WIDTH)


def scan(
    connection: sa.Connection, catalog: Catalog, spans: Spans, *, across_models: bool, by_day: bool
) -> Iterator[pd.DataFrame]:
    """Batches of cells that look like scored rows, and of the other days' rows.

    A cell has the `count` of its rows, and how many `forecasts` its track has beside it.
    `across_models` also asks that a day's models have the same targets. Unless `by_day`, a cell
    may hold a stretch of days, under the first.
    """
    for batch in spans.in_batches(catalog, rows=_BATCH_ROWS):
        cells = _read(connection, catalog, batch)
        if not by_day:
            even, cells = _sum_even(catalog, cells, _STRETCH_DAYS, across_models=True)
            yield even
        if len(cells):
            even, cells = _sum_even(catalog, cells, 1, across_models=across_models)
            yield even
        if len(cells):
            rest = Spans.merged(cells["track"], cells["day"], cells["day"])
            yield from scoring.scan(connection, catalog, rest)


def _sum_even(
    catalog: Catalog, cells: pd.DataFrame, days: int, *, across_models: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The sums `_as_rows` of each series' even stretches of so many days, and the other cells."""
    stretches = frames.assign(cells, {"day": cells["day"] // days * days})
    sums = _as_rows(frames.sum_by(stretches, ["track", "day", "outcome"], ["count", *_READ]))
    if not (is_uneven := _is_uneven(catalog, sums, across_models=across_models)).any():
        return sums, cells[:0]
    first = sums["day"][is_uneven]
    uneven = Spans.merged(catalog.series_ids(sums["track"][is_uneven]), first, first + days - 1)

    def is_left(rows: pd.DataFrame) -> Bools:
        return uneven.holds(catalog.series_ids(rows["track"]), rows["day"])

    return frames.keep(sums, ~is_left(sums)), frames.keep(cells, is_left(cells))


def _read(connection: sa.Connection, catalog: Catalog, spans: Spans) -> pd.DataFrame:
    """The scored and pending cells. Lone quantiles have none stored, so theirs are made here."""
    is_band = catalog.are_audited(spans.owner)
    parts = [rollups.read_cells(connection, spans.take(is_band), sums=_READ)]
    if not is_band.all():
        for rows in scoring.scan(connection, catalog, spans.take(~is_band)):
            parts.append(rollups.marked_days(rows, ["width"]))
    cells = frames.concat(parts)
    return frames.keep(cells, cells["outcome"] < outcomes.LATE)


def _as_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """A day has two targets: its scored ones together, and its pending ones."""
    side = cells["outcome"].to_numpy() & outcomes.SIDE
    target = 2 * cells["day"].to_numpy() + (side == outcomes.PENDING)
    lower = cells["offset"]
    upper = lower + cells["width"]
    upper = upper.where(side == outcomes.ABOVE, upper.clip(lower=0))  # against rounding
    block, _ = frames.group_numbers([cells["track"], target])
    of_block = {name: cells[name] for name in ("target_mark", "forecast_mark")}
    of_block["forecasts"] = cells["count"]
    sums = frames.sum_columns({**of_block, "block": block}, ["block"], list(of_block))
    columns = {"target_time": target, "lower": lower, "upper": upper, "actual": 0.0}
    return frames.assign(cells, {name: sums[name][block] for name in of_block} | columns)


def _is_uneven(catalog: Catalog, cells: pd.DataFrame, *, across_models: bool) -> pd.Series:
    """A cell that was stored without its marks has blank ones, which equal nothing."""

    def differs(mark: str, *keys: str) -> pd.Series:
        encoder = KeyEncoder(catalog, keys)
        codes = encoder.encode(cells[["track", "target_time"]]).drop(columns="track")
        group, example = frames.group_numbers([column for _, column in codes.items()])
        return cells[mark] != cells[mark].to_numpy()[example][group]

    uneven = ~(cells["outcome"] & outcomes.SHAPE).isin(_LINEAR_SHAPES)
    uneven |= differs("forecast_mark", "series", "horizon", "model")
    needs_targets = across_models or _has_reissues(catalog, cells)
    return uneven | (differs("target_mark", "series", "horizon") & needs_targets)


def _has_reissues(catalog: Catalog, cells: pd.DataFrame) -> pd.Series:
    """For each cell, whether a track of its series has more forecasts that day than targets.

    A mark then counts some targets twice, so only rows can show that models have the same ones.
    """
    step = catalog.per_track(
        cells["track"], lambda t: catalog.period_of(t).seconds * max(t.step, 1)
    )
    is_overfull = (cells["forecasts"] - 1) * step >= DAY
    day, _ = frames.group_numbers([catalog.series_ids(cells["track"]), cells["day"]])
    return is_overfull.groupby(day).transform("any")
