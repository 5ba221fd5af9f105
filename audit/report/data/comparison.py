"""Each model against a baseline, on the rows of rows.csv that the two share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from ... import frames
from ...labels import natural
from ...metrics import paired
from ...metrics.selection import Selection
from ...store.catalog import INTERVAL, QUANTILE, Catalog, Track
from ...store.rows import FORECAST_KEY
from ...store.side_bounds import with_logged_models
from ...text.export import records
from .results import ModelComparison, TrackResult
from .rows import read_rows, unsplit
from .schema import from_json_rows, json_names
from .terms import Terms

_MOST_SERIES = 10  # that get a line each, if they could share one
MOST_SERIES_ROWS = 3_000_000  # a series is held in memory at once
_VALUES = ("lower", "upper", "served_lower", "served_upper", "median", "actual")


def rival_series(catalog: Catalog, tracks: Sequence[Track]) -> dict[int, set[str]]:
    """The models of each series that has several with bands."""
    logged, models = with_logged_models(catalog), defaultdict(set)
    for track in tracks:
        if track.kind == INTERVAL:
            models[track.series_id].add(logged.tracks[track.id].model)
    return {series: names for series, names in models.items() if len(names) > 1}


def baseline(catalog: Catalog, tracks: Sequence[Track], named: str | None) -> str | None:
    """The model named, if it has a rival here. Else the oldest, and of equals the most used."""
    rivals, logged = rival_series(catalog, tracks), with_logged_models(catalog)
    bands = [logged.tracks[t.id] for t in tracks if t.series_id in rivals and t.kind == INTERVAL]
    named = named and catalog.current_name("model", named)
    uses = Counter(track.model for track in tracks)
    ranked = sorted(
        bands, key=lambda t: (t.model != named, t.first_target, -uses[t.model], natural(t.model))
    )
    return ranked[0].model if ranked else None


def omits_quantiles(
    catalog: Catalog, selection: Selection, tracks: Sequence[Track], against: str | None
) -> bool:
    """Whether `compare` scores quantiles that rows.csv lacks: those that are no bound or median."""
    rivals = rival_series(catalog, tracks)
    return any(
        track.kind == QUANTILE
        and track.level != 0.5
        and track.live
        and against in rivals.get(track.series_id, ())
        and selection.where.allows(catalog.labels(track))
        for track in catalog.tracks.values()
    )


def compare_models(
    path: Path, terms: Terms, results: Sequence[TrackResult]
) -> list[ModelComparison] | None:
    """None without a baseline, or if a series has too many rows."""
    if terms.against is None:
        return None
    catalog, sizes = terms.catalog, Counter[int]()
    rivals = rival_series(catalog, [*catalog.tracks.values()])
    series = [id_ for id_, models in rivals.items() if terms.against in models]
    for number, result in enumerate(results):
        sizes[catalog.tracks[number].series_id] += result.due
    if any(sizes[id_] > MOST_SERIES_ROWS for id_ in series):
        return None
    compared, medians = _with_median_tracks(with_logged_models(catalog))

    def batches() -> Iterator[pd.DataFrame]:
        pieces = (_with_series(catalog, rows) for rows in read_rows(path, terms, catalog))
        for rows in unsplit(pieces, ["series"]):
            is_compared = rows["series"].isin(series) & ~catalog.are_sets(rows["track"])
            rows = frames.keep(rows.drop(columns="series"), is_compared)
            if len(rows):
                yield _with_median_rows(rows, medians)

    units = {catalog.series[id_].unit for id_ in series}
    by = ["model"] if len(series) > _MOST_SERIES and len(units) == 1 else ["series", "model"]
    table = paired.against_table(compared, batches(), by, terms.against)
    table = frames.only(table[table["model"] != terms.against], *json_names(ModelComparison))
    return from_json_rows(ModelComparison, records(table))


def _with_series(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    rows = frames.only(rows, *FORECAST_KEY, *_VALUES, "day", "hour", "outcome")
    return rows.assign(series=catalog.series_ids(rows["track"]))


def _with_median_tracks(catalog: Catalog) -> tuple[Catalog, pd.Series]:
    """And for each band, the id of its median's track."""
    bands, medians = [*catalog.tracks.values()], dict[tuple[int, str, str], Track]()
    for band in bands:
        family = band.series_id, band.model, band.horizon
        medians.setdefault(family, Track(len(bands) + len(medians), *family, 0.5, QUANTILE, 0, 0.5))
    ids = pd.Series({t.id: medians[t.series_id, t.model, t.horizon].id for t in bands})
    return Catalog([*catalog.series.values()], [*bands, *medians.values()]), ids


def _with_median_rows(rows: pd.DataFrame, medians: pd.Series) -> pd.DataFrame:
    """WIS takes a median as a row of its own."""
    if "median" not in rows:
        return rows
    added = frames.keep(rows, rows["median"].notna())
    added = added.drop(columns=["served_lower", "served_upper"], errors="ignore").assign(
        track=added["track"].map(medians), lower=added["median"], upper=added["median"]
    )
    return frames.concat(
        [rows, frames.keep(added, ~frames.only(added, *FORECAST_KEY).duplicated())]
    )
