"""Forecasts joined to their actuals and given an outcome, for roll-ups and questions alike."""

import json
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import sqlalchemy as sa

from ..arrays import Array, Ints, find, pick
from ..columns import Columns
from ..metrics.scoring import PRESENT as PRESENT
from ..metrics.scoring import Viewpoint as Viewpoint
from ..stats import outcomes
from ..store import exclusions
from ..store.catalog import SET, Catalog, Spread, Track
from ..store.exclusions import Exclusion
from ..store.spans import Spans
from ..times import NO_TIME, day_and_hour
from . import excluding, loads, remote, rows, schedule
from .versions import newest_versions, ordered_versions

_NUMBERED = "%.15g"


def scored_rows(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    viewpoint: Viewpoint = PRESENT,
    *,
    details: bool = False,
    open_ended: bool = False,
) -> Columns:
    """The forecasts in spans of tracks as `score` gives them, followed by the skipped targets."""
    if viewpoint.as_of is not None:
        remote.refuse(catalog, catalog.of_tracks(spans.owner).items, "--as-of")
    forecasts = rows.read_forecasts(connection, catalog, spans, seq=viewpoint.seq, details=details)
    skipped = schedule.skipped_targets(catalog, spans, forecasts, open_ended=open_ended)
    versions = actual_versions(connection, catalog, spans.by_series(catalog), seq=viewpoint.seq)
    if viewpoint.as_of is not None:
        versions = versions.take(versions["known"] <= viewpoint.as_of[versions["series"]])
        forecasts = _due_by(catalog, forecasts, "issued_at", viewpoint.as_of)
        skipped = _due_by(catalog, skipped, "target_time", viewpoint.as_of)
    standing = exclusions.standing(connection, viewpoint.seq)
    return score(catalog, forecasts, skipped, versions, standing, raw=viewpoint.raw)


def scan(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    viewpoint: Viewpoint = PRESENT,
    *,
    whole_series: bool = False,
) -> Iterator[Columns]:
    """`scored_rows` in batches of bounded size."""
    for batch in spans.in_batches(catalog, whole_series=whole_series):
        yield scored_rows(connection, catalog, batch, viewpoint)


def actual_versions(
    connection: sa.Connection, catalog: Catalog, spans: Spans, *, seq: int | None = None
) -> Columns:
    """Every version of the actuals in spans of series, oldest first, with when it was `known`."""
    stored = rows.read_actuals(connection, catalog, spans, seq=seq)
    return ordered_versions(catalog, stored, loads.load_times(connection))


def _due_by(catalog: Catalog, forecasts: Columns, column: str, as_of: Ints) -> Columns:
    tracks = catalog.of_tracks(forecasts["track"])
    kept = forecasts[column] <= as_of[tracks(lambda track: track.series_id)]
    kept |= forecasts[column] == NO_TIME
    # A nowcast's issue time is nominal: a hub's reference date follows its submissions by days.
    return forecasts.take(kept | ((column == "issued_at") & tracks(lambda t: t.nowcasts, bool)))


def score(
    catalog: Catalog,
    forecasts: Columns,
    skipped: Columns,
    versions: Columns,
    standing: Sequence[Exclusion],
    *,
    raw: bool = False,
) -> Columns:
    """Add `actual`, `actual_group`, local `day` and `hour`, `outcome`, `width` and `score`."""
    result = Columns(forecasts)
    tracks = catalog.of_tracks(result["track"])
    _join_actuals(result, tracks, newest_versions(versions))
    judge(result, tracks, raw=raw)
    if "prediction_set" in result:
        _judge_sets(catalog, result, np.flatnonzero(tracks(lambda track: track.kind == SET, bool)))
    if "issued_at" in result:
        mark_late(catalog, result)
    if skipped.size:
        nothing = np.zeros(skipped.size)
        gaps = Columns(skipped, width=nothing, score=nothing)
        gaps["outcome"] = np.full(skipped.size, outcomes.MISSING | outcomes.PENDING, np.uint8)
        gaps["known"] = gaps["load"] = np.zeros(skipped.size, np.int64)
        result = Columns.concat([result, gaps.only(*result)])
        result |= {name: result.optional(name) for name in ("lower", "upper", "actual")}
        tracks = catalog.of_tracks(result["track"])
    mark_day_and_exclusions(catalog, result, standing, tracks)
    return result


