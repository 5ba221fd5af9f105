"""Applying corrections to a file or frame of new forecasts. Nothing is stored."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from .. import frames
from ..errors import InputError
from ..ingest.loading.pipeline import resolve_source
from ..ingest.parsed import Source
from ..ingest.sources import bytes_source, open_sources
from ..labels import TRACK_KEYS
from ..metrics import features
from ..metrics.groups import group_values, row_group_keys
from ..metrics.scoring import class_labels
from ..settings.load_options import LoadOptions
from ..store.catalog import Catalog
from ..times import as_datetimes
from .serving import Rules, features_of, serve

Forecasts = pd.DataFrame | bytes | str | Path | Sequence[str | Path]


def apply_rules(
    catalog: Catalog, given: Forecasts, options: LoadOptions, rules: Rules
) -> pd.DataFrame:
    """The forecasts in their own order, each with the band or set to serve.

    Rows find their tracks as they would in a load, so `catalog` is changed and must not be saved.
    """
    stored_groups = row_group_keys(catalog) - {*options.group}
    revisions = {revision.tag: revision for revision in rules.values()}.values()
    rule_features = set().union(*map(features_of, revisions)) - set(options.feature_names)
    is_pipe = isinstance(given, str | Path) and not (Path(given).is_file() or Path(given).is_dir())
    if (stored_groups or rule_features) and not is_pipe:  # keep those columns unasked
        first = _opened(given, options)[0]
        next(first.chunks, None)
        spare = {*first.reading.ignored}
        options = options.with_groups(*sorted(stored_groups & spare))
        options = replace(options, feature=(*options.feature, *sorted(rule_features & spare)))
    sources = _opened(given, options)
    # Joined first, since the levels of one forecast may come in several files.
    rows = frames.concat(_forecasts(catalog, source, options, rules) for source in sources)
    name = sources[0].name if len(sources) == 1 else "these files"
    return served_table(catalog, serve(catalog, rows, rules, name))


def _opened(given: Forecasts, options: LoadOptions) -> list[Source]:
    if isinstance(given, bytes):
        return [bytes_source(given, "the request", options)]
    return open_sources(given, options)


def _forecasts(
    catalog: Catalog, source: Source, options: LoadOptions, rules: Rules
) -> pd.DataFrame:
    """A source's bands and sets, with the `actual` or `label` that their lines hold."""
    rule_zones = {track: catalog.owner(catalog.tracks[track]).zone for track in rules}
    resolved = resolve_source(catalog, source, options)
    if len(resolved.rejected):
        rejected = resolved.rejected.iloc[0]
        raise InputError(
            f"{source.name} has rows that cannot be read, so nothing was corrected. "
            f"Line {rejected.line}: {rejected.reason}"
        )
    if len(rows := resolved.forecasts):
        rows = frames.keep(rows, catalog.are_audited(rows["track"]))
    if rows.empty:
        raise InputError(f"{source.name} holds no bands or sets. Give a file of forecasts.")
    for track in catalog.tracks_in(rows["track"]):
        series = catalog.owner(track)
        if (zone := rule_zones.get(track.id, series.zone)) != series.zone:
            raise InputError(
                f"The correction of {series.name!r} counts hours and days in {zone}, not "
                f"in {series.zone}. Leave out --timezone. If the stamps are UTC, add --utc."
            )
    if len(actuals := resolved.actuals):
        rows = frames.left_join(rows, frames.only(actuals, "line", "actual", "label"), ["line"])
    return frames.sort_by(rows, ["line", "track"])


def served_table(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that `serve` gives, with the columns that `ingest` reads."""
    tracks = catalog.tracks_in(rows["track"])
    keys = pd.DataFrame(map(catalog.track_keys, tracks), [t.id for t in tracks], list(TRACK_KEYS))
    are_sets = catalog.are_sets(rows["track"])

    def given(*names: str) -> dict[str, Any]:
        return {name: rows[name] for name in names if name in rows}

    columns: dict[str, Any] = {
        **keys.loc[rows["track"]].reset_index(drop=True),
        **{name: _local(catalog, rows, name) for name in given("target_time", "issued_at")},
        **given("case", "prediction_set", "probabilities"),
    }
    if not are_sets.all() or rows.empty:
        ends = attrgetter("lower_quantile", "upper_quantile")
        lower, upper = catalog.per_track(rows["track"], ends, float).reshape(-1, 2).T
        if (abs(lower + upper - 1) > 1e-9).any():  # the level alone would mean a central band
            columns |= {"lower_quantile": lower, "upper_quantile": upper}
        bands = given("lower", "upper", "point", "scale", "served_lower", "served_upper")
        columns |= {name: values.mask(are_sets) for name, values in bands.items()}
    columns |= given("correction")
    for name in sorted(row_group_keys(catalog) - {"set_size", *columns}):
        if len((values := group_values(catalog, rows, name)).categories):
            columns[name] = values.astype("str")
    columns |= {str(name): values for name, values in features.logged(rows).items()}
    columns |= {"actual": class_labels(rows)} if "label" in rows else given("actual")
    return pd.DataFrame(columns | given("line"))


def _local(catalog: Catalog, rows: pd.DataFrame, column: str) -> "pd.Series[Any]":
    """Instants on the clock of each row's series."""
    zones = catalog.per_track(rows["track"], lambda track: catalog.owner(track).zone, object)
    parts = [
        pd.Series(as_datetimes(instants, str(zone)), instants.index)
        for zone, instants in rows[column].groupby(zones)
    ]
    return pd.concat(parts).sort_index() if parts else pd.Series(as_datetimes(rows[column]))
