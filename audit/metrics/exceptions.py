"""Runs of misses, and the register in which each miss can be given an explanation."""

import math
import re
from collections.abc import Iterator
from datetime import time, timedelta, timezone

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from .. import frames, times
from ..array_types import Bools, Ints
from ..errors import InputError
from ..labels import Where
from ..memory import release_memory
from ..periods import Calendar
from ..stats import outcomes, scores
from ..store import explanations
from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from . import costs, scoring
from .aggregate import ACTIVE_MISS
from .backtests import by_target, refuse_width_bins
from .definitions import COUNTS
from .selection import Selection
from .width_scan import scan_for_keys
from .written_dates import written_days

EXPLAINED, PARTLY, UNEXPLAINED = "explained", "partly explained", "unexplained"
_HIGH_LEVEL = 0.95
_ID = re.compile(r"(\d{1,9})-(\d{8})(?:T\d+-(\d{8})T\d+|-(\d{8})|T\d+)?")
_FIGURES = ("targets", "misses", "above", "largest", "size", "energy", "bound", "actual")
_RUN_COLUMNS = (
    *("track", "target_time", "outcome", "lower", "upper", "served_lower", "served_upper"),
    *("actual", "shortfall", "surplus", "features", "actual_features"),
)


def is_itemised(catalog: Catalog, track: Track) -> bool:
    """Whether each miss is an exception of its own, as a validator counts those of a daily VaR."""
    return track.level >= _HIGH_LEVEL and not catalog.period_of(track).sub_daily


def with_distance(rows: pd.DataFrame) -> pd.DataFrame:
    """With the audited `lower` and `upper`, and how far a missed actual lies `outside` them."""
    lower, upper = scoring.audited_bounds(rows)
    distance = scores.distance_outside(lower, upper, rows["actual"])
    outside = distance.where(outcomes.is_miss(rows["outcome"]), 0)
    return frames.assign(rows, {"lower": lower, "upper": upper, "outside": outside})


