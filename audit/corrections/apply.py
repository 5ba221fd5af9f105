"""Applying corrections to a file or frame of new forecasts. Nothing is stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..conformal.rule import BandRule
from ..conformal.sets import SetRule
from ..errors import InputError
from ..ingest.loading.pipeline import resolve_source
from ..ingest.parsed import Source
from ..ingest.sources import open_sources
from ..metrics.groups import group_values, row_group_keys
from ..metrics.scoring import class_labels
from ..settings.load_options import LoadOptions
from ..store.catalog import QUANTILE, Catalog
from ..store.corrections import APPROVED, Revision, newest_revisions
from ..times import as_datetimes, day_and_hour
from .listing import get_correction, get_revision, select_corrections
from .track_log import CLOCK_KEYS, TrackLog, TrackRows


def rules_to_apply(
    connection: sa.Connection,
    catalog: Catalog,
    correction_id: int | None,
    revision: int | None,
    now: int,
) -> dict[int, Revision]:
    """By track: the named correction's revision, or else the newest of each approved one."""
    if correction_id is not None:
        correction = get_correction(connection, correction_id)
        return {correction.track_id: get_revision(connection, correction, revision)}
    if revision is not None:
        raise InputError("A revision belongs to a correction. Name that with --id.")
    approved = select_corrections(connection, catalog, None, APPROVED, now)
    tracks = [correction.track_id for correction in approved]
    return dict(zip(tracks, newest_revisions(connection, approved), strict=True))


def apply_rules(
    catalog: Catalog,
    source: pd.DataFrame | str | Path | Sequence[str | Path],
    options: LoadOptions,
    rules: Mapping[int, Revision],
) -> pd.DataFrame:
    """The source's forecasts in its own order, each with the band or set to serve.

    Rows find their tracks as they would in a load, so `catalog` is changed and must not be saved.
    `rules` is by track; any other track is served raw.
    """
    stored_groups = row_group_keys(catalog) - {*options.group}
    is_pipe = isinstance(source, str | Path) and not (
        Path(source).is_file() or Path(source).is_dir()
    )
    if stored_groups and not is_pipe:  # look at the columns first, to keep those groups unasked
        first = open_sources(source, options)[0]
        next(first.chunks, None)
        options = options.with_groups(*sorted(stored_groups & {*first.reading.ignored}))
    tables = [_serve(catalog, part, options, rules) for part in open_sources(source, options)]
    return pd.concat(tables, ignore_index=True)


def _serve(
    catalog: Catalog, source: Source, options: LoadOptions, rules: Mapping[int, Revision]
) -> pd.DataFrame:
    rule_zones = {track: catalog.owner(catalog.tracks[track]).zone for track in rules}
    resolved = resolve_source(catalog, source, options)
    if len(resolved.rejected):
        rejected = resolved.rejected.iloc[0]
        raise InputError(
            f"{source.name} has rows that cannot be read, so nothing was corrected. "
            f"Line {rejected.line}: {rejected.reason}"
        )
    tables = []
    if len(rows := resolved.forecasts):
        day, hour = day_and_hour(catalog.track_calendars(rows["track"]).wall(rows["target_time"]))
        rows = frames.sort_by(rows.assign(day=day, hour=hour), ["track"])
        rows_of = TrackRows(rows).by_track(rows["track"].unique())
        for track in catalog.tracks_in(rows["track"]):
            log = TrackLog(catalog, track, rows_of[track.id])
            if (zone := rule_zones.get(track.id, log.series.zone)) != log.series.zone:
                raise InputError(
                    f"The correction of {log.series.name!r} counts hours and days in {zone}, not "
                    f"in {log.series.zone}. Leave out --timezone. If the stamps are UTC, add --utc."
                )
            if track.kind != QUANTILE:
                tables.append(_served_rows(log, rules.get(track.id), source.name))
    if not tables:
        raise InputError(f"{source.name} holds no bands or sets. Give a file of forecasts.")
    table = pd.concat(tables).sort_values("line", kind="stable").reset_index(drop=True)
    if len(actuals := resolved.actuals):
        values = class_labels(actuals) if "label" in actuals else actuals["actual"].to_numpy()
        of_line = pd.Series(values).groupby(actuals["line"]).first()
        table.insert(len(table.columns) - 1, "actual", table["line"].map(of_line))
    return table


def _served_rows(log: TrackLog, revision: Revision | None, source: str) -> pd.DataFrame:
    """One track's rows, with the columns that `ingest` reads."""

    def given(*names: str) -> dict[str, Any]:
        return {name: log[name] for name in names if name in log.rows}

    stamps = given("target_time", "issued_at")
    columns: dict[str, Any] = {
        **log.catalog.track_keys(log.track),
        **{name: as_datetimes(instants, log.series.zone) for name, instants in stamps.items()},
        **given("case"),
    }
    if log.has_sets:
        columns |= given("prediction_set", "probabilities")
        if revision:
            set_rule = SetRule(**revision.rule)
            sets = log.sets(*_keys(log, set_rule.key, source))
            if "probabilities" not in columns:
                raise InputError(f"Sets are corrected from `probabilities`. Add them to {source}.")
            columns["prediction_set"] = sets.texts(set_rule.apply(sets))
    else:
        lower, upper = log["lower"], log["upper"]
        if revision:
            rule = BandRule.from_json(revision.rule)
            bands = log.bands(*_keys(log, rule.margin_by, source))
            lower, upper = rule.apply(bands, log["target_time"])
        if abs(sum(log.quantiles) - 1) > 1e-9:  # the level alone would mean a central band
            columns["lower_quantile"], columns["upper_quantile"] = log.quantiles
        columns |= given("lower", "upper", "point", "scale")
        columns |= {"served_lower": lower, "served_upper": upper}
    columns["correction"] = revision.tag if revision else None
    for name in sorted(row_group_keys(log.catalog) - {"set_size", *columns}):
        if len((values := group_values(log.catalog, log.rows.frame, name)).categories):
            columns[name] = values.astype("str")
    return pd.DataFrame(columns | given("line"))


def _keys(log: TrackLog, key: str | None, source: str) -> list[str]:
    """The key that a rule looks up, if any. It is refused if the source lacks it."""
    if key and key not in CLOCK_KEYS and not log.key(key).names:
        raise InputError(
            f"The correction goes by {key}, which {source} does not give. "
            f"Add that column, and --group {key}."
        )
    return [key] if key else []
