"""The classical backtests of tracks, which need to know which target follows which."""

from collections.abc import Iterator

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..array_types import Bools, Ints
from ..errors import InputError
from ..periods import MONTH, Calendar
from ..schedules.due import StretchArrays, next_working_day
from ..stats import backtests
from ..store.catalog import Catalog
from ..store.schedules import ALL_WEEKDAYS, HOLIDAY, WEEKEND, from_text
from ..store.spans import Spans
from ..times import DAY, HOUR
from . import aggregate, rollups, scoring
from .aggregate import ACTIVE_MISS
from .definitions import COUNTS
from .rows import rows_table, with_track_keys
from .selection import Selection
from .written_dates import written_days

TESTS = ("kupiec", "independence", "conditional_coverage")
_ZONES = ("red", "yellow", "green")
_COLUMNS = {
    "zone": "zone",
    "n": "n",
    "misses": "exceptions",
    "expected": "expected",
    "kupiec_lr": "kupiec",
    "kupiec_p": "kupiec_p",
    "independence_lr": "christoffersen",
    "independence_p": "christoffersen_p",
    "conditional_coverage_lr": "joint",
    "conditional_coverage_p": "joint_p",
    "first_day": "first_day",
    "last_day": "last_day",
}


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
    habits = catalog.per_track(track, lambda t: ALL_WEEKDAYS | HOLIDAY | WEEKEND * t.weekends)
    # Reports of 0.2.0 give a track's step and weekends, and no stretches.
    has_grid = catalog.per_track(
        track, lambda t: bool(t.schedule and from_text(t.schedule).stretches), bool
    )
    grids = StretchArrays.at(catalog, track[has_grid], previous[has_grid])
    leeway = pd.Series(HOUR * grids.local).where(grids.step % MONTH.seconds > 0, 3 * DAY).to_numpy()
    mean = catalog.per_track(track, lambda t: (p := catalog.period_of(t)).seconds * bool(p.name))
    apart = (target - previous).mask(mean > 0, steps * mean)
    follows[has_grid] = abs(apart[has_grid] - grids.step) <= leeway
    is_daily[has_grid], habits[has_grid] = grids.step == DAY, grids.habits
    follows[is_daily] |= _is_next_day(catalog, targets[is_daily], habits[is_daily])
    return targets.assign(follows=follows & (track == track.shift()), habits=habits)


def at_hour(catalog: Catalog, targets: pd.DataFrame, hour: int) -> pd.DataFrame:
    """Each day's first target in one local hour."""
    targets = targets[targets["hour"] == hour].drop_duplicates(["track", "day"], ignore_index=True)
    return targets.assign(follows=_is_next_day(catalog, targets, targets["habits"].to_numpy()))


def _is_next_day(catalog: Catalog, targets: pd.DataFrame, habits: Ints) -> Bools:
    """Weekends and holidays that a track does not forecast lie between no pair."""
    track, day = targets["track"].to_numpy(), targets["day"]
    before = day.shift().fillna(day).to_numpy("int64")
    return (day == next_working_day(catalog, track, before, habits)).to_numpy()


def tests_of(targets: pd.DataFrame, levels: pd.Series) -> pd.DataFrame:
    """The TESTS of each track in `levels`. Rows that share a target make no transition."""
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
    return pd.DataFrame(table)


def backtest(
    connection: sa.Connection, catalog: Catalog, selection: Selection, last: int
) -> pd.DataFrame:
    """Each track's zone and tests on its newest `last` observations, worst first."""
    ids = pd.Index([track.id for track in selection.tracks(catalog)], dtype=int, name="track")
    levels = pd.Series(catalog.per_track(ids.to_numpy(), lambda track: track.level, float), ids)
    parts = [frames.empty("track", "day", "rows", "misses", "follows")]
    for rows in _newest_rows(connection, catalog, selection, last):
        targets = by_target(catalog, rows)
        if len(selection.where.values.get("hour", ())) == 1 and targets["rows"].max() == 1:
            daily = at_hour(catalog, targets, targets["hour"].iloc[0])
            targets = daily if len(daily) == len(targets) else targets
        parts.append(targets)
    targets = frames.concat(parts).astype({"rows": int, "misses": int, "follows": bool})
    table = tests_of(targets, levels).assign(expected=lambda t: (t["n"] * (1 - levels)).round(6))
    for name, end in (("first_day", "min"), ("last_day", "max")):
        days = targets.groupby("track")["day"].agg(end)
        written = written_days(catalog, days.index.to_numpy(), days)
        table[name] = pd.Series(times.day_text(written), days.index, "str")
    table["rank"] = pd.Categorical(table["zone"], _ZONES, ordered=True)
    table["excess"] = (table["expected"] - table["misses"]) / table["expected"] ** 0.5
    table = with_track_keys(catalog, table.reset_index()).sort_values(["rank", "excess"])
    keys = table.loc[:, :"level"]
    return keys.join(table[list(_COLUMNS)].rename(columns=_COLUMNS)).reset_index(drop=True)


def backtest_rows(
    connection: sa.Connection, catalog: Catalog, selection: Selection, last: int
) -> pd.DataFrame:
    """One track's observations in a backtest, with the `exceptions` so far and the counts from
    which so many observations are yellow and red."""
    tracks = selection.tracks(catalog)
    if len(tracks) != 1:
        raise InputError(f"A chart is of one track, not {len(tracks):,}. Choose it with --where.")
    if not (batches := list(_newest_rows(connection, catalog, selection, last))):
        raise InputError("No forecast of that track was scored. Choose other days.")
    table = rows_table(catalog, frames.concat(batches))
    yellow, red = backtests.zone_limits(table.index.to_numpy() + 1, 1 - tracks[0].level)
    exceptions = (table["outcome"] != "hit").cumsum()
    return table.assign(exceptions=exceptions, yellow_from=yellow, red_from=red)


def _newest_rows(
    connection: sa.Connection, catalog: Catalog, selection: Selection, last: int
) -> Iterator[pd.DataFrame]:
    """Whole tracks' last active rows. The roll-ups tell which days hold them."""
    refuse_width_bins(selection, "A backtest")
    hourly = "hour" in selection.where.values
    for cells in rollups.scan_cells(connection, catalog, selection.spans(catalog), hourly=hourly):
        daily = aggregate.daily_misses(selection.filter(catalog, cells), ["track"])[::-1]
        newer = daily.groupby("track")["rows"].cumsum() - daily["rows"]
        days = daily[newer < last].groupby("track")["day"].agg(["min", "max"]).reset_index()
        spans = Spans(*days.to_numpy("int64").T)
        for tracks in spans.in_whole_tracks(catalog):
            rows = scoring.scored_rows(connection, catalog, tracks)
            rows = selection.filter(catalog, frames.keep(rows, COUNTS["n_active"][rows["outcome"]]))
            if len(rows):
                yield frames.keep(rows, rows.groupby("track").cumcount(ascending=False) < last)


def refuse_width_bins(selection: Selection, what: str) -> None:
    if "width_bin" in selection.where.values:
        raise InputError(
            f"{what} cannot select on width_bin, whose edges move with the data. "
            "Select on tracks, groups or hours."
        )
