"""A track's worst runs of misses."""

import pandas as pd
import sqlalchemy as sa

from ... import frames, times
from ...metrics import scoring
from ...metrics.definitions import COUNTS
from ...stats import scores
from ...store.catalog import SET, Catalog, Track
from ...store.spans import Spans
from .backtests import ACTIVE_MISS, by_target

_WORST = 3


def track_episodes(
    connection: sa.Connection, catalog: Catalog, track_id: int, first: int | None, last: int | None
) -> pd.DataFrame:
    """`worst_episodes` of a stored track between two local days."""
    track = catalog.tracks[track_id]
    rows = scoring.scored_rows(connection, catalog, Spans.of(catalog, [track], first, last))
    return worst_episodes(catalog, track, with_distance(rows)) if len(rows) else pd.DataFrame()


def with_distance(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `outside`: how far a missed actual lies from its band, and 0 for any other row."""
    distance = scores.distance_outside(*scoring.audited_bounds(rows), rows["actual"])
    return rows.assign(outside=distance.where(ACTIVE_MISS[rows["outcome"]], 0))


def worst_episodes(catalog: Catalog, track: Track, rows: pd.DataFrame) -> pd.DataFrame:
    """The longest and the largest runs of targets at which most rows missed.

    `rows` are the track's scored rows `with_distance`. The columns are the fields of `MissRun`.
    """
    targets = by_target(catalog, rows)
    mostly_missed = 2 * targets["misses"] > targets["rows"]
    continues_run = targets["follows"] & mostly_missed.shift(fill_value=False)
    runs = targets[["target_time"]].assign(run=(~continues_run).cumsum())[mostly_missed]
    rows = rows[["target_time", "outcome", "outside"]]
    rows = frames.keep(rows, rows["target_time"].isin(runs["target_time"])).merge(runs)
    missed = ACTIVE_MISS[rows["outcome"]]
    table = (
        rows.assign(missed=missed, above=missed & COUNTS["above"][rows["outcome"]])
        .groupby("run")
        .agg(
            first=("target_time", "min"),
            last=("target_time", "max"),
            targets=("target_time", "nunique"),
            misses=("missed", "sum"),
            above=("above", "sum"),
            largest=("outside", "max"),
            size=("outside", "sum"),
        )
    )
    if track.kind == SET:
        table = table.assign(above=None, largest=None, size=table["misses"])
    longest, largest = (
        table.sort_values(by, ascending=False).index[:_WORST]
        for by in (["targets", "size"], ["size", "targets"])
    )
    worst = table.loc[longest.append(largest).unique()].reset_index(drop=True)
    zone = catalog.owner(track).zone
    for end in ("first", "last"):
        worst[end] = [times.instant_text(instant, zone) for instant in worst[end]]
    return worst
