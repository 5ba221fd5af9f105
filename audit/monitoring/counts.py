"""Roll-up cells turned into what monitors consume: counts by period, and by slice and period."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Bools, Floats
from ..metrics.aggregate import ACTIVE_MISS
from ..metrics.definitions import COUNTS as OUTCOME_COUNTS
from ..metrics.groups import group_values
from ..metrics.rollups import scan_cells
from ..series.schedule import regular_days
from ..settings.policy import Policy
from ..stats.miss_sizes import small_misses
from ..stats.period_counts import COUNTS, NO_PERIODS, PeriodCounts, by_monitor
from ..stats.slices import EMPTY_SETS, HOURS, ZERO_WIDTH, Slice
from ..store.catalog import Catalog
from ..store.rollups import CELL_KEY
from ..store.spans import Spans, day_line
from .monitors import Monitor, monitored_groups

_ACTIVE, _SCORED = OUTCOME_COUNTS["n_active"], OUTCOME_COUNTS["n"]
_MISSED = _SCORED & ~OUTCOME_COUNTS["covered"]
# For each count of a period, the outcomes that it adds up.
_OUTCOMES = {
    "rows": _ACTIVE,
    "misses": ACTIVE_MISS,
    "above": _ACTIVE & OUTCOME_COUNTS["above"],
    "scored": _SCORED,
    "due": _SCORED | OUTCOME_COUNTS["pending"] | OUTCOME_COUNTS["missing"],
}
_COUNTS_PER_BATCH = 1_000_000
_SLICE_TYPES = dict.fromkeys(("monitor", "day", "rows", "misses", "small"), "int32")
_NO_SLICES = frames.empty(*_SLICE_TYPES, "slice").astype(_SLICE_TYPES | {"slice": "category"})
_GROUPED = ["track", "group", "actual_group"]


class CountBatch(NamedTuple):
    monitors: list[Monitor]
    periods: list[PeriodCounts]  # one for each monitor
    slices: pd.DataFrame = _NO_SLICES  # as `stats.checkpoints.add_slices` takes them


def read_counts(
    connection: sa.Connection,
    catalog: Catalog,
    policy: Policy,
    monitors: Sequence[Monitor],
    first_days: Sequence[int],
    *,
    last_day: int | None = None,
    for_alarms: bool = True,
) -> Iterator[CountBatch]:
    """The counts of monitors that are all tracks or all pools, each from its own first day on.

    Only alarms need slices and small misses, which take the cells of each hour.
    """
    if not monitors:
        return
    starts: dict[int, int] = {}
    for monitor, day in zip(monitors, first_days, strict=True):
        for track in monitor.tracks:
            starts[track.id] = min(day, starts.get(track.id, day))
    spans = regular_days(catalog, [catalog.tracks[track] for track in starts], last_day)
    first = spans.first.clip(min=catalog.per_track(spans.owner, lambda track: starts[track.id]))
    spans = Spans(spans.owner, first, spans.last).take(first <= spans.last)
    parts = scan_cells(connection, catalog, spans, hourly=for_alarms)
    cells = (_counted(catalog, policy, part) for part in parts)
    if monitors[0].pool:
        yield _pool_counts(catalog, monitors, first_days, cells)
    else:
        yield from _enlarged(_track_counts(catalog, monitors, cells, slices=for_alarms))


def _counted(catalog: Catalog, policy: Policy, cells: pd.DataFrame) -> pd.DataFrame:
    """Each cell's key, `count` and COUNTS, and as `small_in_slice` its `small` for a slice."""
    track, outcome, count = (cells[name].to_numpy() for name in ("track", "outcome", "count"))
    counts = {name: count * counted.take(outcome) for name, counted in _OUTCOMES.items()}
    is_band = _SCORED[outcome] & ~catalog.are_sets(track)
    is_hit = is_band & _ACTIVE[outcome] & ~_MISSED[outcome]

    def total(name: str, counted: Bools) -> Floats:
        """A sum is blank until a source that is audited in place has been synced anew."""
        return (cells[name].fillna(0) * counted).to_numpy(float)

    outside = total("shortfall", is_band) + total("surplus", is_band)
    # A one-sided bound's width is taken as twice its margin, of which a hit's score is a share.
    per_score = catalog.per_track(track, lambda t: t.one_sided * 2 / (1 - t.level), float)
    width = total("width", is_band) + per_score * total("score", is_hit)
    track_day, deadband = day_line(track, cells["day"]), _deadbands(catalog, policy, cells)
    small = small_misses(track_day, outside / count, width / count, deadband)
    counts |= {name: total(name, is_hit) for name in ("ties_lower", "ties_upper")}
    counts |= {"outside": outside, "width": width, "small": counts["misses"] * small.for_whole}
    counts["small_in_slice"] = count * small.for_slices
    return frames.assign(frames.only(cells, *CELL_KEY, "count"), counts)


