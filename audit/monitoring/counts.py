"""Roll-up cells turned into what monitors consume: counts by period, and by slice and period."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..metrics.definitions import COUNTS as OUTCOME_COUNTS
from ..metrics.groups import group_values
from ..metrics.rollups import scan_cells
from ..stats.period_counts import COUNTS, NO_PERIODS, PeriodCounts, by_monitor
from ..stats.slices import EMPTY_SETS, HOURS, ZERO_WIDTH, Slice
from ..store.catalog import Catalog
from ..store.rollups import CELL_KEY
from ..store.spans import Spans
from .monitors import Monitor, monitored_groups

_ACTIVE, _SCORED = OUTCOME_COUNTS["n_active"], OUTCOME_COUNTS["n"]
_MISSED = _SCORED & ~OUTCOME_COUNTS["covered"]
# For each count of a period, the outcomes that it adds up.
_OUTCOMES = {
    "rows": _ACTIVE,
    "misses": _ACTIVE & _MISSED,
    "above": _ACTIVE & OUTCOME_COUNTS["above"],
    "scored": _SCORED,
    "due": _SCORED | OUTCOME_COUNTS["pending"] | OUTCOME_COUNTS["missing"],
}
_CELLS_PER_BATCH = 1_000_000
_NO_SLICES = pd.DataFrame(columns=["monitor", "slice", "day", "rows", "misses"], dtype="int64")


class CountBatch(NamedTuple):
    monitors: list[Monitor]
    periods: list[PeriodCounts]  # one for each monitor
    slices: pd.DataFrame = _NO_SLICES  # as `stats.checkpoints.add_slices` takes them


def read_counts(
    connection: sa.Connection,
    catalog: Catalog,
    monitors: Sequence[Monitor],
    first_days: Sequence[int],
    *,
    last_day: int | None = None,
    slices: bool = True,
) -> Iterator[CountBatch]:
    """The counts of monitors that are all tracks or all pools, each from its own first day on."""
    if not monitors:
        return
    starts: dict[int, int] = {}
    for monitor, day in zip(monitors, first_days, strict=True):
        for track in monitor.tracks:
            starts[track.id] = min(day, starts.get(track.id, day))
    spans = Spans.of(catalog, [catalog.tracks[track] for track in starts], last=last_day)
    first = spans.first.clip(min=catalog.per_track(spans.owner, lambda track: starts[track.id]))
    spans = Spans(spans.owner, first, spans.last).take(first <= spans.last)
    cells = scan_cells(connection, catalog, spans, hourly=slices and not monitors[0].pool)
    cells = (frames.only(part, *CELL_KEY, "count") for part in cells)
    if monitors[0].pool:
        yield _pool_counts(catalog, monitors, first_days, cells)
    else:
        yield from _track_counts(catalog, monitors, cells, slices=slices)


def _track_counts(
    catalog: Catalog, monitors: Sequence[Monitor], parts: Iterator[pd.DataFrame], *, slices: bool
) -> Iterator[CountBatch]:
    left, keys = {monitor.track_id: monitor for monitor in monitors}, monitored_groups(catalog)
    for cells in _joined(parts, _CELLS_PER_BATCH // (1 + len(keys))):
        tracks = pd.Index(cells["track"][_SCORED[cells["outcome"]]].unique())
        if tracks.empty:
            continue
        cells = cells.assign(monitor=tracks.get_indexer(cells["track"]))
        yield CountBatch(
            [left.pop(track) for track in tracks],
            _periods(cells, len(tracks)),
            _slice_counts(catalog, cells, keys) if slices else _NO_SLICES,
        )
    if left:
        yield CountBatch(list(left.values()), [NO_PERIODS] * len(left))


def _joined(parts: Iterator[pd.DataFrame], size: int) -> Iterator[pd.DataFrame]:
    """Monitors advance a whole batch by one period at a time, so small batches would be slow."""
    waiting = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) >= size:
            yield frames.concat(waiting)
            waiting = []
    if waiting:
        yield frames.concat(waiting)


def _periods(cells: pd.DataFrame, monitors: int) -> list[PeriodCounts]:
    """Each monitor's counts, from the `count` of each `monitor`, `day` and `outcome`."""
    outcome, count = cells["outcome"].to_numpy(), cells["count"].to_numpy()
    counts = {name: count * counted.take(outcome) for name, counted in _OUTCOMES.items()}
    return by_monitor(frames.sum_by(cells.assign(**counts), ["monitor", "day"], COUNTS), monitors)


def _slice_counts(catalog: Catalog, cells: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """A cell counts in its hour and in each of its groups, or else among the zero-width rows."""
    ids, outcome, count = cells["track"], cells["outcome"].to_numpy(), cells["count"]
    counts = cells[["monitor", "day"]].assign(rows=count, misses=count * _MISSED[outcome])
    sub_daily = catalog.per_track(ids, lambda t: catalog.owner(t).calendar.period.sub_daily, bool)
    names = [*HOURS, ZERO_WIDTH]
    parts = [
        counts.assign(slice=cells["hour"])[_ACTIVE[outcome] & sub_daily],
        counts.assign(slice=len(HOURS))[OUTCOME_COUNTS["zero_width"][outcome]],
    ]
    for key in keys:
        values = group_values(catalog, cells, key)
        values = values.rename_categories({v: str(Slice(key, v)) for v in values.categories})
        watched = _ACTIVE[outcome] & values.notna() & (values != EMPTY_SETS)
        parts.append(counts.assign(slice=values.codes.astype("int64") + len(names))[watched])
        names += list(values.categories)
    slices = pd.concat(parts, ignore_index=True)
    return slices.assign(slice=pd.Categorical.from_codes(slices["slice"], pd.Index(names)))


def _pool_counts(
    catalog: Catalog,
    pools: Sequence[Monitor],
    first_days: Sequence[int],
    parts: Iterator[pd.DataFrame],
) -> CountBatch:
    """Each pool's tracks added up by day. A pool of a group takes only the rows of its value."""
    members = pd.DataFrame(
        [
            (position, track.id, *(pool.group or ("", "")))
            for position, pool in enumerate(pools)
            for track in pool.tracks
        ],
        columns=["monitor", "track", "key", "value"],
    )
    by = ["monitor", "day", "outcome"]
    totals = frames.empty(*by, "count").astype("int64")
    for cells in parts:
        for key, of_key in members.groupby("key"):
            counts, pool = cells[["track", "day", "outcome", "count"]], of_key[["track", "monitor"]]
            if key:
                values = group_values(catalog, cells, str(key))
                code = values.categories.get_indexer(pd.Index(of_key["value"]))
                counts, pool = counts.assign(code=values.codes), pool.assign(code=code)[code >= 0]
            taken = counts.merge(pool)[totals.columns]
            totals = frames.sum_by(pd.concat([totals, taken]), by, ["count"])
    totals = totals[totals["day"] >= totals["monitor"].map(dict(enumerate(first_days)))]
    return CountBatch(list(pools), _periods(totals, len(pools)))
