"""What depends on the order of targets: the backtests, and episodes of misses."""

from typing import Any

import numpy as np
import pandas as pd

from ... import times
from ...arrays import Array, Bools, Ints, run_starts
from ...columns import Columns
from ...legacy.scoring import audited_bounds
from ...periods import Calendar
from ...stats import backtests, outcomes
from ...store.catalog import SET, Catalog
from ...text.export import records

_FRIDAY, _WEEKEND_STEP = 4, 3
_WORST = 3


def by_target(catalog: Catalog, rows: Columns) -> Columns:
    """Rows sorted by track and target, added up per target. `follows` is false after a gap."""
    starts = run_starts(rows["track"], rows["target_time"])
    targets = rows.only("track", "target_time", "day", "hour").take(starts)
    for name, counted in (("rows", outcomes.is_active(rows["outcome"])), ("misses", _missed(rows))):
        targets[name] = np.add.reduceat(counted, np.flatnonzero(starts), dtype=np.int32)
    tracks, target = catalog.of_tracks(targets["track"]), targets["target_time"]
    follows = tracks.in_calendar(Calendar.steps, np.roll(target, 1), target) == tracks(
        lambda track: track.step
    )
    if (daily := tracks(lambda track: catalog.owner(track).period == "1d", bool)).any():
        follows |= daily & _next_day(catalog, targets)
    targets["follows"] = follows & ~run_starts(targets["track"])
    return targets


def distance_outside(rows: Columns) -> Array:
    """How far each missed actual lies from its band, and 0 for any other row."""
    lower, upper = audited_bounds(rows)
    return np.where(_missed(rows), np.maximum(lower - rows["actual"], rows["actual"] - upper), 0)


def _missed(rows: Columns) -> Bools:
    return np.asarray(outcomes.is_active(rows["outcome"]) & outcomes.is_miss(rows["outcome"]))


def _next_day(catalog: Catalog, targets: Columns) -> Bools:
    """For a track without weekends, Monday follows Friday."""
    before = np.roll(targets["day"], 1)
    rests = ~catalog.of_tracks(targets["track"])(lambda track: track.weekends, bool)
    step = np.where(rests & (times.weekday(before) == _FRIDAY), _WEEKEND_STEP, 1)
    return np.asarray(targets["day"] - before == step)


def at_hour(catalog: Catalog, targets: Columns, hour: int) -> Columns:
    """Each day's first target in one local hour."""
    targets = targets.take(targets["hour"] == hour)
    targets = targets.take(run_starts(targets["track"], targets["day"]))
    return Columns(targets, follows=_next_day(catalog, targets))


def backtest(targets: Columns, numbers: Ints, alpha: Array) -> list[dict[str, Any]]:
    """For each numbered track. Rows that share a target have no order, and so no transitions."""
    cell, cells = np.searchsorted(numbers, targets["track"]), len(numbers)
    rows, misses = (np.bincount(cell, targets[n], cells).astype(int) for n in ("rows", "misses"))
    alone = targets["rows"] == 1
    linked = targets["follows"] & alone & np.roll(alone, 1)
    transitions = backtests.count_transitions(cell, targets["misses"] > 0, linked, cells)
    rate, runs = backtests.kupiec(rows, misses, alpha), backtests.independence(transitions)
    table = {"n": rows, "misses": misses}
    table |= dict(zip(("n00", "n01", "n10", "n11"), transitions.T, strict=True))
    both = backtests.conditional_coverage(rate, runs)
    for name, test in (("kupiec", rate), ("independence", runs), ("conditional_coverage", both)):
        table |= {f"{name}_lr": test.statistic, f"{name}_p": test.p_value}
    return records(pd.DataFrame(table | {"zone": backtests.basel_zone(rows, misses, alpha)}))


def worst_episodes(catalog: Catalog, rows: Columns) -> list[dict[str, Any]]:
    """One track's longest and largest runs of targets at which most rows missed.

    The size of a run is its summed distance outside the band or, for sets, its misses.
    """
    track, targets = catalog.tracks[int(rows["track"][0])], by_target(catalog, rows)
    if "outside" not in rows:
        rows = Columns(rows, outside=distance_outside(rows))
    bad = 2 * targets["misses"] > targets["rows"]
    run = np.cumsum(~(targets["follows"] & np.roll(bad, 1))[bad])
    rows = rows.only("target_time", "outcome", "outside").take(bad[_target_numbers(rows)])
    missed, at = _missed(rows), rows["target_time"]
    above = missed & (rows["outcome"] & outcomes.SIDE == outcomes.ABOVE)
    table = {"at": at, "new": run_starts(at), "missed": missed, "above": above}
    runs = (
        pd.DataFrame(table | {"outside": rows["outside"]}, copy=False)
        .groupby(run[_target_numbers(rows)])
        .agg(
            first=("at", "min"),
            last=("at", "max"),
            targets=("new", "sum"),
            misses=("missed", "sum"),
            above=("above", "sum"),
            largest=("outside", "max"),
            size=("outside", "sum"),
        )
    )
    if track.kind == SET:
        runs = runs.assign(above=None, largest=None, size=runs["misses"])
    ranked = [
        runs.sort_values(by, ascending=False, kind="stable").index[:_WORST]
        for by in (["targets", "size"], ["size", "targets"])
    ]
    worst = runs.loc[list(dict.fromkeys([*ranked[0], *ranked[1]]))]
    zone = catalog.owner(track).zone
    return [
        one | {end: times.instant_text(one[end], zone) for end in ("first", "last")}
        for one in records(worst)
    ]


def _target_numbers(rows: Columns) -> Ints:
    return np.cumsum(run_starts(rows["target_time"])) - 1