def episodes(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Each run of consecutive targets at which most rows missed, from rows `with_distance`."""
    targets = by_target(catalog, rows)
    return _runs(catalog, rows, targets, 2 * targets["misses"] > targets["rows"])


def exceptions(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Every miss, alone if its track `is_itemised` and else in its run. Zero widths count too."""
    rows, targets = _for_exceptions(catalog, rows)
    return _runs(catalog, rows, targets, targets["misses"] > 0)


def exception_counts(catalog: Catalog, rows: pd.DataFrame) -> pd.Series:
    """How many `exceptions` each track has."""
    targets = _for_exceptions(catalog, rows)[1]
    return _starts_run(targets, targets["misses"] > 0).groupby(targets["track"]).sum()


def _for_exceptions(catalog: Catalog, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows, all of them active, and their targets."""
    rows = rows.assign(outcome=outcomes.without(rows["outcome"], outcomes.SHAPE))
    targets = by_target(catalog, rows)
    alone = catalog.per_track(targets["track"], lambda track: is_itemised(catalog, track), bool)
    targets["follows"] &= ~alone
    return rows, targets


def _starts_run(targets: pd.DataFrame, missed: pd.Series) -> pd.Series:
    return missed & ~(targets["follows"] & missed.shift(fill_value=False))


def _runs(
    catalog: Catalog, rows: pd.DataFrame, targets: pd.DataFrame, missed: pd.Series
) -> pd.DataFrame:
    """In order: `track`, the `first` and `last` target, and _FIGURES. `size` sums the distances,
    or a set's misses, and `energy` those of a rate times their hours. `bound` and `actual` are
    those of the row that lay furthest out."""
    key = ["track", "target_time"]
    in_runs = targets[key].assign(run=_starts_run(targets, missed).cumsum())[missed]
    rows = frames.keep(rows, ACTIVE_MISS[rows["outcome"]])
    rows = rows[[*key, "outcome", "outside", "lower", "upper", "actual"]].merge(in_runs)
    above = COUNTS["above"][rows["outcome"]]
    rows = rows.assign(above=above, bound=rows["upper"].where(above, rows["lower"]))
    rows["energy"] = rows["outside"] * costs.weights(catalog, rows, ()).hours
    runs = rows.groupby("run").agg(
        track=("track", "first"),
        first=("target_time", "min"),
        last=("target_time", "max"),
        targets=("target_time", "nunique"),
        misses=("track", "size"),
        above=("above", "sum"),
        largest=("outside", "max"),
        size=("outside", "sum"),
    )
    furthest = rows.sort_values("outside", kind="stable").drop_duplicates("run", keep="last")
    runs["energy"] = rows.groupby("run")["energy"].sum(min_count=1)
    runs = runs.join(furthest.set_index("run")[["bound", "actual"]]).reset_index(drop=True)
    runs = runs.astype({"above": "Int64"})
    is_set = catalog.are_sets(runs["track"])
    runs.loc[is_set, ["above", "largest", "energy", "bound", "actual"]] = math.nan
    return runs.assign(size=runs["size"].mask(is_set, runs["misses"]))


def register(connection: sa.Connection, catalog: Catalog, selection: Selection) -> pd.DataFrame:
    """The selection's `exceptions`, each with its `id` and its explanation."""
    refuse_width_bins(selection, "The register")
    batches = scan_misses(connection, catalog, selection, selection.spans(catalog))
    no_runs = pd.DataFrame(columns=["track", "first", "last", *_FIGURES], dtype="int64")
    runs = frames.concat([*(exceptions(catalog, rows) for rows in batches), no_runs])
    runs = frames.sort_by(runs, ["track", "first"])
    release_memory()  # the rows', which Arrow could not use for the runs' texts
    runs = with_explanations(catalog, runs, explanations.read(connection, catalog))
    return runs.assign(id=_ids(catalog, runs))


def scan_misses(
    connection: sa.Connection,
    catalog: Catalog,
    selection: Selection,
    spans: Spans,
    *,
    features: bool = False,
) -> Iterator[pd.DataFrame]:
    """Batches of whole tracks, each with those rows `with_distance` that runs of misses rest on."""
    for tracks in spans.in_whole_tracks(catalog):
        batches = scan_for_keys(connection, catalog, tracks, selection, features=features)
        selected = filter(len, (selection.filter(catalog, rows) for rows in batches))
        if len(rows := frames.concat(map(_around_misses, selected))):
            yield with_distance(rows)


def _around_misses(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of each target with a miss, and of the next, which may end its run.

    A track's first target is kept too, since the one before it may be in another batch.
    """
    key = ["track", "target_time"]
    targets = frames.sum_by(
        rows[key].assign(misses=outcomes.is_miss(rows["outcome"])), key, ["misses"]
    )
    missed = targets["misses"] > 0
    is_kept = missed | missed.shift(fill_value=False) | (targets["track"].diff() != 0)
    kept = frames.only(rows, *_RUN_COLUMNS)
    return frames.keep(kept, is_kept.to_numpy()[frames.match(rows, targets, key)])


def with_explanations(catalog: Catalog, runs: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """Each one's newest explanation, and its `status`. A run may have outgrown what was said."""
    first, last = (frames.time_line(runs["track"], runs[end]) for end in ("first", "last"))
    since, until = (frames.time_line(given["track"], given[end]) for end in ("first", "last"))
    which, place = frames.expand_ranges(
        last.searchsorted(since), first.searchsorted(until, "right") - 1
    )
    given = given.iloc[which].set_axis(place)
    reach = given.groupby(level=0).agg({"first": "min", "last": "max"}).reindex(runs.index)
    whole = (reach["first"] <= runs["first"]) & (reach["last"] >= runs["last"])
    whole &= ~runs.index.isin(_with_gaps(catalog, given))
    status = pd.Series(UNEXPLAINED, runs.index, "str").mask(reach["first"].notna(), PARTLY)
    newest = given[~given.index.duplicated(keep="last")].drop(columns=["track", "first", "last"])
    return runs.assign(status=status.mask(whole, EXPLAINED)).join(newest)


def _with_gaps(catalog: Catalog, given: pd.DataFrame) -> pd.Index:
    """The runs in which a target lies between two explanations. `given` is indexed by run."""
    given = given[given.index.duplicated(keep=False)].sort_values("first")
    if given.empty:
        return given.index
    reached = given["last"].groupby(level=0).cummax().groupby(level=0).shift()
    previous = reached.fillna(given["first"]).to_numpy("int64")
    calendars = catalog.track_calendars(given["track"])
    steps = calendars.apply(Calendar.steps, previous, given["first"])
    return given.index[steps > catalog.per_track(given["track"], lambda t: max(t.step, 1))]


def _ids(catalog: Catalog, runs: pd.DataFrame) -> pd.Series:
    """Such as 3-20240305 or 3-20240114T0900-20240115T0200: the track, and local times.

    An id names both ends, so that nobody explains more than they saw.
    """
    track = runs["track"]
    hourly = _is_sub_daily(catalog, track)

    def stamp(end: str) -> pd.Series:
        text = _iso_texts(catalog.track_calendars(track).wall(runs[end]))
        text = text.str.replace("-", "").str.replace(":", "").str.removesuffix("00")
        return text.where(hourly, text.str[:8])

    ending = ("-" + stamp("last")).where(runs["last"] > runs["first"], "")
    return track.astype("str") + "-" + stamp("first") + ending


def find(connection: sa.Connection, catalog: Catalog, id_: str) -> pd.DataFrame:
    """The line of the `register` that has an id."""
    parts = _ID.fullmatch(id_)
    track = catalog.tracks.get(int(parts[1])) if parts else None
    if parts and track in catalog.audited_tracks():
        first, last = (
            times.day_number(day) for day in (parts[2], parts[3] or parts[4] or parts[2])
        )
        where = Where.parse(catalog.track_keys(track))
        listed = register(connection, catalog, Selection(where, first, last, as_written=False))
        if len(listed := listed[listed["id"] == id_]):
            return listed
    raise InputError(
        f"There is no exception {id_!r:.60}. If there was, its rows have changed since. "
        "`covaudit exceptions list` gives the ids."
    )


def target_texts(catalog: Catalog, track: pd.Series, targets: pd.Series) -> pd.Series:
    """Local times with their offsets, or for daily and slower series the days as written."""
    wall = catalog.track_calendars(track).wall(targets)
    days = written_days(catalog, track.to_numpy(), wall // times.DAY)
    offsets = wall - targets
    suffixes = {offset: _offset_text(offset) for offset in offsets.unique().tolist()}
    texts: pd.Series = _iso_texts(wall).set_axis(track.index) + offsets.map(suffixes).astype("str")
    dates = _iso_texts(days * times.DAY).set_axis(track.index).str[:10]
    return texts.where(_is_sub_daily(catalog, track), dates)


def _is_sub_daily(catalog: Catalog, track: pd.Series) -> Bools:
    return catalog.per_track(track, lambda t: catalog.period_of(t).sub_daily, bool)


def _iso_texts(wall: Ints) -> pd.Series:
    """Such as 2024-01-31T17:00:00. Arrow writes them in a tenth of numpy's time and memory."""
    spaced = pa.array(wall, pa.int64()).cast(pa.timestamp("s")).cast(pa.string())
    return pd.Series(spaced, dtype="str").str.replace(" ", "T")


def _offset_text(seconds: int) -> str:
    return time(tzinfo=timezone(timedelta(seconds=seconds))).isoformat().removeprefix("00:00:00")
