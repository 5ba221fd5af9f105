"""Give entries the keys under which they are stored, by their series' present facts."""

from collections.abc import Sequence
from enum import IntEnum

import pandas as pd

from ... import frames
from ...array_types import Vector
from ...series import learning
from ...series.evidence import Evidence
from ...series.horizon import horizon_name, leads
from ...series.issue_times import issue_times
from ...series.period_starts import period_starts
from ...series.stamps import BandSpec, Written, has, reading_rules, rules_and_walls
from ...series.timezone import to_instants
from ...store.catalog import Catalog, Track
from ...store.id_columns import distinct_ids
from ...times import NO_TIME
from .codes import holds_a_code, with_details_cleared
from .encoding import map_distinct
from .entries import LogRows

NO_TRACK = 0
_NAMED, _GATED = -(2**62), -(2**62) + 1  # in place of a lead


class Fate(IntEnum):
    """Whether an entry counts, or why not."""

    USED = 0
    DUPLICATE = 1
    CONFLICT = 2  # with an earlier load
    CLASH = 3  # with an earlier line
    SKIPPED_TIME = 4
    OTHER_QUANTILES = 5
    NO_VALUE = 6  # it holds a declared code


def series_of(entries: LogRows) -> list[int]:
    return sorted({id_ for rows in entries if len(rows) for id_ in distinct_ids(rows["series"])})


def learn_zones(
    catalog: Catalog, bands: Sequence[BandSpec], evidence: Evidence, entries: LogRows
) -> None:
    for are_actuals, rows in enumerate(entries):
        if len(rows):
            rules = reading_rules(catalog, bands, rows)
            evidence.add(learning.offsets(rows, rules, are_actuals=bool(are_actuals)))


def learn_times(
    catalog: Catalog, bands: Sequence[BandSpec], evidence: Evidence, entries: LogRows
) -> None:
    """The series must have their zones."""
    evidence.add(
        *(
            learning.clock_times(
                rows, rules_and_walls(catalog, bands, rows), bands, are_actuals=bool(are_actuals)
            )
            for are_actuals, rows in enumerate(entries)
            if len(rows)
        )
    )


def resolve(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame, *, are_actuals: bool
) -> pd.DataFrame:
    """Add `target_time`, `known_at` or `issued_at` and `track`, and a `fate` from the row alone."""
    rows = with_targets(catalog, bands, rows, are_actuals=are_actuals)
    return with_keys(catalog, bands, rows, are_actuals=are_actuals)


def with_targets(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame, *, are_actuals: bool
) -> pd.DataFrame:
    """The first half of `resolve`, which is enough to tell the rows' days."""
    if rows.empty:
        return rows
    rows = frames.assign(rows, rules_and_walls(catalog, bands, rows))
    targets, skipped, passes = period_starts(catalog, rows, are_actuals=are_actuals)
    fate = pd.Series(int(Fate.USED), rows.index, "uint8")
    rows = frames.assign(rows, {"target_time": targets, "passes": passes, "fate": fate})
    return _with_fate(rows, skipped, Fate.SKIPPED_TIME)


def with_keys(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame, *, are_actuals: bool
) -> pd.DataFrame:
    """The second half."""
    if rows.empty:
        return rows
    if "moment" in rows and are_actuals:
        stamps = rows["moment"].to_numpy(), rows["moment_east"].to_numpy()
        known_at = to_instants(catalog.calendars(rows["series"]), *stamps, second_pass=True)
        rows = frames.assign(rows, {"known_at": known_at})
    elif "moment" in rows:
        issued_at = issue_times(catalog, rows, rows["target_time"].to_numpy())
        rows = frames.assign(rows, {"issued_at": issued_at})
    values = ["actual"] if are_actuals else ["lower", "upper"]
    rows = _with_fate(rows, holds_a_code(catalog, rows, *values), Fate.NO_VALUE)
    if not are_actuals:
        track = track_ids(catalog, bands, rows)
        if (has_none := track == NO_TRACK).any():
            rows = _with_fate(rows, has_none, Fate.OTHER_QUANTILES)
            track = track.where(~has_none, rows.get("track", NO_TRACK))
        rows = frames.assign(rows, {"track": track})
    return with_details_cleared(catalog, rows)


def _with_fate(rows: pd.DataFrame, these: Vector, fate: Fate) -> pd.DataFrame:
    """A row keeps the first reason not to count."""
    if not these.any():
        return rows
    return rows.assign(fate=rows["fate"].mask(these & (rows["fate"] == Fate.USED), int(fate)))


def track_ids(catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame) -> pd.Index:
    """For forecasts with their instants. New tracks are added to the catalog.

    A row whose track already has bounds at other quantiles gets NO_TRACK.
    """

    def track_id(series_id: int, band: int, lead: int, nowcasts: bool, *served: bool) -> int:
        series, spec = catalog.series[series_id], bands[band]
        horizon = series.gate or "" if lead == _GATED else spec.horizon
        if lead > _GATED:
            horizon = horizon_name(series.schemes[spec.model], lead)
        shape = (spec.kind, spec.lower_quantile, spec.upper_quantile)
        track = catalog.track_like(Track(0, series_id, spec.model, horizon, spec.level, *shape))
        if (track.kind, track.lower_quantile, track.upper_quantile) != shape:
            return NO_TRACK
        if (nowcasts and not track.nowcasts) or (any(served) and not track.has_served):
            flags = track.nowcasts or nowcasts, track.has_served or any(served)
            catalog.update(track, nowcasts=flags[0], has_served=flags[1])
        return track.id

    keys = rows["series"], rows["band"], _leads(catalog, bands, rows)
    is_nowcast = has(frames.values(rows, "flags"), Written.NOWCAST)
    is_served = (rows[name].notna() for name in ("served_lower", "served_upper") if name in rows)
    return map_distinct(track_id, *keys, is_nowcast, *is_served)


def _leads(catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame) -> pd.Series:
    """A gate puts all vintages in one track. Else a lead is derived where no horizon is named."""
    if "issued_at" not in rows:
        return pd.Series(_NAMED, rows.index)
    rules: dict[tuple[str, str, str | None], int] = {}

    def rule_of(series_id: int, band: int, is_issued: bool) -> int:
        series, spec = catalog.series[series_id], bands[band]
        if is_issued and series.gate:
            return _GATED
        if spec.horizon or not is_issued:
            return _NAMED
        rule = series.schemes[spec.model], series.zone, series.holidays
        return rules.setdefault(rule, len(rules))

    issued, target = frames.arrays(rows, "issued_at", "target_time").values()
    rule = map_distinct(rule_of, rows["series"], rows["band"], issued != NO_TIME)
    result = pd.Series(rule, rows.index, copy=True)
    for (scheme, zone, calendar), number in rules.items():
        these = rule == number
        result.loc[these] = leads(scheme, zone, calendar, issued[these], target[these])
    return result
