"""What a series' gate and its resampling do to its rows before they are judged."""

from operator import attrgetter

import numpy as np
import pandas as pd

from .. import frames
from ..array_types import Bools, Ints
from ..gates import Gate
from ..periods import by_period
from ..store.catalog import Catalog
from ..times import NO_TIME


def after_gate(catalog: Catalog, forecasts: pd.DataFrame) -> Bools:
    """Which forecasts were issued after their series' gate had closed."""
    track, issued = forecasts["track"].to_numpy(), frames.values(forecasts, "issued_at")
    late = np.zeros(len(forecasts), bool)
    if not catalog.any_series_has("gate"):
        return late
    gated = [t for t in catalog.tracks_in(track) if catalog.owner(t).gate]
    for gate, zone in {(catalog.owner(t).gate, catalog.owner(t).zone) for t in gated}:
        ids = [
            t.id for t in gated if (catalog.owner(t).gate, catalog.owner(t).zone) == (gate, zone)
        ]
        rows = np.isin(track, ids) & (issued != NO_TIME)
        closes = Gate.parse(str(gate)).closes(forecasts["target_time"].to_numpy()[rows], zone)
        late[rows] = issued[rows] > closes
    return late


def last_vintages(catalog: Catalog, forecasts: pd.DataFrame) -> pd.DataFrame:
    """Of a gated series, one vintage for each target: the last by the gate, or else the first."""
    if not catalog.any_series_has("gate"):
        return forecasts
    is_gated = catalog.per_track(forecasts["track"], lambda t: bool(catalog.owner(t).gate), bool)
    if not is_gated.any():
        return forecasts
    gated = forecasts[is_gated]
    late, issued = after_gate(catalog, gated), frames.values(gated, "issued_at")
    best_first = gated.take(np.lexsort([np.where(late, issued, -issued), late]))
    superseded = frames.only(best_first, "track", "target_time", "case").duplicated()
    return forecasts.drop(superseded.index[superseded]).reset_index(drop=True)


def resampled(catalog: Catalog, forecasts: pd.DataFrame, actuals: pd.DataFrame) -> pd.DataFrame:
    """The newest actuals, but for a series that resamples, one for each whole forecast period."""
    if actuals.empty or not catalog.any_series_has("resample"):
        return actuals
    if not (adds_up := catalog.per_series(actuals["series"], attrgetter("resample"), bool)).any():
        return actuals
    readings = frames.with_columns(
        frames.keep(actuals, adds_up & actuals["actual"].notna()), "case", "group"
    )
    periods = frames.select(forecasts, "target_time", "case").assign(
        series=catalog.series_ids(forecasts["track"])
    )
    periods = periods[periods["series"].isin(readings["series"].unique())].drop_duplicates()
    periods["start"] = periods.pop("target_time")
    periods["end"] = catalog.calendars(periods["series"]).period_end(periods["start"])
    within = pd.merge_asof(
        readings.sort_values("target_time"),
        periods.sort_values("start"),
        left_on="target_time",
        right_on="start",
        by=["series", "case"],
    )
    within = within[within["target_time"] < within["end"]].astype(
        {"start": "int64", "end": "int64"}
    )
    totals = within.groupby(["series", "start", "case"], as_index=False).agg(
        actual=("actual", "sum"),
        count=("actual", "size"),
        end=("end", "first"),
        known=("known", "max"),
        group=("group", "first"),
    )
    is_mean = catalog.per_series(totals["series"], lambda s: s.resample == "mean", bool)
    totals["actual"] /= np.where(is_mean, totals["count"], 1)
    whole = frames.keep(totals, totals["count"] >= _readings_due(catalog, totals))
    whole = whole.rename(columns={"start": "target_time"})
    return frames.concat([frames.keep(actuals, ~adds_up), frames.only(whole, *actuals.columns)])


def _readings_due(catalog: Catalog, periods: pd.DataFrame) -> Ints:
    start, series = periods["start"].to_numpy(), periods["series"].to_numpy()
    wall, seconds = catalog.calendars(series).wall(start), np.ones(len(periods), np.int64)
    timelines = {s.id: s.actual_timeline for s in catalog.series_in(series)}
    for timeline in {*timelines.values()}:
        alike = np.isin(series, [id_ for id_ in timelines if timelines[id_] == timeline])
        for period, rows in by_period(timeline, wall):
            seconds[alike & rows] = period.seconds
    return np.asarray((periods["end"].to_numpy() - start + seconds // 2) // seconds)
