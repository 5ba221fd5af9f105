"""Models side by side: WIS with its parts, and reliability across levels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools, Ints
from ..errors import InputError
from ..stats import outcomes
from ..stats.scores import quantile_losses
from ..store.catalog import QUANTILE, SET, Catalog, Track
from ..store.rollups import CELL_KEY
from ..store.rows import FORECAST_KEY
from . import scoring
from .aggregate import has_one_unit, share
from .coverage import coverage_table
from .keys import KeyEncoder, check_keys
from .scoring import Viewpoint
from .selection import Selection

DEFAULT_KEYS = ("series", "model")
_PARTS = ("wis_width", "wis_over", "wis_under")
_TOTALS = ("n", *_PARTS, "quantiles", "pending", "unbounded")


def compare(
    connection: sa.Connection,
    catalog: Catalog,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
    *,
    common: bool,
) -> pd.DataFrame:
    """A forecast's WIS is the mean, over all its quantiles, of twice the pinball loss."""
    tracks = tracks_with_quantiles(catalog, by, selection)
    encoder, units = KeyEncoder(catalog, by), dict[str | None, int]()
    keys = ["all", *encoder.columns]  # so that there is a key even if `by` is empty

    def totals_of(rows: pd.DataFrame) -> pd.DataFrame:
        forecasts = encoder.encode(_forecast_scores(catalog, rows))
        unit_code = unit_codes(catalog, forecasts, units)
        return frames.sum_by(
            forecasts.assign(all=0, unit_code=unit_code), [*keys, "unit_code"], _TOTALS
        )

    batches = compared_rows(connection, catalog, tracks, by, selection, viewpoint, common=common)
    totals = frames.concat([*map(totals_of, batches)] or [totals_of(no_rows())])
    table = frames.sum_by(totals, keys, _TOTALS)
    measured = table["n"] - table["unbounded"]
    if common:  # a mean over the finite bands alone would be on other targets than its rivals'
        measured = measured.where(table["unbounded"] == 0, 0)
    parts = {name: share(table[name], measured * has_one_unit(totals, keys)) for name in _PARTS}
    table = table.assign(
        **parts, wis=sum(parts.values()), quantiles=share(table["quantiles"], measured)
    )
    return encoder.decode(table[[*encoder.columns, "n", "wis", *_TOTALS[1:]]])


def reliability(
    connection: sa.Connection,
    catalog: Catalog,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
) -> pd.DataFrame:
    """Coverage at each level, on the targets that all models forecast."""
    check_keys(catalog, by, "--by")
    tracks = selection.tracks(catalog)
    batches = compared_rows(connection, catalog, tracks, by, selection, viewpoint, common=True)
    return coverage_table(catalog, batches, by, selection)


def tracks_with_quantiles(catalog: Catalog, by: Sequence[str], selection: Selection) -> list[Track]:
    """The selected bands and lone quantiles, for figures that span a forecast's levels."""
    if "level" in by or "width_bin" in {*by, *selection.row_keys}:
        raise InputError(
            "WIS and quantiles span all levels and widths. For those, use `coverage --by`."
        )
    check_keys(catalog, by, "--by")
    candidates = [track for track in catalog.tracks.values() if track.live and track.kind != SET]
    return selection.tracks(catalog, candidates)


def unit_codes(catalog: Catalog, rows: pd.DataFrame, codes: dict[str | None, int]) -> Ints:
    """A number for each row's unit. `codes` keeps them alike from batch to batch."""
    return catalog.per_track(
        rows["track"], lambda track: codes.setdefault(catalog.owner(track).unit, len(codes))
    )


def no_rows() -> pd.DataFrame:
    return frames.empty(*CELL_KEY, "target_time", "issued_at", "lower", "upper", "actual")


