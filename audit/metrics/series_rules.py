"""What a series' gate and its resampling do to its rows before they are judged."""

from collections import defaultdict
from operator import attrgetter

import pandas as pd

from .. import frames
from ..array_types import Bools
from ..gates import Gate
from ..periods import by_period
from ..store.catalog import Catalog
from ..times import NO_TIME


def after_gate(catalog: Catalog, forecasts: pd.DataFrame) -> Bools:
    """Which forecasts were issued after their series' gate had closed."""
    late = pd.Series(False, forecasts.index)
    if catalog.any_series_has("gate") and "issued_at" in forecasts:
        tracks_by_gate = defaultdict(list)
        for track in catalog.tracks_in(forecasts["track"]):
            if (series := catalog.owner(track)).gate:
                tracks_by_gate[series.gate, series.zone].append(track.id)
        issued = forecasts["issued_at"]
        for (gate, zone), ids in tracks_by_gate.items():
            rows = forecasts["track"].isin(ids) & (issued != NO_TIME)
            closes = Gate.parse(gate).closes(forecasts["target_time"][rows].to_numpy(), zone)
            late[rows] = issued[rows] > closes
    return late.to_numpy()


def last_vintages(catalog: Catalog, forecasts: pd.DataFrame) -> pd.DataFrame:
    """Of a gated series, one vintage for each target: the last by the gate, or else the first."""
    if not catalog.any_series_has("gate"):
        return forecasts
    is_gated = catalog.per_track(forecasts["track"], lambda t: bool(catalog.owner(t).gate), bool)
    if not is_gated.any():
        return forecasts
    gated = forecasts[is_gated]
    late, issued = after_gate(catalog, gated), frames.select(gated, "issued_at")["issued_at"]
    ranked = gated.assign(late=late, rank=issued.where(late, -issued))
    best_first = frames.sort_by(ranked.reset_index(names="row"), ["late", "rank"])
    superseded = frames.only(best_first, "track", "target_time", "case").duplicated()
    return forecasts.drop(best_first["row"][superseded]).reset_index(drop=True)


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
    totals["actual"] /= totals["count"].where(is_mean, 1)
    whole = frames.keep(totals, totals["count"] >= _readings_due(catalog, totals))
    whole = whole.rename(columns={"start": "target_time"})
    return frames.concat([frames.keep(actuals, ~adds_up), frames.only(whole, *actuals.columns)])


def _readings_due(catalog: Catalog, periods: pd.DataFrame) -> pd.Series:
    start, series = periods["start"], periods["series"]
    wall, seconds = catalog.calendars(series).wall(start), pd.Series(1, periods.index)
    timelines = {s.id: s.actual_timeline for s in catalog.series_in(series)}
    for timeline in {*timelines.values()}:
        alike = series.isin([id_ for id_ in timelines if timelines[id_] == timeline])
        for period, rows in by_period(timeline, wall):
            seconds[alike & rows] = period.seconds
    return (periods["end"] - start + seconds // 2) // seconds
