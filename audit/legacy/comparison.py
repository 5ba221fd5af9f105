"""Models side by side: WIS with its parts, and reliability across levels."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..arrays import Array, Bools, combine, number
from ..columns import Columns
from ..errors import InputError
from ..stats import outcomes
from ..stats.wis import quantile_losses
from ..store.catalog import QUANTILE, SET, Catalog, Track
from ..store.spans import Spans
from . import figures, scoring
from .keys import Selection, check_keys
from .questions import with_level
from .scoring import Viewpoint
from .selection import track_value
from .splitter import FLAVOUR, Splitter
from .summary import summarise

DEFAULT_KEYS = ("series", "model")
_PARTS = ("wis_width", "wis_over", "wis_under")
_SUMS = ("n", *_PARTS, "quantiles", "pending", "unbounded")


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
    if "level" in by or "width_bin" in {*by, *selection.row_keys}:
        raise InputError("WIS spans all levels and widths. For those, use `coverage --by`.")
    check_keys(catalog, by, "--by")
    candidates = [track for track in catalog.tracks.values() if track.live and track.kind != SET]
    tracks = selection.tracks(catalog, candidates)
    units: dict[str | None, int] = {}
    splitter = Splitter(catalog, by, lambda t: units.setdefault(catalog.owner(t).unit, len(units)))
    keys = [Columns({name: np.zeros(0, np.int64) for name in (*by, FLAVOUR)})]
    sums = [Columns({name: np.zeros(0) for name in _SUMS})]
    for rows in _rows(connection, catalog, tracks, by, selection, viewpoint, common=common):
        forecasts = _forecast_scores(catalog, rows)
        cell, codes = splitter.split(forecasts)
        keys.append(codes)
        sums.append(Columns({n: np.bincount(cell, forecasts[n], codes.size) for n in _SUMS}))
    all_keys = Columns.concat(keys)
    codes, added, place = figures.add_rows(all_keys.only(*by), Columns.concat(sums))
    one_unit = figures.common_flavour(place, all_keys[FLAVOUR], added.size) >= 0
    measured = added["n"] - added["unbounded"]
    parts = {name: figures.share(added[name], measured * one_unit) for name in _PARTS}
    counts = {name: added[name].astype(np.int64) for name in ("n", "pending", "unbounded")}
    return splitter.table(
        codes,
        {"n": counts.pop("n"), "wis": sum(parts.values()), **parts}
        | {"quantiles": figures.share(added["quantiles"], measured), **counts},
    )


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
    rows = _rows(connection, catalog, tracks, by, selection, viewpoint, common=True)
    return summarise(catalog, rows, with_level(by), selection)


def _rows(
    connection: sa.Connection,
    catalog: Catalog,
    tracks: Sequence[Track],
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
    *,
    common: bool,
) -> Iterator[Columns]:
    spans = Spans.of(catalog, tracks, selection.first, selection.last)
    rivals = _rival_counts(catalog, tracks, by)
    for rows in scoring.scan(connection, catalog, spans, viewpoint):
        rows = selection.filter(catalog, rows.take(rows["outcome"] < outcomes.LATE))
        if common and rows.size:
            rows = rows.take(_forecast_by_all(catalog, rows, rivals))
        if rows.size:
            yield rows


def _rival_counts(catalog: Catalog, tracks: Sequence[Track], by: Sequence[str]) -> dict[int, int]:
    """For each track, how many models share its line of the comparison."""

    def line(track: Track) -> tuple[object, ...]:
        return tuple(
            track_value(catalog, track, key) for key in by if key not in ("model", "level")
        )

    models: dict[tuple[object, ...], set[str]] = {}
    for track in tracks:
        models.setdefault(line(track), set()).add(track.model)
    return {track.id: len(models[line(track)]) for track in tracks}


def _names(catalog: Catalog, rows: Columns) -> tuple[Array, Array, Array]:
    """Each row's series, horizon and model as integers."""
    tracks = catalog.of_tracks(rows["track"])
    codes: dict[str, int] = {}
    return (
        tracks(lambda track: track.series_id),
        tracks(lambda track: codes.setdefault(track.horizon, len(codes))),
        tracks(lambda track: codes.setdefault(track.model, len(codes))),
    )


def _forecast_by_all(catalog: Catalog, rows: Columns, rivals: dict[int, int]) -> Bools:
    series, horizon, model = _names(catalog, rows)
    target, _ = number(combine([series, horizon, *rows.key("target_time", "case")]))
    models = np.bincount(target[number(combine([target, model]))[1]])
    return np.asarray(models[target] == catalog.of_tracks(rows["track"])(lambda t: rivals[t.id]))


def _forecast_scores(catalog: Catalog, rows: Columns) -> Columns:
    """One row per forecast, whose levels and lone quantiles are separate rows of the store."""
    tracks = catalog.of_tracks(rows["track"])
    lower, upper = scoring.audited_bounds(rows)
    lower_quantile = tracks(lambda track: track.lower_quantile, float)
    upper_quantile = tracks(lambda track: track.upper_quantile, float)
    # A lone quantile is scored as the upper bound of a one-sided interval.
    lower_quantile = np.where(tracks(lambda t: t.kind == QUANTILE, bool), 0, lower_quantile)
    losses = quantile_losses(lower, upper, rows["actual"], lower_quantile, upper_quantile)
    identity = [*_names(catalog, rows), *rows.key("target_time", "issued_at", "case")]
    forecast, firsts = number(combine(identity))
    quantiles = np.bincount(forecast, (lower_quantile > 0) * 1.0 + (upper_quantile < 1))
    means = [np.bincount(forecast, loss) / quantiles for loss in losses]
    result = rows.only("track", "day", "hour", "group", "actual_group").take(firsts)
    scored = outcomes.is_scored(rows["outcome"][firsts])
    finite = scored & np.isfinite(sum(means))
    result |= {name: np.where(finite, mean, 0) for name, mean in zip(_PARTS, means, strict=True)}
    return Columns(
        result, n=scored, pending=~scored, unbounded=scored & ~finite, quantiles=quantiles * finite
    )