def compared_rows(
    connection: sa.Connection,
    catalog: Catalog,
    tracks: Sequence[Track],
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
    *,
    common: bool,
    whole_series: bool = False,
) -> Iterator[pd.DataFrame]:
    """Batches of the scored and pending rows."""
    model_counts = _model_counts(catalog, tracks, by)
    spans, successors = selection.spans(catalog, tracks), _successors(tracks)
    for rows in scoring.scan(connection, catalog, spans, viewpoint, whole_series=whole_series):
        rows = selection.filter(catalog, frames.keep(rows, rows["outcome"] < outcomes.LATE))
        if successors:
            track = catalog.per_track(rows["track"], lambda t: successors.get(t.id, t.id))
            rows = frames.keep(
                rows, ~frames.only(rows, *FORECAST_KEY).assign(track=track).duplicated()
            )
        if common:
            rows = frames.keep(rows, _forecast_by_all(catalog, rows, model_counts))
        if len(rows):
            yield rows


def _successors(tracks: Sequence[Track]) -> dict[int, int]:
    """For a lone quantile's track, the one-sided track of the same quantile, if there is one.

    A forecast that was loaded once beside other quantiles and once without may be in both.
    """
    one_sided = {
        (t.series_id, t.model, t.horizon, t.lower_quantile or t.upper_quantile): t.id
        for t in tracks
        if t.kind != QUANTILE and t.one_sided
    }
    lone = {t.id: (t.series_id, t.model, t.horizon, t.level) for t in tracks if t.kind == QUANTILE}
    return {id_: one_sided[key] for id_, key in lone.items() if key in one_sided}


def _model_counts(catalog: Catalog, tracks: Sequence[Track], by: Sequence[str]) -> dict[int, int]:
    """For each track, how many models it is compared among: those that share its other keys."""
    keys = [key for key in by if key not in ("model", "level")]
    rivals = {track.id: tuple(map(catalog.labels(track).get, keys)) for track in tracks}
    models = defaultdict(set)
    for track in tracks:
        models[rivals[track.id]].add(track.model)
    return {track.id: len(models[rivals[track.id]]) for track in tracks}


def _codes(catalog: Catalog, rows: pd.DataFrame, *keys: str) -> list[pd.Series]:
    """The rows' values of some of their tracks' keys, their target and their case."""
    encoder = KeyEncoder(catalog, keys)
    codes = frames.only(encoder.encode(rows), *encoder.columns, "target_time", "case")
    return [column for _, column in codes.items()]


def _forecast_by_all(catalog: Catalog, rows: pd.DataFrame, model_counts: dict[int, int]) -> Bools:
    model, *target = _codes(catalog, rows, "model", "series", "horizon")
    models = model.groupby(target, sort=False).transform("nunique").to_numpy()
    return np.asarray(models == catalog.per_track(rows["track"], lambda t: model_counts[t.id]))


def _forecast_scores(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """One row per forecast, whose levels and lone quantiles are separate rows of the store."""
    # A lone quantile is scored as the upper bound of a one-sided interval. The quantile 1 would
    # be an open side there, so it is scored as the lower bound.
    low = catalog.per_track(
        rows["track"], lambda t: t.level // 1 if t.kind == QUANTILE else t.lower_quantile, float
    )
    high = catalog.per_track(rows["track"], lambda track: track.upper_quantile, float)
    losses = quantile_losses(*scoring.audited_bounds(rows), rows["actual"].to_numpy(), low, high)
    parts = pd.DataFrame(dict(zip(_PARTS, losses, strict=True)), copy=False)
    parts["quantiles"] = (low > 0) * 1.0 + (high < 1)
    identity = [*_codes(catalog, rows, "series", "horizon", "model"), rows["issued_at"]]
    by_forecast = parts.groupby(identity, sort=False, as_index=True)
    sums = by_forecast.sum(skipna=False).reset_index(drop=True)
    forecasts = frames.keep(frames.only(rows, *CELL_KEY), by_forecast.cumcount() == 0)
    means = sums[list(_PARTS)].div(sums["quantiles"], axis=0)
    scored = outcomes.is_scored(forecasts["outcome"])
    finite = scored & np.isfinite(means.to_numpy()).all(axis=1)
    return forecasts.assign(
        **{name: means[name].where(finite, 0) for name in _PARTS},
        n=scored * 1,
        pending=~scored * 1,
        unbounded=(scored & ~finite) * 1,
        quantiles=sums["quantiles"] * finite,
    )
