"""The classical backtests of tracks, which need to know which target follows which."""

import numpy as np
import pandas as pd

from ... import frames, times
from ...array_types import Bools, Ints
from ...metrics.definitions import COUNTS
from ...periods import Calendar
from ...schedules.due import Stretches, next_working_day
from ...stats import backtests
from ...store.catalog import Catalog
from ...store.schedules import HOLIDAY, MONTH, WEEKEND, from_text
from ...text.export import records
from ...times import DAY, HOUR
from .results import TESTS, Backtests
from .schema import from_json_rows

# By outcome code. Like a verdict, the backtests leave out bands of zero width.
ACTIVE_MISS = COUNTS["n_active"] & ~COUNTS["covered"]


def by_target(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Each track's targets in order, with their `day`, `hour`, active `rows` and `misses`.

    `follows` tells whether a target is the one that its track owed after the last.
    """
    outcome = rows["outcome"].to_numpy()
    counts = {"rows": COUNTS["n_active"][outcome], "misses": ACTIVE_MISS[outcome]}
    key = ["track", "target_time"]
    targets = frames.sum_by(rows[key].assign(**counts), key, list(counts))
    track, target = targets["track"], targets["target_time"]
    calendars, previous = catalog.track_calendars(track), target.shift(fill_value=target.iloc[0])
    targets["day"], targets["hour"] = times.day_and_hour(calendars.wall(target))
    steps = calendars.apply(Calendar.steps, previous, target)
    follows = steps == catalog.per_track(track, lambda t: t.step)
    is_daily = catalog.per_track(track, lambda t: catalog.owner(t).period == "1d", bool)
    habits = catalog.per_track(track, lambda t: HOLIDAY | WEEKEND * t.weekends)
    # Reports of 0.2.0 give a track's step and weekends, and no stretches.
    known = catalog.per_track(
        track, lambda t: bool(t.schedule and from_text(t.schedule).stretches), bool
    )
    grids = Stretches.at(catalog, track[known], previous[known])
    leeway = np.where(grids.step % MONTH.seconds, HOUR * grids.local, 3 * DAY)
    follows[known] = abs((target - previous)[known] - grids.step) <= leeway
    is_daily[known], habits[known] = grids.step == DAY, grids.habits
    follows[is_daily] |= _is_next_day(catalog, targets[is_daily], habits[is_daily])
    return targets.assign(follows=follows & (track == track.shift()), habits=habits)


def at_hour(catalog: Catalog, targets: pd.DataFrame, hour: int) -> pd.DataFrame:
    """Each day's first target in one local hour."""
    targets = targets[targets["hour"] == hour].drop_duplicates(["track", "day"], ignore_index=True)
    return targets.assign(follows=_is_next_day(catalog, targets, targets["habits"].to_numpy()))


def _is_next_day(catalog: Catalog, targets: pd.DataFrame, habits: Ints) -> Bools:
    """Weekends and holidays that a track does not forecast lie between no pair."""
    track, day = targets["track"].to_numpy(), targets["day"].to_numpy()
    return np.asarray(day == next_working_day(catalog, track, np.roll(day, 1), habits))


def backtest(targets: pd.DataFrame, levels: pd.Series) -> pd.Series:
    """The `Backtests` of each track in `levels`. Rows that share a target make no transition."""
    alone = targets["rows"] == 1
    linked = targets["follows"] & alone & alone.shift(fill_value=False)
    transitions = backtests.count_transitions(
        levels.index.get_indexer(pd.Index(targets["track"])),
        (targets["misses"] > 0).to_numpy(),
        linked.to_numpy(),
        len(levels),
    )
    sums = targets.groupby("track")[["rows", "misses"]].sum().reindex(levels.index, fill_value=0)
    rows, misses, alpha = sums["rows"], sums["misses"], 1 - levels.to_numpy()
    rate, runs = backtests.kupiec(rows, misses, alpha), backtests.independence(transitions)
    both = backtests.conditional_coverage(rate, runs)
    table = dict(zip(("n00", "n01", "n10", "n11"), transitions.T, strict=True))
    for name, test in zip(TESTS, (rate, runs, both), strict=True):
        table[f"{name}_lr"], table[f"{name}_p"] = test.statistic, test.p_value
    table |= {"n": rows, "misses": misses, "zone": backtests.basel_zone(rows, misses, alpha)}
    return pd.Series(from_json_rows(Backtests, records(pd.DataFrame(table))), levels.index, object)
