"""Forecasts joined to their actuals and given an outcome, for roll-ups and queries alike."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Bools, Floats, Ints, Vector
from ..labels import TRACK_KEYS
from ..periods import Period
from ..schedules.due import skipped_targets
from ..stats import outcomes
from ..stats.scores import finite_values
from ..store import exclusions, loads, row_source
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from ..store.rows import ACTUAL_KEY, FORECAST_KEY
from ..store.spans import Spans
from ..times import DAY, NO_TIME, day_and_hour
from .definitions import COUNTS, NEEDED_COLUMNS, ROW_METRICS, SUMS, Row
from .groups import in_groups
from .medians import median_spans, with_medians
from .series_rules import after_gate, last_vintages, resampled
from .versions import newest_versions, ordered_versions
from .written_dates import dating_of, excluded_window

# The columns that scoring reads.
FORECAST_COLUMNS = (
    *FORECAST_KEY,
    *("group", "lower", "upper", "served_lower", "served_upper", "prediction_set", "features"),
    *NEEDED_COLUMNS,
    "median",
)
ACTUAL_COLUMNS = (*ACTUAL_KEY, "version", "known_at", "group", "load", "actual", "label")
_DETAILS = ("probabilities", "point", "scale", "correction", "load", "features")
_CLASS_NUMBER = "%.15g"


@dataclass(frozen=True)
class Viewpoint:
    """Which state of the log to score. The default is the present, as it was served."""

    as_of: Mapping[str, int] | None = None  # by zone: only what was known at that instant
    seq: int | None = None  # only what the store held at that sequence number
    raw: bool = False  # the raw bounds, also where served ones are logged

    @property
    def is_present(self) -> bool:
        return self.as_of is None and self.seq is None and not self.raw


PRESENT = Viewpoint()


def scored_rows(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    viewpoint: Viewpoint = PRESENT,
    *,
    details: bool = False,
    features: bool = False,
) -> pd.DataFrame:
    """The forecasts in spans of tracks as `score` gives them, followed by the skipped targets.

    `features` adds what `metrics/features.py` reads. `details` adds that and all other columns.
    """
    if viewpoint.as_of is not None:
        row_source.refuse_in_place(catalog, catalog.tracks_in(spans.owner), "--as-of")
    seq, also = viewpoint.seq, ["features"] * (features or details)
    forecasts = read_forecasts(connection, catalog, spans, seq=seq, details=details, also=also)
    skipped = skipped_targets(catalog, spans, forecasts)
    versions = actual_versions(connection, catalog, actual_days(catalog, spans), seq=seq, also=also)
    if (by_zone := viewpoint.as_of) is not None:

        def as_of(series_ids: Vector) -> Ints:
            return catalog.per_series(series_ids, lambda series: by_zone[series.zone])

        versions = frames.keep(versions, versions["known"] <= as_of(versions["series"]))
        issued_by = _issued_by(catalog, forecasts, as_of(catalog.series_ids(forecasts["track"])))
        forecasts = frames.keep(forecasts, issued_by)
        was_due = skipped["target_time"] <= as_of(catalog.series_ids(skipped["track"]))
        skipped = frames.keep(skipped, was_due)
    in_force = exclusions.standing(connection, viewpoint.seq)
    return score(catalog, forecasts, versions, in_force, skipped=skipped, raw=viewpoint.raw)


def actual_days(catalog: Catalog, spans: Spans) -> Spans:
    """The days of series whose actuals the forecasts in spans of tracks take."""
    reach = catalog.per_track(spans.owner, lambda track: catalog.owner(track).days_resampled)
    return Spans(spans.owner, spans.first, spans.last + reach).by_series(catalog)


def scan(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    viewpoint: Viewpoint = PRESENT,
    *,
    whole_series: bool = False,
    features: bool = False,
) -> Iterator[pd.DataFrame]:
    """`scored_rows` in batches of bounded size."""
    for batch in spans.in_batches(catalog, whole_series=whole_series):
        yield scored_rows(connection, catalog, batch, viewpoint, features=features)


def read_forecasts(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    *,
    seq: int | None = None,
    details: bool = False,
    also: Sequence[str] = (),
) -> pd.DataFrame:
    """Forecasts with the columns that scoring reads. `details` adds all the others."""
    also = (*NEEDED_COLUMNS, *also, *(_DETAILS if details else ()))
    rows = row_source.read_forecasts(connection, catalog, spans, seq=seq, also=also)
    if rows["point"].isna().any() and len(of_medians := median_spans(catalog, spans)):
        medians = row_source.read_forecasts(connection, catalog, of_medians, seq=seq)
        return with_medians(catalog, rows, medians)
    return rows


def actual_versions(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    *,
    seq: int | None = None,
    also: Sequence[str] = (),
) -> pd.DataFrame:
    """Every version of the actuals in spans of series, oldest first, with when it was `known`."""
    actuals = row_source.read_actuals(connection, catalog, spans, seq=seq, also=also)
    return ordered_versions(catalog, actuals, loads.load_times(connection))


def _issued_by(catalog: Catalog, forecasts: pd.DataFrame, as_of: Ints) -> pd.Series:
    track, issued = forecasts["track"], forecasts["issued_at"]
    # A nowcast's issue time is nominal: a hub's reference date follows its submissions by days.
    is_nowcast = catalog.per_track(track, lambda t: t.nowcasts, bool)
    return (issued <= as_of) | (issued == NO_TIME) | is_nowcast


def score(
    catalog: Catalog,
    forecasts: pd.DataFrame,
    versions: pd.DataFrame,
    in_force: Sequence[Exclusion] = (),
    *,
    skipped: pd.DataFrame | None = None,
    raw: bool = False,
) -> pd.DataFrame:
    """The forecasts in their order, then the `skipped` targets.

    They gain `actual`, `known` and `actual_group` (and `label`) from the newest of the ordered
    `versions`, their local `day` and `hour`, their `outcome`, and a column for each of SUMS.
    """
    forecasts = last_vintages(catalog, forecasts)
    rows = judge(catalog, _join_actuals(catalog, forecasts, versions), raw=raw)
    if "issued_at" in rows:
        rows["outcome"] |= is_late(catalog, rows).astype("uint8") * outcomes.LATE
    if skipped is not None and len(skipped):
        rows = frames.concat([rows, as_missing(skipped)])
    return with_day_and_exclusions(catalog, rows, in_force)


def as_missing(skipped: pd.DataFrame) -> pd.DataFrame:
    """Skipped targets as scored rows."""
    blanks = dict.fromkeys(("lower", "upper", "actual"), math.nan)
    outcome = pd.Series(outcomes.MISSING | outcomes.PENDING, skipped.index, "uint8")
    return frames.assign(skipped, blanks | {"outcome": outcome} | dict.fromkeys(SUMS, 0.0))


def _join_actuals(
    catalog: Catalog, forecasts: pd.DataFrame, versions: pd.DataFrame
) -> pd.DataFrame:
    if "features" in versions and versions["features"].notna().any():
        # A revision without features keeps the earlier ones.
        target = (~frames.repeats_previous(versions, ACTUAL_KEY)).cumsum()
        versions = versions.assign(actual_features=versions["features"].groupby(target).ffill())
    actuals = resampled(catalog, forecasts, newest_versions(versions))
    required = ("series", "target_time", "actual", "known")
    columns: dict[str, Vector] = {name: frames.values(actuals, name) for name in required}
    optional = ("case", "label", "actual_features")
    columns |= {name: actuals[name] for name in optional if name in actuals}
    columns["actual_group"] = frames.values(actuals, "group")
    keys: dict[str, Vector] = {name: forecasts[name] for name in ACTUAL_KEY if name in forecasts}
    places = frames.match(
        keys | {"series": catalog.series_ids(forecasts["track"])}, columns, ACTUAL_KEY
    )
    joined = {n: frames.matched(n, c, places) for n, c in columns.items() if n not in ACTUAL_KEY}
    return frames.assign(frames.with_columns(forecasts, *["case"] * ("case" in columns)), joined)


def audited_bounds(forecasts: pd.DataFrame) -> tuple[Floats, Floats]:
    """What was served where that is logged, else the raw bounds."""

    def bound(side: str) -> Floats:
        if f"served_{side}" not in forecasts:
            return forecasts[side].to_numpy()
        return forecasts[f"served_{side}"].fillna(forecasts[side]).to_numpy()

    return bound("lower"), bound("upper")


def point_forecasts(point: Floats, median: Floats) -> Floats:
    """The point forecast, else the median."""
    points: pd.Series = pd.Series(point, copy=False)
    return points.fillna(frames.finite(median)).to_numpy()


def judge(catalog: Catalog, rows: pd.DataFrame, *, raw: bool = False) -> pd.DataFrame:
    """Add `outcome`, without its flags, and SUMS to rows that have their actual."""
    track, actual = rows["track"].to_numpy(), rows["actual"].to_numpy()
    lower, upper = (
        (rows["lower"].to_numpy(), rows["upper"].to_numpy()) if raw else audited_bounds(rows)
    )
    low = catalog.per_track(track, attrgetter("lower_quantile"), float)
    high = catalog.per_track(track, attrgetter("upper_quantile"), float)
    outcome = outcomes.classify(lower, upper, actual, (low != 0) & (high != 1))
    if "prediction_set" in rows:
        is_set = catalog.are_sets(track)
        lower, upper = lower.copy(), upper.copy()
        lower[is_set] = 0
        outcome[is_set], upper[is_set] = _judge_sets(rows[is_set])
        rows = _with_class_groups(catalog, rows, is_set & pd.notna(actual))
    point = frames.values(rows, "point")
    if "median" in rows:
        point = point_forecasts(point, rows["median"].to_numpy())
    sums = row_values(Row(lower, upper, actual, low, high, point))
    return frames.assign(rows, {"outcome": outcome, **sums})


def row_values(row: Row) -> dict[str, Floats]:
    """Each of SUMS for each row, with 0 in place of what is not finite."""
    lacking = {name for name in NEEDED_COLUMNS if pd.isna(getattr(row, name)).all()}
    blank = {name for m in ROW_METRICS.values() if lacking & {*m.needs} for name in m.sums()}
    return {name: finite_values(None if name in blank else SUMS[name], row) for name in SUMS}


def is_late(catalog: Catalog, rows: pd.DataFrame) -> Bools:
    """Which forecasts were issued after their gate, or but for nowcasts once their period ended."""
    issued, target = rows["issued_at"].to_numpy(), rows["target_time"].to_numpy()
    late: Bools = (issued > target) & (issued != NO_TIME)
    if late.any():
        track = rows["track"].to_numpy()[late]
        ended = catalog.track_calendars(track).period_end(target[late])
        late[late] = (issued[late] >= ended) & ~catalog.per_track(track, lambda t: t.nowcasts, bool)
    return late | after_gate(catalog, rows)


def with_day_and_exclusions(
    catalog: Catalog, rows: pd.DataFrame, in_force: Sequence[Exclusion]
) -> pd.DataFrame:
    """Add the local `day` and `hour`, and flag the `outcome` of each excluded row."""
    day, hour = day_and_hour(catalog.track_calendars(rows["track"]).wall(rows["target_time"]))
    outcome = rows["outcome"].to_numpy(copy=True)
    for exclusion in in_force:
        outcome[is_excluded(catalog, rows, exclusion)] |= outcomes.EXCLUDED
    return frames.assign(rows, {"outcome": outcome, "day": day, "hour": hour})


def is_excluded(
    catalog: Catalog, rows: pd.DataFrame, exclusion: Exclusion, lasting: int = 0
) -> Bools:
    """Which rows it covers, at their target time or in the seconds that they are `lasting`."""
    # Its times are local to each series, and may date a period's last day.
    periods = {series.period for series in catalog.series.values()}
    margin = DAY * (1 + max((Period.parse(period).days for period in periods), default=0))
    first, last = exclusion.window("UTC")
    excluded = rows["target_time"].between(first - margin, last + DAY).to_numpy(copy=True)
    if not excluded.any():
        return excluded
    near = frames.only(rows, "track", "target_time", "group", "actual_group")[excluded]
    window, scope, owner = (
        cache(partial(excluded_window, exclusion)),
        exclusion.scope,
        catalog.owner,
    )
    windows = catalog.per_track(near["track"], lambda t: window(owner(t).zone, dating_of(owner(t))))
    starts, ends = windows.T
    excluded[excluded] = (
        near["target_time"].between(starts - lasting, ends)
        & catalog.per_track(near["track"], lambda t: scope.allows(catalog.labels(t)), bool)
        & in_groups(catalog, near, scope, [key for key in scope.values if key not in TRACK_KEYS])
    )
    return excluded


def class_labels(actuals: pd.DataFrame) -> Array:
    """Each actual as a class, or None. A class named by a number may have been loaded as one."""
    labels: Array = frames.select(actuals, "label")["label"].to_numpy(object, copy=True)
    labels[pd.isna(labels)] = None
    is_number = actuals["actual"].notna()
    labels[is_number] = [_CLASS_NUMBER % number for number in actuals["actual"][is_number].tolist()]
    return labels


def _judge_sets(rows: pd.DataFrame) -> tuple[list[int], list[int]]:
    """Each set's outcome and size."""

    @cache
    def members(text: str, as_numbers: bool) -> list[str]:
        return [_as_number(name) if as_numbers else name for name in json.loads(text)]

    sets = [*map(members, rows["prediction_set"], rows["actual"].notna())]
    return [*map(outcomes.set_side, sets, class_labels(rows))], [*map(len, sets)]


def _with_class_groups(catalog: Catalog, rows: pd.DataFrame, numbered: Vector) -> pd.DataFrame:
    """A label that was loaded as a number is known to be a class only here, beside its set."""

    @cache
    def with_class(group: int, label: str) -> int:
        return catalog.group_id({**catalog.group_labels(group), "class": label})

    groups = frames.values(rows, "actual_group").copy()
    groups[numbered] = [*map(with_class, groups[numbered].tolist(), class_labels(rows[numbered]))]
    return rows.assign(actual_group=groups)


def _as_number(member: str) -> str:
    """The class 07 is the number 7."""
    try:
        return _CLASS_NUMBER % float(member)
    except ValueError:
        return member


def outcome_words(outcome: Vector, is_set: Bools) -> Array:
    """hit, below, above (for a set: miss), pending, late, missing or excluded."""
    words = pd.Series(["hit", "below", "above", "pending"]).take(outcomes.CODES & outcomes.SIDE)
    for name in ("late", "missing", "excluded"):
        words[COUNTS[name]] = name
    of_rows: Array = words.to_numpy(object)[outcome]
    of_rows[is_set & outcomes.is_miss(outcome)] = "miss"
    return of_rows
