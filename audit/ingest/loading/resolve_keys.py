"""Give entries the keys under which they are stored, by their series' present facts."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from ... import frames
from ...array_types import Ints
from ...series import learning
from ...series.evidence import Evidence
from ...series.horizon import horizon_name, leads
from ...series.issue_times import issue_times
from ...series.period_starts import period_starts
from ...series.stamps import BandSpec, Written, has, reading_rules, rules_and_walls
from ...series.timezone import to_instants
from ...store.catalog import Catalog, Track, distinct_ids
from ...times import NO_TIME
from .codes import holds_a_code, with_details_cleared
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
    if rows.empty:
        return rows
    rows = frames.assign(rows, rules_and_walls(catalog, bands, rows))
    targets, skipped, passes = period_starts(catalog, rows, are_actuals=are_actuals)
    columns = {"target_time": targets, "passes": passes}
    if "moment" in rows and are_actuals:
        stamps = rows["moment"].to_numpy(), rows["moment_east"].to_numpy()
        columns["known_at"] = to_instants(
            catalog.calendars(rows["series"]), *stamps, second_pass=True
        )
    elif "moment" in rows:
        columns["issued_at"] = issue_times(catalog, rows, targets)
    fate = np.zeros(len(rows), np.uint8)
    if not are_actuals:
        timed = frames.assign(rows, columns) if "moment" in rows else rows  # for the leads
        columns["track"] = track = track_ids(catalog, bands, timed)
        if (has_none := track == NO_TRACK).any():
            fate[has_none] = Fate.OTHER_QUANTILES
            track[has_none] = frames.values(rows, "track")[has_none]
    values = ["actual"] if are_actuals else ["lower", "upper"]
    fate[holds_a_code(catalog, rows, *values)] = Fate.NO_VALUE
    fate[skipped] = Fate.SKIPPED_TIME
    return with_details_cleared(catalog, frames.assign(rows, columns | {"fate": fate}))


def track_ids(catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame) -> Ints:
    """For forecasts with their instants. New tracks are added to the catalog.

    A row whose track already has bounds at other quantiles gets NO_TRACK.
    """
    keys = [rows["series"].to_numpy(), rows["band"].to_numpy(), _leads(catalog, bands, rows)]
    number, examples = frames.group_numbers(keys)
    is_served = np.zeros(len(rows), bool)
    for bound in frames.arrays(rows, "served_lower", "served_upper").values():
        is_served |= pd.notna(bound)
    is_nowcast = has(frames.values(rows, "flags"), Written.NOWCAST)
    served, nowcasts = (
        np.bincount(number[these], minlength=len(examples)) > 0 for these in (is_served, is_nowcast)
    )
    columns = (*(key[examples] for key in keys), served, nowcasts)

    def track_id(series_id: int, band: int, lead: int, has_served: bool, nowcasts: bool) -> int:
        series, spec = catalog.series[series_id], bands[band]
        horizon = series.gate or "" if lead == _GATED else spec.horizon
        if lead > _GATED:
            horizon = horizon_name(series.schemes[spec.model], lead)
        shape = (spec.kind, spec.lower_quantile, spec.upper_quantile)
        track = catalog.track_like(Track(0, series_id, spec.model, horizon, spec.level, *shape))
        if (track.kind, track.lower_quantile, track.upper_quantile) != shape:
            return NO_TRACK
        if (nowcasts and not track.nowcasts) or (has_served and not track.has_served):
            flags = track.nowcasts or nowcasts, track.has_served or has_served
            catalog.update(track, nowcasts=flags[0], has_served=flags[1])
        return track.id

    distinct = zip(*(column.tolist() for column in columns), strict=True)
    return np.array([track_id(*key) for key in distinct], np.int64).take(number)


def _leads(catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame) -> Ints:
    """A gate puts all vintages in one track. Else a lead is derived where no horizon is named."""
    result = np.full(len(rows), _NAMED)
    if "issued_at" not in rows or ((issued := rows["issued_at"].to_numpy()) == NO_TIME).all():
        return result
    is_gated = catalog.per_series(rows["series"], lambda s: bool(s.gate), bool) & (
        issued != NO_TIME
    )
    result[is_gated] = _GATED
    is_unnamed = np.array([not spec.horizon for spec in bands], bool)[rows["band"].to_numpy()]
    if not (derived := is_unnamed & (issued != NO_TIME) & ~is_gated).any():
        return result
    keys = [rows[name].to_numpy()[derived] for name in ("series", "band")]
    pair, examples = frames.group_numbers(keys)
    rules: dict[tuple[str, str, str | None], int] = {}
    rule_of_pair = [
        rules.setdefault((s.schemes[bands[band].model], s.zone, s.holidays), len(rules))
        for id_, band in zip(*(key.take(examples).tolist() for key in keys), strict=True)
        for s in [catalog.series[id_]]
    ]
    rule, target = np.full(len(rows), -1), rows["target_time"].to_numpy()
    rule[derived] = np.array(rule_of_pair)[pair]
    for (scheme, zone, calendar), number in rules.items():
        these = rule == number
        result[these] = leads(scheme, zone, calendar, issued[these], target[these])
    return result