def mark_late(catalog: Catalog, rows: Columns) -> None:
    suspect = np.flatnonzero(rows["issued_at"] > rows["target_time"])
    some = catalog.of_tracks(rows["track"][suspect])
    issued = rows["issued_at"][suspect]
    late = (issued >= some.period_end(rows["target_time"][suspect])) & (issued != NO_TIME)
    rows["outcome"][suspect[late & ~some(lambda t: t.nowcasts, bool)]] |= outcomes.LATE


def mark_day_and_exclusions(
    catalog: Catalog,
    rows: Columns,
    standing: Sequence[Exclusion],
    tracks: Spread[Track] | None = None,
) -> None:
    tracks = tracks or catalog.of_tracks(rows["track"])
    if standing:
        rows["outcome"][excluding.excluded(catalog, tracks, rows, standing)] |= outcomes.EXCLUDED
    rows["day"], rows["hour"] = day_and_hour(tracks.wall(rows["target_time"]))


def audited_bounds(forecasts: Columns) -> tuple[Array, Array]:
    """What was served where that is logged, else the raw bounds."""

    def bound(side: str) -> Array:
        served = forecasts.get(f"served_{side}")
        own = forecasts[side]
        return own if served is None else np.where(np.isnan(served), own, served)

    return bound("lower"), bound("upper")


def class_labels(actuals: Columns) -> Array:
    """Classes named by numbers look like any other actual when they come in a file of their own."""
    labels, numbered = actuals.optional("label", object).copy(), ~np.isnan(actuals["actual"])
    labels[numbered] = np.char.mod(_NUMBERED, actuals["actual"][numbered])
    return labels


def _join_actuals(forecasts: Columns, tracks: Spread[Track], actuals: Columns) -> None:
    series = tracks(lambda track: track.series_id)
    match = find([series, *forecasts.key("target_time", "case")], actuals.key(*rows.ACTUAL_KEY))
    complete = (match >= 0).all()
    for name, column, blank in (
        ("actual", "actual", np.nan),
        ("known", "known", NO_TIME),
        ("label", "label", None),
        ("actual_group", "group", 0),
    ):
        if column in actuals:
            values = actuals[column] if complete else np.append(actuals[column], np.array([blank]))
            forecasts[name] = pick(values, match)


def judge(forecasts: Columns, tracks: Spread[Track], *, raw: bool = False) -> None:
    """Add `outcome`, `width` and `score`."""
    lower, upper = (forecasts["lower"], forecasts["upper"]) if raw else audited_bounds(forecasts)
    actual = forecasts["actual"]
    two_sided = tracks(lambda track: not track.one_sided, bool)
    outcome = outcomes.classify(lower, upper, actual, two_sided)
    width = outcomes.width(lower, upper)
    score = outcomes.interval_score(
        lower,
        upper,
        actual,
        tracks(lambda track: track.lower_quantile, float),
        tracks(lambda track: track.upper_quantile, float),
    )
    width[~np.isfinite(width)] = 0
    score[~np.isfinite(score)] = 0
    forecasts |= {"outcome": outcome, "width": width, "score": score}


def _judge_sets(catalog: Catalog, forecasts: Columns, sets: Ints) -> None:
    """A label that was loaded as a number is known to be a class only here, beside its set."""
    own = forecasts.only("prediction_set", "actual", "label", "actual_group").take(sets)
    labels, numbered = class_labels(own), ~np.isnan(own["actual"])

    @cache
    def members(text: str, as_numbers: bool) -> list[str]:
        return [_as_number(one) if as_numbers else one for one in json.loads(text)]

    @cache
    def with_class(group: int, label: str) -> int:
        return catalog.group_id({**catalog.group_labels(group), "class": label})

    offered = [*map(members, own["prediction_set"], numbered.tolist())]
    forecasts["outcome"][sets] = [*map(outcomes.set_side, offered, labels)]
    forecasts["width"][sets] = [*map(len, offered)]
    if numbered.any():
        groups = np.array(forecasts.optional("actual_group"))
        rows = sets[numbered]
        groups[rows] = [*map(with_class, groups[rows].tolist(), labels[numbered])]
        forecasts["actual_group"] = groups


def _as_number(member: str) -> str:
    """The class 07 is the number 7."""
    try:
        return _NUMBERED % float(member)
    except ValueError:
        return member
