"""A track's worst runs of misses, its exceptions, and the rows that its chart draws."""

from collections import defaultdict

import pandas as pd
import sqlalchemy as sa

from ... import frames, times
from ...labels import Where
from ...metrics import exceptions, scoring
from ...metrics.definitions import COUNTS
from ...metrics.selection import Selection
from ...store.catalog import Catalog
from ...text.export import records
from .results import MissRun, Observation
from .schema import as_json, from_json_rows

_WORST, _MOST_DRAWN = 3, 1000


def track_episodes(
    connection: sa.Connection, catalog: Catalog, track_id: int, first: int | None, last: int | None
) -> pd.DataFrame:
    """`worst_episodes` of a stored track between two local days, with the fields of `MissRun`."""
    spans = Selection(Where(), first, last).spans(catalog, [catalog.tracks[track_id]])
    rows = scoring.scored_rows(connection, catalog, spans)
    runs = worst_episodes(catalog, exceptions.with_distance(rows))[track_id] if len(rows) else []
    return pd.DataFrame(map(as_json, runs))


def worst_episodes(catalog: Catalog, rows: pd.DataFrame) -> dict[int, list[MissRun]]:
    """Each track's longest runs and then its largest, from scored rows `with_distance`."""
    runs = exceptions.episodes(catalog, rows).drop(columns=["bound", "actual"])
    longest, largest = (
        runs.sort_values(by, ascending=False).groupby("track").head(_WORST).index
        for by in (["targets", "size"], ["size", "targets"])
    )
    return runs_by_track(catalog, runs.loc[longest.append(largest).unique()])


def runs_by_track(catalog: Catalog, runs: pd.DataFrame) -> dict[int, list[MissRun]]:
    by_track = defaultdict(list)
    for run in records(runs):
        track = catalog.tracks[run.pop("track")]
        zone = catalog.owner(track).zone
        run |= {end: times.instant_text(run[end], zone) for end in ("first", "last")}
        by_track[track.id].append(MissRun(**run))
    return by_track


def observations(catalog: Catalog, rows: pd.DataFrame) -> dict[int, list[Observation]]:
    """The newest scored rows of each band whose misses are itemised."""
    track, outcome = rows["track"], rows["outcome"]
    itemised = catalog.per_track(track, lambda t: exceptions.is_itemised(catalog, t), bool)
    rows = frames.keep(rows, itemised & ~catalog.are_sets(track) & COUNTS["n"][outcome])
    rows = rows.assign(day=times.day_text(rows["day"]), missed=~COUNTS["covered"][rows["outcome"]])
    drawn = rows.set_index("track")[["day", "lower", "upper", "actual", "missed"]]
    return {
        number: from_json_rows(Observation, records(drawn.loc[[number]].tail(_MOST_DRAWN)))
        for number in drawn.index.unique().tolist()
    }
