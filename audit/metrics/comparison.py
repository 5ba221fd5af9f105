"""Models side by side: WIS with its parts, and reliability across levels."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Ints
from ..errors import InputError
from ..labels import TRACK_KEYS, natural
from ..stats import outcomes
from ..store.catalog import QUANTILE, SET, Catalog, Track
from ..store.rollups import CELL_KEY
from ..store.rows import FORECAST_KEY
from ..store.side_bounds import with_logged_models
from ..store.spans import Spans
from . import scoring, summed_days, wis
from .costs import costs_of, needs_features
from .coverage import coverage_table
from .day_marks import target_marks
from .groups import row_group_keys, series_group_keys
from .keys import KeyEncoder, check_keys
from .scoring import Viewpoint
from .selection import Selection

DEFAULT_KEYS = ("series", "model")
_MOST_NAMED = 20

Scan = Callable[[sa.Connection, Catalog, Spans], Iterator[pd.DataFrame]]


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
    model_counts = _model_counts(catalog, tracks, by)
    by_day = bool({*by, *selection.row_keys} - {*TRACK_KEYS, *series_group_keys(catalog)})

    def totals_of(rows: pd.DataFrame) -> pd.DataFrame:
        rows = wis.with_quantiles(catalog, rows.assign(target_mark=target_marks(rows)))
        rows = wis.on_sides(
            rows, wis.shared_sides(rows, wis.models_per_target(rows) if common else None)
        )
        forecasts = wis.forecast_scores(rows, also=["target_mark"])
        columns = {
            "all": 0,
            "unit_code": unit_codes(catalog, forecasts, units),
            "unmatched": 0 if common else _unmatched(catalog, forecasts, model_counts),
        }
        forecasts = frames.assign(encoder.encode(forecasts), columns)
        return frames.sum_by(forecasts, [*keys, "unit_code"], [*wis.TOTALS, "unmatched"])

    batches = compared_rows(
        connection,
        catalog,
        tracks,
        by,
        selection,
        viewpoint,
        common=common,
        summed=partial(summed_days.scan, across_models=common, by_day=by_day),
    )
    totals = frames.concat([*map(totals_of, batches)] or [totals_of(no_rows())])
    table = wis.mean_scores(totals, keys, ["unmatched"], common=common)
    table["same_targets"] = table.pop("unmatched") == 0
    return encoder.decode(table.drop(columns="all"))


def _unmatched(
    catalog: Catalog, forecasts: pd.DataFrame, model_counts: dict[int, int]
) -> pd.Series:
    """How many scored forecasts are of a day on which some rival has other scored targets."""
    model, *subject = wis.key_codes(
        catalog, forecasts[["track", "day"]], "model", "series", "horizon"
    )
    day, _ = frames.group_numbers([*subject, forecasts["day"]])
    n, rivals = forecasts["n"], catalog.per_track(forecasts["track"], lambda t: model_counts[t.id])
    model_day, example = frames.group_numbers([day, model])
    is_reissue = forecasts[["target_mark", "n"]].assign(model_day=model_day).duplicated()
    marks = forecasts["target_mark"].where((n > 0) & ~is_reissue, 0)
    marks = marks.groupby(model_day).sum()
    models_alike = marks.groupby([day[example], marks]).transform("size").to_numpy()
    return n * (models_alike[model_day] < rivals)


def reliability(
    connection: sa.Connection,
    catalog: Catalog,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
) -> pd.DataFrame:
    """Coverage at each level, on the targets that all models forecast."""
    check_keys(catalog, by, "--by")
    logged = as_logged(catalog, selection)
    tracks = selection.tracks(logged)
    batches = compared_rows(connection, logged, tracks, by, selection, viewpoint, common=True)
    return coverage_table(catalog, batches, by, selection, costs_of(connection))


def as_logged(catalog: Catalog, selection: Selection) -> Catalog:
    """A bound that is monitored under a name of its own is no rival of its model."""
    return with_logged_models(catalog, selection.where.values.get("model", ()))


def baseline_name(catalog: Catalog, tracks: Sequence[Track], against: str) -> str:
    name, models = catalog.current_name("model", against), {track.model for track in tracks}
    if name not in models:
        known = ", ".join(sorted(models, key=natural)[:_MOST_NAMED]) or "none"
        raise InputError(
            f"There is no model {against!r:.80} among the selected tracks to compare against. "
            f"Their models are: {known}."
        )
    if len(models) == 1:
        raise InputError(
            f"{name!r:.80} is the only model among the selected tracks, so it has no rival."
        )
    return name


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
    summed: Scan | None = None,
) -> Iterator[pd.DataFrame]:
    """Batches of the scored and pending rows. `summed` gives cells, where those will do."""
    model_counts = _model_counts(catalog, tracks, by)
    spans, successors = selection.spans(catalog, tracks), _successors(tracks)
    splits_days = {"hour", *row_group_keys(catalog)} & {*by, *selection.row_keys}
    if summed and viewpoint.is_present and not splits_days and not successors:
        batches = summed(connection, catalog, spans)
    else:
        features = needs_features(catalog, costs_of(connection), tracks)
        batches = scoring.scan(connection, catalog, spans, viewpoint, features=features)
    for rows in batches:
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


def _forecast_by_all(
    catalog: Catalog, rows: pd.DataFrame, model_counts: dict[int, int]
) -> pd.Series:
    model, *target = wis.key_codes(catalog, rows, "model", "series", "horizon")
    models = wis.models_among(model, frames.group_numbers(target)[0])
    return pd.Series(models) == catalog.per_track(rows["track"], lambda t: model_counts[t.id])