def _deadbands(catalog: Catalog, policy: Policy, cells: pd.DataFrame) -> Array:
    """NaN for the default. An override that names a group holds for the rows of that group."""

    def deadband(track: int, group: int, actual_group: int) -> float | None:
        groups = {**catalog.group_labels(actual_group), **catalog.group_labels(group)}
        return policy.rules(groups | catalog.labels(catalog.tracks[track])).deadband

    if all(override.deadband is None for override in policy.overrides):
        return pd.Series(policy.deadband, cells.index, float).to_numpy()
    numbers, examples = frames.group_numbers([cells[name] for name in _GROUPED])
    distinct = cells[_GROUPED].take(examples).to_numpy().tolist()
    return pd.Series([deadband(*ids) for ids in distinct], dtype=float).to_numpy()[numbers]


def _track_counts(
    catalog: Catalog, monitors: Sequence[Monitor], parts: Iterator[pd.DataFrame], *, slices: bool
) -> Iterator[CountBatch]:
    left, keys = {monitor.track_id: monitor for monitor in monitors}, monitored_groups(catalog)
    for cells in parts:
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


def _enlarged(batches: Iterator[CountBatch]) -> Iterator[CountBatch]:
    """Monitors advance a whole batch by one period at a time, so small batches would be slow."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += len(batch.slices) + sum(map(len, batch.periods))
        if size >= _COUNTS_PER_BATCH:
            batch, waiting, size = _joined(waiting), [], 0
            yield batch
    if waiting:
        yield _joined(waiting)


def _joined(batches: Sequence[CountBatch]) -> CountBatch:
    names = pd.Index(sorted({name for b in batches for name in b.slices["slice"].cat.categories}))
    monitors: list[Monitor] = []
    periods: list[PeriodCounts] = []
    slices = []
    for batch in batches:
        position = batch.slices["monitor"] + len(monitors)
        name = batch.slices["slice"].cat.set_categories(names)
        slices.append(batch.slices.assign(monitor=position, slice=name))
        monitors += batch.monitors
        periods += batch.periods
    return CountBatch(monitors, periods, pd.concat(slices, ignore_index=True))


def _periods(cells: pd.DataFrame, monitors: int) -> list[PeriodCounts]:
    return by_monitor(frames.sum_by(cells, ["monitor", "day"], COUNTS), monitors)


def _slice_counts(catalog: Catalog, cells: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """A cell counts in its hour and in each of its groups, or else among the zero-width rows."""
    ids, outcome, count = cells["track"], cells["outcome"].to_numpy(), cells["count"]
    counts = cells[["monitor", "day"]].assign(
        rows=count, misses=count * _MISSED[outcome], small=cells["small_in_slice"]
    )
    counts = counts.astype(_SLICE_TYPES)
    sub_daily = catalog.per_track(ids, lambda t: catalog.period_of(t).sub_daily, bool)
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
    by = ["monitor", "day"]
    totals = frames.empty(*by, *COUNTS).astype("int64")
    for part in parts:
        cells = frames.sum_by(part, [*_GROUPED, "day"], COUNTS)
        for key, of_key in members.groupby("key"):
            counts, pool = cells[["track", "day", *COUNTS]], of_key[["track", "monitor"]]
            if key:
                values = group_values(catalog, cells, str(key))
                code = values.categories.get_indexer(pd.Index(of_key["value"]))
                counts, pool = counts.assign(code=values.codes), pool.assign(code=code)[code >= 0]
            taken = counts.merge(pool)[totals.columns]
            totals = frames.sum_by(pd.concat([totals, taken]), by, COUNTS)
    totals = totals[totals["day"] >= totals["monitor"].map(dict(enumerate(first_days)))]
    return CountBatch(list(pools), _periods(totals, len(pools)))
