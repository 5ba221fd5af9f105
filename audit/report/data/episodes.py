"""A track's worst runs of misses."""

from collections import defaultdict

import pandas as pd
import sqlalchemy as sa

from ... import times
from ...labels import Where
from ...metrics import scoring
from ...metrics.definitions import COUNTS
from ...metrics.selection import Selection
from ...stats import scores
from ...store.catalog import SET, Catalog
from ...text.export import records
from .backtests import ACTIVE_MISS, by_target
from .results import MissRun
from .schema import as_json

_WORST = 3


def track_episodes(
    connection: sa.Connection, catalog: Catalog, track_id: int, first: int | None, last: int | None
) -> pd.DataFrame:
    """`worst_episodes` of a stored track between two local days, with the fields of `MissRun`."""
    spans = Selection(Where(), first, last).spans(catalog, [catalog.tracks[track_id]])
    rows = scoring.scored_rows(connection, catalog, spans)
    runs = worst_episodes(catalog, with_distance(rows))[track_id] if len(rows) else []
    return pd.DataFrame(map(as_json, runs))


def with_distance(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `outside`: how far a missed actual lies from its band, and 0 for any other row."""
    distance = scores.distance_outside(*scoring.audited_bounds(rows), rows["actual"])
    return rows.assign(outside=distance.where(ACTIVE_MISS[rows["outcome"]], 0))


def worst_episodes(catalog: Catalog, rows: pd.DataFrame) -> dict[int, list[MissRun]]:
    """Each track's longest runs and then its largest, from scored rows `with_distance`."""
    runs = _runs_of_misses(catalog, rows)
    is_set = catalog.are_sets(runs["track"])
    runs["size"] = runs["size"].mask(is_set, runs["misses"])
    longest, largest = (
        runs.sort_values(by, ascending=False).groupby("track").head(_WORST).index
        for by in (["targets", "size"], ["size", "targets"])
    )
    episodes = defaultdict(list)
    for run in records(runs.loc[longest.append(largest).unique()]):
        track = catalog.tracks[run.pop("track")]
        zone = catalog.owner(track).zone
        run |= {end: times.instant_text(run[end], zone) for end in ("first", "last")}
        if track.kind == SET:
            run |= {"above": None, "largest": None, "size": run["misses"]}
        episodes[track.id].append(MissRun(**run))
    return episodes


def _runs_of_misses(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """A line for each run of consecutive targets at which most rows missed."""
    targets, key = by_target(catalog, rows), ["track", "target_time"]
    mostly_missed = 2 * targets["misses"] > targets["rows"]
    continues_run = targets["follows"] & mostly_missed.shift(fill_value=False)
    in_runs = targets[key].assign(run=(~continues_run).cumsum())[mostly_missed]
    rows = rows[[*key, "outcome", "outside"]].merge(in_runs)
    missed = ACTIVE_MISS[rows["outcome"]]
    return (
        rows.assign(missed=missed, above=missed & COUNTS["above"][rows["outcome"]])
        .groupby("run")
        .agg(
            track=("track", "first"),
            first=("target_time", "min"),
            last=("target_time", "max"),
            targets=("target_time", "nunique"),
            misses=("missed", "sum"),
            above=("above", "sum"),
            largest=("outside", "max"),
            size=("outside", "sum"),
        )
    )
